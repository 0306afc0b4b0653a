package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// ownerKey in a stream's metadata marks it as one that labeltide made.
const ownerKey = "labeltide.owner"

// A Role says what a stream of ours does when it is full.
type Role int

const (
	// Input refuses new messages. The daemon purges what it no longer needs.
	Input Role = iota
	// Results refuses them too. An Outlet makes room by purging what has been read.
	Results
	// Side drops its oldest messages.
	Side
)

// A StreamSpec asks for the stream that stores some subjects.
type StreamSpec struct {
	Role     Role
	Subjects []string
	Existing string // a stream of the user's; then Subjects may be empty, for all of it
	// Others are the subjects of each other feed's input. Feeds whose subjects overlap share one stream.
	Others [][]string

	// These are for the stream that is made if none stores the subjects.
	Name     string
	MaxBytes int64
	MaxAge   time.Duration
}

// ErrNoRoom says that the server or the account does not allow a stream of the size that was asked for.
var ErrNoRoom = errors.New("the NATS server's limits leave no room for it")

// Stream finds or makes a stream. It never changes one that the user made.
func (c *Conn) Stream(ctx context.Context, spec StreamSpec) (*Stream, error) {
	js, err := c.findOrMake(ctx, spec)
	if IsAboutSize(err) {
		return nil, fmt.Errorf("making stream %s, of up to %d bytes: %w: %w", spec.Name, spec.MaxBytes, ErrNoRoom, err)
	} else if err != nil {
		return nil, err
	}
	s := c.streamOf(js)
	config := js.CachedInfo().Config
	if spec.Role == Input && config.Retention == natsjs.WorkQueuePolicy {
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
	storesMore := slices.ContainsFunc(config.Subjects, func(subject string) bool { return !covered(subject, spec.Subjects) })
	if storesMore || len(config.Subjects) == 0 {
		s.filters = spec.Subjects
	}
	return s, nil
}

func (c *Conn) streamOf(js natsjs.Stream) *Stream {
	config := js.CachedInfo().Config
	return &Stream{Name: config.Name, Ours: config.Metadata[ownerKey] != "", conn: c, js: js}
}

// Overlap reports whether some message could match both a subject and one of the others.
func Overlap(others []string, subject string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return server.SubjectsCollide(other, subject) })
}

// OverlapAny is Overlap for several subjects.
func OverlapAny(others, subjects []string) bool {
	return slices.ContainsFunc(subjects, func(subject string) bool { return Overlap(others, subject) })
}

func covered(subject string, by []string) bool {
	return slices.ContainsFunc(by, func(filter string) bool { return server.SubjectMatchesFilter(subject, filter) })
}

func (c *Conn) findOrMake(ctx context.Context, spec StreamSpec) (natsjs.Stream, error) {
	if spec.Existing != "" {
		js, err := c.js.Stream(ctx, spec.Existing)
		if errors.Is(err, natsjs.ErrStreamNotFound) {
			return nil, Refusal("there is no stream %s", spec.Existing)
		}
		return js, err
	}
	c.making.Lock()
	defer c.making.Unlock()

	found, err := c.streamsOn(ctx, spec.Subjects)
	if err == nil && len(found) > 1 {
		found, err = c.retireTwins(ctx, found)
	}
	if err == nil && len(found) == 0 {
		found, err = c.streamToWiden(ctx, spec)
	}
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return c.makeStream(ctx, spec)
	case len(found) > 1:
		return nil, Refusal("%v is spread over the streams %v: a feed reads one stream", spec.Subjects, namesOf(found))
	case found[0].Ours:
		return c.updateStream(ctx, found[0].js, spec)
	}
	return found[0].js, nil
}

// streamsOn returns the streams that store any of some subjects.
func (c *Conn) streamsOn(ctx context.Context, subjects []string) ([]*Stream, error) {
	var names []string
	for _, subject := range subjects {
		list := c.js.StreamNames(ctx, natsjs.WithStreamListSubject(subject))
		for name := range list.Name() {
			names = append(names, name)
		}
		if err := list.Err(); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	var streams []*Stream
	for _, name := range slices.Compact(names) {
		s, err := c.Named(ctx, name)
		if err != nil {
			return nil, err
		} else if s != nil {
			streams = append(streams, s)
		}
	}
	return streams, nil
}

// streamToWiden finds a stream of ours that should take the subjects in: that of a feed which this one is tied to, or else its own.
func (c *Conn) streamToWiden(ctx context.Context, spec StreamSpec) ([]*Stream, error) {
	found, err := c.streamsOn(ctx, spec.tiedSubjects(nil))
	if err != nil || len(found) == 1 && found[0].Ours {
		return found, err
	}
	own, err := c.Named(ctx, spec.Name)
	if own == nil {
		return nil, err
	}
	return []*Stream{own}, nil
}

// Named returns all of a stream, or nil if there is none of that name.
func (c *Conn) Named(ctx context.Context, name string) (*Stream, error) {
	js, err := c.js.Stream(ctx, name)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		return nil, nil //nolint:nilnil // its absence is no error
	} else if err != nil {
		return nil, err
	}
	return c.streamOf(js), nil
}

