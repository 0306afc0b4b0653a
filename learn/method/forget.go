package method

import (
	"slices"

	"labeltide/learn"
	"labeltide/learn/lexicon"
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

func (f *fifo) forget(forms []learn.Example) {
	var keys []uint64
	for i := range forms {
		keys = append(keys, keptKey(&forms[i]))
	}
	fingerprint := text.Fingerprint(keptOf(forms[0]).Text)
	for _, e := range f.Entries {
		if text.Fingerprint(e.Text) == fingerprint { // It may have had another target.
			keys = append(keys, e.keyOf())
		}
	}
	f.remove(keys)
}

func (s *selfTrainer) Age() { s.state.Buffer.age() }

func (s *selfTrainer) Forget(forms []learn.Example) {
	s.state.Buffer.forget(forms)
	s.standing.setExamples(s.state.Buffer.evidence())
}

func (p *prompting) Age() {
	p.state.Buffer.age()
	p.chooseAnew()
}

func (p *prompting) Forget(forms []learn.Example) {
	p.state.Buffer.forget(forms)
	p.standing.setExamples(p.state.Buffer.evidence())
	p.chooseAnew()
}

func (p *prompting) chooseAnew() {
	p.model = nil
	if p.show(nil, nil); len(p.state.Buffer.Entries) > 0 {
		p.choose()
	}
}

func hasExpired(k kept) bool { return k.Age >= learn.Ages }

func (m *modules) Age() {
	for _, texts := range m.buffers.Pseudo.ByClass {
		for i := range texts {
			texts[i].Age++
		}
	}
	m.buffers.Pseudo.removeIf(func(_ int, k kept) bool { return hasExpired(k) })
}

// forget returns the words of the text that no other text in the buffers has. Their spellings would give it away.
func (m *modules) forget(forms []learn.Example) (own map[text.Token]bool) {
	b := &m.buffers
	truthKeys, pseudoKeys := bufferKeys(forms)
	b.Truth.remove(truthKeys)
	b.Pseudo.remove(pseudoKeys)
	own = map[text.Token]bool{}
	for _, e := range forms {
		whole := text.Fingerprint(e.Whole())
		m.dropFresh(func(l lexicon.Labelled) bool { return text.Fingerprint(l.Text) == whole })
		for _, token := range text.Append(nil, e.Whole()) {
			own[token.Bare()] = true
		}
	}
	for _, others := range []*buffer{&b.Truth, &b.Pseudo} {
		for _, doc := range others.all() {
			for _, token := range doc {
				delete(own, token.Bare())
			}
		}
	}
	m.lexicon.Drop(func(word text.Token) bool { return own[word.Bare()] })
	return own
}

func (s *sentiStream) Forget(forms []learn.Example) {
	s.forget(forms)
	s.countExamples()
	s.model = nil
}

func (a *auto) Age() {
	a.panel.Age()
	for i := range a.state.Background {
		a.state.Background[i].Age++
	}
	a.state.Background = slices.DeleteFunc(a.state.Background, hasExpired)
}

func (a *auto) Forget(forms []learn.Example) {
	s := &a.state
	fingerprint := text.Fingerprint(forms[0].Text)
	own := a.panel.forget(forms)
	s.Words = slices.DeleteFunc(s.Words, func(w spelled) bool { return own[w.Word] })
	a.words = nil
	a.panel.state.Untaught = slices.DeleteFunc(a.panel.state.Untaught, func(e learn.Example) bool {
		return text.Fingerprint(e.Text) == fingerprint
	})
	_, pseudoKeys := bufferKeys(forms)
	s.Background = slices.DeleteFunc(s.Background, func(k kept) bool { return slices.Contains(pseudoKeys, k.Key) })

	_, examples := a.read(forms)
	keys := keysOf(examples)
	if a.tutor != nil {
		isForgotten := coversAny(keys)
		a.tutor.state.Truth = slices.DeleteFunc(a.tutor.state.Truth, func(e *embedded) bool { return isForgotten(e.textKeys) })
	}
	before := len(a.truth.Examples)
	a.truth.remove(keys)
	if len(a.truth.Examples) < before {
		a.truth.index()
		a.standing.setExamples(a.truth.sizes)
		a.fitAnchor()
	}
}
