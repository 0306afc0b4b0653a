package state

import (
	"slices"
	"testing"
)

func TestDrawsOutliveACorrectionAReplayAndAMerge(t *testing.T) {
	feed := open(t, t.TempDir()).Feed("feed")
	drawn := Draw{Record: 1, Given: []string{"a", "b"}, Scores: map[string]float32{"a": 0.5, "b": 0.25, "c": 0.25}}
	labels := []Label{
		{Text: "one", Label: "a", Time: 1, Draws: []Draw{drawn}},
		{Text: "ONE", Label: "a", Time: 1, Draws: []Draw{drawn}},
		{Text: "one", Label: "a", Time: 2, Draws: []Draw{{Record: 2}}},
		{Text: "one", Label: "c", Time: 3},
		{Text: "two", Label: "a", Time: 3},
	}
	for range 2 { // The second time is as after a crash.
		first, err := feed.PutLabels(labels)
		if err != nil || !slices.Equal(first, []bool{true, false, false, false, true}) {
			t.Fatal(first, err)
		}
	}
	if err := feed.Apply(feed.RenameLabel(func(name string) bool { return name == "b" }, "a")); err != nil {
		t.Fatal(err)
	}
	merged := Draw{Record: 1, Given: []string{"a"}, Scores: map[string]float32{"a": 0.75, "c": 0.25}}
	want := Label{Text: "one", Label: "c", Time: 3, First: 1, Draws: []Draw{merged, {Record: 2}}}
	if got, err := feed.SampledLabels(); err != nil || len(got) != 1 || !got[0].Equal(want) {
		t.Errorf("%+v, %v", got, err)
	}
}
