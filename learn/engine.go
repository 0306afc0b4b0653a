package learn

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"labeltide/internal/codec"
	"labeltide/kernels"
)

// An Engine cuts the records into steps for a method, and makes a snapshot after each.
type Engine struct {
	// Frozen keeps the records from being learned.
	Frozen bool

	method       Method
	labels       []string
	cores        int
	state        engineState
	pendingBytes int
	rules        *Rules
	sizes        map[string]int // of the parts, when last saved
	events       []Event
	model        Model     // the method's, or nil when it has changed since
	snapshot     *Snapshot // nil when the method has changed since
}

type engineState struct {
	Version uint64              `cbor:"Version"`
	Pending []Prediction        `cbor:"Pending"` // the records since the last step
	Seen    seen                `cbor:"Seen"`
	Routers [MaxTeachers]Router `cbor:"Routers"`
}

// NewEngine returns an engine that labels on up to this many cores. Its snapshots have ids from firstID on.
func NewEngine(method Method, labels []string, cores int, firstID uint64) *Engine {
	return &Engine{method: method, labels: labels, cores: cores, sizes: map[string]int{},
		state: engineState{Version: firstID, Seen: make(seen, 2<<seenBits)}}
}

// Snapshot returns the current model.
func (e *Engine) Snapshot() *Snapshot {
	if e.snapshot == nil {
		model := e.currentModel()
		e.snapshot = &Snapshot{
			ID: e.state.Version, Labels: e.labels, Voters: model.Voters(), Stats: e.method.Stats(),
			model: model, damping: e.damping(), cores: e.cores, rules: e.rules,
		}
		if pupil, is := model.(Pupil); is {
			e.snapshot.Teachers = pupil.Teachers()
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

func (e *Engine) damping() Damping {
	if damper, is := e.method.(Damper); is {
		return damper.Damping()
	}
	return nil
}

// learned has the method learn. If that leaves its model the same, the snapshot's id stays, and so do its predictions.
func (e *Engine) learned(learn func()) {
	before := e.currentModel()
	damping := e.damping()
	learn()
	e.model = e.method.Model()
	e.snapshot = nil
	if e.model != before || !slices.Equal(e.damping(), damping) {
		e.state.Version++
	}
}

// Teach learns from true labels at once.
func (e *Engine) Teach(examples []Example) {
	if len(examples) > 0 {
		e.learned(func() { e.method.Teach(examples) })
	}
}

// TeachEach leaves the state that one Teach for each message would.
func (e *Engine) TeachEach(messages [][]Example) {
	for _, examples := range messages {
		e.Teach(examples)
	}
}

// Reteach makes these the true labels, oldest first. Those that are not among them lose their force. What was
// learned from the stream stays.
func (e *Engine) Reteach(truth []Example) {
	e.learned(func() { e.method.Reteach(truth) })
}

// HasSeen reports whether the engine has lately met a text in the stream.
func (e *Engine) HasSeen(text, target string) bool {
	batch := []Prediction{{Text: text, Target: target}}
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
func (e *Engine) Events() (events []Event) {
	events, e.events = e.events, nil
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

// predictNext returns the first records of a batch, as far as they belong to one step.
func (e *Engine) predictNext(batch []Prediction) []Prediction {
	limits := e.method.NextStep()
	inStep := func(p, first *Prediction) bool {
		return limits.Span == 0 || p.Time/limits.Span <= first.Time/limits.Span
	}
	if e.Frozen {
		limits = StepLimits{Records: math.MaxInt, Bytes: math.MaxInt}
	} else if pending := e.state.Pending; len(pending) > 0 && !inStep(&batch[0], &pending[0]) || e.isDue() {
		e.EndStep()
		return e.predictNext(batch)
	}
	first, n, stale := &batch[0], 0, false
	if len(e.state.Pending) > 0 {
		first = &e.state.Pending[0]
	}
	for size := e.pendingBytes; n < min(limits.Records-len(e.state.Pending), len(batch)) && size < limits.Bytes && inStep(&batch[n], first); n++ {
		size += batch[n].bytes()
		stale = stale || batch[n].Scores == nil || batch[n].Snapshot != e.state.Version
	}
	if stale {
		e.Snapshot().Fill(batch[:n])
	}
	return batch[:n]
}

func (e *Engine) take(records []Prediction) {
	for i := range records {
		p := &records[i]
		if p.Repeat = e.state.Seen.again(p.Key); !p.Repeat && len(p.Doc) > 0 && p.Class != NoClass && !e.Frozen {
			e.state.Pending, e.pendingBytes = append(e.state.Pending, *p), e.pendingBytes+p.bytes()
		}
	}
	if !e.Frozen && e.isDue() {
		e.EndStep()
	}
}

func (e *Engine) isDue() bool {
	limits := e.method.NextStep()
	return len(e.state.Pending) >= limits.Records || e.pendingBytes >= limits.Bytes
}

// EndStep learns from the records since the last step, however few.
func (e *Engine) EndStep() {
	if len(e.state.Pending) > 0 {
		e.learned(func() {
			e.events = append(e.events[max(0, len(e.events)-maxEvents):], e.method.Step(e.state.Pending)...)
		})
		e.dropPending()
	}
}

const maxEvents = 100 // that wait for an owner who does not ask

func (e *Engine) dropPending() {
	clear(e.state.Pending)
	e.state.Pending, e.pendingBytes = e.state.Pending[:0], 0
}

const seenBits = 20

// seen remembers about the last million texts, by two bytes of their keys. It takes one new text in 65,000 for a repeat.
type seen []byte

func (s seen) place(key uint64) (entry []byte, mark uint16) {
	return s[2*(key>>(64-seenBits)):], max(1, uint16(key))
}

func (s seen) has(key uint64) bool {
	entry, mark := s.place(key)
	return binary.LittleEndian.Uint16(entry) == mark
}

// again marks a text, and reports whether it was marked before.
func (s seen) again(key uint64) bool {
	repeat := s.has(key)
	entry, mark := s.place(key)
	binary.LittleEndian.PutUint16(entry, mark)
	return repeat
}

// Texts need not be valid UTF-8, so strings are stored as bytes.
var encoding, _ = cbor.EncOptions{
	Sort: cbor.SortBytewiseLexical, String: cbor.StringToByteString, NilContainers: cbor.NilContainerAsEmpty,
}.UserBufferEncMode()

const enginePart = "engine"

// Save encodes everything that affects later results, as named parts. Equal states give equal bytes.
func (e *Engine) Save() (map[string][]byte, error) {
	values, parts := e.method.Save(), map[string][]byte{}
	values[enginePart] = &e.state
	for name, value := range values {
		if weights, is := value.(Weights); is {
			parts[name] = kernels.Bytes(weights)
			continue
		}
		parts[name] = make([]byte, 0, e.sizes[name]+e.sizes[name]/16) // Growing it would take twice the memory.
		if err := Encode(parts, name, value); err != nil {
			return nil, err
		}
		e.sizes[name] = len(parts[name])
	}
	return parts, nil
}

// Load takes over what an engine with the same settings saved.
func (e *Engine) Load(parts map[string][]byte) error {
	e.changed()
	e.state = engineState{}
	if err := Decode(parts, enginePart, &e.state); err != nil {
		return err
	}
	tokenize(e.state.Pending, e.rules)
	e.pendingBytes = textBytes(e.state.Pending)
	return e.loadMethod(parts)
}

// Rewind takes over the model alone. Snapshot ids go on rising.
func (e *Engine) Rewind(parts map[string][]byte) error {
	e.dropPending()
	e.changed()
	return e.loadMethod(parts)
}

func (e *Engine) loadMethod(parts map[string][]byte) error {
	return e.method.Load(func(name string, into any) error { return Decode(parts, name, into) })
}

// Encode adds a value to the parts of a checkpoint.
func Encode(parts map[string][]byte, name string, value any) error {
	encoded := bytes.NewBuffer(parts[name]) // The library's own would stay in its pool, at the size of the largest part.
	if err := encoding.MarshalToBuffer(value, encoded); err != nil {
		return fmt.Errorf("encoding %s: %w", name, err)
	}
	parts[name] = encoded.Bytes()
	return nil
}

// ErrNoPart is what Decode wraps for a part that is missing.
var ErrNoPart = errors.New("a part of the checkpoint is missing")

// Decode takes it out again. It fails if the part, or a field of it, is missing.
func Decode(parts map[string][]byte, name string, into any) error {
	if _, found := parts[name]; !found {
		return fmt.Errorf("%w: %s", ErrNoPart, name)
	}
	if weights, is := into.(*Weights); is {
		*weights = make(Weights, len(parts[name])/4)
		copy(kernels.Bytes(*weights), parts[name])
		return nil
	}
	if err := codec.Unmarshal(parts[name], into); err != nil {
		return fmt.Errorf("decoding %s: %w", name, err)
	}
	return nil
}
