package base

import (
	"maps"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// A Truth holds the newest true labels as verdicts, one for each text, with the texts' embeddings if an encoder reads them.
type Truth struct {
	Judged

	env       Env
	maxTokens int // 0 if no encoder reads texts
	most      int
	classes   int
	byKey     map[uint64]*JudgedText
	known     Known
}

// Judged is what a checkpoint holds of a Truth.
type Judged struct {
	Examples []*JudgedText `cbor:"Examples"` // oldest first
	Unfitted int           `cbor:"Unfitted"` // verdicts since NoteFit
	Fitted   []int         `cbor:"Fitted"`   // the examples of each class at that time
}

// A JudgedText is a text with all that has been said of it.
type JudgedText struct {
	Text        string        `cbor:"Text"`                  // as much of it as a model reads, with its target
	TargetBytes int           `cbor:"TargetBytes,omitempty"` // at the end of Text
	Key         uint64        `cbor:"Key"`                   // of its example
	Fingerprint uint64        `cbor:"Fingerprint"`
	Verdict     learn.Verdict `cbor:"Verdict"`
	Embedding   ngram.Table   `cbor:"Embedding,omitempty"`
}

// Parts returns its text and its target.
func (t *JudgedText) Parts() (text, target string) {
	if t.TargetBytes == 0 {
		return t.Text, ""
	}
	at := len(t.Text) - t.TargetBytes
	return t.Text[:at-len(learn.TargetSeparator)], t.Text[at:]
}

// NewTruth returns one that holds up to so many texts.
func NewTruth(settings *Settings, env Env, most int) Truth {
	t := Truth{env: env, most: most, classes: len(settings.Labels)}
	if settings.ReadsTexts() {
		t.maxTokens = settings.BERT.MaxTokens
	}
	t.index()
	return t
}

func (t *Truth) index() {
	t.byKey = make(map[uint64]*JudgedText, len(t.Examples))
	t.known = Known{settled: make(map[uint64]learn.Verdict, len(t.Examples))}
	for _, e := range t.Examples {
		t.byKey[e.Key] = e
		t.known.settled[e.Key] = e.Verdict
	}
}

// Add lays verdicts over those that their texts had.
func (t *Truth) Add(examples []learn.Example) { t.add(examples, nil) }

// add takes the embeddings of texts that are new to it from earlier, where that has them.
func (t *Truth) add(examples []learn.Example, earlier map[uint64]*JudgedText) {
	sources := map[*JudgedText]learn.Example{}
	recent := map[uint64]learn.Verdict{}
	maps.Copy(recent, t.known.recent)
	for _, e := range examples {
		if strings.TrimSpace(e.Text) == "" {
			continue
		}
		held := &JudgedText{Text: strings.Clone(subword.Clip(e.Whole())), Key: e.Key(), Fingerprint: text.Fingerprint(e.Text), Verdict: e.Judged()}
		if strings.HasSuffix(held.Text, learn.TargetSeparator+e.Target) {
			held.TargetBytes = len(e.Target)
		}
		if before := t.byKey[held.Key]; before != nil {
			held.Verdict = before.Verdict.Then(held.Verdict)
			held.Embedding = before.Embedding
		} else if before := earlier[held.Key]; before != nil {
			held.Embedding = before.Embedding
		}
		sources[held] = e
		t.byKey[held.Key] = held
		recent[held.Key] = held.Verdict
		t.Examples = append(t.Examples, held)
		t.Unfitted++
	}
	t.known.recent = recent
	if len(t.Examples) > len(t.byKey) {
		t.Examples = slices.DeleteFunc(t.Examples, func(e *JudgedText) bool { return t.byKey[e.Key] != e })
	}
	const mostRecent = 256
	if len(t.Examples) > t.most || len(recent) > mostRecent {
		t.trim()
		t.index()
	}
	t.embed(sources)
}

// trim drops the oldest texts down to the bound, but none of a rare class.
func (t *Truth) trim() {
	sizes := t.Sizes()
	isRare := func(class int) bool { return sizes[class] <= t.most/t.classes/2 }
	excess := len(t.Examples) - t.most
	t.Examples = slices.DeleteFunc(t.Examples, func(e *JudgedText) bool {
		if excess <= 0 || slices.ContainsFunc(e.Verdict.Yes, isRare) {
			return false
		}
		excess--
		for _, class := range e.Verdict.Yes {
			sizes[class]--
		}
		return true
	})
}

// embed leaves some texts without an embedding if it is stopped.
func (t *Truth) embed(sources map[*JudgedText]learn.Example) {
	if t.maxTokens == 0 {
		return
	}
	var unread []*JudgedText
	var examples []learn.Example
	for _, e := range t.Examples {
		if source, isNew := sources[e]; isNew && len(e.Embedding) == 0 {
			unread = append(unread, e)
			examples = append(examples, source)
		}
	}
	for i, x := range t.env.EmbedAll(examples, t.maxTokens) {
		unread[i].Embedding = x
	}
}

// Replace makes these the true labels, and reports whether they differ from those before.
func (t *Truth) Replace(truth []learn.Example) (differ bool) {
	earlier := t.byKey
	unfitted := t.Unfitted
	t.Examples = nil
	t.index()
	t.add(truth, earlier)
	t.Unfitted = unfitted
	isChanged := func(e *JudgedText) bool {
		before := earlier[e.Key]
		return before == nil || !before.Verdict.Equal(e.Verdict) || len(before.Embedding) != len(e.Embedding)
	}
	return len(earlier) != len(t.Examples) || slices.ContainsFunc(t.Examples, isChanged)
}

// Forget drops a text with every target, and reports whether it was held.
func (t *Truth) Forget(fingerprint uint64) (wasHeld bool) {
	before := len(t.Examples)
	t.Examples = slices.DeleteFunc(t.Examples, func(e *JudgedText) bool { return e.Fingerprint == fingerprint })
	t.index()
	return len(t.Examples) < before
}

// Shed drops every text.
func (t *Truth) Shed() {
	t.Examples = nil
	t.index()
	t.NoteFit()
}

// Sizes counts the texts of each class, and last those that have none.
func (t *Truth) Sizes() []int {
	sizes := make([]int, t.classes+1)
	for _, e := range t.Examples {
		for _, class := range e.Verdict.Yes {
			sizes[class]++
		}
		if e.Verdict.IsNone() {
			sizes[t.classes]++
		}
	}
	return sizes
}

// NoteFit says that a model has been fitted to all the texts.
func (t *Truth) NoteFit() {
	t.Unfitted = 0
	t.Fitted = t.Sizes()
}

// IsFitDue reports whether one in so many verdicts is new since then, or the texts of some class have grown so many times.
func (t *Truth) IsFitDue(oneIn int, growth float32) bool {
	for class, size := range t.Sizes() {
		if size > 0 && float32(size) >= growth*float32(t.Fitted[class]) {
			return true
		}
	}
	return t.Unfitted > 0 && oneIn*t.Unfitted >= len(t.Examples)
}

// Load takes back a part that Judged was saved as.
func (t *Truth) Load(decode learn.Decoder, part string) error {
	t.Judged = Judged{}
	err := decode(part, &t.Judged)
	t.index()
	return err
}

// Inherit takes over another's texts for the sake of their embeddings. Replace must follow.
func (t *Truth) Inherit(h *learn.Heritage, part string) error {
	if !h.SameEncoder || !h.Has(part) {
		return nil
	}
	return t.Load(h.Decode, part)
}

// Known returns the verdicts as they are now.
func (t *Truth) Known() Known { return t.known }

// Known finds the verdict on a text. It is immutable. A few recent verdicts lie over the others, so that one more costs little.
type Known struct{ settled, recent map[uint64]learn.Verdict }

// LookUp returns the verdict on a record's text, if there is one.
func (k Known) LookUp(p *learn.Prediction) (v learn.Verdict, isKnown bool) {
	if len(k.settled)+len(k.recent) == 0 {
		return v, false
	}
	key := p.Example().Key()
	if v, isKnown = k.recent[key]; !isKnown {
		v, isKnown = k.settled[key]
	}
	return v, isKnown
}
