package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/text"
	"labeltide/state"
)

// A feed is what its two loops share. The serving loop reads the snapshot and fills the queue, and the learner does
// the opposite. Neither holds a lock while it works.
type feed struct {
	*config.Feed
	log     *slog.Logger
	metrics *feedMetrics
	conn    *ingest.Conn // set before streams is
	streams atomic.Pointer[streams]
	model   atomic.Pointer[model]
	queue   *ingest.Queue[served]
	control chan func(*learner) // an operator's requests, which the learner carries out between rounds
	store   *state.Feed
	kit     *kit
	budgets [learn.MaxTeachers]budget
	history *history
	peers   func() []*feed // every feed of the daemon, this one too

	limits config.StreamLimits
	gate   *gate
	disk   *disk

	serving, learning pulse
	checkpointBytes   atomic.Int64

	// Of a shared feed.
	current atomic.Bool // its model is the learner's
	ledger  ledger

	mu          sync.Mutex
	problems    map[string]string // by activity
	progress    progress
	frozen      bool
	rules       map[string]string // of the edits, which never change them in place
	learnerHost string            // if that is another daemon
	drift       float64           // the last window's MMD
	saved       time.Time         // of the newest checkpoint
	keepFrom    *ingest.Cursor    // the input that the oldest checkpoint needs
}

type streams struct{ input, labels, ask *ingest.Stream }

func (f *feed) publish(snapshot *learn.Snapshot) {
	f.model.Store(f.model.Load().with(f.Feed, snapshot))
}

func (f *feed) consumer() string { return "labeltide-" + f.Name }

// run returns when ctx ends and the feed has drained, or if it cannot start.
func (f *feed) run(ctx context.Context, l *learner) error {
	f.metrics.register(f.model.Load().Labels)
	for {
		err := f.attach(ctx)
		if err == nil && !f.conn.IsShared() {
			l.at.Lineage = ""
			err = kernels.Guard(func() error { return l.begin(ctx) })
		}
		if err == nil {
			break
		}
		if err = f.conn.Explain(err); errors.Is(err, ingest.ErrRefused) {
			return err
		}
		if !f.pause(ctx, "serving", err) {
			return nil
		}
	}
	f.log.Info("attached", "stream", f.streams.Load().input.Name, "subjects", f.streams.Load().input.Subjects(), "results", f.Output.Subject)

	learning, stopLearning := context.WithCancel(context.WithoutCancel(ctx))
	keeping, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	keeper.Go(func() { f.history.run(keeping, func(err error) { f.report("keeping the history", err) }) })
	defer keeper.Wait()
	defer stopKeeping()
	serving, stopServing := context.WithCancel(ctx)
	s, served := newAnswerer(f, l.at.Input), make(chan error)
	// A loop whose device fails ends at once: the learner without a checkpoint, the answerer without acknowledging.
	go func() {
		err := kernels.Guard(func() error { return s.run(serving) })
		stopLearning()
		served <- err
	}()
	err := kernels.Guard(func() error {
		if f.conn.IsShared() {
			return l.share(learning)
		}
		return l.run(learning, context.WithoutCancel(ctx))
	})
	stopServing()
	return errors.Join(<-served, err)
}

