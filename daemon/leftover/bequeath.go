package leftover

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"labeltide/daemon/config"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/recipe"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/lease"
	"labeltide/ingest/record"
	"labeltide/state"
)

// An Heir is a configured feed that is not running.
type Heir struct {
	Config  *config.Feed
	Streams *streams.Set
	// KeepsModel has it keep its own model, log and history, and take only the true labels and the input.
	KeepsModel bool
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
	if err == nil && moved == 0 && !f.HasModel() && f.trueLabels == 0 {
		err = f.checkHasInput(ctx, conn)
	}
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
	if heir.KeepsModel {
		message += fmt.Sprintf(", with the model of %s and the true labels of both", heir.Config.Name)
	}
	if moved > 0 {
		message += fmt.Sprintf(", which answers the %d messages that waited", moved)
	}
	if spared != nil {
		return message + fmt.Sprintf("; what is in %s stays until `labeltide feeds remove %s`", list(spared), f.Name), nil
	}
	return message, f.store.Feed(f.Name).Remove()
}

// checkHasInput tells a feed that has been renamed from one whose rename was cut short, which still has its consumer.
func (f *Feed) checkHasInput(ctx context.Context, conn *jetstream.Conn) error {
	inputs, err := conn.ReadBy(ctx, streams.Consumer(f.Name))
	if err == nil && len(inputs) == 0 {
		return fmt.Errorf("feed %s has been renamed already, and has no model, true labels or input to give: "+
			"`labeltide feeds remove %[1]s` deletes the results that are left", f.Name)
	}
	return err
}

func (f *Feed) handOver(ctx context.Context, heir Heir) error {
	old := f.store.Feed(f.Name)
	next := f.store.Feed(heir.Config.Name)
	if _, err := erasure.CarryTexts(next, old); err != nil {
		return err
	}
	if heir.KeepsModel {
		return f.handOverLabels(ctx, old, next, heir)
	}
	if err := f.moveLabels(ctx, heir); err != nil {
		return err
	}
	if conn := heir.Streams.Conn; conn.IsShared() { // What the heir has published would otherwise replace its new state.
		if err := lease.Delete(ctx, conn, streams.LeaseName(heir.Config.Name)); err != nil {
			return err
		}
	}
	return next.TakeOver(old)
}

// handOverLabels leaves the heir its own state.
func (f *Feed) handOverLabels(ctx context.Context, old, next *state.Feed, heir Heir) error {
	if err := teachAgain(ctx, old, next, heir); err != nil {
		return err
	}
	if err := f.moveLabels(ctx, heir); err != nil {
		return err
	}
	if err := erasure.CopyJobs(old, next); err != nil {
		return err
	}
	return old.Clear()
}

// teachAgain publishes a feed's true labels for an heir, except where that has its own for the text.
func teachAgain(ctx context.Context, old, next *state.Feed, heir Heir) error {
	const bodyBytes = 128 << 10
	labels, err := old.Labels()
	edits, _, editsErr := checkpoint.LatestEdits(next)
	if err = errors.Join(err, editsErr); err != nil {
		return err
	}
	var body []byte
	for i, label := range labels {
		isLabelled, err := next.HasLabel(label.Text, label.Target)
		if err != nil {
			return err
		}
		if !isLabelled {
			moved := recipe.RecordOf(label)
			moved.IsNew = !slices.ContainsFunc(label.Names(), func(name string) bool { return edits.Current(name) != name && edits.Current(name) != "" })
			body = record.AppendRecord(body, &moved)
		}
		isLast := i == len(labels)-1
		if len(body) == 0 || !isLast && len(body)+len(labels[i+1].Text) < bodyBytes {
			continue
		}
		message := jetstream.NewMessage(heir.Config.Subjects.Labels, fmt.Sprintf("moved/%x", sha256.Sum256(body)), body)
		message.Header.Set(streams.ViaHeader, "feeds rename")
		if err := heir.Streams.Conn.Store(ctx, message); err != nil {
			return err
		}
		body = nil
	}
	return nil
}

// moveInput publishes the unanswered messages again, unless the heir reads them where they are.
func (f *Feed) moveInput(ctx context.Context, heir Heir) (moved int, err error) {
	inputs, err := f.findInputs(ctx, heir.Streams.Conn)
	if err != nil {
		return 0, err
	}
	subjects := heir.Streams.Input.Subjects()
	for _, input := range slices.DeleteFunc(slices.Clone(inputs), func(s *jetstream.Stream) bool { return !s.Ours }) {
		remainder, err := input.Remainder(ctx, streams.Consumer(f.Name), f.Learned())
		if err != nil {
			return moved, err
		} else if remainder.Messages == 0 {
			continue
		}
		err = input.Each(ctx, remainder.From, func(m *jetstream.Message) error {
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
