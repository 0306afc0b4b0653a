package ngram

import (
	"math"
	"math/rand/v2"

	"labeltide/kernels"
	"labeltide/learn"
)

// An Example is a text with its true class.
type Example struct {
	Features
	Class int `cbor:"Class"`
	// Held is the logits of an anchor that had not seen the example, which say how far an anchor can be trusted.
	Held []float32 `cbor:"Held"`
}

// An Anchor is what true labels and the prior say, untouched by self-training. Call Merge before it is stored.
type Anchor struct {
	Indexed         // never changed in place, and without the patch
	Texts   []uint8 `cbor:"Texts"` // by the same index: how many examples have a row, up to 255

	patch  patch
	shared bool // a view has the patch
}

// A Contrast is texts of the stream that are taken to be of none of some classes. Without it, a class whose examples are
// unlike all others would be recognised by the words that every text has.
type Contrast struct {
	Texts    []Features
	Excluded []bool // by class
}

// Fit trains an anchor from scratch, and sets each example's Held by cross-validation.
func Fit(prior *Prior, examples []*Example, contrast Contrast, rng *rand.Rand) *Anchor {
	space := prior.space
	met := rowsOf(examples, space.rows())
	for _, f := range contrast.Texts {
		met.add(f.Rows...)
	}
	a := &Anchor{Indexed: prior.indexed(met)}
	a.Texts = make([]uint8, a.Index.places(space))
	if len(examples) == 0 {
		return a
	}

	// Training runs on the rows that occur, numbered densely, which fit in the cache.
	dense := numbering{index: a.Index, numbers: make([]int32, a.Index.places(space))}
	packed := make([]Example, len(examples))
	var places []uint32
	for i, e := range examples {
		packed[i] = Example{Features: dense.pack(e.Features), Class: e.Class}
		places = a.Index.placesOf(places, e.Rows)
		countText(a.Texts, places)
		e.Held = nil
	}
	var unlabelled []Example
	for _, f := range contrast.Texts {
		unlabelled = append(unlabelled, Example{Features: dense.pack(f), Class: learn.NoClass})
	}
	width := space.Classes - 1
	start := make(Table, len(dense.rows)*width)
	for place, row := range dense.rows {
		copy(start.row(uint32(place), width), a.row(row, width))
	}
	train := func(labelled []Example) Table {
		t := newTrainer(start, append(labelled, unlabelled...), contrast.Excluded, space.Classes, Epochs(len(labelled)))
		for range t.epochs {
			t.Epoch(rng)
		}
		return t.Weights
	}

	const folds, enoughHeld = 5, 2000
	sum := make(Table, len(start))
	models := float32(1)
	for fold := 0; fold < folds && fold*len(examples)/folds < enoughHeld; fold++ {
		var rest []Example
		for i, e := range packed {
			if i%folds != fold {
				rest = append(rest, e)
			}
		}
		weights := train(rest)
		kernels.AddScaled(sum, 1, weights)
		models++
		for i := fold; i < len(packed); i += folds {
			examples[i].Held = make([]float32, space.Classes)
			weights.Sum(examples[i].Held, packed[i].Rows, packed[i].Scale())
		}
	}
	// The mean of all these models has less of the noise of dropout than any one.
	kernels.AddScaled(sum, 1, train(packed))
	kernels.Scale(sum, 1/models)
	for place, row := range dense.rows {
		copy(a.row(row, width), sum.row(uint32(place), width))
	}
	return a
}

// rowsOf returns those that some examples have, in a space of so many.
func rowsOf(examples []*Example, rows int) rowSet {
	met := newRowSet(rows)
	for _, e := range examples {
		met.add(e.Rows...)
	}
	return met
}

// A numbering gives rows new numbers, in the order in which it meets them.
type numbering struct {
	rows    []uint32 // by new number
	index   *Index   // has all of the rows
	numbers []int32  // by a row's place there: its new number plus 1, or 0
}

