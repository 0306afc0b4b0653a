package server

import (
	"sync"
	"time"

	"labeltide/learn"
)

// A budget lets a teacher have the time that a feed can spare. A message that has waited leaves it less, and one that has
// waited out the deadline leaves it none, so a teacher never makes a backlog grow.
type budget struct {
	mu      sync.Mutex
	router  learn.Router
	seconds float64 // saved up, to at most the deadline
	savedAt time.Time
	perByte float64 // seconds, as lately measured
	share   float64 // of recent records, that it saw
}

const (
	// busyShare is the most of the time that a teacher works.
	busyShare = 0.75
	// textBytes is what a text costs a teacher however short it is.
	textBytes = 24
	// recentRecords is about how many the share is measured over.
	recentRecords = 500
)

// pick returns the texts for a teacher, and how many bytes of them it will read.
func (b *budget) pick(teacher *learn.Teacher, batch []learn.Prediction, arrived time.Time, deadline time.Duration) (chosen []*learn.Prediction, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.seconds = min(deadline.Seconds(), b.seconds+busyShare*now.Sub(b.savedAt).Seconds())
	b.savedAt = now
	spare := min(b.seconds, (deadline - now.Sub(arrived)).Seconds())

	size := func(p *learn.Prediction) int { return textBytes + min(len(p.Text)+len(p.Target), teacher.MaxBytes) }
	allBytes := 0
	for i := range batch {
		allBytes += size(&batch[i])
	}
	affords := func(p *learn.Prediction) bool {
		// Until a text has been timed, one is all that it risks. A teacher that is too slow for any gets another chance
		// whenever the feed has been idle.
		fitsInTime := b.perByte > 0 && b.perByte*float64(bytes+size(p)) <= spare
		isTrial := bytes == 0 && spare > 0.9*deadline.Seconds()
		if fitsInTime || isTrial {
			bytes += size(p)
		}
		return fitsInTime || isTrial
	}
	// The share falls as the savings do, so that what time there is goes to the closest calls.
	share := teacher.Share * min(1, 2*spare/deadline.Seconds())
	share = min(share, spare/(b.perByte*float64(allBytes)))
	if share > 0 {
		chosen = b.router.Pick(batch, share, affords)
	}

	seen := float64(len(chosen)) / float64(max(1, len(batch)))
	b.share += (seen - b.share) * min(1, float64(len(batch))/recentRecords)
	b.seconds -= b.perByte * float64(bytes)
	return chosen, bytes
}

// settle corrects what pick had reckoned with.
func (b *budget) settle(bytes int, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seconds -= took.Seconds() - b.perByte*float64(bytes)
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
