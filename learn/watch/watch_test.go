package watch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

var labels = []string{"a", "b"}

// records have class 0 with some probability.
func records(stream *learntest.Stream, n int, share float64, rng *rand.Rand) []learn.Prediction {
	batch := make([]learn.Prediction, n)
	for i := range batch {
		p, score := &batch[i], 0.5+rng.Float32()/2
		if p.Scores = []float32{score, 1 - score}; rng.Float64() >= share {
			p.Class, p.Scores = 1, []float32{1 - score, score}
		}
		p.ID, p.Text = fmt.Sprint(p.Class, "-", i), stream.Text(rng.IntN(2))
		p.Doc = text.Append(nil, p.Text)
	}
	return batch
}

func TestDriftFiresOnceAtAChangeAndNotBefore(t *testing.T) {
	var w Watcher
	stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	if events, _ := w.Observe(records(stream, 100_250, 0.5, rng), labels); events != nil {
		t.Fatal(events)
	}
	stream.Topic = "new"
	events, _ := w.Observe(records(stream, 1000, 0.5, rng), labels)
	if len(events) != 1 || !strings.HasPrefix(events[0].Details["rose"].([]string)[0], "new") ||
		!strings.HasPrefix(events[0].Details["fell"].([]string)[0], "w") {
		t.Fatal(events)
	}
	if events, _ := w.Observe(records(stream, 10_000, 0.5, rng), labels); events != nil {
		t.Fatal(events)
	}
}

func TestMMDIsItsDefinition(t *testing.T) {
	var a, b Sample
	for i, words := range []string{"p q", "p r", "s t", "s t u v"} {
		[]*Sample{&a, &b}[i/2].Add(text.Append(nil, strings.ReplaceAll(words, " ", "x ")+"x"))
	}
	// The cosines within are 1/2 and 2/√8, and all those across are 0.
	if got, want := MMD(&a, &b), 0.5+2/math.Sqrt(8); math.Abs(got-want) > 1e-6 {
		t.Errorf("%g, want %g", got, want)
	}
}

func TestEachSurgeIsOneEvent(t *testing.T) {
	var w Watcher
	stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	for _, phase := range []struct {
		share  float64
		events int
	}{{0.2, 0}, {0.5, 1}, {0.25, 0}, {0.6, 1}} {
		events, _ := w.Observe(records(stream, map[int]int{0: 10_000, 1: 1000}[phase.events], phase.share, rng), labels)
		if len(events) != phase.events {
			t.Fatalf("at a share of %g: %v", phase.share, events)
		}
		for _, e := range events {
			if ids := e.Details["examples"].([]string); e.Details["label"] != "a" || e.Details["baseline"].(float64) > 0.3 || ids[0][0] != '0' {
				t.Error(e)
			}
		}
	}
}

func TestAsksKeepToTheBudgetAndPickCloseCalls(t *testing.T) {
	w := Watcher{Asker: Asker{Share: 0.01}}
	batch := records(learntest.NewStream(2, 1), 5000, 0.5, rand.New(rand.NewPCG(1, 1)))
	for i := range 1000 {
		batch[i].Repeat = true
	}
	_, asks := w.Observe(batch, labels)
	if len(asks) != 40 || slices.ContainsFunc(asks, func(p *learn.Prediction) bool { return p.Confidence() > 0.55 || p.Repeat }) {
		t.Errorf("%d asks, or one that is no close call", len(asks))
	}
}

// embedded gives records embeddings that scatter around an axis.
func embedded(batch []learn.Prediction, axis int, rng *rand.Rand) []learn.Prediction {
	for i := range batch {
		x := make([]float32, 64)
		for j := range x {
			x[j] = float32(rng.NormFloat64())
		}
		x[axis] += 2
		word2vec.Normalise(x, 1)
		batch[i].Embedding, batch[i].Sampled = x, true
	}
	return batch
}

func TestEmbeddingsShowDriftThatWordsDoNot(t *testing.T) {
	var w Watcher
	stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	for axis, want := range []int{0, 1} {
		if events, _ := w.Observe(embedded(records(stream, 10_000, 0.5, rng), axis, rng), labels); len(events) != want {
			t.Fatal(axis, events)
		}
	}
}

func TestTheAskerAvoidsWhatItHasJustAsked(t *testing.T) {
	a, rng := Asker{Share: 0.1}, rand.New(rand.NewPCG(1, 1))
	alike := 0
	for range 20 {
		batch := embedded(records(learntest.NewStream(2, 1), 10, 0.5, rng), 0, rng)
		batch[3].ID, batch[3].Scores, batch[3].Embedding = "alike", []float32{0.5, 0.5}, append(make([]float32, 63), 1)
		for i := range batch {
			if ask := a.Observe(&batch[i]); ask != nil && ask.ID == "alike" {
				alike++
			}
		}
	}
	if alike != 1 {
		t.Errorf("it asked about the same close call %d times", alike)
	}
}

func TestANewDomainIsNoSurgeAndOneCanFollowIt(t *testing.T) {
	var w Watcher
	stream, rng := learntest.NewStream(2, 1), rand.New(rand.NewPCG(1, 1))
	surges := func(n int, share float64) (count int) {
		events, _ := w.Observe(records(stream, n, share, rng), labels)
		for _, e := range events {
			if e.Kind == "surge" {
				count++
			}
		}
		return count
	}
	before := surges(5000, 0.5)
	stream.Topic = "other"
	unfitted := surges(4000, 0.7) // The model leans one way on the new domain's texts.
	lopsided := surges(1000, 0.95)
	if before != 0 || unfitted != 0 || lopsided != 1 {
		t.Errorf("there were %d, %d and %d surges", before, unfitted, lopsided)
	}
}
