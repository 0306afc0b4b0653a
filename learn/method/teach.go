package method

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// This file has what auto does with true labels, and with a heritage.

const (
	// The anchor is trained from scratch for a message that brings one in messageOneIn of the true labels, and at a step
	// when one in stepOneIn has come since. In between it learns each label by itself.
	messageOneIn, stepOneIn = 20, 10

	// The background is the newest texts of established classes, a few from each step.
	backgroundTexts, backgroundPerStep, backgroundTokens = 400, 100, 256
)

// read returns the examples that count, and their features.
func (a *auto) read(examples []learn.Example) ([]learn.Example, []*taught) {
	examples = slices.DeleteFunc(slices.Clone(examples), func(e learn.Example) bool { return strings.TrimSpace(e.Text) == "" })
	examples, keys := distinct(examples, (*learn.Example).Key)
	features := make([]*taught, len(examples))
	var doc text.Doc
	for i, e := range examples {
		doc = text.Append(doc[:0], e.Whole())
		features[i] = &taught{
			Example:  ngram.Example{Features: a.extractor.Extract(doc).Clone(), Class: e.Class},
			textKeys: textKeys{Exact: keys[i], Loose: doc.Key()},
			At:       a.state.Offered,
		}
	}
	return examples, features
}

func (a *auto) Teach(examples []learn.Example) {
	examples, fresh := a.read(examples)
	before := slices.Clone(a.truth.sizes)
	a.truth.add(fresh)
	a.standing.setExamples(a.truth.sizes)
	a.panel.teach(examples)
	newcomerHasGrown := a.standing.newcomerHasGrown(before)
	if a.tutor != nil {
		a.tutor.teach(examples, keysOf(fresh), newcomerHasGrown)
	}
	total := len(a.truth.Examples)
	if isTrainingDue(len(fresh), a.truth.Unfitted, total, messageOneIn) || newcomerHasGrown || a.truth.isOverfull() {
		a.fitAnchor()
	} else {
		a.truth.Anchor.Learn(plain(fresh), total, a.state.Fitted.Bias)
	}
}

// fitAnchor trains the anchor from scratch, and fits the blends to it.
func (a *auto) fitAnchor() {
	contrast := ngram.Contrast{Excluded: a.standing.newcomers()}
	if a.needsContrast() {
		for _, k := range a.contrastTexts() {
			contrast.Texts = append(contrast.Texts, a.extractor.Extract(k.Doc).Clone())
		}
	}
	a.state.Contrasted = len(a.state.Background)
	a.truth.fit(contrast, rand.New(a.state.Random))
	a.standing.setExamples(a.truth.sizes)
	a.refit(a.held(), 30)
}

// contrastTexts is as much of the background as the established classes' true labels do not stand in for. Those are the
// better contrast, since any text of the background may be a newcomer's.
func (a *auto) contrastTexts() []kept {
	all := a.state.Background
	return all[int(a.reliance()*float32(len(all))):]
}

// needsContrast reports whether a newcomer has true labels.
func (a *auto) needsContrast() bool {
	_, examples := a.truth.established(a.standing.newcomers())
	return examples < len(a.truth.Examples)
}

// catchUp is the part of a step that trains on true labels which have trickled in.
func (a *auto) catchUp() {
	hasGrown := a.truth.Unfitted > 0 && stepOneIn*a.truth.Unfitted >= len(a.truth.Examples)
	hasMoreContrast := a.needsContrast() && len(a.state.Background) > 2*a.state.Contrasted
	if hasGrown || hasMoreContrast {
		a.fitAnchor()
	}
}

func (a *auto) noteBackground(records []learn.Prediction) {
	newcomers := a.standing.newcomers()
	all := a.state.Background
	for _, p := range records[max(0, len(records)-backgroundPerStep):] {
		if !newcomers[p.Class] {
			all = append(all, kept{text.Fingerprint(p.Text), slices.Clone(p.Doc[:min(len(p.Doc), backgroundTokens)]), p.Age})
		}
	}
	a.state.Background = slices.Delete(all, 0, max(0, len(all)-backgroundTexts))
}

func (a *auto) Reteach(truth []learn.Example) { a.reteach(truth, false) }

