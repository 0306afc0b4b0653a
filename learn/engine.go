package learn

import (
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// stepBytes ends a step early, so that long documents need no more memory than short ones.
const stepBytes = 8 << 20

// An Engine cuts the records into steps for a method, and makes a snapshot after each.
type Engine struct {
	// Frozen keeps the records from being learned.
	Frozen bool

	method       Method
	labels       []string
	cores        int
	state        engineState
	pendingBytes int
	snapshot     *Snapshot // nil when the method has changed since
}

type engineState struct {
	Version uint64
	Pending []Prediction // the records since the last step
}

// NewEngine returns an engine that labels on up to this many cores. Its snapshots have ids from firstID on.
func NewEngine(method Method, labels []string, cores int, firstID uint64) *Engine {
	return &Engine{method: method, labels: labels, cores: cores, state: engineState{Version: firstID}}
}

// Snapshot returns the current model.
func (e *Engine) Snapshot() *Snapshot {
	if e.snapshot == nil {
		model := e.method.Model()
		e.snapshot = &Snapshot{
			ID: e.state.Version, Labels: e.labels, Voters: model.Voters(), Stats: e.method.Stats(),
			model: model, cores: e.cores,
		}
	}
	return e.snapshot
}

// Teach learns from true labels at once.
func (e *Engine) Teach(examples []Example) {
	if len(examples) > 0 {
		e.method.Teach(examples)
		e.changed()
	}
}

func (e *Engine) changed() {
	e.state.Version++
	e.snapshot = nil
}

// Label predicts each text from those before it, then learns from it.
func (e *Engine) Label(texts []string) []Prediction {
	batch := make([]Prediction, len(texts))
	for i, t := range texts {
		batch[i].Text, batch[i].Snapshot = t, math.MaxUint64
	}
	if e.Frozen {
		e.Snapshot().predict(batch)
	} else {
		e.Learn(batch)
	}
	return batch
}

// Learn learns from records that some snapshot has labelled. Those that another snapshot than the current one labelled
// are predicted again, in place, so what is learned does not depend on how far serving ran ahead.
func (e *Engine) Learn(batch []Prediction) {
	for len(batch) > 0 && !e.Frozen {
		n, stale := 0, false
		for room := e.method.StepSize() - len(e.state.Pending); n < len(batch) && n < room && e.pendingBytes < stepBytes; n++ {
			e.pendingBytes += len(batch[n].Text)
			stale = stale || batch[n].Snapshot != e.state.Version
		}
		if stale {
			e.Snapshot().predict(batch[:n])
		}
		e.state.Pending, batch = append(e.state.Pending, batch[:n]...), batch[n:]
		if len(e.state.Pending) >= e.method.StepSize() || e.pendingBytes >= stepBytes {
			e.step()
		}
	}
}

func (e *Engine) step() {
	records := e.state.Pending[:0]
	for _, p := range e.state.Pending {
		if len(p.Doc) > 0 {
			records = append(records, p)
		}
	}
	if len(records) > 0 {
		e.method.Step(records)
		e.changed()
	}
	clear(e.state.Pending)
	e.state.Pending, e.pendingBytes = e.state.Pending[:0], 0
}

// Pending is the number of records that wait for the next step.
func (e *Engine) Pending() int { return len(e.state.Pending) }

// Texts need not be valid UTF-8, so strings are stored as bytes.
var (
	encoding, _ = cbor.EncOptions{Sort: cbor.SortBytewiseLexical, String: cbor.StringToByteString}.EncMode()
	decoding, _ = cbor.DecOptions{
		MaxArrayElements: math.MaxInt32, ByteStringToString: cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
	}.DecMode()
)

const enginePart = "engine"

// Save encodes everything that affects later results, as named parts. Equal states give equal bytes.
func (e *Engine) Save() (map[string][]byte, error) {
	values, parts := e.method.Save(), map[string][]byte{}
	state := e.state
	state.Pending = append([]Prediction{}, state.Pending...) // nil and empty are one state
	values[enginePart] = state
	for name, value := range values {
		var err error
		if parts[name], err = encoding.Marshal(value); err != nil {
			return nil, fmt.Errorf("encoding %s: %w", name, err)
		}
	}
	return parts, nil
}

// Load takes over what an engine with the same settings saved.
func (e *Engine) Load(parts map[string][]byte) error {
	decode := func(name string, into any) error {
		if err := decoding.Unmarshal(parts[name], into); err != nil {
			return fmt.Errorf("decoding %s: %w", name, err)
		}
		return nil
	}
	e.state, e.snapshot = engineState{}, nil
	if err := decode(enginePart, &e.state); err != nil {
		return err
	}
	tokenize(e.state.Pending)
	e.pendingBytes = textBytes(e.state.Pending)
	return e.method.Load(decode)
}
