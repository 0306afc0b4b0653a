package method

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/ngram"
)

// truthRows bounds the features of the true labels that an anchor is trained on: some 300,000 tweets or 25,000 reviews.
const truthRows = 8 << 20

// truth is the true labels, and the anchor that they give. No pseudo-label touches it.
type truth struct {
	Examples []*taught     `cbor:"Examples"` // oldest first
	Anchor   *ngram.Anchor `cbor:"Anchor"`
	Unfitted int           `cbor:"Unfitted"` // labels since the anchor was last trained from scratch

	prior *ngram.Prior
	sizes []int // examples, by class
	rows  int   // of all examples
	known known
}

type taught struct {
	ngram.Example
	textKeys
	At uint64 `cbor:"At"` // the number of records before it
}

// textKeys say which text a true label belongs to.
type textKeys struct {
	// Exact is its learn.Example's key. A label that was stored without one belongs to every text with the same Loose key.
	Exact uint64 `cbor:"Exact,omitempty"`
	Loose uint64 `cbor:"Key"` // of its tokens
}

// covers reports whether a stored true label belongs to a text.
func (k textKeys) covers(text textKeys) bool {
	return k.Exact == text.Exact || k.Exact == 0 && k.Loose == text.Loose
}

// known has the class of each text with a true label. Snapshots share its maps, so none is changed in place: a new label
// goes into a copy of a small map, which joins the large one now and then.
type known struct {
	settled, recent map[uint64]int // by exact key
	loose           map[uint64]int // of the labels that have no exact key
}

func (k *known) classOf(keys textKeys) (class int, found bool) {
	if class, found = k.recent[keys.Exact]; found {
		return class, true
	}
	if class, found = k.settled[keys.Exact]; found {
		return class, true
	}
	class, found = k.loose[keys.Loose]
	return class, found
}

func (k *known) lookUp(p *learn.Prediction) (class int, found bool) {
	keys := textKeys{Loose: p.Key}
	if len(k.settled)+len(k.recent) > 0 {
		keys.Exact = p.Example().Key()
	}
	return k.classOf(keys)
}

func (k *known) add(examples []*taught) {
	recent := maps.Clone(k.recent)
	for _, e := range examples {
		recent[e.Exact] = e.Class
	}
	k.recent = recent
	if len(recent)*len(recent) > 4*len(k.settled) { // The two kinds of copy then cost about the same.
		k.settled = maps.Clone(k.settled)
		maps.Copy(k.settled, recent)
		k.recent = map[uint64]int{}
	}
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

// coversAny returns a test of whether a stored true label belongs to any of some texts.
func coversAny(texts []textKeys) func(stored textKeys) bool {
	if len(texts) == 1 {
		return func(stored textKeys) bool { return stored.covers(texts[0]) }
	}
	listed := map[textKeys]bool{}
	for _, keys := range texts {
		listed[textKeys{Exact: keys.Exact}] = true
		listed[textKeys{Loose: keys.Loose}] = true
	}
	return func(stored textKeys) bool { return listed[stored.identity()] }
}

// identity leaves out the loose key where it does not count.
func (k textKeys) identity() textKeys {
	if k.Exact != 0 {
		k.Loose = 0
	}
	return k
}

// match returns, for each of some texts, the index of the stored label that belongs to it, or -1. A label without an exact
// key goes to the last text that it covers, which is the one that it came from.
func match(stored, texts []textKeys) []int {
	places := make(map[textKeys]int, len(stored))
	for i, keys := range stored {
		places[keys.identity()] = i
	}
	matches := slices.Repeat([]int{-1}, len(texts))
	for i, keys := range slices.Backward(texts) {
		for _, identity := range []textKeys{{Exact: keys.Exact}, {Loose: keys.Loose}} {
			if place, found := places[identity]; found {
				matches[i] = place
				delete(places, identity)
				break
			}
		}
	}
	return matches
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

// isOverfull reports whether the examples are well beyond their bound, which fit restores.
func (t *truth) isOverfull() bool { return t.rows > truthRows+truthRows/4 }

// fit trains the anchor from scratch.
func (t *truth) fit(contrast ngram.Contrast, rng *rand.Rand) {
	t.trim()
	prior := t.prior.Clone()
	for _, e := range t.Examples {
		// Training makes next to nothing of a newcomer's first examples where there are few others to set them against.
		if size := t.sizes[e.Class]; contrast.Excluded[e.Class] && size < fullSupport {
			prior.AddExample(&e.Example, 1/float32(size))
		}
	}
	t.Anchor = ngram.Fit(prior, plain(t.Examples), contrast, rng)
	t.Unfitted = 0
}

// trim drops the oldest examples of the classes that have more than their share of the bound.
func (t *truth) trim() {
	if t.rows <= truthRows {
		return
	}
	rows := make([]int, len(t.sizes))
	for _, e := range t.Examples {
		rows[e.Class] += len(e.Rows)
	}
	t.Examples = slices.DeleteFunc(t.Examples, func(e *taught) bool {
		drop := t.rows > truthRows && rows[e.Class] > truthRows/len(rows)
		if drop {
			rows[e.Class] -= len(e.Rows)
			t.count(e, -1)
		}
		return drop
	})
	t.index()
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

// mix is the share of each class, leaning toward equal shares while labels are few. A newcomer gets just an equal share, so
// it leaves the others as far from equal as they were.
func (t *truth) mix(newcomers []bool) []float32 {
	const leaning = 2
	classes, examples := t.established(newcomers)
	k := float32(len(t.sizes))
	mix := make([]float32, len(t.sizes))
	for class, size := range t.sizes {
		mix[class] = float32(size+leaning) / float32(examples+leaning*classes) * (float32(classes) / k)
		if newcomers[class] {
			mix[class] = 1 / k
		}
	}
	return mix
}

// held returns the newest examples of established classes that have held-out logits.
func (t *truth) held(newcomers []bool) (examples []*taught) {
	const most = 2000
	for i := len(t.Examples) - 1; i >= 0 && len(examples) < most; i-- {
		if e := t.Examples[i]; len(e.Held) > 0 && !newcomers[e.Class] {
			examples = append(examples, e)
		}
	}
	return examples
}

const oldWeight, recentRecords = 0.1, 10_000

// trialsOf weighs each by its age against the newest, since recent labels say more about the feed as it is.
func trialsOf(held []*taught, self ngram.Table) []trial {
	var newest uint64
	for _, e := range held {
		newest = max(newest, e.At)
	}
	trials := make([]trial, len(held))
	for i, e := range held {
		trials[i] = trial{e.Class, max(oldWeight, recency(e, newest)), e.Held, make([]float32, len(e.Held))}
		self.Sum(trials[i].self, e.Rows[:e.Content], e.Scale())
	}
	return trials
}

func recency(e *taught, now uint64) float32 {
	return float32(math.Exp(-float64(now-e.At) / recentRecords))
}