func namesOf(streams []*Stream) (names []string) {
	for _, s := range streams {
		names = append(names, s.Name)
	}
	return names
}

// tiedSubjects is what a stream must store: the feed's subjects, and those of each other feed that overlaps them or what the
// stream stores already. None covers another.
func (spec *StreamSpec) tiedSubjects(stored []string) []string {
	tied := slices.Clone(spec.Subjects)
	others := slices.Clone(spec.Others)
	for {
		i := slices.IndexFunc(others, func(other []string) bool { return OverlapAny(tied, other) || OverlapAny(stored, other) })
		if i < 0 {
			break
		}
		tied = append(tied, others[i]...)
		others = slices.Delete(others, i, i+1)
	}
	return widest(tied)
}

// widest leaves out the subjects that others cover, and sorts the rest.
func widest(subjects []string) (wide []string) {
	subjects = slices.Compact(slices.Sorted(slices.Values(subjects)))
	for i, subject := range subjects {
		if !covered(subject, subjects[:i]) && !covered(subject, subjects[i+1:]) {
			wide = append(wide, subject)
		}
	}
	return wide
}

func (spec *StreamSpec) discard() natsjs.DiscardPolicy {
	if spec.Role == Side {
		return natsjs.DiscardOld
	}
	return natsjs.DiscardNew
}

func (c *Conn) makeStream(ctx context.Context, spec StreamSpec) (natsjs.Stream, error) {
	js, err := c.js.CreateStream(ctx, natsjs.StreamConfig{
		Name:     spec.Name,
		Subjects: spec.tiedSubjects(nil),
		MaxBytes: spec.MaxBytes,
		MaxAge:   spec.MaxAge,
		Discard:  spec.discard(),
		Storage:  natsjs.FileStorage,
		Replicas: c.replicas,
		Metadata: map[string]string{ownerKey: "labeltide"},
	})
	if _, refused := errors.AsType[*natsjs.APIError](err); refused {
		err = fmt.Errorf("making stream %s: %w", spec.Name, err)
	}
	return js, err
}

// updateStream brings a stream of ours in line with the config. An input that another feed made keeps its limits and subjects,
// and may gain some.
func (c *Conn) updateStream(ctx context.Context, js natsjs.Stream, spec StreamSpec) (natsjs.Stream, error) {
	info := js.CachedInfo()
	had := info.Config
	wanted := had
	wanted.Subjects = spec.tiedSubjects(had.Subjects)
	if had.Name != spec.Name {
		wanted.Subjects = widest(slices.Concat(wanted.Subjects, had.Subjects))
	}
	if had.Name == spec.Name || spec.Role != Input {
		wanted.MaxAge = spec.MaxAge
		wanted.Discard = spec.discard()
		wanted.Replicas = cmp.Or(c.replicas, had.Replicas)
		// The server would meet a lower limit by dropping messages, which may not have been answered or read.
		if spec.Role == Side || int64(info.State.Bytes) <= spec.MaxBytes {
			wanted.MaxBytes = spec.MaxBytes
		}
	}
	if sameFilters(had.Subjects, wanted.Subjects) && had.MaxBytes == wanted.MaxBytes && had.MaxAge == wanted.MaxAge &&
		had.Discard == wanted.Discard && had.Replicas == wanted.Replicas {
		return js, nil
	}
	wanted.Duplicates = 0 // The server fits it to the age limit.
	return c.js.UpdateStream(ctx, wanted)
}

// IsAboutSize reports whether a smaller stream might be allowed.
func IsAboutSize(err error) bool {
	return HasCode(err, server.JSStorageResourcesExceededErr, server.JSAccountResourcesExceededErr,
		server.JSStreamMaxStreamBytesExceeded, server.JSInsufficientResourcesErr) ||
		HasCode(err, server.JSClusterNoPeersErrF) && strings.Contains(err.Error(), "insufficient storage")
}
