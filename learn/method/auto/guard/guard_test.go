package guard

import (
	"slices"
	"strings"
	"testing"

	"labeltide/learn/method/auto/core"
)

func TestObjections(t *testing.T) {
	sure, other, unsure := []float32{0.95, 0.05}, []float32{0.05, 0.95}, []float32{0.55, 0.45}
	times := func(n int, scores []float32) [][]float32 { return slices.Repeat([][]float32{scores}, n) }
	healthy := slices.Concat(times(200, sure), times(200, other))
	paired := func(losses, wins int) *Comparison {
		h := &Comparison{Anchor: healthy, Candidate: healthy}
		for i := range losses + wins {
			h.Count(i < losses, i >= losses, 1)
		}
		return h
	}
	for i, c := range []struct {
		*Comparison
		want string
	}{
		{&Comparison{Anchor: times(400, sure), Candidate: times(400, sure)}, ""},
		{&Comparison{Anchor: slices.Concat(times(200, sure), times(200, unsure)), Candidate: healthy}, ""},
		{&Comparison{Anchor: healthy, Candidate: times(400, unsure)}, "confident of 0 texts"},
		{&Comparison{Anchor: healthy, Candidate: times(400, sure)}, `takes for "b"`},
		{paired(12, 4), ""},
		{paired(30, 4), "loses 30 true labels"},
	} {
		c.Params = new(core.DefaultParams())
		c.Labels = []string{"a", "b"}
		if got := c.Objection(); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("case %d: %q, want %q", i, got, c.want)
		}
	}
}