func (a *auto) reteach(truth []learn.Example, isNew bool) {
	truth, examples := a.read(truth)
	differ := a.truth.replace(examples) || isNew
	a.standing.setExamples(a.truth.sizes)
	a.panel.reteach(truth)
	a.words = nil
	if a.tutor != nil {
		a.tutor.reteach(truth, keysOf(examples), isNew)
	}
	if differ {
		a.fitAnchor()
	}
	if differ && a.tutor != nil {
		a.tutor.restoreHead(a.expectedMix(nil), a.reliance())
	}
}

func (a *auto) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if err := a.standing.inherit(h, truth); err != nil {
		return err
	}
	if h.Has("auto") {
		if err := a.inheritFromAuto(h); err != nil {
			return err
		}
	}
	if err := a.panel.inherit(h, a.standing.KeptSeeds); err != nil {
		return err
	}
	a.applyKeptSeeds()
	if len(a.state.Background) == 0 {
		a.state.Background = a.panel.buffers.Pseudo.newest(backgroundTexts)
	}
	copy(a.truth.sizes, a.standing.Examples)
	if err := a.inheritCounts(h); err != nil {
		return err
	}
	a.reteach(truth, true)
	return nil
}

func (a *auto) inheritFromAuto(h *learn.Heritage) error {
	var (
		old     truth
		lessons ngram.Lessons
	)
	if err := errors.Join(h.Decode("auto", &a.state), h.Decode("truth", &old), h.Decode("lessons", &lessons)); err != nil {
		return err
	}
	s := &a.state
	s.Fitted.inherit(h.Classes)
	s.Tide.Recent = h.Classes.Sum(s.Tide.Recent)
	s.Tide.Usual = h.Classes.Sum(s.Tide.Usual)
	s.Words = inheritClasses(s.Words, h.Classes, func(w *spelled) *int { return &w.Class })
	a.truth.Examples = inheritClasses(old.Examples, h.Classes, func(e **taught) *int { return &(*e).Class })
	a.lessons = lessons.Inherit(h.Classes)

	if a.tutor != nil && h.SameEncoder && h.Has("tutor") {
		if err := a.tutor.inherit(h); err != nil {
			return err
		}
	}
	if a.advisor != nil && h.SameLLM && h.Has("advisor") {
		return a.advisor.inherit(h)
	}
	return nil
}

// inheritCounts counts another method's pseudo-labels, if it has no counts to take over.
func (a *auto) inheritCounts(h *learn.Heritage) error {
	mix := a.expectedMix(nil)
	if !h.Has("counts") {
		var guesses []ngram.Guess
		for class, doc := range a.panel.buffers.Pseudo.all() {
			guess := ngram.Guess{Features: a.extractor.Extract(doc).Clone(), Probs: make([]float32, len(mix))}
			guess.Probs[class] = 1
			guesses = append(guesses, guess)
		}
		if len(guesses) > 0 {
			a.counts.Learn(guesses, a.truth.Anchor.Weights, mix)
		}
		return nil
	}
	var counts, trusted ngram.Counts
	if err := errors.Join(h.Decode("counts", &counts), h.Decode("trusted", &trusted)); err != nil {
		return err
	}
	a.counts = counts.Inherit(h.Classes, mix)
	a.trusted = trusted.Inherit(h.Classes, mix)
	return nil
}

// applyKeptSeeds makes the prior from the settings and the seed words that are kept.
func (a *auto) applyKeptSeeds() {
	a.truth.prior = a.prior.Clone()
	for class, seeds := range a.standing.KeptSeeds {
		a.truth.prior.AddSeeds(class, seeds)
	}
}

// inheritClasses gives items their new classes in place, and drops those whose class was deleted.
func inheritClasses[T any](items []T, classes learn.ClassMap, classOf func(*T) *int) []T {
	for i := range items {
		class := classOf(&items[i])
		*class = classes.To[*class]
	}
	return slices.DeleteFunc(items, func(item T) bool { return *classOf(&item) == learn.NoClass })
}

// recordsBehind is the number of records that a heritage without a standing has learned from.
func recordsBehind(h *learn.Heritage) (uint64, error) {
	for _, name := range []string{"auto", "sentistream"} {
		if h.Has(name) {
			var state struct {
				Offered uint64 `cbor:"Offered"`
			}
			err := h.Decode(name, &state)
			return state.Offered, err
		}
	}
	buffer, err := inheritFIFO(h)
	return buffer.Guessed, err
}
