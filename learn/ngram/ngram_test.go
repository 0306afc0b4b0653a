package ngram

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/text"
)

func featuresOf(space Space, s string) Features {
	extractor := Extractor{Space: space}
	return extractor.Extract(text.Append(nil, s)).Clone()
}

func examplesOf(space Space, texts []learn.Example) (examples []*Example) {
	for _, e := range texts {
		examples = append(examples, &Example{Features: featuresOf(space, e.Text), Class: e.Class})
	}
	return examples
}

func logitsOf(weights Summer, classes int, f Features) []float32 {
	z := make([]float32, classes)
	weights.Sum(z, f.Rows, f.Scale())
	return z
}

func accuracy(weights Summer, classes int, examples []*Example) (share float64) {
	for _, e := range examples {
		if class, _ := learn.Top(logitsOf(weights, classes, e.Features)); class == e.Class {
			share += 1 / float64(len(examples))
		}
	}
	return share
}

func TestFeaturesAreThePlainRule(t *testing.T) {
	space := NewSpace(2)
	doc := text.Append(nil, "It is not the best of the soups. Good, good soup! Never again")
	var content, stops []uint32
	add := func(row uint32, isStop bool) {
		switch {
		case slices.Contains(content, row) || slices.Contains(stops, row):
		case isStop:
			stops = append(stops, row)
		default:
			content = append(content, row)
		}
	}
	for i, token := range doc {
		word := token.Bare()
		if token.Is(text.InNegation) && !token.Is(text.Stop) {
			word |= text.InNegation
		}
		add(uint32(word.Slot(space.Bits)), token.Is(text.Stop))
		if !token.Is(text.Opens) {
			add(space.bigram(doc[i-1], token), doc[i-1].Is(text.Stop) && token.Is(text.Stop))
		}
	}
	extractor := Extractor{Space: space}
	if f := extractor.Extract(doc); !slices.Equal(f.Rows, slices.Concat(content, stops)) || f.Content != len(content) {
		t.Errorf("the features are %v, want %v and %v", f, content, stops)
	}
}

func TestThePriorKnowsSeedsPolarityAndNegation(t *testing.T) {
	space := NewSpace(3)
	prior := NewPrior(space)
	prior.AddPolarity(1, 0)
	prior.AddSeeds(2, []string{"invoice", "direct debit"})
	examples := examplesOf(space, []learn.Example{
		{Text: "delightful", Class: 1}, {Text: "not delightful"}, {Text: "my invoices", Class: 2}, {Text: "by direct debit", Class: 2},
	})
	if got := accuracy(prior.Weights(), 3, examples); got < 0.99 {
		t.Errorf("accuracy %.2f", got)
	}
}

func TestHeldOutLogitsHaveNotSeenTheirExample(t *testing.T) {
	space, stream, rng := NewSpace(2), learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	examples := examplesOf(space, stream.Take(300))
	if got := accuracy(Fit(NewPrior(space), examples, Contrast{}, rng), 2, examplesOf(space, stream.Take(300))); got < 0.9 {
		t.Errorf("accuracy %.2f", got)
	}
	for _, e := range examples {
		e.Class = rng.IntN(2)
	}
	anchor, right := Fit(NewPrior(space), examples, Contrast{}, rng), 0
	for _, e := range examples {
		if class, _ := learn.Top(e.Held); class == e.Class {
			right++
		}
	}
	if seen := accuracy(anchor, 2, examples); seen < 0.9 || right > 180 {
		t.Errorf("on random labels it gets %.2f, and %d of 300 held out", seen, right)
	}
}

func TestAContrastKeepsCommonWordsFromALoneClass(t *testing.T) {
	space, stream, rng := NewSpace(3), learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	var own []learn.Example
	for range 30 {
		own = append(own, learn.Example{Text: stream.Text(2), Class: 2})
	}
	contrast := Contrast{Excluded: []bool{false, false, true}}
	others := examplesOf(space, stream.Take(400))
	for _, e := range others {
		e.Class = 2
	}
	for _, e := range others[200:] {
		contrast.Texts = append(contrast.Texts, e.Features)
	}
	without := accuracy(Fit(NewPrior(space), examplesOf(space, own), Contrast{}, rng), 3, others[:200])
	with := accuracy(Fit(NewPrior(space), examplesOf(space, own), contrast, rng), 3, others[:200])
	if without < 0.9 || with > 0.1 {
		t.Errorf("it takes %.2f of other texts, and with a contrast %.2f", without, with)
	}
}

