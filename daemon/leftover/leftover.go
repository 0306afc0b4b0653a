// Package leftover deals with a feed that has state, and that the config no longer names: it shows what waits for it, gives it to
// a feed of another name, or removes it.
package leftover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/lease"
	"labeltide/state"
)

// A Feed is what is left of one. It is safe for concurrent use.
type Feed struct {
	Name string

	store      *state.Store
	newest     *checkpoint.Header // nil if only its streams are left
	trueLabels int
	waiting    atomic.Uint64

	mu     sync.Mutex
	inputs []*jetstream.Stream // in which it has a consumer
	looked bool
}

// Find reads what the state file has of a feed.
func Find(store *state.Store, name string) *Feed {
	f := &Feed{Name: name, store: store}
	if kept := checkpoint.List(store.Feed(name)); len(kept) > 0 {
		f.newest = &kept[0].Header
	}
	labels, _ := store.Feed(name).Labels() // They were verified when the file was opened.
	f.trueLabels = len(labels)
	return f
}

// HasModel is false for a feed that has been renamed, of which only streams are left.
func (f *Feed) HasModel() bool { return f.newest != nil }

// Learned is the last input message that the feed's learner had taken.
func (f *Feed) Learned() jetstream.Cursor {
	if !f.HasModel() {
		return jetstream.Cursor{}
	}
	return f.newest.Progress.Input
}

// Describe is for the API.
func (f *Feed) Describe() wire.Unconfigured {
	described := wire.Unconfigured{Name: f.Name, TrueLabels: f.trueLabels, Waiting: f.waiting.Load()}
	if f.HasModel() {
		described.Learned = f.newest.Progress.Records
	}
	return described
}

func (f *Feed) findInputs(ctx context.Context, conn *jetstream.Conn) (inputs []*jetstream.Stream, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.looked {
		f.inputs, err = conn.ReadBy(ctx, streams.Consumer(f.Name))
		f.looked = err == nil
	}
	return f.inputs, err
}

// CountWaiting looks at the feed's streams again.
func (f *Feed) CountWaiting(ctx context.Context, conn *jetstream.Conn) error {
	waiting, _, err := f.look(ctx, conn)
	if err == nil {
		f.waiting.Store(waiting)
	}
	return err
}

// look counts the input and the labels that wait in streams of ours, unless the feed runs on another daemon.
func (f *Feed) look(ctx context.Context, conn *jetstream.Conn) (waiting uint64, runsElsewhere bool, err error) {
	inputs, err := f.findInputs(ctx, conn)
	if err != nil {
		return 0, false, err
	}
	for _, input := range inputs {
		remainder, err := input.Remainder(ctx, streams.Consumer(f.Name), f.Learned())
		if err != nil || remainder.IsRead {
			return 0, remainder.IsRead, err
		}
		if input.Ours {
			waiting += remainder.Messages
		}
	}
	return waiting, false, nil
}

// Remove deletes the feed's state, its consumer, and the streams that were made for it and are not among those in use. Without
// force it refuses to lose anything but the model.
func (f *Feed) Remove(ctx context.Context, conn *jetstream.Conn, inUse []string, force bool) (message string, err error) {
	waiting, runsElsewhere, err := f.look(ctx, conn)
	if err != nil {
		return "", err
	}
	if runsElsewhere {
		return fmt.Sprintf("removed the state of feed %s; its streams stay, since another daemon runs it", f.Name), f.store.Feed(f.Name).Remove()
	}
	unread, err := f.unreadResults(ctx, conn, inUse)
	if err != nil {
		return "", err
	}
	if !force && (f.trueLabels > 0 || waiting > 0 || unread > 0) {
		return "", fmt.Errorf("feed %s has %d true labels, %d messages that wait for a result, and %d that a consumer has not read: "+
			"keep them with `labeltide feeds rename %[1]s NEW`, or remove it with --force", f.Name, f.trueLabels, waiting, unread)
	}
	if _, err := f.leaveNATS(ctx, conn, inUse, false); err != nil {
		return "", err
	}
	return "removed feed " + f.Name, f.store.Feed(f.Name).Remove()
}

func (f *Feed) unreadResults(ctx context.Context, conn *jetstream.Conn, inUse []string) (uint64, error) {
	name := streams.Name(streams.Out, f.Name)
	results, err := conn.Named(ctx, name)
	if results == nil || slices.Contains(inUse, name) {
		return 0, err
	}
	return results.Unread(ctx)
}

// leaveNATS deletes the feed's consumers, its lease and its own streams. It returns the streams of results and dead letters that
// it has left, if it is to spare those that hold any.
func (f *Feed) leaveNATS(ctx context.Context, conn *jetstream.Conn, inUse []string, spareResults bool) (spared []string, err error) {
	inputs, err := f.findInputs(ctx, conn)
	for _, input := range inputs {
		err = errors.Join(err, input.Leave(ctx, streams.Consumer(f.Name)))
	}
	if conn.IsShared() {
		err = errors.Join(err, lease.Delete(ctx, conn, streams.LeaseName(f.Name)))
	}
	if err != nil {
		return nil, err
	}
	for _, role := range streams.Roles {
		stream, err := conn.Named(ctx, streams.Name(role, f.Name))
		if err != nil {
			return nil, err
		} else if stream == nil || slices.Contains(inUse, stream.Name) {
			continue
		}
		hasFeeds, err := stream.HasFeeds(ctx)
		switch {
		case err != nil || hasFeeds:
		case spareResults && (role == streams.Out || role == streams.Dead) && stream.Held() > 0:
			spared = append(spared, stream.Name)
		default:
			err = stream.Delete(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return spared, nil
}

func list(names []string) string { return strings.Join(names, " and ") }
