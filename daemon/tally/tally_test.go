package tally

import (
	"fmt"
	"testing"
	"time"

	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/learn"
	"labeltide/state"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t *testing.T) *state.Feed {
	store := must(state.Open(t.TempDir()))
	t.Cleanup(func() { must(0, store.Close()) })
	return store.Feed("feed")
}

func open(store *state.Feed) *Tally {
	tally, _, err := Open(store, false)
	return must(tally, err)
}

func add(tally *Tally, label string, at time.Time) {
	p := &learn.Prediction{Answer: learn.Answer{Scores: []float32{0.75}}}
	outcome := results.Outcome{Prediction: p, Classes: []int{0}, Place: results.Place{Written: at.UnixNano()}}
	tally.Add([]results.Outcome{outcome}, []string{label}, jetstream.Cursor{})
}

func TestARecordStaysCountedOnceItsMinuteAndQuarterHaveGone(t *testing.T) {
	tally := open(newStore(t))
	early := time.Date(2020, 6, 1, 1, 1, 0, 0, time.UTC)
	bounds := []time.Time{early.Add(-48 * time.Hour), early.Add(2 * time.Minute), early.Add(time.Hour), early.Add(48 * time.Hour)}
	add(tally, "a", early)
	for _, step := range []struct {
		later  time.Duration
		period int
	}{{50 * day, 1}, {500 * day, 2}} {
		before := must(tally.Between(bounds))
		add(tally, "a", early.Add(step.later))
		after := must(tally.Between(bounds))
		if before[step.period-1].Records != 1 || after[step.period-1].Records != 0 || after[step.period].Records != 1 {
			t.Errorf("a record %v later moves %v to %v", step.later, before, after)
		}
	}
}

func TestEachRelabellingIsFollowedOnce(t *testing.T) {
	store := newStore(t)
	tally := open(store)
	now := time.Now()
	add(tally, "a", now)
	must(0, tally.Flush())
	add(tally, "b", now)
	add(tally, "b", now)
	swap := []recipe.Relabel{{From: "a", To: "c"}, {From: "b", To: "a"}, {From: "c", To: "b"}}
	for range 2 {
		tally.Follow(swap)
		counts := must(tally.Between([]time.Time{now.Add(-time.Hour), now.Add(time.Hour)}))[0]
		if got := fmt.Sprint(counts.Labels, counts.Scores); got != "map[a:2 b:1] map[a:1.5 b:0.75]" {
			t.Error(got)
		}
		tally = open(store)
	}
}
