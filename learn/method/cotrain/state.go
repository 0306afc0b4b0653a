package cotrain

import (
	"errors"
	"slices"

	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/lexicon"
	"labeltide/learn/method/fifo"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

const (
	lexiconPart = "lexicon"
	hanPart     = "han"
	buffersPart = "buffers"
)

// Save adds the modules to the parts of a checkpoint.
func (m *Modules) Save(parts map[string]any) {
	m.words.Model.Save(parts)
	parts[lexiconPart] = m.lexicon
	parts[hanPart] = m.han.State()
	parts[buffersPart] = &m.buffers
}

// Load takes them back.
func (m *Modules) Load(decode learn.Decoder) error {
	var (
		words   lexicon.Lexicon
		trainer han.State
		loaded  buffers
	)
	err := errors.Join(m.words.Model.Load(decode), decode(lexiconPart, &words), decode(hanPart, &trainer), decode(buffersPart, &loaded))
	if err != nil {
		return err
	}
	m.lexicon = &words
	m.buffers = loaded
	m.han.Restore(trainer)
	m.words.Refresh()
	return nil
}

// Inherit takes over the word vectors, the lexicon, the HAN and the buffers, or else another method's pseudo-labels.
// The standing must have inherited first.
func (m *Modules) Inherit(h *learn.Heritage) error {
	if h.Has(word2vec.Part) {
		if err := m.words.Model.Load(h.Decode); err != nil {
			return err
		}
	}
	m.lexicon.AddSeeds(m.standing.KeptSeeds)
	if !h.Has(buffersPart) {
		return m.inheritPseudoLabels(h)
	}
	var (
		words   lexicon.Lexicon
		trainer han.State
		old     buffers
	)
	if err := errors.Join(h.Decode(lexiconPart, &words), h.Decode(hanPart, &trainer), h.Decode(buffersPart, &old)); err != nil {
		return err
	}
	m.lexicon.Inherit(&words, h.Classes)
	m.han.Restore(trainer.Inherit(h.Classes))
	b := &m.buffers
	b.Truth.inherit(&old.Truth, h.Classes)
	b.Pseudo.inherit(&old.Pseudo, h.Classes)
	b.Fresh = learn.Reclass(old.Fresh, h.Classes, func(l *lexicon.Labelled) *int { return &l.Class })
	b.Untrained = min(old.Untrained, len(b.Fresh))
	b.Random = old.Random
	m.trainVectors(nil, 0)
	return nil
}

func (m *Modules) inheritPseudoLabels(h *learn.Heritage) error {
	old, err := fifo.Inherit(h)
	if err != nil {
		return err
	}
	var docs []text.Doc
	for _, e := range old.Entries {
		if !e.True {
			docs = append(docs, e.Tokens())
			m.buffers.Pseudo.add(e.Class, Excerpt{text.Fingerprint(e.Text), excerptOf(e.Tokens()), e.Age})
		}
	}
	m.trainVectors(docs, 1)
	m.Rehearse()
	return nil
}

// Age makes the pseudo-labels one older, and drops the oldest.
func (m *Modules) Age() {
	for _, texts := range m.buffers.Pseudo.ByClass {
		for i := range texts {
			texts[i].Age++
		}
	}
	m.buffers.Pseudo.removeIf(func(_ int, e Excerpt) bool { return e.HasExpired() })
}

// Forget drops a text, which is given with each target that it had. It returns the text's words that no other text in the
// buffers has. Their spellings would give it away, so they leave the lexicon too.
func (m *Modules) Forget(forms []learn.Example) (ownWords map[text.Token]bool) {
	b := &m.buffers
	b.Truth.remove(truthKeys(forms))
	b.Pseudo.remove(PseudoKeys(forms))
	ownWords = map[text.Token]bool{}
	for _, e := range forms {
		whole := text.Fingerprint(e.Whole())
		m.dropFresh(func(l lexicon.Labelled) bool { return text.Fingerprint(l.Text) == whole })
		for _, token := range text.Append(nil, e.Whole()) {
			ownWords[token.Bare()] = true
		}
	}
	for _, others := range slices.Concat(b.Truth.ByClass, b.Pseudo.ByClass) {
		for _, other := range others {
			for _, token := range other.Doc {
				delete(ownWords, token.Bare())
			}
		}
	}
	m.lexicon.Drop(func(word text.Token) bool { return ownWords[word.Bare()] })
	return ownWords
}

// ShedTexts empties the buffers.
func (m *Modules) ShedTexts() {
	b := &m.buffers
	b.Truth = newBuffer(m.classes, truthSize)
	b.Pseudo = newBuffer(m.classes, pseudoSize)
	b.Fresh = nil
	b.Untrained = 0
}
