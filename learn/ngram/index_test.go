package ngram

import (
	"math/rand/v2"
	"slices"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
)

func TestAnIndexedTableStaysTheWholeOneAsItGrows(t *testing.T) {
	const width = 3
	space := Space{Classes: width + 1, Bits: 12}
	rng := rand.New(rand.NewPCG(1, 1))
	whole := space.newWeights()
	w := Indexed{Index: emptyIndex(space), Weights: make(Table, width)}
	for round := 0; w.Index != nil; round++ {
		more := newRowSet(space.rows())
		for range 1 + round {
			more.add(rng.Uint32N(uint32(space.rows())))
		}
		next := w.Index.with(more)
		isShared := round%3 == 0
		w = Indexed{Index: next, Weights: w.Index.moved(w.Weights, width, next, unlessShared(w.Weights, isShared))}
		more.each(func(row uint32) {
			value := rng.Float32()
			whole.row(row, width)[round%width] += value
			w.row(row, width)[round%width] += value
		})
		for row := range uint32(space.rows()) {
			if !slices.Equal(w.row(row, width), whole.row(row, width)) {
				t.Fatalf("in round %d row %d is %v, want %v", round, row, w.row(row, width), whole.row(row, width))
			}
		}
	}
}

func guessesOf(space Space, texts []learn.Example) (guesses []Guess) {
	for _, e := range examplesOf(space, texts) {
		probs := slices.Repeat([]float32{0.1}, space.Classes)
		probs[e.Class] = 1 - 0.1*float32(space.Classes-1)
		guesses = append(guesses, Guess{Features: e.Features, Probs: probs, ByAnchor: 1, BySelf: 1})
	}
	return guesses
}

func TestIndexedCountsLearnTheBitsOfWholeOnes(t *testing.T) {
	for _, classes := range []int{2, 4} {
		space := NewSpace(classes)
		stream := learntest.NewStream(classes, 1)
		anchor := Fit(NewPrior(space), examplesOf(space, stream.Take(50)), Contrast{}, rand.New(rand.NewPCG(1, 1)))
		wholeAnchor := &Indexed{Weights: anchor.Whole(space)}
		indexed := NewCounts(space)
		whole := &Counts{Space: space, Indexed: Indexed{Weights: space.newWeights()}, Tallies: make(Table, space.rows()*classes), Unit: 1}
		for range 5 {
			guesses := guessesOf(space, stream.Take(200))
			indexed.Learn(guesses, &anchor.Indexed, equalMix(classes), 1)
			whole.Learn(guesses, wholeAnchor, equalMix(classes), 1)
		}
		if !slices.Equal(indexed.Whole(space), whole.Weights) {
			t.Errorf("with %d classes the weights differ", classes)
		}
		probe := featuresOf(space, stream.Text(1)+" unheard words")
		if got, want := logitsOf(indexed, classes, probe), logitsOf(whole, classes, probe); !slices.Equal(got, want) {
			t.Errorf("the logits are %v, want %v", got, want)
		}
		if len(indexed.Tallies) > len(whole.Tallies)/10 || len(anchor.Weights) > len(whole.Weights)/100 {
			t.Errorf("a thousand texts take %d tallies, and 50 labels %d weights", len(indexed.Tallies), len(anchor.Weights))
		}
	}
}

func TestAnAnchorCountsTheTextsOfEachRowThroughPatchesAndMerges(t *testing.T) {
	for _, space := range []Space{{Classes: 2, Bits: 11}, NewSpace(3)} { // The first soon has a whole table.
		examples := examplesOf(space, learntest.NewStream(space.Classes, 1).Take(1000))
		anchor := Fit(NewPrior(space), examples[:10], Contrast{}, rand.New(rand.NewPCG(1, 1)))
		for from, size := 10, 1; from < len(examples); from, size = from+size, size*2 {
			anchor.Learn(examples[from:min(len(examples), from+size)], from, make([]float32, space.Classes))
			anchor.View()
		}
		anchor.Learn(examples[:1], len(examples), make([]float32, space.Classes))
		anchor.Merge()
		want := make([]uint8, space.rows())
		for _, e := range append(examples, examples[0]) {
			countText(want, e.Rows)
		}
		for row, texts := range want {
			if got := anchor.Texts[anchor.Index.place(uint32(row))]; got != texts {
				t.Fatalf("%+v: row %d has %d texts, want %d", space, row, got, texts)
			}
		}
	}
}
