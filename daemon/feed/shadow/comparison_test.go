package shadow

import (
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/results"
	"labeltide/learn"
)

func TestAVerdictNeedsAClearDifference(t *testing.T) {
	for o, want := range map[outcomes]string{
		{OnlyCandidate: 20}:                                          "", // too few
		{Both: 900, OnlyCandidate: 52, OnlyServing: 48}:              "",
		{Both: 900, OnlyCandidate: 15, OnlyServing: 2, Neither: 83}:  wire.CandidateIsBetter, // The two accuracies' own intervals overlap.
		{Both: 100, OnlyCandidate: 10, OnlyServing: 40, Neither: 50}: wire.ServingIsBetter,
	} {
		var s wire.Shadow
		if judge(&s, o); s.Better != want || s.Gain.Count != o.count() {
			t.Errorf("%+v: %q is better, with a gain of %+v", o, s.Better, s.Gain)
		}
	}
}

func TestTheTextsOfADisagreementAreFewAndAge(t *testing.T) {
	feed := config.NewFeed("a")
	c := &comparison{feed: Feed{Config: feed}, pairs: map[pair]*disagreement{}}
	model := results.NewModel(feed, &learn.Snapshot{Labels: []string{"negative", "positive"}}, nil)
	disagree := func(text string, seen time.Time) {
		p := learn.Prediction{Input: learn.Input{Text: text}, Answer: learn.Answer{Class: 1, Scores: []float32{0.2, 0.8}}}
		c.addRecord([]string{"negative"}, model, &p, seen)
	}
	now := time.Now()
	for range 20 {
		disagree("old", now.Add(-feed.KeepTexts.Duration*3/4))
	}
	disagree("new", now)
	if texts := c.describe().Pairs[0].Texts; len(texts) != textsPerPair || texts[0].Text != "new" {
		t.Errorf("it shows %+v", texts)
	}
	c.dropAged(now)
	if shown := c.describe().Pairs[0]; len(shown.Texts) != 1 || shown.Count != 21 {
		t.Errorf("after ageing it shows %+v", shown)
	}
}
