package core

import (
	"cmp"
	"slices"

	"labeltide/learn"
	"labeltide/learn/ngram"
)

// TruthPart names the Truth in a checkpoint.
const TruthPart = "truth"

// Truth is the true labels, and the anchor's weights.
type Truth struct {
	Examples []*Taught     `cbor:"Examples"` // oldest first
	Anchor   *ngram.Anchor `cbor:"Anchor"`
	Unfitted int           `cbor:"Unfitted"` // labels since the anchor was last trained from scratch
	// Sources is nil for as long as most true labels are from a checkpoint that did not hold their texts.
	Sources    *Sources    `cbor:"Sources,omitempty"`
	Foundation *Foundation `cbor:"Foundation,omitempty"` // nil unless texts have been withheld

	Sizes []int `cbor:"-"` // examples, by class
	Rows  int   `cbor:"-"` // of all examples
	Known Known `cbor:"-"`
}

// Taught is a true label as auto holds it.
type Taught struct {
	ngram.Example
	TextKeys
	At uint64 `cbor:"At"` // the number of records before it
	// Text is what the subword model is trained on. Only the newest true labels keep it.
	Text       string `cbor:"Text,omitempty"`
	IsWithheld bool   `cbor:"Withheld,omitempty"` // it has neither text nor features
}

// Index works out all that follows from Examples.
func (t *Truth) Index() {
	t.Known = Known{settled: make(map[uint64]int, len(t.Examples)), recent: map[uint64]int{}, loose: map[uint64]int{}}
	clear(t.Sizes)
	t.Rows = 0
	for _, e := range t.Examples {
		if e.Exact != 0 {
			t.Known.settled[e.Exact] = e.Class
		} else {
			t.Known.loose[e.Loose] = e.Class
		}
		t.count(e, 1)
	}
}

func (t *Truth) count(e *Taught, times int) {
	t.Sizes[e.Class] += times
	t.Rows += times * len(e.Rows)
}

// Add takes examples of different texts, each in place of any earlier one. The anchor has yet to learn them.
func (t *Truth) Add(examples []*Taught) {
	var replaced []TextKeys
	for _, e := range examples {
		if _, found := t.Known.classOf(e.TextKeys); found {
			replaced = append(replaced, e.TextKeys)
		}
	}
	if len(replaced) > 0 {
		t.Remove(replaced)
	}
	t.Examples = append(t.Examples, examples...)
	for _, e := range examples {
		t.count(e, 1)
	}
	t.Known.add(examples)
	t.Unfitted += len(examples)
}

// Remove drops the examples of some texts. It leaves their exact keys known.
func (t *Truth) Remove(texts []TextKeys) {
	isListed := CoversAny(texts)
	hadLoose := false
	t.Examples = slices.DeleteFunc(t.Examples, func(e *Taught) bool {
		if !isListed(e.TextKeys) {
			return false
		}
		t.count(e, -1)
		hadLoose = hadLoose || e.Exact == 0
		return true
	})
	if hadLoose {
		t.Index()
	}
}

// KeysOf returns the keys of some true labels.
func KeysOf(examples []*Taught) []TextKeys {
	keys := make([]TextKeys, len(examples))
	for i, e := range examples {
		keys[i] = e.TextKeys
	}
	return keys
}

// Replace makes these the examples, and reports whether they differ from those before. If so, the anchor has yet to be fitted.
func (t *Truth) Replace(examples []*Taught) (differ bool) {
	examples = append(t.withheldBeside(examples), examples...)
	differ = len(examples) != len(t.Examples)
	for i, place := range Match(KeysOf(t.Examples), KeysOf(examples)) {
		if place < 0 || t.Examples[place].Class != examples[i].Class || t.Examples[place].IsWithheld != examples[i].IsWithheld {
			differ = true
			continue
		}
		examples[i].At = t.Examples[place].At
		examples[i].Held = t.Examples[place].Held
	}
	t.Examples = examples
	t.Index()
	return differ
}

// Trim drops the oldest examples of the classes that have more than their share of the bound.
func (t *Truth) Trim(mostRows int) {
	if t.Rows <= mostRows {
		return
	}
	rows := make([]int, len(t.Sizes))
	for _, e := range t.Examples {
		rows[e.Class] += len(e.Rows)
	}
	t.Examples = slices.DeleteFunc(t.Examples, func(e *Taught) bool {
		drop := !e.IsWithheld && t.Rows > mostRows && rows[e.Class] > mostRows/len(rows)
		if drop {
			rows[e.Class] -= len(e.Rows)
			t.count(e, -1)
		}
		return drop
	})
	t.Index()
}

// Plain returns them as package ngram takes them.
func Plain(examples []*Taught) []*ngram.Example {
	out := make([]*ngram.Example, len(examples))
	for i, e := range examples {
		out[i] = &e.Example
	}
	return out
}

// Established counts the classes that are no newcomers, and their examples.
func (t *Truth) Established(newcomers []bool) (classes, examples int) {
	for class, size := range t.Sizes {
		if !newcomers[class] {
			classes++
			examples += size
		}
	}
	return classes, examples
}

// Inherit takes over the examples, for the sake of when they came. Their features may be of another space.
func (t *Truth) Inherit(h *learn.Heritage) error {
	var old Truth
	if err := h.Decode(TruthPart, &old); err != nil {
		return err
	}
	t.Foundation = old.Foundation
	if t.Foundation != nil {
		t.Foundation.Inherit(h)
		t.Sources.Languages = cmp.Or(old.Sources, t.Sources).Languages
	}
	t.Examples = learn.Reclass(old.Examples, h.Classes, func(e **Taught) *int { return &(*e).Class })
	return nil
}

// TrimTexts leaves a text to the newest examples, and to the newest few of each class.
func (t *Truth) TrimTexts(most int) {
	newer := make([]int, len(t.Sizes)) // by class
	for i, e := range slices.Backward(t.Examples) {
		if len(t.Examples)-i > most && newer[e.Class] >= most/len(newer)/2 {
			e.Text = ""
		}
		newer[e.Class]++
	}
}

// HasTexts reports whether three quarters of the newest examples have their texts.
func (t *Truth) HasTexts() bool {
	const sample = 2000
	newest := t.Examples[max(0, len(t.Examples)-sample):]
	without := 0
	for _, e := range newest {
		if e.Text == "" {
			without++
		}
	}
	return 4*without <= len(newest)
}
