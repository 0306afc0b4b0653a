package server

import (
	"testing"
	"testing/synctest"
	"time"

	"labeltide/learn"
)

func TestATeachersShareFollowsTheSpareTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const perText = 10 * time.Millisecond
		teacher, b := &learn.Teacher{Share: 0.5, MaxBytes: 100}, &budget{}
		for _, c := range []struct {
			perSecond   int
			least, most float64
		}{{20, 0.45, 0.5}, {2000, 0.025, 0.0375}, {20, 0.45, 0.5}} {
			began, seen, picked := time.Now(), 0, 0
			for tick := range 1000 {
				arrived, batch := began.Add(time.Duration(tick)*100*time.Millisecond), make([]learn.Prediction, c.perSecond/10)
				time.Sleep(time.Until(arrived))
				for i := range batch {
					seen++
					batch[i] = learn.Prediction{Key: uint64(seen * 7), Scores: []float32{float32(seen * 37 % 100), 100}}
				}
				if chosen, bytes := b.pick(teacher, batch, arrived, time.Second); len(chosen) > 0 {
					time.Sleep(perText * time.Duration(len(chosen)))
					b.settle(bytes, perText*time.Duration(len(chosen)))
					picked += len(chosen)
				}
				if late := time.Since(arrived); late > time.Second+perText {
					t.Fatalf("at %d a second, an answer took %s", c.perSecond, late)
				}
			}
			if share := float64(picked) / float64(seen); share < c.least || share > c.most*1.05 {
				t.Errorf("at %d a second, the teacher saw %.3f", c.perSecond, share)
			}
		}
	})
}
