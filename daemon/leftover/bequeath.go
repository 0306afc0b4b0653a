package leftover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"labeltide/daemon/config"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/lease"
)

// An Heir is a configured feed that is not running.
type Heir struct {
	Config  *config.Feed
	Streams *streams.Set
}

// Bequeath gives the feed's model, true labels, log and history to an heir, and moves what waits for it to the heir's streams.
// A call that is cut short can be repeated.
func (f *Feed) Bequeath(ctx context.Context, heir Heir, inUse []string) (message string, err error) {
	conn := heir.Streams.Conn
	if _, runsElsewhere, err := f.look(ctx, conn); err != nil {
		return "", err
	} else if runsElsewhere {
		return "", fmt.Errorf("another daemon still runs the feed %s: stop it first", f.Name)
	}
	moved, err := f.moveInput(ctx, heir)
	if err == nil && f.HasModel() {
		err = f.handOver(ctx, heir)
	}
	if err != nil {
		return "", err
	}
	spared, err := f.leaveNATS(ctx, conn, inUse, true)
	if err != nil {
		return "", err
	}
	message = fmt.Sprintf("feed %s is now %s", f.Name, heir.Config.Name)
	if moved > 0 {
		message += fmt.Sprintf(", which answers the %d messages that waited", moved)
	}
	if spared != nil {
		return message + fmt.Sprintf("; what is in %s stays until `labeltide feeds remove %s`", list(spared), f.Name), nil
	}
	return message, f.store.Feed(f.Name).Remove()
}

func (f *Feed) handOver(ctx context.Context, heir Heir) error {
	conn := heir.Streams.Conn
	if err := f.moveLabels(ctx, heir); err != nil {
		return err
	}
	if conn.IsShared() { // What the heir has published would otherwise replace its new state.
		if err := lease.Delete(ctx, conn, streams.LeaseName(heir.Config.Name)); err != nil {
			return err
		}
	}
	return f.store.Feed(heir.Config.Name).TakeOver(f.store.Feed(f.Name))
}

// moveInput publishes the unanswered messages again, unless the heir reads them where they are.
func (f *Feed) moveInput(ctx context.Context, heir Heir) (moved int, err error) {
	inputs, err := f.findInputs(ctx, heir.Streams.Conn)
	if err != nil {
		return 0, err
	}
	subjects := heir.Streams.Input.Subjects()
	for _, input := range slices.DeleteFunc(slices.Clone(inputs), func(s *jetstream.Stream) bool { return !s.Ours }) {
		answered, err := input.Answered(ctx, streams.Consumer(f.Name))
		if err != nil {
			return moved, err
		}
		err = input.Each(ctx, answered+1, func(m *jetstream.Message) error {
			if input.Name == heir.Streams.Input.Name && jetstream.Overlap(subjects, m.Subject) {
				return nil
			}
			literal := slices.IndexFunc(subjects, server.IsValidPublishSubject)
			if literal < 0 {
				return fmt.Errorf("messages wait for feed %s, and %s has no subject without wildcards to move them to", f.Name, heir.Config.Name)
			}
			moved++
			return republish(ctx, heir.Streams.Conn, m, subjects[literal])
		})
		if err != nil {
			return moved, err
		}
	}
	return moved, nil
}

// moveLabels does the same for the labels that it has not learned.
func (f *Feed) moveLabels(ctx context.Context, heir Heir) error {
	labels, err := heir.Streams.Conn.Named(ctx, streams.Name(streams.Labels, f.Name))
	if labels == nil || labels.Name == heir.Streams.Labels.Name {
		return err
	}
	from, err := labels.After(ctx, f.newest.Progress.Labels)
	if err != nil {
		return err
	}
	return labels.Each(ctx, from, func(m *jetstream.Message) error {
		return republish(ctx, heir.Streams.Conn, m, heir.Config.Subjects.Labels)
	})
}

// republish keeps the headers that are not the server's. Its id lets JetStream drop a repeat.
func republish(ctx context.Context, conn *jetstream.Conn, m *jetstream.Message, subject string) error {
	moved := jetstream.NewMessage(subject, "moved/"+m.String(), m.Data)
	for name, values := range m.Header {
		if !strings.HasPrefix(name, "Nats-") {
			moved.Header[name] = values
		}
	}
	return conn.Store(ctx, moved)
}
