package method

import (
	"maps"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/lexicon"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// This file has every place where a method holds a text, or its tokens in order.

func (f *fifo) age() {
	f.Entries = slices.DeleteFunc(f.Entries, func(e *entry) bool {
		if !e.True {
			e.Age++
		}
		return e.Age >= learn.Ages
	})
}

func (f *fifo) forget(whole string) {
	f.Entries = slices.DeleteFunc(f.Entries, func(e *entry) bool {
		found := e.Text == whole[:min(len(whole), keptBytes)]
		if found && e.True {
			f.Taught--
		}
		return found
	})
}

func (s *selfTrainer) Age() { s.state.Buffer.age() }

func (s *selfTrainer) Forget(text []learn.Example) { s.state.Buffer.forget(text[0].Text) }

func (p *prompting) Age() {
	p.state.Buffer.age()
	p.chooseAnew()
}

func (p *prompting) Forget(text []learn.Example) {
	p.state.Buffer.forget(text[0].Text)
	p.chooseAnew()
}

func (p *prompting) chooseAnew() {
	p.model = nil
	if p.show(nil, nil); len(p.state.Buffer.Entries) > 0 {
		p.choose()
	}
}

func (m *modules) Age() {
	for class, texts := range m.buffers.Pseudo.ByClass {
		for i := range texts {
			texts[i].Age++
		}
		m.buffers.Pseudo.ByClass[class] = slices.DeleteFunc(texts, func(k kept) bool { return k.Age >= learn.Ages })
	}
}

func (m *modules) Forget(examples []learn.Example) {
	b := &m.buffers
	for _, e := range examples {
		keys := map[uint64]int{text.Key(e.Whole()): 0, text.Key(e.Text): 0}
		b.Truth.remove(keys)
		b.Pseudo.remove(keys)
		b.Fresh = slices.DeleteFunc(b.Fresh, func(l lexicon.Labelled) bool { return l.Text == e.Whole() })
	}
}

func (a *auto) Age() { a.panel.Age() }

func (a *auto) Forget(examples []learn.Example) {
	a.panel.Forget(examples)
	a.panel.state.Untaught = slices.DeleteFunc(a.panel.state.Untaught, func(e learn.Example) bool { return e.Text == examples[0].Text })
	t, before := &a.truth, len(a.truth.Examples)
	t.known = maps.Clone(t.known)
	for _, e := range examples {
		key := text.Append(nil, e.Whole()).Key()
		t.Examples = slices.DeleteFunc(t.Examples, func(e *taught) bool { return e.Key == key })
		if delete(t.known, key); a.tutor != nil {
			a.tutor.state.Truth = slices.DeleteFunc(a.tutor.state.Truth, func(e *embedded) bool { return e.Key == key })
		}
	}
	if len(t.Examples) < before {
		t.count()
		t.Anchor, t.Unfitted = ngram.Fit(t.prior, plain(t.Examples), rand.New(a.state.Random)), 0
		a.refit(t.held(), 30)
	}
}
