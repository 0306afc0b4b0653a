package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ownerKey in a stream's metadata marks it as one that labeltide made.
const ownerKey = "labeltide.owner"

// A StreamSpec asks for the stream that stores some subjects.
type StreamSpec struct {
	Subjects []string
	Existing string // a stream of the user's; then Subjects may be empty, for all of it
	Name     string // for the stream that is made if none stores the subjects
	MaxBytes int64
	// A stream with an age limit is an output, and drops its oldest messages. An input refuses new ones when full.
	MaxAge time.Duration
}

// A Stream is the part of a JetStream stream that a feed uses.
type Stream struct {
	Name string
	Ours bool // labeltide made it, and may purge it

	conn    *Conn
	js      jetstream.Stream
	filters []string // none if the feed uses all of it
}

// Stream finds or makes a stream. It never changes one that the user made.
func (c *Conn) Stream(ctx context.Context, spec StreamSpec) (*Stream, error) {
	js, err := c.findStream(ctx, spec)
	if err != nil {
		return nil, err
	}
	config := js.CachedInfo().Config
	s := &Stream{Name: config.Name, Ours: config.Metadata[ownerKey] != "", conn: c, js: js}
	if spec.MaxAge == 0 && config.Retention == jetstream.WorkQueuePolicy {
		return nil, Refusal("stream %s is a work queue, where our acknowledgement would delete your message: "+
			"use a stream with limits or interest retention", s.Name)
	}
	for _, subject := range spec.Subjects {
		if len(config.Subjects) > 0 && !Overlap(config.Subjects, subject) && len(config.Sources) == 0 {
			return nil, Refusal("stream %s does not store %s: its subjects are %v", s.Name, subject, config.Subjects)
		}
		if spec.Existing == "" && !covered(subject, config.Subjects) {
			return nil, Refusal("stream %s stores only part of %s (%v): narrow the subject, or name the stream to read that part",
				s.Name, subject, config.Subjects)
		}
	}
	if len(config.Subjects) == 0 || slices.ContainsFunc(config.Subjects, func(s string) bool { return !covered(s, spec.Subjects) }) {
		s.filters = spec.Subjects
	}
	return s, nil
}

// Overlap reports whether some message could match both a subject and one of the others.
func Overlap(others []string, subject string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return server.SubjectsCollide(other, subject) })
}

func covered(subject string, by []string) bool {
	return slices.ContainsFunc(by, func(filter string) bool { return server.SubjectMatchesFilter(subject, filter) })
}

// Subjects lists what the feed reads of the stream.
func (s *Stream) Subjects() []string {
	if s.filters != nil {
		return s.filters
	}
	return s.js.CachedInfo().Config.Subjects
}

func (c *Conn) findStream(ctx context.Context, spec StreamSpec) (jetstream.Stream, error) {
	if spec.Existing != "" {
		js, err := c.js.Stream(ctx, spec.Existing)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, Refusal("there is no stream %s", spec.Existing)
		}
		return js, err
	}
	var names []string
	for _, subject := range spec.Subjects {
		list := c.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
		for name := range list.Name() {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if err := list.Err(); err != nil {
			return nil, err
		}
	}
	switch {
	case len(names) > 1:
		return nil, Refusal("%v is spread over the streams %v: a feed reads one stream", spec.Subjects, names)
	case len(names) == 1 && names[0] != spec.Name:
		return c.js.Stream(ctx, names[0])
	}
	return c.ownStream(ctx, spec)
}

// ownStream makes our stream, or brings its subjects and limits in line with the config.
func (c *Conn) ownStream(ctx context.Context, spec StreamSpec) (jetstream.Stream, error) {
	js, err := c.js.Stream(ctx, spec.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := jetstream.StreamConfig{
			Name: spec.Name, Subjects: spec.Subjects, MaxBytes: spec.MaxBytes, MaxAge: spec.MaxAge,
			Storage: jetstream.FileStorage, Replicas: c.replicas, Metadata: map[string]string{ownerKey: "labeltide"},
		}
		if spec.MaxAge == 0 {
			config.Discard = jetstream.DiscardNew
		}
		if js, err = c.js.CreateStream(ctx, config); errors.As(err, new(*jetstream.APIError)) {
			err = fmt.Errorf("making stream %s, of up to %d bytes: %w", spec.Name, spec.MaxBytes, err)
		}
		return js, err
	} else if err != nil {
		return nil, err
	}
	info := js.CachedInfo()
	config := info.Config
	// The server would meet a lower limit by dropping messages, and an input's may not have been labelled yet.
	if spec.MaxAge == 0 && int64(info.State.Bytes) > spec.MaxBytes {
		spec.MaxBytes = config.MaxBytes
	}
	replicas := cmp.Or(c.replicas, config.Replicas)
	if config.Metadata[ownerKey] == "" ||
		slices.Equal(config.Subjects, spec.Subjects) && config.MaxBytes == spec.MaxBytes && config.MaxAge == spec.MaxAge && config.Replicas == replicas {
		return js, nil
	}
	config.Subjects, config.MaxBytes, config.MaxAge, config.Duplicates, config.Replicas = spec.Subjects, spec.MaxBytes, spec.MaxAge, 0, replicas
	return c.js.UpdateStream(ctx, config)
}

