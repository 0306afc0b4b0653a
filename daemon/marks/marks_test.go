package marks_test

import (
	"fmt"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/marks"
	"labeltide/learn/estimate"
	"labeltide/state"
)

func one(label string) state.Label { return state.Label{Text: "on " + label, Label: label} }

func brief(m *wire.Marks) (s string) {
	value := func(e *wire.Estimate) string {
		if e == nil {
			return "-"
		}
		return fmt.Sprintf("%.2f/%d", e.Value, e.Count)
	}
	s = value(&m.Accuracy) + " " + value(m.AnsweredAccuracy)
	for _, l := range marks.WeakestFirst(m.Labels) {
		s += fmt.Sprintf(", %s %s %s", l.Label, value(l.Precision), value(l.Recall))
	}
	for _, c := range m.Confusions {
		s += fmt.Sprintf(", %s>%s %d", c.Truth, c.Given, c.Count)
	}
	return s
}

func TestMarksWeighTheirCasesAndCanBeJoined(t *testing.T) {
	cases := []marks.Case{
		{Truth: one("a"), Given: []string{"a"}, Weight: 4},
		{Truth: one("a"), Given: []string{"b"}, Weight: 1},
		{Truth: one("a"), Given: []string{"b"}, Weight: 1},
		{Truth: one("b"), Given: []string{"b"}, Weight: 2},
		{Truth: one("new"), Weight: 1},
		{Truth: state.Label{Verdict: &state.Verdict{}}, Weight: 1},
	}
	const want = "0.70/6 0.75/4, new - 0.00/1, b 0.50/3 1.00/1, a 1.00/1 0.67/3, a>b 2, new> 1"
	for cut := range cases {
		first := marks.NewSheet([]string{"a", "b", "unused"}, 1)
		second := marks.NewSheet(nil, 1)
		for i := range cases[:cut] {
			first.Add(&cases[i])
		}
		for i := cut; i < len(cases); i++ {
			second.Add(&cases[i])
		}
		first.Join(second)
		m := first.Marks(estimate.Design{})
		if got := brief(m); got != want || len(m.Confusions[0].Texts) != 1 {
			t.Errorf("joined at %d: %s", cut, got)
		}
	}
}

func TestALabelThatWasNotJudgedIsNeitherRightNorWrong(t *testing.T) {
	truth := state.Label{Text: "tagged", Verdict: &state.Verdict{Yes: []string{"a"}, No: []string{"b"}, Partial: true}}
	sheet := marks.NewSheet(nil, 1)
	sheet.Add(&marks.Case{Truth: truth, Given: []string{"a", "c"}, Weight: 1})
	sheet.Add(&marks.Case{Truth: truth, Given: []string{"a", "b"}, Weight: 1})
	if got := brief(sheet.Marks(estimate.Design{})); got != "0.50/2 -, b 0.00/1 -, a 1.00/2 1.00/2, >b 1" {
		t.Error(got)
	}

	review := marks.NewReview([]string{"a", "b", "c"})
	review.Consider(truth, []float32{0.99, 0.5, 0.99})
	review.Consider(truth, []float32{0.99, 0.9, 0.99})
	doubts := review.Doubts()
	if len(doubts) != 1 || doubts[0].Likelier != "b" || marks.Said(doubts[0].TrueLabel) != "a, not b" {
		t.Errorf("%+v", doubts)
	}
}
