package jetstream

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// A Stream is the part of a JetStream stream that a feed uses.
type Stream struct {
	Name string
	Ours bool // labeltide made it, and may purge it

	conn    *Conn
	js      natsjs.Stream
	filters []string // none if the feed uses all of it
}

// MaxBytes is the stream's size as it was when it was found, or -1 if it has no limit.
func (s *Stream) MaxBytes() int64 { return s.js.CachedInfo().Config.MaxBytes }

// MaxBody is the largest body that the server and the stream take.
func (s *Stream) MaxBody() int {
	most := s.conn.MaxBody()
	config := s.js.CachedInfo().Config
	if config.MaxMsgSize > 0 {
		most = min(most, int(config.MaxMsgSize)-headerRoom)
	}
	if config.MaxBytes > 0 {
		most = min(most, int(config.MaxBytes/2))
	}
	return most
}

// Subjects lists what the feed reads of the stream.
func (s *Stream) Subjects() []string {
	if s.filters != nil {
		return s.filters
	}
	return s.js.CachedInfo().Config.Subjects
}

// Refuse makes a stream of ours refuse new messages, or take them again. It limits their size, since the server would meet
// a lower limit on the stream's by dropping what it holds.
func (s *Stream) Refuse(ctx context.Context, refuse bool) error {
	info, err := s.state(ctx)
	if err != nil || !s.Ours || refuse == (info.Config.MaxMsgSize == 1) {
		return err
	}
	info.Config.MaxMsgSize = -1
	if refuse {
		info.Config.MaxMsgSize = 1
	}
	_, err = s.conn.js.UpdateStream(ctx, info.Config)
	return err
}

// A Cursor is the place of a message. A stream that is made anew reuses sequences, so the stored time is part of it.
// A cursor with a time alone stands before the messages from that time on, and the zero Cursor before all.
type Cursor struct {
	Stream   string `cbor:"Stream"`
	Sequence uint64 `cbor:"Sequence"`
	Time     int64  `cbor:"Time"` // Unix nanoseconds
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

	delivery natsjs.Msg // from the durable consumer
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
func (s *Stream) state(ctx context.Context) (*natsjs.StreamInfo, error) {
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
	raw, err := s.js.GetMsg(ctx, max(1, sequence), natsjs.WithGetMsgSubject(subject))
	if errors.Is(err, natsjs.ErrMsgNotFound) {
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

// NextAfter returns the first message for the feed after a cursor, or nil.
func (s *Stream) NextAfter(ctx context.Context, cursor Cursor) (*Message, error) {
	sequence, err := s.After(ctx, cursor)
	if err != nil {
		return nil, err
	}
	return s.Next(ctx, sequence)
}

// MissingAfter counts the messages that followed a cursor and have left the stream, and returns the time of the first that has
// not. With a cursor of another stream, it counts all that have left.
func (s *Stream) MissingAfter(ctx context.Context, cursor Cursor) (missing uint64, resumesAt int64, err error) {
	info, err := s.state(ctx)
	if err != nil {
		return 0, 0, err
	}
	if cursor.Stream != s.Name || cursor.Time < info.Created.UnixNano() {
		cursor.Sequence = 0
	}
	resumesAt = math.MaxInt64
	if info.State.Msgs > 0 {
		resumesAt = info.State.FirstTime.UnixNano()
	}
	return max(info.State.FirstSeq, cursor.Sequence+1) - (cursor.Sequence + 1), resumesAt, nil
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
