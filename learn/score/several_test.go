package score

import (
	"math"
	"testing"

	"labeltide/learn"
)

func TestSeveralLabelsAreScoredWhereTheyWereJudged(t *testing.T) {
	var tally Tally
	answer := &learn.Answer{IsMulti: true, Scores: []float32{0.9, 0.6, 0.1}, Classes: []int{0, 1}}
	tally.AddSeveral(learn.Verdict{Yes: []int{0, 1}}, answer)
	tally.AddSeveral(learn.Verdict{Yes: []int{0, 2}}, answer)
	tally.AddSeveral(learn.Verdict{Yes: []int{0}, Partial: true}, answer)
	s := tally.Summary()
	// Four of five labels that were given are right, and four of five true ones are found. By class, F1 is 1, 2/3 and 0.
	if s.MicroF1 != 0.8 || s.AnsweredAccuracy != 0.8 || math.Abs(s.MacroF1-5.0/9) > 1e-9 || math.Abs(s.Accuracy-2.0/3) > 1e-9 {
		t.Errorf("%+v", s)
	}
	if reach := tally.ReachAt(0.9); reach.Answered != 0.6 || math.Abs(reach.Threshold-0.9) > 0.001 {
		t.Errorf("%+v", reach)
	}
}

func TestTheReachIsTheMostThatAThresholdAnswers(t *testing.T) {
	var tally Tally
	for i, truth := range []int{0, 1, 0, 0, 0, 1, 1, 1} {
		confidence := 0.95 - float32(i)/20
		tally.Add(truth, []float32{confidence, 1 - confidence})
	}
	for precision, want := range map[float64]float64{0.5: 1, 0.8: 5.0 / 8, 0.9: 1.0 / 8} {
		if got := tally.ReachAt(precision).Answered; got != want {
			t.Errorf("at %v, %v is answered, want %v", precision, got, want)
		}
	}
}
