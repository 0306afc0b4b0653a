package learn

import "slices"

// Ages is the call of Age, since a text was taken, by which the engine and its method have dropped it, unless it has a true
// label. A prompt may have it for one more.
const Ages = 5

// Age makes every text that is held one older, and drops the oldest.
func (e *Engine) Age() {
	for i := range e.state.Pending {
		e.state.Pending[i].Age++
	}
	e.dropPendingIf(func(p Prediction) bool { return p.Age >= Ages })
	e.learned(e.method.Age)
}

// Forget drops a text from all that is held, true labels too. It is given with each target that it had. What weights
// have learned from it stays, except in auto's anchor.
func (e *Engine) Forget(text []Example) {
	e.dropPendingIf(func(p Prediction) bool { return p.Text == text[0].Text })
	e.learned(func() { e.method.Forget(text) })
}

func (e *Engine) dropPendingIf(drop func(Prediction) bool) {
	e.state.Pending = slices.DeleteFunc(e.state.Pending, drop)
	e.pendingBytes = textBytes(e.state.Pending)
}
