package learn

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"labeltide/internal/codec"
	"labeltide/kernels"
)

// Texts need not be valid UTF-8, so strings are stored as bytes.
var encoding, _ = cbor.EncOptions{
	Sort: cbor.SortBytewiseLexical, String: cbor.StringToByteString, NilContainers: cbor.NilContainerAsEmpty,
}.UserBufferEncMode()

const enginePart = "engine"

// Save encodes everything that affects later results, as named parts. Equal states give equal bytes.
func (e *Engine) Save() (map[string][]byte, error) { return e.save(bytes.Clone) }

// Lend is Save without a copy of the large tables. The parts are valid only until the engine next learns or loads.
func (e *Engine) Lend() (map[string][]byte, error) {
	return e.save(func(table []byte) []byte { return table })
}

func (e *Engine) save(takeChanging func([]byte) []byte) (map[string][]byte, error) {
	parts := map[string][]byte{}
	values := e.method.Save()
	values[enginePart] = &e.state
	for _, layer := range e.layers {
		layer.Save(values)
	}
	for name, value := range values {
		switch table := value.(type) {
		case Weights:
			parts[name] = kernels.Bytes(table)
			continue
		case ChangingTable:
			parts[name] = takeChanging(kernels.Bytes(table))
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
	return e.loadModel(parts, e.layers)
}

// Rewind takes over the model alone. Snapshot ids go on rising.
func (e *Engine) Rewind(parts map[string][]byte) error {
	e.dropPending()
	e.changed()
	onlyReports := func(layer Layer) bool {
		var o Overlay
		layer.Lay(&o)
		return o.Filters == nil
	}
	return e.loadModel(parts, slices.DeleteFunc(slices.Clone(e.layers), onlyReports))
}

func (e *Engine) loadModel(parts map[string][]byte, layers []Layer) error {
	decode := func(name string, into any) error { return Decode(parts, name, into) }
	if err := e.method.Load(decode); err != nil {
		return err
	}
	for _, layer := range layers {
		if err := layer.Load(decode); err != nil {
			return err
		}
	}
	return nil
}

// Renumber gives the model in some saved parts another snapshot id, so that ids go on rising where it follows another model.
func Renumber(parts map[string][]byte, id uint64) error {
	var state engineState
	if err := Decode(parts, enginePart, &state); err != nil {
		return err
	}
	state.Version = id
	delete(parts, enginePart)
	return Encode(parts, enginePart, &state)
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
		*weights = kernels.Large(len(parts[name]) / 4)
		copy(kernels.Bytes(*weights), parts[name])
		return nil
	}
	if err := codec.Unmarshal(parts[name], into); err != nil {
		return fmt.Errorf("decoding %s: %w", name, err)
	}
	return nil
}
