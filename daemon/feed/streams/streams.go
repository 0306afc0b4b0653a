// Package streams finds or makes the JetStream streams of one feed, and knows what its messages look like.
package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/ingest/jetstream"
)

// The roles in the names of a feed's streams.
const (
	In     = "IN"
	Labels = "LABELS"
	Out    = "OUT"
	Ask    = "ASK"
	Dead   = "DEAD"
	Events = "EVENTS"
)

// Roles lists them all.
var Roles = []string{In, Labels, Out, Ask, Dead, Events}

// Name is that of a stream which labeltide makes for a feed.
func Name(role, feed string) string { return "LABELTIDE_" + role + "_" + feed }

// LeaseName is that of the bucket and the object store of a shared feed.
func LeaseName(feed string) string { return "LABELTIDE_" + feed }

// Consumer is the name of a feed's durable consumer on its input stream.
func Consumer(feed string) string { return jetstream.ConsumerPrefix + feed }

// A Plan is what a feed must know of the daemon's other feeds, to share the server with them.
type Plan struct {
	Limits       config.StreamLimits
	Readers      []string                    // the feeds that read some of the same subjects
	Others       [][]string                  // the input subjects of every other feed
	Unconfigured map[string]jetstream.Cursor // the feeds that have state and no config, with how far each has learned
}

// NewPlan returns that of one feed of a config.
func NewPlan(all *config.Config, feed *config.Feed, unconfigured map[string]jetstream.Cursor) Plan {
	plan := Plan{Limits: all.StreamLimits(feed), Unconfigured: unconfigured}
	for _, name := range all.FeedNames() {
		other := all.Feeds[name]
		if other == feed || other.Input.Stream != "" {
			continue
		}
		plan.Others = append(plan.Others, other.InputSubjects())
		if jetstream.OverlapAny(other.InputSubjects(), feed.InputSubjects()) {
			plan.Readers = append(plan.Readers, name)
		}
	}
	return plan
}

// A Set is a feed's streams, as they were last found.
type Set struct {
	Conn                                      *jetstream.Conn
	Input, Labels, Results, Ask, Dead, Events *jetstream.Stream
	// Limits are the sizes to plan with. They are below the config's if the server allows less.
	Limits config.StreamLimits
}

// Names lists the streams.
func (s *Set) Names() []string {
	return []string{s.Input.Name, s.Labels.Name, s.Results.Name, s.Ask.Name, s.Dead.Name, s.Events.Name}
}

// Streams keeps a feed's Set current. It is safe for concurrent use.
type Streams struct {
	feed *config.Feed
	plan Plan
	log  *slog.Logger
	set  atomic.Pointer[Set]

	attaching sync.Mutex
	divisor   int64 // of the limits, by which they have fitted the server
}

// New returns streams that are not attached yet.
func New(feed *config.Feed, plan Plan, log *slog.Logger) *Streams {
	return &Streams{feed: feed, plan: plan, log: log, divisor: 1}
}

// Get is nil until the feed has attached.
func (s *Streams) Get() *Set { return s.set.Load() }

// Attached is Get for a request, which cannot wait.
func (s *Streams) Attached() (*Set, error) {
	if set := s.Get(); set != nil {
		return set, nil
	}
	return nil, wire.Unavailable(errors.New("the feed has not reached NATS yet"))
}

// Consumer is the name of the feed's.
func (s *Streams) Consumer() string { return Consumer(s.feed.Name) }

// Readers are the consumers of the other feeds that read the input stream.
func (s *Streams) Readers() (consumers []string) {
	for _, feed := range s.plan.Readers {
		consumers = append(consumers, Consumer(feed))
	}
	return consumers
}

// Reattach is Attach after an error, which may have been that a stream is gone.
func (s *Streams) Reattach(ctx context.Context) error { return s.Attach(ctx, s.Get().Conn) }

// Attach finds or makes the streams. If the server or the account has no room for their sizes, it makes them all smaller.
func (s *Streams) Attach(ctx context.Context, conn *jetstream.Conn) error {
	const smallestInput = 1 << 20
	s.attaching.Lock()
	defer s.attaching.Unlock()
	for divisor := s.divisor; ; {
		set, err := s.attach(ctx, conn, s.plan.Limits.Divided(divisor))
		if errors.Is(err, jetstream.ErrNoRoom) && s.plan.Limits.Input/divisor > smallestInput {
			divisor = max(2*divisor, 2*int64(1+len(s.plan.Others))) // It leaves room for the other feeds.
			continue
		} else if err != nil {
			return conn.Explain(err)
		}
		if divisor != s.divisor {
			s.log.Warn(fmt.Sprintf("the NATS server's limits allow the feed's streams 1/%d of their configured sizes", divisor))
			s.divisor = divisor
		}
		s.set.Store(set)
		return nil
	}
}

func (s *Streams) attach(ctx context.Context, conn *jetstream.Conn, limits config.StreamLimits) (set *Set, err error) {
	feed := s.feed
	set = &Set{Conn: conn, Limits: limits}
	if set.Input, err = s.attachInput(ctx, conn, limits); err != nil {
		return nil, err
	}
	if size := set.Input.MaxBytes(); set.Input.Ours && size > 0 { // Another feed may have made it.
		set.Limits.Input = min(size, limits.Input)
	}
	for _, stream := range []struct {
		into    **jetstream.Stream
		name    string
		role    jetstream.Role
		subject string
		size    int64
	}{
		{&set.Labels, Labels, jetstream.Input, feed.Subjects.Labels, limits.Labels},
		{&set.Results, Out, jetstream.Results, feed.OutputFilter(), limits.Output},
		{&set.Ask, Ask, jetstream.Side, feed.Subjects.Ask, limits.Side},
		{&set.Dead, Dead, jetstream.Side, feed.Subjects.Dead, limits.Side},
		{&set.Events, Events, jetstream.Side, feed.Subjects.Events, limits.Side},
	} {
		spec := jetstream.StreamSpec{Role: stream.role, Subjects: []string{stream.subject}, Name: Name(stream.name, feed.Name), MaxBytes: stream.size}
		if stream.role != jetstream.Input {
			spec.MaxAge = feed.OutputAge()
		}
		if *stream.into, err = conn.Stream(ctx, spec); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func (s *Streams) attachInput(ctx context.Context, conn *jetstream.Conn, limits config.StreamLimits) (*jetstream.Stream, error) {
	input, err := conn.Stream(ctx, jetstream.StreamSpec{
		Role:     jetstream.Input,
		Subjects: s.feed.InputSubjects(),
		Existing: s.feed.Input.Stream,
		Others:   s.plan.Others,
		Name:     Name(In, s.feed.Name),
		MaxBytes: limits.Input,
	})
	if err != nil {
		return nil, err
	}
	for _, subject := range input.Subjects() {
		if jetstream.Overlap(s.feed.OwnSubjects(), subject) {
			return nil, jetstream.Refusal("%s of stream %s takes in the feed's own messages: set input.subjects", subject, input.Name)
		}
	}
	if len(s.plan.Unconfigured) > 0 {
		byConsumer := map[string]jetstream.Cursor{}
		for name, learned := range s.plan.Unconfigured {
			byConsumer[Consumer(name)] = learned
		}
		predecessor, err := input.Succeed(ctx, s.Consumer(), byConsumer)
		if err != nil {
			return nil, err
		} else if predecessor != "" {
			s.log.Warn("a feed that the config no longer names has answered this input, so this one goes on where that stopped", "consumer", predecessor)
		}
	}
	if !input.Ours {
		return input, nil
	}
	return input.OrRetired(ctx, s.Consumer())
}
