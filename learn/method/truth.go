package method

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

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
	sizes []int          // examples, by class
	known map[uint64]int // each example's class by its key; snapshots share it
}

type taught struct {
	ngram.Example
	Key uint64 `cbor:"Key"`
	At  uint64 `cbor:"At"` // the number of records before it
}

func (t *truth) index() {
	t.known = make(map[uint64]int, len(t.Examples))
	for _, e := range t.Examples {
		t.known[e.Key] = e.Class
	}
	t.count()
}

func (t *truth) count() {
	clear(t.sizes)
	for _, e := range t.Examples {
		t.sizes[e.Class]++
	}
}

// add learns at once. It trains from scratch whenever the labels have grown by a twentieth, so each costs the same.
func (t *truth) add(examples []*taught, bias []float32, rng *rand.Rand) {
	defer t.count()
	newest := map[uint64]*taught{}
	t.known = maps.Clone(t.known)
	for _, e := range examples {
		newest[e.Key], t.known[e.Key] = e, e.Class
	}
	replaced := func(e *taught) bool { return newest[e.Key] != nil && newest[e.Key] != e }
	t.Examples = slices.DeleteFunc(append(t.Examples, examples...), replaced)
	if t.Unfitted += len(newest); 20*t.Unfitted < len(t.Examples) {
		t.Anchor = t.Anchor.With(plain(t.Examples[len(t.Examples)-len(newest):]), len(t.Examples), bias)
		return
	}
	t.trim(len(bias))
	t.Anchor, t.Unfitted = ngram.Fit(t.prior, plain(t.Examples), rng), 0
}

// trim drops the oldest examples of the classes that have more than their share of the bound.
func (t *truth) trim(classes int) {
	rows, total := make([]int, classes), 0
	for _, e := range t.Examples {
		rows[e.Class], total = rows[e.Class]+len(e.Rows), total+len(e.Rows)
	}
	t.Examples = slices.DeleteFunc(t.Examples, func(e *taught) bool {
		drop := total > truthRows && rows[e.Class] > truthRows/classes
		if drop {
			rows[e.Class], total = rows[e.Class]-len(e.Rows), total-len(e.Rows)
			delete(t.known, e.Key)
		}
		return drop
	})
}

func plain(examples []*taught) []*ngram.Example {
	out := make([]*ngram.Example, len(examples))
	for i, e := range examples {
		out[i] = &e.Example
	}
	return out
}

// mix is the share of each class, leaning toward equal shares while labels are few.
func (t *truth) mix() (mix []float32) {
	const leaning = 2
	for _, size := range t.sizes {
		mix = append(mix, float32(size+leaning)/float32(len(t.Examples)+leaning*len(t.sizes)))
	}
	return mix
}

// enough rises from 0 toward 1 with the number of examples, and is a half at this many.
func (t *truth) enough(half int) float32 {
	return float32(len(t.Examples)) / float32(len(t.Examples)+half)
}

// held returns the newest examples that have held-out logits.
func (t *truth) held() (examples []*taught) {
	const most = 2000
	for i := len(t.Examples) - 1; i >= 0 && len(examples) < most; i-- {
		if len(t.Examples[i].Held) > 0 {
			examples = append(examples, t.Examples[i])
		}
	}
	return examples
}

const oldWeight, recentRecords = 0.1, 10_000

// trialsOf weighs each by its age against the newest, since recent labels say more about the feed as it is.
func trialsOf(held []*taught, self ngram.Table) []trial {
	trials := make([]trial, len(held))
	for i, e := range held {
		trials[i] = trial{e.Class, max(oldWeight, recency(e, held[0].At)), e.Held, make([]float32, len(e.Held))}
		self.Sum(trials[i].self, e.Rows[:e.Content], e.Scale())
	}
	return trials
}

func recency(e *taught, now uint64) float32 {
	return float32(math.Exp(-float64(now-e.At) / recentRecords))
}
