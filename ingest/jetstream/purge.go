package jetstream

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// keepKey in the metadata of a feed's consumer is the first sequence that the feed still needs. Feeds that share a stream
// tell each other through it, wherever their learners run.
const keepKey = "labeltide.keep_from"

// PurgeThrough deletes the messages up to a cursor, and its own, from a stream of ours that has one reader.
func (s *Stream) PurgeThrough(ctx context.Context, cursor Cursor) error {
	if !s.Ours {
		return nil
	}
	keep, err := s.After(ctx, cursor)
	if err != nil {
		return err
	}
	return s.purgeBefore(ctx, keep)
}

func (s *Stream) purgeBefore(ctx context.Context, keep uint64) error {
	if keep <= 1 { // To the server, that means everything.
		return nil
	}
	return s.js.Purge(ctx, natsjs.WithPurgeSequence(keep))
}

// A Need is what a feed needs of its input stream.
type Need struct {
	Consumer string
	// Wanted is the first message that it would like to keep, and Expired says that the one at that cursor may go too.
	Wanted  Cursor
	Expired bool
	// Done is the last message that it can do without. It falls back on that when other feeds need the room.
	Done Cursor
	// Readers are the consumers of the other feeds that should read the stream. One that is missing has not started yet.
	Readers []string
}

// Purge notes a feed's need, and deletes from a stream of ours what no feed needs any more.
func (s *Stream) Purge(ctx context.Context, need Need) error {
	if !s.Ours {
		return nil
	}
	consumers, err := s.feedConsumers(ctx)
	if err != nil {
		return err
	}
	has := func(name string) int {
		return slices.IndexFunc(consumers, func(info *natsjs.ConsumerInfo) bool { return info.Name == name })
	}
	own := has(need.Consumer)
	if own < 0 {
		return nil
	}
	keep, err := s.firstNeeded(ctx, need, consumers[own], len(consumers) > 1)
	if err != nil {
		return err
	}
	if err := s.noteNeed(ctx, consumers[own], keep); err != nil {
		return err
	}
	if slices.ContainsFunc(need.Readers, func(name string) bool { return has(name) < 0 }) {
		return nil
	}
	for _, other := range slices.Delete(consumers, own, own+1) {
		theirs, _ := strconv.ParseUint(other.Config.Metadata[keepKey], 10, 64) // One that has not said needs everything.
		keep = min(keep, theirs)
	}
	return s.purgeBefore(ctx, keep)
}

func (s *Stream) firstNeeded(ctx context.Context, need Need, consumer *natsjs.ConsumerInfo, isShared bool) (uint64, error) {
	info, err := s.state(ctx)
	if err != nil {
		return 0, err
	}
	if isShared && int64(info.State.Bytes) > info.Config.MaxBytes/2 {
		need.Wanted = need.Done
		need.Expired = true
	}
	keep, err := s.After(ctx, need.Wanted)
	if err != nil {
		return 0, err
	}
	if !need.Expired {
		keep--
	}
	keep = min(keep, answered(consumer)+1)
	if s.filters == nil {
		return keep, nil
	}
	// It has no need of the other feeds' subjects.
	next, err := s.Next(ctx, keep)
	if next != nil {
		return next.Sequence, nil
	}
	return info.State.LastSeq + 1, err
}

// hasOthersPurged reports whether messages that are missing from the stream were those of other feeds.
func (s *Stream) hasOthersPurged() bool { return s.Ours && s.filters != nil }

func (s *Stream) noteNeed(ctx context.Context, consumer *natsjs.ConsumerInfo, keep uint64) error {
	config := consumer.Config
	note := strconv.FormatUint(keep, 10)
	if config.Metadata[keepKey] == note {
		return nil
	}
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, consumer.Config.Metadata)
	config.Metadata[keepKey] = note
	_, err := s.fitted(ctx, config, s.js.UpdateConsumer)
	return err
}

// AnsweredByAll returns the sequence up to which every feed on the stream has stored its results.
func (s *Stream) AnsweredByAll(ctx context.Context) (uint64, error) {
	consumers, err := s.feedConsumers(ctx)
	least := uint64(math.MaxUint64)
	for _, info := range consumers {
		if backlog(info) > 0 {
			least = min(least, answered(info))
		}
	}
	return least, err
}

// Erase overwrites and deletes a message of a stream of ours.
func (s *Stream) Erase(ctx context.Context, sequence uint64) error {
	if !s.Ours {
		return nil
	}
	err := s.js.SecureDeleteMsg(ctx, sequence)
	if errors.Is(err, natsjs.ErrMsgDeleteUnsuccessful) { // It may have been purged or have expired meanwhile.
		if m, lookErr := s.from(ctx, sequence, ">"); lookErr == nil && (m == nil || m.Sequence != sequence) {
			return nil
		}
	}
	return err
}

// Held is the number of messages in the stream, as it was when it was found.
func (s *Stream) Held() uint64 { return s.js.CachedInfo().State.Msgs }

// Delete removes a stream of ours.
func (s *Stream) Delete(ctx context.Context) error {
	if !s.Ours {
		return nil
	}
	return s.conn.js.DeleteStream(ctx, s.Name)
}
