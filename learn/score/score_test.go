package score

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestWorkedExample(t *testing.T) {
	var tally Tally
	for i, p := range []float32{0.1, 0.4, 0.6, 0.8, 0.6} {
		tally.Add([]int{0, 1, 0, 1, 1}[i], []float32{1 - p, p})
	}
	// Of six pairs of a 1 and a 0, four are in order and one is tied. F1 is 2/4 and 4/6.
	s := tally.Summary()
	if s.Accuracy != 0.6 || math.Abs(s.MacroF1-(0.5+4.0/6)/2) > 1e-9 || *s.AUC != 0.75 {
		t.Errorf("%+v, AUC %g", s, *s.AUC)
	}
}

func TestOneClassHasNoAUCAndAnUnknownOneIsAnError(t *testing.T) {
	var tally Tally
	tally.Add(0, []float32{0.9, 0.1})
	if s := tally.Summary(); s.AUC != nil || s.MacroF1 != 1 {
		t.Errorf("%+v", s)
	}
	if tally.Add(2, []float32{0.9, 0.1}); tally.Summary().Accuracy != 0.5 {
		t.Errorf("%+v", tally.Summary())
	}
}

func TestAUCIsCloseToCountingPairs(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var tally Tally
	var scores [2][]float32
	for range 2000 {
		class := rng.IntN(2)
		p := float32(1 / (1 + math.Exp(1-2*float64(class)+2*rng.NormFloat64())))
		scores[class] = append(scores[class], p)
		tally.Add(class, []float32{1 - p, p})
	}
	wins := 0.0
	for _, low := range scores[0] {
		for _, high := range scores[1] {
			if high > low {
				wins++
			}
		}
	}
	if got, want := *tally.Summary().AUC, wins/float64(len(scores[0])*len(scores[1])); math.Abs(got-want) > 1e-4 {
		t.Errorf("AUC %g, want %g", got, want)
	}
}
