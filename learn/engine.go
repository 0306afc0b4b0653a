package learn

import (
	"context"
	"math"
	"slices"

	"labeltide/learn/neardup"
)

// An Engine cuts the records into steps for a method, and makes a snapshot after each.
type Engine struct {
	// Frozen keeps the records from being learned.
	Frozen bool

	method       Method
	layers       []Layer
	labels       []string
	cores        int
	state        engineState
	pendingBytes int
	rules        *Rules
	sizes        map[string]int // of the parts, when last saved
	events       []Event
	taken        int       // records, since the engine was made or loaded
	model        Model     // the method's, or nil when it has changed since
	snapshot     *Snapshot // nil when the method has changed since
}

type engineState struct {
	Version uint64              `cbor:"Version"`
	Pending []Prediction        `cbor:"Pending"` // the records since the last step
	Seen    seen                `cbor:"Seen"`
	Routers [MaxTeachers]Router `cbor:"Routers"`

	NearDuplicates neardup.Index `cbor:"NearDuplicates,omitzero"`
	Languages      languages     `cbor:"Languages,omitzero"`
}

// NewEngine returns an engine that labels on up to this many cores. Its snapshots have ids from firstID on.
func NewEngine(method Method, labels []string, cores int, firstID uint64) *Engine {
	return &Engine{
		method: method, labels: labels, cores: cores, sizes: map[string]int{},
		state: engineState{Version: firstID, Seen: newSeen()},
	}
}

// Snapshot returns the current model.
func (e *Engine) Snapshot() *Snapshot {
	if e.snapshot == nil {
		model := e.currentModel()
		e.snapshot = &Snapshot{
			ID: e.state.Version, Labels: e.labels, Voters: model.Voters(), Stats: e.method.Stats(),
			Overlay: e.overlay(),
			model:   model, damping: e.method.Damping(), sharpness: e.method.Sharpness(), cores: e.cores, rules: e.rules,
		}
		if pupil, is := model.(Pupil); is {
			e.snapshot.Teachers = pupil.Teachers()
		}
		if multi, is := model.(MultiLabeller); is {
			e.snapshot.Thresholds = multi.Thresholds()
		}
	}
	return e.snapshot
}

func (e *Engine) currentModel() Model {
	if e.model == nil {
		e.model = e.method.Model()
	}
	return e.model
}

// learned has the method learn. If that leaves its model the same, the snapshot's id stays, and so do its predictions.
func (e *Engine) learned(learn func()) {
	before := e.currentModel()
	damping := e.method.Damping()
	sharpness := e.method.Sharpness()
	filters := e.overlay().Filters
	learn()
	e.model = e.method.Model()
	e.snapshot = nil
	isSame := e.model == before && slices.Equal(e.method.Damping(), damping) && e.method.Sharpness() == sharpness
	if !isSame || !slices.Equal(e.overlay().Filters, filters) {
		e.state.Version++
	}
}

// Teach learns from true labels at once.
func (e *Engine) Teach(examples []Example) {
	if len(examples) == 0 {
		return
	}
	var before *Snapshot
	if e.layers != nil {
		before = e.Snapshot()
	}
	labelled, none := forMethod(examples)
	e.state.Languages.teach(labelled)
	e.learned(func() {
		for i := range none { // It may have had a label, true or guessed.
			e.method.Forget(none[i : i+1])
		}
		if len(labelled) > 0 {
			e.method.Teach(labelled)
		}
		for _, layer := range e.layers {
			layer.Teach(examples, before)
		}
	})
}

// TeachEach leaves the state that one Teach for each message would. No snapshot is served in between.
func (e *Engine) TeachEach(messages [][]Example) {
	for _, examples := range messages {
		e.Teach(examples)
	}
}

// Reteach makes these the true labels, oldest first. Those that are not among them lose their force. What was
// learned from the stream stays.
func (e *Engine) Reteach(truth []Example) {
	labelled, _ := forMethod(truth)
	e.state.Languages.teach(labelled)
	e.learned(func() {
		e.method.Reteach(labelled)
		for _, layer := range e.layers {
			layer.Reteach(truth)
		}
	})
}

// HasSeen reports whether the engine has lately met a text in the stream.
func (e *Engine) HasSeen(text, target string) bool {
	batch := []Prediction{{Input: Input{Text: text, Target: target}}}
	tokenize(batch, nil)
	return e.state.Seen.has(batch[0].Key)
}

func (e *Engine) changed() {
	e.state.Version++
	e.model = nil
	e.snapshot = nil
}

// SetRules lays an operator's rules over the model. They are not part of what Save returns, so set them before Load.
func (e *Engine) SetRules(rules *Rules) {
	e.rules = rules
	e.changed()
}

