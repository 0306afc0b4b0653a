package server

import (
	"testing"
	"testing/synctest"
	"time"

	"labeltide/learn"
)

const perText = 10 * time.Millisecond

// offer plays messages of so many records, one every 100 ms, to a teacher of share 0.5. It returns the share that the teacher saw,
// and how late the last message and the latest of all were answered.
func offer(b *budget, messages, records int) (share float64, last, latest time.Duration) {
	teacher := &learn.Teacher{Share: 0.5, MaxBytes: 100}
	began := time.Now()
	seen, picked := 0, 0
	for tick := range messages {
		arrived := began.Add(time.Duration(tick) * 100 * time.Millisecond)
		time.Sleep(time.Until(arrived))
		batch := make([]learn.Prediction, records)
		for i := range batch {
			seen++
			batch[i].Key = uint64(seen * 7)
			batch[i].Scores = []float32{float32(seen * 37 % 100), 100}
		}
		for len(batch) > 0 {
			part := batch[:min(len(batch), b.partSize())]
			batch = batch[len(part):]
			if chosen, bytes := b.pick(teacher, part, arrived.Add(b.longestBurst)); len(chosen) > 0 {
				time.Sleep(perText * time.Duration(len(chosen)))
				b.settle(bytes, perText*time.Duration(len(chosen)))
				picked += len(chosen)
			}
		}
		last = time.Since(arrived)
		latest = max(latest, last)
	}
	return float64(picked) / float64(seen), last, latest
}

func TestATeachersShareFollowsTheSpareTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &budget{longestBurst: time.Second}
		for _, c := range []struct {
			perSecond   int
			least, most float64
		}{{20, 0.45, 0.5}, {2000, 0.025, 0.0375}, {20, 0.45, 0.5}} {
			share, _, latest := offer(b, 1000, c.perSecond/10)
			if share < c.least || share > c.most*1.05 || latest > time.Second+perText {
				t.Errorf("at %d a second, the teacher saw %.3f, and an answer took %s", c.perSecond, share, latest)
			}
		}
	})
}

func TestABurstThatTheTeacherCanClearInAMinuteGetsItsShare(t *testing.T) {
	for _, messages := range []int{1, 20} {
		synctest.Test(t, func(t *testing.T) {
			if share, _, _ := offer(&budget{longestBurst: streamPatience}, messages, 10_000/messages); share < 0.49 {
				t.Errorf("in %d messages, the teacher saw %.3f", messages, share)
			}
		})
	}
}

func TestUnderSteadyOverloadAnswersComeQuicklyAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share, last, latest := offer(&budget{longestBurst: streamPatience}, 6000, 200)
		if share < 0.025 || last > time.Second || latest > streamPatience+perText {
			t.Errorf("the teacher saw %.3f, the last answer took %s, and the slowest %s", share, last, latest)
		}
	})
}
