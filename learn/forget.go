package learn

import (
	"slices"

	"labeltide/learn/text"
)

// Ages is how long a text is held. Unless it has a true label, it is dropped after this many calls of Age. A prompt may
// have it for one more.
const Ages = 5

// Age makes every text that is held one older, and drops the oldest. A feed that is too quiet to fill a step takes one
// first, so that no record is dropped unlearned.
func (e *Engine) Age() {
	if e.hasWaitedEnough() {
		e.EndStep()
	}
	for i := range e.state.Pending {
		e.state.Pending[i].Age++
	}
	e.dropPendingIf(func(p Prediction) bool { return p.Age >= Ages })
	e.learned(func() {
		e.method.Age()
		for _, layer := range e.layers {
			layer.Age()
		}
	})
}

// AgeBy is so many calls of Age, of which only the first Ages make a difference.
func (e *Engine) AgeBy(periods int64) {
	for range min(Ages, periods) {
		e.Age()
	}
}

// hasWaitedEnough reports whether the oldest pending record is about to be dropped. A dozen records make a step already when
// they have waited from one call of Age to the next, unless steps are spans of time.
func (e *Engine) hasWaitedEnough() bool {
	const dozen = 12
	pending := e.state.Pending
	if e.Frozen || len(pending) == 0 {
		return false
	}
	oldest := pending[0].Age
	return oldest >= Ages-1 || oldest >= 1 && len(pending) >= dozen && e.method.NextStep().Span == 0
}

// Forget drops a text from all that is held, true labels too. It is given with each target that it had. Another letter case
// or spacing of it is the same text. What weights have learned from it stays, except in auto's anchor.
func (e *Engine) Forget(forms []Example) {
	if len(forms) == 0 {
		return
	}
	key := text.Fingerprint(forms[0].Text)
	e.dropPendingIf(func(p Prediction) bool { return text.Fingerprint(p.Text) == key })
	e.learned(func() {
		e.method.Forget(forms)
		for _, layer := range e.layers {
			layer.Forget(key)
		}
	})
}

func (e *Engine) dropPendingIf(drop func(Prediction) bool) {
	e.state.Pending = slices.DeleteFunc(e.state.Pending, drop)
	e.pendingBytes = textBytes(e.state.Pending)
}
