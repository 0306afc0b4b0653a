package ngram

import (
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
)

// An Example is a text with its true class.
type Example struct {
	Features
	Class int `cbor:"Class"`
	// Held is the logits of an anchor that had not seen the example, which say how far an anchor can be trusted.
	Held []float32 `cbor:"Held"`
}

// An Anchor is what true labels and the prior say, untouched by self-training. It is immutable.
type Anchor struct {
	Weights Table   `cbor:"Weights"`
	Texts   []uint8 `cbor:"Texts"` // by row: how many examples have it, up to 255
}

// Fit trains an anchor from scratch, and sets each example's Held by cross-validation.
func Fit(prior *Prior, examples []*Example, rng *rand.Rand) *Anchor {
	space, width := prior.space, prior.space.Classes-1
	a := &Anchor{Weights: prior.Weights(), Texts: make([]uint8, space.rows())}
	if len(examples) == 0 {
		return a
	}

	// Training runs on the rows that occur, numbered densely, which fit in the cache.
	var rows []uint32
	places, packed := make([]int32, space.rows()), make([]Example, len(examples))
	for i, e := range examples {
		packed[i] = Example{Features: e.Clone(), Class: e.Class}
		for j, row := range e.Rows {
			if places[row] == 0 {
				rows = append(rows, row)
				places[row] = int32(len(rows))
			}
			packed[i].Rows[j], a.Texts[row] = uint32(places[row]-1), min(a.Texts[row], 254)+1
		}
	}
	start := make(Table, len(rows)*width)
	prior.addTo(start, func(row uint32) int32 { return places[row] - 1 })

	const folds, enoughHeld = 5, 2000
	sum, models := make(Table, len(start)), float32(1)
	for _, e := range examples {
		e.Held = nil
	}
	for fold := 0; fold < folds && fold*len(examples)/folds < enoughHeld; fold++ {
		var rest []Example
		for i, e := range packed {
			if i%folds != fold {
				rest = append(rest, e)
			}
		}
		weights := train(start, rest, space.Classes, rng)
		kernels.AddScaled(sum, 1, weights)
		models++
		for i := fold; i < len(packed); i += folds {
			examples[i].Held = make([]float32, space.Classes)
			weights.Sum(examples[i].Held, packed[i].Rows, packed[i].Scale())
		}
	}
	// The mean of all these models has less of the noise of dropout than any one.
	kernels.AddScaled(sum, 1, train(start, packed, space.Classes, rng))
	kernels.Scale(sum, 1/models)
	for place, row := range rows {
		copy(a.Weights[int(row)*width:], sum[place*width:][:width])
	}
	return a
}

// train is a Trainer's whole run.
func train(start Table, examples []Example, classes int, rng *rand.Rand) Table {
	t := NewTrainer(start, examples, classes, Epochs(len(examples)))
	for range t.epochs {
		t.Epoch(rng)
	}
	return t.Weights
}

// With returns an anchor that has also learned a few more examples, out of total in all, and sets their Held.
// It is far quicker than Fit, and a little worse.
func (a *Anchor) With(examples []*Example, total int, bias []float32) *Anchor {
	next := &Anchor{slices.Clone(a.Weights), slices.Clone(a.Texts)}
	z := make([]float32, len(bias))
	for _, e := range examples {
		e.Held = make([]float32, len(bias))
		next.Weights.Sum(e.Held, e.Rows, e.Scale())
		for _, row := range e.Rows {
			next.Texts[row] = min(next.Texts[row], 254) + 1
		}
		for range 3 {
			next.Weights.Sum(z, e.Rows, e.Scale())
			addScaled(z, 1, bias)
			kernels.Softmax(z)
			z[e.Class]--
			for _, row := range e.Rows {
				if texts := next.Texts[row]; texts < 255 {
					next.Weights.add(row, -learningRate*e.Scale()*rarity(float32(texts), float32(max(total, int(texts)))), z)
				}
			}
		}
	}
	return next
}

// Coverage is the share of a text's features that more than this many examples have.
func (a *Anchor) Coverage(f Features, beyond uint8) float32 {
	known := 0
	for _, row := range f.Rows {
		if a.Texts[row] > beyond {
			known++
		}
	}
	return float32(known) / float32(len(f.Rows)+1)
}

func log(x float32) float32 { return float32(math.Log(float64(x))) }