// attach finds or makes the feed's streams.
func (f *feed) attach(ctx context.Context) (err error) {
	name := func(role string) string { return "LABELTIDE_" + role + "_" + f.Name }
	var s streams
	s.input, err = f.conn.Stream(ctx, ingest.StreamSpec{
		Name: name("IN"), Subjects: f.InputSubjects(), Existing: f.Input.Stream, MaxBytes: f.limits.Input,
	})
	if err != nil {
		return err
	}
	for _, subject := range s.input.Subjects() {
		if ingest.Overlap(f.OwnSubjects(), subject) {
			return ingest.Refusal("%s of stream %s takes in the feed's own messages: set input.subjects", subject, s.input.Name)
		}
	}
	s.labels, err = f.conn.Stream(ctx, ingest.StreamSpec{Name: name("LABELS"), Subjects: []string{f.Subjects.Labels}, MaxBytes: f.limits.Labels})
	if err != nil {
		return err
	}
	for _, spec := range []ingest.StreamSpec{
		{Name: name("OUT"), Subjects: []string{f.OutputFilter()}, MaxBytes: f.limits.Output},
		{Name: name("ASK"), Subjects: []string{f.Subjects.Ask}, MaxBytes: f.limits.Side},
		{Name: name("DEAD"), Subjects: []string{f.Subjects.Dead}, MaxBytes: f.limits.Side},
		{Name: name("EVENTS"), Subjects: []string{f.Subjects.Events}, MaxBytes: f.limits.Side},
	} {
		spec.MaxAge = min(f.Output.MaxAge.Duration, f.KeepTexts.Duration)
		stream, err := f.conn.Stream(ctx, spec)
		if err != nil {
			return err
		} else if spec.Name == name("ASK") {
			s.ask = stream
		}
	}
	f.streams.Store(&s)
	return nil
}

func (f *feed) gap(ctx context.Context, messages uint64) {
	f.metrics.gaps.Add(float64(messages))
	f.event(ctx, learn.Event{
		Kind: "gap", Message: fmt.Sprintf("up to %d messages left the input stream before the feed had finished with them", messages),
		Details: map[string]any{"messages": messages},
	})
}

// serves reports whether the serving loop has started, and works.
func (f *feed) serves() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.problems["serving"] == ""
}

// report records what keeps an activity from working, or with nil that it works again. It logs each change.
func (f *feed) report(activity string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old, failing := f.problems[activity]
	switch {
	case err == nil && failing:
		delete(f.problems, activity)
		if old != starting {
			f.log.Info(activity + " works again")
		}
	case err != nil && err.Error() != old:
		f.problems[activity] = err.Error()
		f.log.Warn(activity+" failed, and will be tried again", "cause", err)
	}
}

const starting = "starting"

// pause reports an error and waits before the next attempt. It returns false if ctx has ended.
func (f *feed) pause(ctx context.Context, activity string, err error) bool {
	if ctx.Err() == nil {
		f.report(activity, f.conn.Explain(err))
	}
	return sleep(ctx, 500*time.Millisecond)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// event tells the log and the events subject of something that an operator should know.
func (f *feed) event(ctx context.Context, e learn.Event) {
	f.log.Info(e.Message, "event", e.Kind)
	f.metrics.events.WithLabelValues(e.Kind).Inc()
	body := map[string]any{"event": e.Kind, "feed": f.Name, "time": time.Now().UTC(), "message": e.Message}
	maps.Copy(body, e.Details)
	data, err := json.Marshal(body)
	noted := f.note("events", time.Now(), body)
	if e.Kind == "promotion" || e.Kind == "rollback" {
		noted = errors.Join(noted, f.audit(time.Now(), e.Kind, cmp.Or(caller(ctx), "the feed"), "%s", e.Message))
	}
	if noted != nil {
		f.log.Warn("the event was not stored", "cause", noted)
	}
	if err == nil && f.streams.Load() != nil { // Before that, the log has it.
		err = f.conn.Store(ctx, ingest.NewMessage(f.Subjects.Events, nuid.Next(), data))
	}
	if err != nil {
		f.log.Warn("the event was not published", "cause", err)
	}
}

// ask offers texts for labelling. A text that is lost here is only a question not asked.
func (f *feed) ask(ctx context.Context, asks []*learn.Prediction, labels []string) {
	var messages []*nats.Msg
	for _, p := range asks {
		data, err := json.Marshal(Ask{p.ID, p.Text, p.Target, labels[p.Class], p.Confidence()})
		if err == nil && len(data) <= f.conn.MaxBody() {
			messages = append(messages, ingest.NewMessage(f.Subjects.Ask, fmt.Sprint(f.Name, "/ask/", text.Key(p.Example().Whole())), data))
		}
	}
	if err := f.conn.Store(ctx, messages...); err != nil && ctx.Err() == nil {
		f.log.Warn("texts were not offered for labelling", "cause", err)
	}
}
