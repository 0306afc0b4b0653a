package word2vec

import (
	"errors"

	"labeltide/learn"
)

// Part names a model's State in a checkpoint. The vectors are parts of their own, which are stored as they lie in memory.
// Format 1 has them in this one.
const Part = "word2vec"

const inPart, outPart = Part + "-in", Part + "-out"

// Save adds the model to a checkpoint's parts.
func (m *Model) Save(parts map[string]any) {
	rest := m.State
	rest.In = nil
	rest.Out = nil
	parts[Part] = &rest
	parts[inPart] = learn.ChangingTable(m.State.In)
	parts[outPart] = learn.ChangingTable(m.State.Out)
}

// Load takes over the state in a checkpoint.
func (m *Model) Load(decode learn.Decoder) error {
	var state State
	err := decode(Part, &state)
	if err == nil && len(state.In) == 0 {
		err = errors.Join(decode(inPart, (*learn.Weights)(&state.In)), decode(outPart, (*learn.Weights)(&state.Out)))
	}
	if err != nil {
		return err
	}
	m.State = state
	m.Restored()
	return nil
}
