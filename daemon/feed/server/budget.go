package server

import (
	"sync"
	"time"

	"labeltide/daemon/feed/handoff"
	"labeltide/learn"
)

// A budget lets a teacher have the time that a feed can spare. After a quiet spell it may work without a break until a burst
// is cleared. Under steady overload it leaves a quarter of the time, in which the student clears the backlog.
type budget struct {
	longestBurst time.Duration

	mu      sync.Mutex
	router  learn.Router
	seconds float64 // saved up
	savedAt time.Time
	perByte float64 // seconds, as lately measured
	share   float64 // of recent records, that it saw
}

const (
	// busyShare is the most of the time that a teacher works, in the long run.
	busyShare = 0.75
	// textBytes is what a text costs a teacher however short it is.
	textBytes = 24
	// recentRecords is about how many the share is measured over.
	recentRecords = 500
)

// partSize is the most records to pick from at once. It is one until a text has been timed, so that no more is risked.
func (b *budget) partSize() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.perByte == 0 {
		return 1
	}
	return handoff.BatchRecords
}

// pick returns the texts for a teacher, and how many bytes of them it will read.
func (b *budget) pick(teacher *learn.Teacher, batch []learn.Prediction, deadline time.Time) (chosen []*learn.Prediction, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	spare := b.spareUntil(deadline)
	size := func(p *learn.Prediction) int { return textBytes + min(len(p.Text)+len(p.Target), teacher.MaxBytes) }
	allBytes := 0
	for i := range batch {
		allBytes += size(&batch[i])
	}
	// With less than this to spare the share falls, so that what time there is goes to the closest calls.
	ample := min(time.Second, b.longestBurst).Seconds() / 2
	share := teacher.Share * min(1, spare/ample)
	share = min(share, spare/(b.perByte*float64(allBytes)))

	affords := func(p *learn.Prediction) bool {
		fitsInTime := b.perByte > 0 && b.perByte*float64(bytes+size(p)) <= spare
		// A teacher that is too slow for any text, or has not been timed, gets a chance whenever the feed has time.
		isTrial := bytes == 0 && spare > 1.8*ample
		if fitsInTime || isTrial {
			bytes += size(p)
		}
		return fitsInTime || isTrial
	}
	if share > 0 {
		chosen = b.router.Pick(batch, share, affords)
	}
	b.seconds -= b.perByte * float64(bytes)
	return chosen, bytes
}

// spareUntil is the seconds that the teacher may work from now on. Working spends the savings only by what it exceeds busyShare.
func (b *budget) spareUntil(deadline time.Time) float64 {
	now := time.Now()
	most := (1 - busyShare) * b.longestBurst.Seconds()
	b.seconds = min(most, b.seconds+busyShare*now.Sub(b.savedAt).Seconds())
	b.savedAt = now
	return min(b.seconds/(1-busyShare), deadline.Sub(now).Seconds())
}

// count notes how many of some records the teacher has seen.
func (b *budget) count(seen, records int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.share += (float64(seen)/float64(records) - b.share) * min(1, float64(records)/recentRecords)
}

// settle corrects what pick had reckoned with.
func (b *budget) settle(bytes int, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seconds -= took.Seconds() - b.perByte*float64(bytes)
	if took == 0 { // It was not asked after all.
		return
	}
	measured := took.Seconds() / float64(bytes)
	if b.perByte == 0 {
		b.perByte = measured
	} else {
		b.perByte += (measured - b.perByte) / 4
	}
}

func (b *budget) recentShare() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.share
}