func TestAPatchChangesNoBitAndNoEarlierView(t *testing.T) {
	for _, classes := range []int{2, 20} {
		space, stream := NewSpace(classes), learntest.NewStream(classes, 1)
		patched, merged := Fit(NewPrior(space), nil, Contrast{}, nil), Fit(NewPrior(space), nil, Contrast{}, nil)
		examples, bias := examplesOf(space, stream.Take(400)), make([]float32, classes)
		probe := examples[0].Features
		for message := range slices.Chunk(examples, 20) {
			view := patched.View()
			before := logitsOf(view, classes, probe)
			for i := range message {
				patched.Learn(message[i:i+1], 400, bias)
			}
			merged.Learn(message, 400, bias)
			merged.Merge()
			want := logitsOf(merged, classes, probe)
			for _, tokens := range []int{1, 1 << 30} {
				if got := logitsOf(patched.View().For(tokens), classes, probe); !slices.Equal(got, want) {
					t.Fatalf("the logits are %v, want %v", got, want)
				}
			}
			if !slices.Equal(logitsOf(view, classes, probe), before) {
				t.Fatal("an earlier view has changed")
			}
		}
		if got := accuracy(patched.View(), classes, examples); got < 0.9 {
			t.Errorf("accuracy %.2f", got)
		}
	}
}

// counted returns counts of a stream with its true classes.
func counted(stream *learntest.Stream) *Counts {
	space := NewSpace(stream.Classes)
	var guesses []Guess
	for _, e := range examplesOf(space, stream.Take(2000)) {
		guesses = append(guesses, Guess{Features: e.Features, Probs: make([]float32, stream.Classes)})
		guesses[len(guesses)-1].Probs[e.Class] = 1
	}
	counts := NewCounts(space)
	counts.Learn(guesses, &Indexed{Weights: NewPrior(space).Weights()}, equalMix(stream.Classes), 1)
	return counts
}

func equalMix(classes int) []float32 { return slices.Repeat([]float32{1 / float32(classes)}, classes) }

func TestCountsLearnAndFade(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	counts := counted(stream)
	shared := counts.Share()
	counts.Fade(1e-4, equalMix(2))
	if got := accuracy(shared, 2, examplesOf(counts.Space, stream.Take(300))); got < 0.9 {
		t.Errorf("accuracy %.2f", got)
	}
	if heaviest := slices.Max(counts.Weights); heaviest > 1e-6 {
		t.Errorf("faded counts have a weight of %g", heaviest)
	}
}

func TestTablesOutliveAChangeOfTheirRows(t *testing.T) {
	stream := learntest.NewStream(4, 1)
	counts, probe := counted(stream), stream.Take(300)
	add := learn.ClassMap{To: []int{1, 2, 3, 4}, Classes: 5}
	remove := learn.ClassMap{To: []int{learn.NoClass, 0, 1, 2, 3}, Classes: 4}
	if NewSpace(5).Bits == NewSpace(4).Bits {
		t.Fatal("the spaces have as many rows")
	}
	want := accuracy(counts, 4, examplesOf(counts.Space, probe))
	for name, weights := range map[string]Summer{
		"counts":  counts.Inherit(add, equalMix(5)).Inherit(remove, equalMix(4)),
		"weights": counts.Whole(counts.Space).Inherit(add).Inherit(remove),
	} {
		if got := accuracy(weights, 4, examplesOf(counts.Space, probe)); want < 0.9 || math.Abs(got-want) > 0.015 {
			t.Errorf("%s: accuracy went from %.3f to %.3f", name, want, got)
		}
	}
}

func TestLessonsMakeUpWhatTheStudentLacks(t *testing.T) {
	space, stream := NewSpace(3), learntest.NewStream(3, 1)
	var fresh []Lesson
	for _, e := range examplesOf(space, stream.Take(400)) {
		fresh = append(fresh, Lesson{Features: e.Features, Probs: make([]float32, 3)})
		fresh[len(fresh)-1].Probs[e.Class] = 1
	}
	lessons := Lessons{Space: space}
	lessons.Learn(fresh, func(z []float32, _ *Lesson) { clear(z) }, rand.New(rand.NewPCG(1, 1)))
	if got := accuracy(lessons.Share(), 3, examplesOf(space, stream.Take(300))); got < 0.85 {
		t.Errorf("accuracy %.2f", got)
	}
}
