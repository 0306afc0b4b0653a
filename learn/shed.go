package learn

import "labeltide/learn/neardup"

// A TextShedder is a Method or a Layer whose model can do without the texts that it has learned from.
type TextShedder interface {
	// ShedTexts drops them in every form: as words, hashes and embeddings. Its answers stay the same.
	ShedTexts()
}

// ShedTexts drops all that the engine itself holds of single texts, and then has a method drop the rest.
func (e *Engine) ShedTexts(method TextShedder) {
	e.dropPending()
	e.state.Seen = newSeen()
	e.state.NearDuplicates = neardup.Index{}
	method.ShedTexts()
	for _, layer := range e.layers {
		layer.ShedTexts()
	}
	e.model = nil
	e.snapshot = nil
}