func (n *numbering) pack(f Features) Features {
	f = f.Clone()
	for i, row := range f.Rows {
		number := &n.numbers[n.index.place(row)]
		if *number == 0 {
			n.rows = append(n.rows, row)
			*number = int32(len(n.rows))
		}
		f.Rows[i] = uint32(*number - 1)
	}
	return f
}

func countText(texts []uint8, places []uint32) {
	for _, place := range places {
		texts[place] = min(texts[place], 254) + 1
	}
}

// spaceRows is the number of rows that its space has.
func (a *Anchor) spaceRows() int {
	if a.Index == nil {
		return len(a.Texts)
	}
	return len(a.Index.words) * rowsPerWord
}

// Learn takes a few more examples, out of total in all, and sets their Held. It is far quicker than Fit, and a little worse.
func (a *Anchor) Learn(examples []*Example, total int, bias []float32) {
	rows := 0
	for _, e := range examples {
		rows += len(e.Rows)
	}
	width := len(bias) - 1
	if !a.patch.hasRoom(rows, width) {
		a.mergeWith(rowsOf(examples, a.spaceRows()), width)
		for _, e := range examples {
			learnOne(e, a.Weights, a.Texts, a.Index.placesOf(nil, e.Rows), total, bias)
		}
		return
	}
	if a.shared {
		a.patch = a.patch.clone()
		a.shared = false
	}
	for _, e := range examples {
		places := a.patch.own(&a.Indexed, a.Texts, e.Rows, width)
		learnOne(e, a.patch.values, a.patch.texts, places, total, bias)
	}
}

// learnOne takes steps of gradient descent on an example, whose rows lie at some places in weights and texts.
func learnOne(e *Example, weights Table, texts []uint8, places []uint32, total int, bias []float32) {
	const steps = 3
	e.Held = make([]float32, len(bias))
	weights.Sum(e.Held, places, e.Scale())
	countText(texts, places)
	rates := make([]float32, len(e.Rows))
	for i, place := range places {
		if n := int(texts[place]); n < 255 {
			rates[i] = -learningRate * e.Scale() * rarity(float32(n), float32(max(total, n)))
		}
	}
	z := make([]float32, len(bias))
	for range steps {
		weights.Sum(z, places, e.Scale())
		kernels.AddScaledShort(z, 1, bias)
		kernels.Softmax(z)
		z[e.Class]--
		for i, place := range places {
			weights.add(place, rates[i], z)
		}
	}
}

// Merge brings Weights and Texts up to date.
func (a *Anchor) Merge() {
	if a.patch.rows > 0 {
		a.mergeWith(newRowSet(a.spaceRows()), a.patch.width())
	}
}

// mergeWith also makes a place for some more rows.
func (a *Anchor) mergeWith(more rowSet, width int) {
	before := a.Index
	a.Indexed = a.patch.mergedWith(&a.Indexed, more, width)
	if a.Index != before {
		texts := make([]uint8, len(a.Weights)/width)
		place := 0
		before.rows().each(func(row uint32) {
			place++
			texts[a.Index.place(row)] = a.Texts[place]
		})
		a.Texts = texts
	}
	for _, s := range a.patch.slots {
		if s.place != 0 {
			a.Texts[a.Index.place(s.row)] = a.patch.texts[s.place-1]
		}
	}
	a.patch = patch{}
}

// View returns the weights as they are now, which later learning leaves alone.
func (a *Anchor) View() *View {
	a.shared = true
	return &View{table: a.Indexed, rows: a.spaceRows(), patch: a.patch}
}

// Coverage is the share of a text's features that more than this many examples have. Call Merge first.
func (a *Anchor) Coverage(f Features, beyond uint8) float32 {
	known := 0
	for _, row := range f.Rows {
		if a.Texts[a.Index.place(row)] > beyond {
			known++
		}
	}
	return float32(known) / float32(len(f.Rows)+1)
}

func log(x float32) float32 { return float32(math.Log(float64(x))) }
