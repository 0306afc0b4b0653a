package classmix

import (
	"math"
	"math/rand/v2"
	"testing"
)

// stepOf invents a calibrated classifier's view of texts, of which a share is of class 0. It is right five times in six.
func stepOf(share float64, rng *rand.Rand) Step {
	s := Step{Expected: []float32{0.5, 0.5}, Fairness: 1, Fit: 1}
	for range 1000 {
		x := rng.NormFloat64() - 1
		if rng.Float64() < share {
			x += 2
		}
		first := float32(1 / (1 + math.Exp(-2*x)))
		s.Likelihoods = append(s.Likelihoods, first, 1-first)
	}
	return s
}

func after(shares []float64, change func(*Step)) (*Estimate, *Params) {
	rng := rand.New(rand.NewPCG(1, 1))
	e, p := new(Estimate), new(DefaultParams())
	for _, share := range shares {
		s := stepOf(share, rng)
		change(&s)
		e.Observe(p, s)
	}
	return e, p
}

func unchanged(*Step) {}

func TestALopsidedMixIsFoundAndABalancedOneChangesNothing(t *testing.T) {
	for _, share := range []float64{0.05, 0.2, 0.9} {
		e, p := after([]float64{share, share, share}, unchanged)
		if math.Abs(float64(e.Shares[0])-share) > 0.1 || (e.Forecast(p, 0) > 0) != (share > 0.5) {
			t.Errorf("a share of %g gives %+v", share, e)
		}
	}
	e, p := after([]float64{0.5, 0.55, 0.45}, unchanged)
	if math.Abs(float64(e.Forecast(p, 0))) > 1e-6 || e.Present(0, 0.5) != 0.5 {
		t.Errorf("balanced texts give %+v", e)
	}
}

func TestAMixThatDoesNotLastMovesTheAnswersLess(t *testing.T) {
	steady, p := after([]float64{0.95, 0.95, 0.95, 0.95}, unchanged)
	fickle, _ := after([]float64{0.05, 0.95, 0.05, 0.95}, unchanged)
	if fickle.Forecast(p, 1) < steady.Forecast(p, 1)/3 {
		t.Errorf("the rare class's forecast is %g, and %g where the mix lasts", fickle.Forecast(p, 1), steady.Forecast(p, 1))
	}
}

func TestADoubtfulClassifierKeepsItsOwnMix(t *testing.T) {
	e, p := after([]float64{0.95, 0.95}, func(s *Step) { s.Fairness = 0 })
	if math.Abs(float64(e.Forecast(p, 0))) > 1e-6 || e.Present(0, 0.5) < 0.7 {
		t.Errorf("the forecast is %g, and the present share %g", e.Forecast(p, 0), e.Present(0, 0.5))
	}
	e, _ = after([]float64{0.95, 0.95}, func(s *Step) { s.Fit = 0 })
	if e.Present(0, 0.5) != 0.5 {
		t.Errorf("in another domain the present share is %g", e.Present(0, 0.5))
	}
}
