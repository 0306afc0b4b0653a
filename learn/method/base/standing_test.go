package base

import (
	"slices"
	"testing"
)

func TestMaturityIsRelativeToTheOtherClasses(t *testing.T) {
	for _, c := range []struct {
		examples []int
		want     []float32
	}{
		{[]int{0, 0, 0}, []float32{1, 1, 1}},
		{[]int{1, 1, 1}, []float32{1, 1, 1}},
		{[]int{16, 16, 1}, []float32{1, 1, 0.5}},
		{[]int{350, 350, 1, 0}, []float32{1, 1, 0.1, 0}},
		{[]int{5000, 5000, 10}, []float32{1, 1, 1}},
	} {
		s := NewStanding(make([]bool, len(c.examples)), false)
		s.SetExamples(c.examples)
		if !slices.Equal(s.Maturity, c.want) {
			t.Errorf("%v examples give %v, want %v", c.examples, s.Maturity, c.want)
		}
	}
}

func TestALateClassIsEstablishedOnceItsLabelsArePlentiful(t *testing.T) {
	s := NewStanding(make([]bool, 3), false)
	s.SetExamples([]int{100, 100, 0})
	s.Observe(1000)
	for _, c := range []struct {
		examples   int
		isNewcomer bool
	}{{1, true}, {49, true}, {50, false}} {
		s.SetExamples([]int{100, 100, c.examples})
		if got := s.Newcomers(); !slices.Equal(got, []bool{false, false, c.isNewcomer}) {
			t.Errorf("with %d examples the newcomers are %v", c.examples, got)
		}
	}
}

func TestTheStreamSupportsAClassUntilItsLabelsAreGone(t *testing.T) {
	s := NewStanding(make([]bool, 2), false)
	s.SetExamples([]int{1, 1})
	s.Observe(1000)
	s.SetExamples([]int{200, 1})
	if s.Damping() != nil {
		t.Errorf("more labels for one class have damped the other: %v", s.Damping())
	}
	s.SetExamples([]int{200, 0})
	if !s.IsBlank(1) {
		t.Error("a class without labels or words is not blank")
	}
}
