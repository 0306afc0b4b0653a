package estimate_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"labeltide/learn/estimate"
)

const simulations = 2000

// simulate returns the share of intervals that hold the truth, and their mean width.
func simulate(t *testing.T, truth float64, once func(*rand.Rand) estimate.Interval) (coverage, width float64) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for range simulations {
		got := once(random)
		if isOrdered := got.Low <= got.Value && got.Value <= got.High; !isOrdered {
			t.Fatalf("the value is outside its interval: %+v", got)
		}
		if got.Low <= truth && truth <= got.High {
			coverage += 1.0 / simulations
		}
		width += (got.High - got.Low) / simulations
	}
	return coverage, width
}

func successes(random *rand.Rand, chance float64, trials int) (n int) {
	for range trials {
		if random.Float64() < chance {
			n++
		}
	}
	return n
}

func TestAProportionHoldsTheTruth(t *testing.T) {
	if got := estimate.Proportion(81, 263); math.Abs(got.Low-0.2552) > 2e-3 || math.Abs(got.High-0.3663) > 2e-3 || got.Count != 263 {
		t.Errorf("81 of 263: %+v", got)
	}
	for _, truth := range []float64{0, 0.003, 0.05, 0.5, 0.85, 1} {
		for _, n := range []int{0, 1, 20, 50, 500} {
			coverage, _ := simulate(t, truth, func(r *rand.Rand) estimate.Interval { return estimate.Proportion(successes(r, truth, n), n) })
			if coverage < 0.92 {
				t.Errorf("a share of %v from %d draws is held %.3f of the time", truth, n, coverage)
			}
		}
	}
}

func TestADifferenceHoldsTheTruth(t *testing.T) {
	for _, chances := range [][2]float64{{0, 0}, {0.02, 0.02}, {0.1, 0.02}, {0.05, 0.3}} {
		gain, loss := chances[0], chances[1]
		for _, n := range []int{0, 20, 200} {
			coverage, _ := simulate(t, gain-loss, func(r *rand.Rand) estimate.Interval {
				gained := successes(r, gain, n)
				return estimate.Difference(gained, successes(r, loss/(1-gain), n-gained), n)
			})
			if coverage < 0.93 {
				t.Errorf("%v less %v from %d texts is held %.3f of the time", gain, loss, n, coverage)
			}
		}
	}
	if got := estimate.Difference(30, 5, 200); got.Low <= 0 || got.Value != 0.125 {
		t.Errorf("a clear gain: %+v", got)
	}
}

// A feed has a label's true share, and the model's mean score for the records that have it and that lack it.
type feed struct{ share, scoreWith, scoreWithout float64 }

func (f feed) meanScore() float64 { return f.share*f.scoreWith + (1-f.share)*f.scoreWithout }

// draw has a model that is always sure, which is the hardest case for a small sample.
func (f feed) draw(random *rand.Rand, n int) (draws []estimate.Draw) {
	for range n {
		has := random.Float64() < f.share
		chance := f.scoreWithout
		if has {
			chance = f.scoreWith
		}
		draws = append(draws, estimate.Draw{Has: has, Score: float64(successes(random, chance, 1))})
	}
	return draws
}

func TestAShareHoldsTheTruthWhateverTheModel(t *testing.T) {
	cases := map[string]struct {
		feed
		widest float64 // beside the sample alone, at 200 draws
	}{
		"good":         {feed{0.5, 0.9, 0.1}, 0.65},
		"near perfect": {feed{0.3, 0.99, 0.01}, 0.35},
		"far off":      {feed{0.1, 0.95, 0.5}, 1},
		"useless":      {feed{0.4, 0.5, 0.5}, 1.02},
		"backward":     {feed{0.4, 0.1, 0.9}, 1.02},
		"rare":         {feed{0.007, 0.8, 0.002}, 1},
		"never given":  {feed{0.1, 0, 0}, 1.02},
	}
	for name, c := range cases {
		for _, n := range []int{1, 10, 50, 200} {
			coverage, width := simulate(t, c.share, func(r *rand.Rand) estimate.Interval {
				return estimate.Even(n).Share(c.draw(r, n), c.meanScore())
			})
			_, alone := simulate(t, c.share, func(r *rand.Rand) estimate.Interval { return estimate.Proportion(successes(r, c.share, n), n) })
			if coverage < 0.92 || n == 200 && width > c.widest*alone {
				t.Errorf("%s, %d draws: held %.3f of the time, at %.2f times the width", name, n, coverage, width/alone)
			}
		}
	}
}

func TestUnevenlyLabelledDaysDoNotBiasASpan(t *testing.T) {
	usual := feed{0.5, 0.9, 0.1}
	outage := feed{0.9, 0.6, 0.1} // The model misses much of it.
	days := []feed{usual, usual, usual, outage}
	records := []float64{1000, 1000, 1000, 1000}
	const truth = 0.6
	meanScore := (3*usual.meanScore() + outage.meanScore()) / 4

	for _, labels := range [][]int{{50, 50, 50, 50}, {10, 10, 10, 300}, {200, 0, 100, 8}, {100, 100, 100, 0}} {
		coverage, width := simulate(t, truth, func(r *rand.Rand) estimate.Interval {
			var draws []estimate.Draw
			var dayOf []int
			for day, n := range labels {
				for _, draw := range days[day].draw(r, n) {
					draws = append(draws, draw)
					dayOf = append(dayOf, day)
				}
			}
			return estimate.Stratify(records, dayOf).Share(draws, meanScore)
		})
		if coverage < 0.93 || width > 0.4 {
			t.Errorf("with %v labels a day: held %.3f of the time, at a width of %.2f", labels, coverage, width)
		}
	}
}

func TestAThinEvenSampleLosesLittleToStrata(t *testing.T) {
	const days, draws = 365, 50
	records := make([]float64, days)
	for day := range records {
		records[day] = 100
	}
	widthBy := func(design func(dayOf []int) estimate.Design) float64 {
		_, width := simulate(t, 0.8, func(r *rand.Rand) estimate.Interval {
			var dayOf []int
			for range draws {
				dayOf = append(dayOf, r.IntN(days))
			}
			d := design(dayOf)
			var rate estimate.Rate
			for _, weight := range d.Weights {
				rate.Add(weight, r.Float64() < 0.8)
			}
			return d.Interval(rate)
		})
		return width
	}
	stratified := widthBy(func(dayOf []int) estimate.Design { return estimate.Stratify(records, dayOf) })
	plain := widthBy(func([]int) estimate.Design { return estimate.Even(draws) })
	if stratified > 1.03*plain {
		t.Errorf("a width of %.3f, beside %.3f without strata", stratified, plain)
	}
}

func TestADesignSaysWhatItHasNotSampled(t *testing.T) {
	design := estimate.Stratify([]float64{100, 0, 300}, make([]int, 20))
	if design.Unsampled != 0.75 || math.Abs(design.Weights[0]-0.05) > 1e-12 {
		t.Errorf("%+v", design)
	}
}