// Events returns what the method has reported since the last call.
func (e *Engine) Events() []Event {
	events := e.events
	e.events = nil
	return events
}

// Learn learns from records that have been answered. Those that the current snapshot has not labelled are predicted
// again, in place, so what is learned does not depend on how far serving ran ahead. A repeated text counts once.
func (e *Engine) Learn(batch []Prediction) {
	for len(batch) > 0 {
		part := e.predictNext(batch)
		e.take(part)
		batch = batch[len(part):]
	}
}

// Label predicts each record from those before it, with the teachers' help up to their shares, and then learns from it.
// If answered is set, it is called with each range of the batch and the snapshot that labelled it.
func (e *Engine) Label(ctx context.Context, batch []Prediction, answered func(snapshot *Snapshot, from, to int)) error {
	for done := 0; done < len(batch); {
		part := e.predictNext(batch[done:])
		if err := e.Snapshot().ConsultUpToShares(ctx, part, &e.state.Routers); err != nil {
			return err
		}
		if answered != nil {
			answered(e.Snapshot(), done, done+len(part))
		}
		e.take(part)
		done += len(part)
	}
	return nil
}

// predictNext returns the first records of a batch, as far as they belong to one step, with the current snapshot's answers.
func (e *Engine) predictNext(batch []Prediction) []Prediction {
	limits := StepLimits{Records: math.MaxInt, Bytes: math.MaxInt}
	if !e.Frozen {
		if e.isDue() || e.startsNewSpan(&batch[0]) {
			e.EndStep()
		}
		limits = e.method.NextStep()
	}
	batch = batch[:e.room(batch, limits)]
	for i := range batch {
		if batch[i].Scores == nil || batch[i].Snapshot != e.state.Version {
			e.Snapshot().Fill(batch)
			break
		}
	}
	return batch
}

func (e *Engine) startsNewSpan(p *Prediction) bool {
	return len(e.state.Pending) > 0 && e.method.NextStep().isBeyond(p, &e.state.Pending[0])
}

// isBeyond reports whether a record lies in a later span than the first of a step.
func (l StepLimits) isBeyond(p, first *Prediction) bool {
	return l.Span > 0 && p.Time/l.Span > first.Time/l.Span
}

// room counts the first records of a batch that fit into the current step.
func (e *Engine) room(batch []Prediction, limits StepLimits) (n int) {
	first := &batch[0]
	if len(e.state.Pending) > 0 {
		first = &e.state.Pending[0]
	}
	most := min(len(batch), limits.Records-len(e.state.Pending))
	size := e.pendingBytes
	for n < most && size < limits.Bytes && !limits.isBeyond(&batch[n], first) {
		size += batch[n].bytes()
		n++
	}
	return n
}

func (e *Engine) take(records []Prediction) {
	for i := range records {
		p := &records[i]
		e.taken++
		p.Repeat = e.state.Seen.has(p.Key) || e.state.NearDuplicates.Again(p.Doc, p.Target)
		e.state.Seen.add(p.Key)
		e.state.Languages.observe(p)
		if p.Repeat || len(p.Doc) == 0 || p.Class == NoClass {
			continue
		}
		for _, layer := range e.layers {
			e.report(layer.Observe(p))
		}
		if !e.Frozen {
			e.state.Pending = append(e.state.Pending, *p)
			e.pendingBytes += p.bytes()
		}
	}
	if !e.Frozen && e.isDue() {
		e.EndStep()
	}
}

// StepRoom is the number of new records after which the model next changes, or sooner if they are long.
func (e *Engine) StepRoom() int {
	if e.Frozen {
		return math.MaxInt
	}
	return max(1, e.method.NextStep().Records-len(e.state.Pending))
}

func (e *Engine) isDue() bool {
	limits := e.method.NextStep()
	return len(e.state.Pending) >= limits.Records || e.pendingBytes >= limits.Bytes
}

// EndStep learns from the records since the last step, however few.
func (e *Engine) EndStep() {
	if len(e.state.Pending) == 0 {
		return
	}
	e.learned(func() {
		if records := fitting(e.state.Pending); len(records) > 0 {
			e.report(e.method.Step(records))
		}
		for _, layer := range e.layers {
			e.report(layer.Step(e.state.Pending))
		}
	})
	e.dropPending()
}

// report keeps events for the owner. The next snapshot shows what they tell of.
func (e *Engine) report(events []Event) {
	for i := range events {
		events[i].After = e.taken
	}
	if len(events) > 0 {
		e.events = append(e.events[max(0, len(e.events)-maxEvents):], events...)
		e.Refresh()
	}
}

const maxEvents = 100 // that wait for an owner who does not ask

func (e *Engine) dropPending() {
	clear(e.state.Pending)
	e.state.Pending = e.state.Pending[:0]
	e.pendingBytes = 0
}