// Refuse makes a stream of ours refuse new messages, or take them again. It limits their size, since the server would meet
// a lower limit on the stream's by dropping what it holds.
func (s *Stream) Refuse(ctx context.Context, refuse bool) error {
	info, err := s.state(ctx)
	if err != nil || !s.Ours || refuse == (info.Config.MaxMsgSize == 1) {
		return err
	}
	if info.Config.MaxMsgSize = -1; refuse {
		info.Config.MaxMsgSize = 1
	}
	_, err = s.conn.js.UpdateStream(ctx, info.Config)
	return err
}

// A Cursor is the place of a message. A stream that is made anew reuses sequences, so the stored time is part of it.
// A cursor with a time alone stands before the messages from that time on, and the zero Cursor before all.
type Cursor struct {
	Stream   string
	Sequence uint64
	Time     int64 // Unix nanoseconds
}

// String is unique to the message.
func (c Cursor) String() string { return fmt.Sprintf("%s.%d.%d", c.Stream, c.Sequence, c.Time) }

// A Message is one that a stream has stored.
type Message struct {
	Cursor
	Subject string
	Header  nats.Header
	Data    []byte
	Pending uint64 // how many waited behind it

	delivery jetstream.Msg // from the durable consumer
}

// Size is about what the message takes in its stream.
func (m *Message) Size() int {
	size := 64 + len(m.Subject) + len(m.Data)
	for key, values := range m.Header {
		for _, value := range values {
			size += len(key) + len(value) + 4
		}
	}
	return size
}

// state asks with a handle of its own, since a handle caches the answer without a lock.
func (s *Stream) state(ctx context.Context) (*jetstream.StreamInfo, error) {
	js, err := s.conn.js.Stream(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	return js.CachedInfo(), nil
}

// End returns the cursor of the stream's last message, which stands before all that is still to come.
func (s *Stream) End(ctx context.Context) (Cursor, error) {
	info, err := s.state(ctx)
	if err != nil || info.State.LastSeq == 0 {
		return Cursor{}, err
	}
	return Cursor{s.Name, info.State.LastSeq, max(info.State.LastTime.UnixNano(), info.Created.UnixNano())}, nil
}

// from returns the first message on a subject from a sequence on, or nil.
func (s *Stream) from(ctx context.Context, sequence uint64, subject string) (*Message, error) {
	raw, err := s.js.GetMsg(ctx, max(1, sequence), jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil //nolint:nilnil // the end of the stream is no error
	} else if err != nil {
		return nil, err
	}
	return &Message{
		Cursor: Cursor{s.Name, raw.Sequence, raw.Time.UnixNano()}, Subject: raw.Subject, Header: raw.Header, Data: raw.Data,
	}, nil
}

// Next returns the first message for the feed from a sequence on, or nil.
func (s *Stream) Next(ctx context.Context, sequence uint64) (first *Message, err error) {
	if s.filters == nil {
		return s.from(ctx, sequence, ">")
	}
	for _, subject := range s.filters {
		m, err := s.from(ctx, sequence, subject)
		if err != nil {
			return nil, err
		}
		if m != nil && (first == nil || m.Sequence < first.Sequence) {
			first = m
		}
	}
	return first, nil
}

// After returns the sequence that follows a cursor. If the cursor's message is no longer there, it goes by time.
func (s *Stream) After(ctx context.Context, cursor Cursor) (uint64, error) {
	if m, err := s.from(ctx, cursor.Sequence, ">"); err != nil || m != nil && m.Cursor == cursor {
		return cursor.Sequence + 1, err
	}
	info, err := s.state(ctx)
	if err != nil {
		return 0, err
	}
	low, high := max(1, info.State.FirstSeq), info.State.LastSeq+1
	for low < high {
		middle := low + (high-low)/2
		m, err := s.from(ctx, middle, ">")
		switch {
		case err != nil:
			return 0, err
		case m == nil || m.Time > cursor.Time || m.Time == cursor.Time && m.Sequence > cursor.Sequence:
			high = middle
		default:
			low = m.Sequence + 1
		}
	}
	return low, nil
}

// Purge deletes the messages before a cursor from a stream of ours, and perhaps its own, as far as the named consumers have
// acknowledged.
func (s *Stream) Purge(ctx context.Context, before Cursor, itsOwn bool, consumers ...string) error {
	if !s.Ours {
		return nil
	}
	next, err := s.After(ctx, before)
	if err != nil {
		return err
	}
	keep := next - 1
	if itsOwn {
		keep = next
	}
	for _, name := range consumers {
		consumer, err := s.js.Consumer(ctx, name)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		keep = min(keep, consumer.CachedInfo().AckFloor.Stream+1)
	}
	if keep <= 1 { // To the server, that means everything.
		return nil
	}
	return s.js.Purge(ctx, jetstream.WithPurgeSequence(keep))
}
