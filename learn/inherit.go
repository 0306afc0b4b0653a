package learn

import (
	"fmt"
	"slices"
)

// A Heritage is what an engine with other settings has saved. It may have had any method, so a method takes the parts that
// are there and that it has a use for.
type Heritage struct {
	Parts   map[string][]byte
	Classes ClassMap
	Seeds   [][]string // by old class

	SameEncoder bool // so embeddings still hold
	SameVectors bool // its static vectors are the same
	SameLLM     bool
	SameModel   bool // so the part WeightsPart still fits, but for its classes
}

// Has reports whether there is a part.
func (h *Heritage) Has(name string) bool {
	_, found := h.Parts[name]
	return found
}

// Decode takes a part out.
func (h *Heritage) Decode(name string, into any) error { return Decode(h.Parts, name, into) }

// Method is for a caller that knows its type.
func (e *Engine) Method() Method { return e.method }

// Inherit gives a new engine what another had learned from the stream, and these true labels, oldest first. After an error
// the engine is of no use.
func (e *Engine) Inherit(h *Heritage, truth []Example) error {
	var old engineState
	if err := h.Decode(enginePart, &old); err != nil {
		return err
	}
	if slices.ContainsFunc(h.Classes.To, func(class int) bool { return class < NoClass || class >= len(e.labels) }) {
		return fmt.Errorf("the classes %v do not fit %d labels", h.Classes.To, len(e.labels))
	}
	labelled, _ := forMethod(truth)
	if err := e.method.Inherit(h, labelled); err != nil {
		return err
	}
	for _, layer := range e.layers {
		if err := layer.Inherit(h); err != nil {
			return err
		}
		layer.Reteach(truth)
	}
	old.Version = e.state.Version
	e.state = old
	e.state.Languages.teach(truth)
	e.changed()

	for i := range e.state.Pending {
		h.keepEvidence(&e.state.Pending[i])
	}
	e.Snapshot().Fill(e.state.Pending)
	e.pendingBytes = textBytes(e.state.Pending)
	return nil
}

// keepEvidence leaves a record what teachers made of it, as far as that still holds.
func (h *Heritage) keepEvidence(p *Prediction) {
	if !h.SameEncoder {
		p.Embedding = nil
	}
	if !h.SameLLM || p.IsMulti || len(p.Advice) != len(h.Classes.To) {
		p.Advice = nil
		return
	}
	least := slices.Min(p.Advice)
	p.Advice = h.Classes.Sum(p.Advice)
	var sum float32
	for class := range p.Advice {
		p.Advice[class] = max(p.Advice[class], least) // The LLM was not asked about a new class.
		sum += p.Advice[class]
	}
	for class := range p.Advice {
		p.Advice[class] /= sum
	}
}
