package verdict

import (
	"math/rand/v2"
	"testing"
)

// The plain form of a verdict is what was last said of each label.
func TestALaterVerdictHasTheLastWordOnWhatItJudges(t *testing.T) {
	const labels = 5
	rng := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		held := Verdict[int]{Partial: true}
		said := map[int]bool{}
		for range 6 {
			var yes, no []int
			isPartial := rng.IntN(4) > 0
			for label := range labels {
				if draw := rng.IntN(4); draw == 0 {
					yes = append(yes, label, label)
					said[label] = true
				} else if draw == 1 || !isPartial {
					no = append(no, label)
					said[label] = false
				}
			}
			later := New(yes, no, isPartial)
			held = held.Then(later)
			if !held.Then(later).Equal(held) {
				t.Fatalf("%v changes %v a second time", later, held)
			}
			for label := range labels {
				want, wasSaid := said[label]
				if has, isJudged := held.On(label); has != want || isJudged != wasSaid {
					t.Fatalf("%v on %d: %v, %v, want %v, %v", held, label, has, isJudged, want, wasSaid)
				}
			}
		}
	}
}

func TestMergingLabelsKeepsAYes(t *testing.T) {
	names := map[string]string{"a": "ab", "b": "ab", "d": "d"}
	got := Map(New([]string{"a", "c"}, []string{"b", "d"}, true), func(old string) (string, bool) { return names[old], names[old] != "" })
	if want := New([]string{"ab"}, []string{"d"}, true); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
