package auto

import (
	"slices"

	"labeltide/learn"
	"labeltide/learn/ngram"
)

const truthPart = "truth"

// truth is the true labels, and the anchor's weights.
type truth struct {
	Examples []*taught     `cbor:"Examples"` // oldest first
	Anchor   *ngram.Anchor `cbor:"Anchor"`
	Unfitted int           `cbor:"Unfitted"` // labels since the anchor was last trained from scratch
	// Sources is nil for as long as most true labels are from a checkpoint that did not hold their texts.
	Sources *storedSources `cbor:"Sources,omitempty"`

	sizes []int // examples, by class
	rows  int   // of all examples
	known known
}

type taught struct {
	ngram.Example
	textKeys
	At uint64 `cbor:"At"` // the number of records before it
	// Text is what the subword model is trained on. Only the newest true labels keep it.
	Text string `cbor:"Text,omitempty"`
}

// index works out all that follows from Examples.
func (t *truth) index() {
	t.known = known{settled: make(map[uint64]int, len(t.Examples)), recent: map[uint64]int{}, loose: map[uint64]int{}}
	clear(t.sizes)
	t.rows = 0
	for _, e := range t.Examples {
		if e.Exact != 0 {
			t.known.settled[e.Exact] = e.Class
		} else {
			t.known.loose[e.Loose] = e.Class
		}
		t.count(e, 1)
	}
}

func (t *truth) count(e *taught, times int) {
	t.sizes[e.Class] += times
	t.rows += times * len(e.Rows)
}

// add takes examples of different texts, each in place of any earlier one. The anchor has yet to learn them.
func (t *truth) add(examples []*taught) {
	var replaced []textKeys
	for _, e := range examples {
		if _, found := t.known.classOf(e.textKeys); found {
			replaced = append(replaced, e.textKeys)
		}
	}
	if len(replaced) > 0 {
		t.remove(replaced)
	}
	t.Examples = append(t.Examples, examples...)
	for _, e := range examples {
		t.count(e, 1)
	}
	t.known.add(examples)
	t.Unfitted += len(examples)
}

// remove drops the examples of some texts. It leaves their exact keys known.
func (t *truth) remove(texts []textKeys) {
	isListed := coversAny(texts)
	hadLoose := false
	t.Examples = slices.DeleteFunc(t.Examples, func(e *taught) bool {
		if !isListed(e.textKeys) {
			return false
		}
		t.count(e, -1)
		hadLoose = hadLoose || e.Exact == 0
		return true
	})
	if hadLoose {
		t.index()
	}
}

func keysOf(examples []*taught) []textKeys {
	keys := make([]textKeys, len(examples))
	for i, e := range examples {
		keys[i] = e.textKeys
	}
	return keys
}

// replace makes these the examples, and reports whether they differ from those before. If so, the anchor has yet to be fitted.
func (t *truth) replace(examples []*taught) (differ bool) {
	differ = len(examples) != len(t.Examples)
	for i, place := range match(keysOf(t.Examples), keysOf(examples)) {
		if place < 0 || t.Examples[place].Class != examples[i].Class {
			differ = true
			continue
		}
		examples[i].At = t.Examples[place].At
		examples[i].Held = t.Examples[place].Held
	}
	t.Examples = examples
	t.index()
	return differ
}

// trim drops the oldest examples of the classes that have more than their share of the bound.
func (t *truth) trim(mostRows int) {
	if t.rows <= mostRows {
		return
	}
	rows := make([]int, len(t.sizes))
	for _, e := range t.Examples {
		rows[e.Class] += len(e.Rows)
	}
	t.Examples = slices.DeleteFunc(t.Examples, func(e *taught) bool {
		drop := t.rows > mostRows && rows[e.Class] > mostRows/len(rows)
		if drop {
			rows[e.Class] -= len(e.Rows)
			t.count(e, -1)
		}
		return drop
	})
	t.index()
}

// trimTexts leaves a text to the newest examples, and to the newest few of each class.
func (t *truth) trimTexts(most int) {
	newer := make([]int, len(t.sizes)) // by class
	for i, e := range slices.Backward(t.Examples) {
		if len(t.Examples)-i > most && newer[e.Class] >= most/len(newer)/2 {
			e.Text = ""
		}
		newer[e.Class]++
	}
}

// hasTexts reports whether three quarters of the newest examples have their texts.
func (t *truth) hasTexts() bool {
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

func plain(examples []*taught) []*ngram.Example {
	out := make([]*ngram.Example, len(examples))
	for i, e := range examples {
		out[i] = &e.Example
	}
	return out
}

// established counts the classes that are no newcomers, and their examples.
func (t *truth) established(newcomers []bool) (classes, examples int) {
	for class, size := range t.sizes {
		if !newcomers[class] {
			classes++
			examples += size
		}
	}
	return classes, examples
}

// inherit takes over the examples, for the sake of when they came. Their features may be of another space.
func (t *truth) inherit(h *learn.Heritage) error {
	var old truth
	if err := h.Decode(truthPart, &old); err != nil {
		return err
	}
	t.Examples = learn.Reclass(old.Examples, h.Classes, func(e **taught) *int { return &(*e).Class })
	return nil
}
