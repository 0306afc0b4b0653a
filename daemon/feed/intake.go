package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/pace"
	"labeltide/daemon/recipe"
	"labeltide/ingest/deadletter"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// What a feed takes in over the API: requests, which go to its server, and texts and labels, which go to its streams.

// Admit counts a request of so many bytes as in flight until it leaves, or refuses it.
func (f *Feed) Admit(bytes int) (leave func(), err error) { return f.parts.Server.Admit(bytes) }

// IsQuick reports whether a request of so many bytes would be answered at once.
func (f *Feed) IsQuick(bytes int) bool { return f.parts.Server.IsQuick(bytes) }

// Classify answers a message with a line for each record.
func (f *Feed) Classify(ctx context.Context, header nats.Header, data []byte) ([]byte, error) {
	return f.parts.Server.Classify(ctx, header, data)
}

// Score fills in a batch, and returns the labels that its scores are for.
func (f *Feed) Score(ctx context.Context, batch []learn.Prediction) (labels []string, err error) {
	return f.parts.Server.Score(ctx, batch)
}

// Send publishes texts in the default shape. The subject may be empty if the feed reads only one.
func (f *Feed) Send(ctx context.Context, subject string, body []byte) error {
	set, err := f.parts.Streams.Attached()
	if err != nil {
		return err
	}
	subjects := set.Input.Subjects()
	if subject == "" && len(subjects) == 1 {
		subject = subjects[0]
	}
	if !natsserver.IsValidPublishSubject(subject) || !jetstream.Overlap(subjects, subject) {
		return fmt.Errorf("the feed reads %v: name one subject of those to publish to (--subject)", subjects)
	}
	_, err = f.accept(ctx, set.Conn, &nats.Msg{Subject: subject, Data: body, Header: nats.Header{streams.ShapeHeader: {"default"}}})
	return err
}

// SendLabels publishes true labels.
func (f *Feed) SendLabels(ctx context.Context, body []byte) error {
	_, err := f.sendLabels(ctx, body)
	return err
}

func (f *Feed) sendLabels(ctx context.Context, body []byte) (sequence uint64, err error) {
	set, err := f.parts.Streams.Attached()
	if err != nil {
		return 0, err
	}
	header := nats.Header{streams.ViaHeader: {access.Caller(ctx)}}
	return f.accept(ctx, set.Conn, &nats.Msg{Subject: f.parts.Config.Subjects.Labels, Data: body, Header: header})
}

// accept returns a message's sequence once JetStream has confirmed it.
func (f *Feed) accept(ctx context.Context, conn *jetstream.Conn, message *nats.Msg) (uint64, error) {
	if limit := conn.MaxBody(); len(message.Data) > limit {
		return 0, wire.WithStatus(http.StatusRequestEntityTooLarge, fmt.Errorf("the NATS server takes messages of up to %d bytes", limit))
	}
	if err := f.parts.Disk.Shortage(); err != nil {
		return 0, wire.WithStatus(http.StatusInsufficientStorage, err)
	}
	sequence, err := conn.StoreOne(ctx, message)
	if jetstream.IsFull(err) {
		return 0, wire.WithStatus(http.StatusTooManyRequests, errors.New("the feed's stream is full: try again when it has caught up"))
	}
	return sequence, wire.Unavailable(err)
}

// Teach publishes true labels, and waits for what becomes of them. It goes by the learner's cursor and the dead letters, so it
// works wherever the learner runs.
func (f *Feed) Teach(ctx context.Context, body []byte) (receipt wire.Receipt, err error) {
	set, err := f.parts.Streams.Attached()
	if err != nil {
		return receipt, err
	}
	deadBefore, err := set.Dead.End(ctx)
	if err != nil {
		return receipt, wire.Unavailable(err)
	}
	before := f.snapshot()
	sequence, err := f.sendLabels(ctx, body)
	if err != nil {
		return receipt, err
	}
	stored, err := f.awaitLabels(ctx, set, sequence)
	if err != nil {
		return receipt, wire.WithStatus(http.StatusGatewayTimeout, errors.New(
			"the labels are accepted, but wait for the learner: see `labeltide status`, and later the dead letters"))
	}
	receipt.Corrected = f.snapshot().Progress.CorrectedBy(stored)
	receipt.Refused, err = refusedOf(ctx, set, deadBefore, sequence)
	records := streams.ParseLabels(body)
	receipt.Stored = len(records) - len(receipt.Refused)
	receipt.Added = addedBy(records, before, f.snapshot())
	return receipt, wire.Unavailable(err)
}

// addedBy returns those of some records' labels that the feed has gained between two snapshots.
func addedBy(records []record.Record, before, after *handoff.Snapshot) (added []string) {
	for _, label := range after.Edits.Added {
		isIt := recipe.SameLabel(label)
		if !slices.ContainsFunc(before.Edits.Added, isIt) && slices.ContainsFunc(records, func(r record.Record) bool { return slices.ContainsFunc(r.AllLabels(), isIt) }) {
			added = append(added, label)
		}
	}
	return added
}

// awaitLabels returns when the learner has taken a message, with the time at which that was stored.
func (f *Feed) awaitLabels(ctx context.Context, set *streams.Set, sequence uint64) (stored int64, err error) {
	const patience = 4 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, err := set.Labels.Next(ctx, sequence)
	if m == nil || m.Sequence != sequence { // It has been learned and purged already.
		return f.snapshot().Progress.Labels.Time, err
	}
	f.parts.Learner.Nudge()
	return m.Time, pace.Until(ctx, 2*time.Millisecond, func() bool { return f.snapshot().Progress.Labels.Time >= m.Time })
}

// refusedOf reads the dead letters after a cursor for those of one message of labels.
func refusedOf(ctx context.Context, set *streams.Set, after jetstream.Cursor, sequence uint64) ([]wire.Refused, error) {
	refused := []wire.Refused{}
	if end, err := set.Dead.End(ctx); err != nil || end == after {
		return refused, err
	}
	err := set.Dead.Each(ctx, after.Sequence+1, func(m *jetstream.Message) error {
		var letter deadletter.Letter
		if json.Unmarshal(m.Data, &letter) == nil && letter.Stream == set.Labels.Name && letter.Sequence == sequence {
			for _, r := range letter.Records() {
				refused = append(refused, wire.Refused{Line: r.Line, Cause: r.Cause})
			}
		}
		return nil
	})
	return refused, err
}
