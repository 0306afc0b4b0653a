package word2vec

import (
	"errors"
	"slices"

	"labeltide/learn"
)

// Part names a model's State in a checkpoint. The vectors are parts of their own, which are stored as they lie in memory.
// Format 1 has them in this one.
const Part = "word2vec"

const inPart, outPart = Part + "-in", Part + "-out"

// Save adds the model to a checkpoint's parts. Later training leaves the vectors there alone.
func (m *Model) Save(parts map[string]any) {
	m.isShared = true
	rest := m.State
	rest.In = nil
	rest.Out = nil
	parts[Part] = &rest
	parts[inPart] = learn.Weights(m.State.In)
	parts[outPart] = learn.Weights(m.State.Out)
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
	m.isShared = false
	m.Restored()
	return nil
}

// own makes the vectors ready to be changed. Adding one at their end needs no such care.
func (m *Model) own() {
	if m.isShared {
		m.State.In = cloneWithRoom(m.State.In)
		m.State.Out = cloneWithRoom(m.State.Out)
		m.isShared = false
	}
}

// cloneWithRoom keeps the capacity, without which the next new word would copy the vectors again.
func cloneWithRoom(vectors []float32) []float32 {
	return slices.Clone(vectors[:cap(vectors)])[:len(vectors)]
}
