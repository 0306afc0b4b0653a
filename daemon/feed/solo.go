package feed

import (
	"context"
	"sync"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/learner"
	"labeltide/daemon/feed/server"
	"labeltide/daemon/pace"
	"labeltide/ingest/jetstream"
)

// solo is the Delivery of a feed that runs on one daemon. It reads the input in order, and hands each message to the learner
// as soon as it is answered.
type solo struct {
	parts     Parts
	hasOpened bool // a source
	// recordsEach is how many records the last message had. It turns a backlog of messages into one of records.
	recordsEach uint64

	mu     sync.Mutex
	handed jetstream.Cursor // the last message that went to the learner
	// After a crash the learner first needs the messages since its checkpoint again. Those that are answered meanwhile are held.
	catchingUp chan struct{} // nil, or closed when that has ended
	held       []handoff.Served
	heldWeight int
}

// Solo returns the Delivery of a feed that runs on one daemon.
func Solo(parts Parts) Delivery { return &solo{parts: parts} }

func (s *solo) OtherLearner() string { return "" }

func (s *solo) Begin(ctx context.Context) error {
	err := s.parts.Learner.Begin(ctx, learner.Alone)
	s.handed = s.parts.Learner.Cursor()
	return err
}

func (s *solo) Learn(ctx context.Context) error {
	return s.parts.Learner.Run(ctx, context.WithoutCancel(ctx))
}

func (s *solo) Serve(ctx context.Context, working func()) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	onGap := func(messages uint64) { s.parts.Telemetry.InputGap(ctx, messages) }
	source, err := s.parts.Streams.Get().Input.Source(ctx, s.parts.Streams.Consumer(), s.handed, onGap)
	if err != nil {
		return err
	}
	defer source.Close()
	if source.Idle || !s.hasOpened { // After an error, only a result shows that the cause has gone.
		working()
	}
	s.hasOpened = true
	finishing, cancel := pace.WithGrace(ctx)
	defer cancel()
	if source.Unlearned <= source.Answered {
		defer s.startCatchUp(ctx, source, fail)()
	}
	in := &inbox{source: source, answerer: s.parts.Server.NewAnswerer()}
	for {
		in.messages, err = source.Next(ctx)
		for err == nil && len(in.messages) > 0 {
			err = s.answerSome(ctx, finishing, in)
			if err == nil {
				working()
			}
		}
		if err != nil {
			return err
		}
	}
}

// An inbox holds the messages that have been taken from a source, until they are answered.
type inbox struct {
	source   *jetstream.Source
	answerer *server.Answerer
	messages []*jetstream.Message
}

// readAhead does a little of the work on the next messages, and reports whether there was any.
func (in *inbox) readAhead(ctx context.Context) bool {
	if server.WantsMore(in.messages) {
		in.messages = append(in.messages, in.source.Arrived(ctx)...)
	}
	return in.answerer.ReadAhead(in.messages)
}

// answerSome deals with one batch.
func (s *solo) answerSome(ctx, finishing context.Context, in *inbox) error {
	room, err := s.awaitRoom(ctx, in)
	if err != nil {
		return err
	}
	served, err := in.answerer.Answer(ctx, finishing, in.messages, room)
	if err != nil {
		return err
	}
	last := in.messages[len(served)-1]
	clear(in.messages[:len(served)])
	in.messages = in.messages[len(served):]
	s.recordsEach = uint64(served[len(served)-1].Weight)
	err = last.Ack()
	isOverloaded := s.parts.IsOverloaded(last)
	for _, m := range served {
		if m.Sequence < in.source.Unlearned { // The learner's checkpoint was ahead of the results.
			continue
		}
		if isOverloaded {
			s.parts.Skip(&m)
		}
		s.hand(m)
	}
	return err
}

// awaitRoom keeps serving no further ahead of the learner than the lead allows, and returns the records that it may answer.
func (s *solo) awaitRoom(ctx context.Context, in *inbox) (room int, err error) {
	backlog := in.messages[0].Pending
	lead := s.parts.Config.Lead
	s.mu.Lock()
	catchingUp := s.catchingUp
	isFull := s.heldWeight >= lead
	s.mu.Unlock()
	if catchingUp != nil && isFull {
		<-catchingUp
	}

	room = handoff.BatchRecords
	if queue := s.parts.Link.Queue; (catchingUp == nil || isFull) && backlog <= s.parts.Config.Overload {
		if err := s.readAheadWhile(ctx, in, queue.Full); err != nil {
			return 0, err
		}
		if s.keepsInStep(backlog) {
			if room, err = s.awaitStep(ctx, in); err != nil {
				return 0, err
			}
		}
		room = min(room, max(1, lead-queue.Weight()))
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return room, s.parts.Disk.AwaitRoom(ctx)
}

// keepsInStep reports whether the records that wait are to get the very models that classify would give them. That holds for a
// backlog, where nobody waits for a single answer, unless a step is a whole training.
func (s *solo) keepsInStep(backlog uint64) bool {
	const leastRecords = 100
	return (1+backlog)*max(1, s.recordsEach) >= leastRecords && !s.parts.Config.Traits().TrainsModel
}

// awaitStep waits for the learner if all records of its present step have been answered. It returns how many are left.
func (s *solo) awaitStep(ctx context.Context, in *inbox) (room int, err error) {
	const leastRoom = 32 // Repeated texts do not fill a step, so its end could otherwise be approached in ever smaller batches.
	link := s.parts.Link
	err = s.readAheadWhile(ctx, in, func() bool {
		unlearned := link.Queue.Weight()
		room = link.Snapshot.Load().StepRoom - unlearned
		return room <= 0 && unlearned > 0
	})
	return min(handoff.BatchRecords, max(leastRoom, room)), err
}

// readAheadWhile waits for the learner as long as a condition holds, and uses the time.
func (s *solo) readAheadWhile(ctx context.Context, in *inbox, holds func() bool) error {
	for holds() {
		if !in.readAhead(ctx) {
			return s.parts.Link.Queue.WaitWhile(ctx, holds)
		}
	}
	return nil
}

func (s *solo) hand(m handoff.Served) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catchingUp == nil {
		s.put(m)
		return
	}
	s.held = append(s.held, m)
	s.heldWeight += max(1, m.Weight)
}

// put is called with the lock held.
func (s *solo) put(m handoff.Served) {
	s.parts.Link.Queue.Put(m, m.Weight)
	s.handed = m.Cursor
}

// startCatchUp returns a function that stops it. What is still held then has its results, and is part of the next one.
func (s *solo) startCatchUp(ctx context.Context, source *jetstream.Source, fail context.CancelCauseFunc) (stop func()) {
	ended := make(chan struct{})
	s.catchingUp = ended
	go func() {
		defer close(ended)
		err := fault.Catch(func() error { return s.catchUp(ctx, source) })
		if err != nil {
			fail(err)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, m := range s.held {
			s.put(m)
		}
		s.endCatchUp()
	}()
	return func() {
		fail(nil)
		<-ended
		s.endCatchUp()
	}
}

func (s *solo) endCatchUp() {
	s.catchingUp = nil
	s.held = nil
	s.heldWeight = 0
}

func (s *solo) catchUp(ctx context.Context, source *jetstream.Source) error {
	tail, err := s.parts.Streams.Get().Input.TailFrom(ctx, source.Unlearned)
	if err != nil {
		return err
	}
	defer tail.Close()
	return s.parts.Reread(ctx, tail, Rereading{
		UpTo:        source.Answered,
		RepeatsWork: true,
		Hand: func(m handoff.Served) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.put(m)
		},
	})
}
