package sentistream

import (
	"math"
	"slices"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/learn/method/base"
	"labeltide/learn/method/methodtest"
)

func TestThresholdFollowsAlgorithm2(t *testing.T) {
	th := threshold{Lower: 0.5, Upper: 0.3, Effect: make([]float32, 3)}
	th.adapt(slices.Concat(
		slices.Repeat([]vote{{0, 0.9}}, 8), slices.Repeat([]vote{{1, 0.95}}, 4), slices.Repeat([]vote{{2, 0.6}}, 5)))
	// δ = max(5, 8, 4), so λ = 1, (1/2)/(3/2) and 0.
	for class, want := range []float64{0.8, 0.6, 0.5} {
		if math.Abs(float64(th.bar(class))-want) > 1e-6 {
			t.Errorf("class %d has the bar %g, want %g", class, th.bar(class), want)
		}
	}
	before := slices.Clone(th.Effect)
	if th.adapt([]vote{{0, 0.1}}); !slices.Equal(th.Effect, before) {
		t.Error("a step with no sure vote changed the learning effect")
	}
}

func TestMergeFollowsAlgorithm3(t *testing.T) {
	m := merge{Sure: 0.5}
	m.adapt([][2]vote{{{0, 0.9}, {0, 0.9}}, {{0, 0.9}, {0, 0.1}}, {{0, 0.6}, {0, 0.1}}, {{0, 0.1}, {0, 0.1}}})
	if m.Weights != [2]float32{0.75, 0.25} {
		t.Fatalf("weights %v", m.Weights)
	}
	for _, c := range []struct {
		first, second float32
		want          int
	}{{0.6, 0.7, 1}, {0.7, 0.6, 0}, {0.4, 0.9, 0}, {0.2, 0.9, 1}} {
		if got := m.pick([2]vote{{0, c.first}, {1, c.second}}); got != c.want {
			t.Errorf("confidences %g and %g: module %d, want %d", c.first, c.second, got, c.want)
		}
	}
}

func TestAblations(t *testing.T) {
	run := func(change func(*base.SentiStreamSettings)) (taught, after learn.Stats) {
		stream := learntest.NewStream(2, 1)
		settings := methodtest.Settings("sentistream", stream.Labels())
		change(&settings.SentiStream)
		engine := methodtest.Engine(t, New, settings)
		engine.Teach(stream.Take(100))
		taught = engine.Snapshot().Stats
		learntest.Label(engine, learntest.Texts(stream.Drifting(4000)))
		return taught, engine.Snapshot().Stats
	}
	taught, after := run(func(*base.SentiStreamSettings) {})
	if after.Lexicon[0] <= taught.Lexicon[0] || after.Thresholds[0] == taught.Thresholds[0] {
		t.Errorf("with everything on: %+v, then %+v", taught, after)
	}
	taught, after = run(func(s *base.SentiStreamSettings) {
		s.LexiconUpdate, s.DynamicThreshold, s.Threshold = false, false, 0.7
	})
	if !slices.Equal(after.Lexicon, taught.Lexicon) || !slices.Equal(after.Thresholds, []float32{0.7, 0.7}) {
		t.Errorf("with both off: %+v, then %+v", taught, after)
	}
}
