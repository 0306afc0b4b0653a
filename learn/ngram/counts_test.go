package ngram

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/learntest"
)

// A countedStream teaches counts a step at a time.
type countedStream struct {
	*learntest.Stream
	anchor *Indexed
}

func newCountedStream(space Space) countedStream {
	return countedStream{learntest.NewStream(space.Classes, 1), &Fit(NewPrior(space), nil, Contrast{}, nil).Indexed}
}

func (s countedStream) step(mix []float32, all ...*Counts) {
	guesses := guessesOf(all[0].Space, s.Take(50))
	for _, counts := range all {
		counts.Learn(guesses, s.anchor, mix, 1)
	}
}

func TestCountsDoNotDependOnCores(t *testing.T) {
	for _, classes := range []int{2, 5} {
		space := NewSpace(classes)
		stream := newCountedStream(space)
		random := rand.New(rand.NewPCG(1, 2))
		onOne := NewCounts(space)
		onThree := NewCounts(space)
		for range 3 {
			guesses := guessesOf(space, stream.Take(200))
			for i := range guesses { // Few rows would not be shared out.
				g := &guesses[i]
				g.Rows = g.Rows[:g.Content]
				for range 100 {
					g.Rows = append(g.Rows, random.Uint32N(uint32(space.rows())))
				}
				g.Content = len(g.Rows)
			}
			onOne.Trust()
			onThree.Trust()
			onOne.Learn(guesses, stream.anchor, equalMix(classes), 1)
			onThree.Learn(guesses, stream.anchor, equalMix(classes), 3)
		}
		if !reflect.DeepEqual(saved(t, onOne), saved(t, onThree)) || !slices.Equal(onOne.Weights, onThree.Weights) {
			t.Errorf("with %d classes, three cores count otherwise than one", classes)
		}
	}
}

// saved returns the parts as an engine does.
func saved(t *testing.T, counts *Counts) map[string][]byte {
	t.Helper()
	values := map[string]any{}
	counts.Save(values)
	parts := map[string][]byte{}
	for name, value := range values {
		switch table := value.(type) {
		case learn.Weights:
			parts[name] = kernels.Bytes(table)
		case learn.ChangingTable:
			parts[name] = bytes.Clone(kernels.Bytes(table))
		default:
			if err := learn.Encode(parts, name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	return parts
}

func load(parts map[string][]byte) (*Counts, error) {
	return LoadCounts(func(name string, into any) error { return learn.Decode(parts, name, into) })
}

func TestLoadedCountsGoOnAsTheSavedOnesDo(t *testing.T) {
	for _, space := range []Space{{Classes: 2, Bits: 8}, {Classes: 3, Bits: 14}} { // The first soon has whole tables.
		rng := rand.New(rand.NewPCG(1, 1))
		stream := newCountedStream(space)
		counts := NewCounts(space)
		mix := equalMix(space.Classes)
		actions := []func(c *Counts){
			(*Counts).Trust, (*Counts).Pack,
			func(c *Counts) { c.Fade(0.4, mix) }, func(c *Counts) { c.GoBack(mix) }, func(c *Counts) { c.StartAnew(mix) },
		}
		for round := range 300 {
			parts := saved(t, counts)
			weights := slices.Clone(parts[weightsPart])
			loaded, err := load(parts)
			if err != nil || !slices.Equal(loaded.Weights, counts.Weights) {
				t.Fatalf("in round %d the loaded weights differ: %v", round, err)
			}
			mix[0] = 0.4 + rng.Float32()/4
			if i := rng.IntN(2 * len(actions)); i < len(actions) {
				actions[i](counts)
				actions[i](loaded)
			} else {
				stream.step(mix, counts, loaded)
			}
			if !maps.EqualFunc(saved(t, counts), saved(t, loaded), bytes.Equal) {
				t.Fatalf("after round %d they differ", round)
			}
			if !bytes.Equal(parts[weightsPart], weights) {
				t.Fatalf("round %d has changed the saved weights", round)
			}
		}
	}
}

func TestGoingBackRestoresTheTrustedWeights(t *testing.T) {
	space := NewSpace(3)
	mix := equalMix(space.Classes)
	for name, since := range map[string]func(c *Counts) *Counts{
		"steps":       func(c *Counts) *Counts { return c },
		"a fade":      func(c *Counts) *Counts { c.Fade(0.5, mix); return c },
		"a new unit":  func(c *Counts) *Counts { c.Fade(0.01, mix); return c },
		"a new start": func(c *Counts) *Counts { c.StartAnew(mix); return c },
		"other labels": func(c *Counts) *Counts {
			swap := learn.ClassMap{To: []int{1, 0, 2}, Classes: 3}
			return c.Inherit(swap, mix).Inherit(swap, mix)
		},
	} {
		stream := newCountedStream(space)
		counts := NewCounts(space)
		stream.step(mix, counts)
		counts.Fade(0.7, mix)
		counts.Trust()
		want := counts.Whole(space)
		stream.step(mix, counts)
		counts = since(counts)
		stream.step(mix, counts)
		isClose := func(a, b float32) bool { return abs(a-b) < 0.005 }
		if slices.EqualFunc(counts.Whole(space), want, isClose) {
			t.Fatalf("%s changed nothing", name)
		}
		if !counts.GoBack(mix) || !slices.EqualFunc(counts.Whole(space), want, isClose) {
			t.Errorf("after %s it went back to other weights", name)
		}
	}
}

func TestAFadeChangesNoStoredTable(t *testing.T) {
	counts := counted(learntest.NewStream(2, 1))
	before := saved(t, counts)
	counts.Fade(0.84, equalMix(2))
	if after := saved(t, counts); !bytes.Equal(after[talliesPart], before[talliesPart]) || len(after[weightsPart]) > 0 {
		t.Errorf("the tallies have changed, or %d bytes of weights are stored", len(after[weightsPart]))
	}
}

func TestTalliesOfAnotherShapeAreRefused(t *testing.T) {
	parts := saved(t, counted(learntest.NewStream(2, 1)))
	parts[talliesPart] = parts[talliesPart][8:]
	if _, err := load(parts); err == nil {
		t.Error("they were loaded")
	}
}
