package daemon

import (
	"context"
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
)

func (b *budget) pick(teacher *learn.Teacher, batch []learn.Prediction, arrived time.Time, deadline time.Duration) (chosen []*learn.Prediction, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.seconds, b.savedAt = min(deadline.Seconds(), b.seconds+busyShare*now.Sub(b.savedAt).Seconds()), now
	spare := min(b.seconds, (deadline - now.Sub(arrived)).Seconds())
	size := func(p *learn.Prediction) int { return textBytes + min(len(p.Text)+len(p.Target), teacher.MaxBytes) }
	all := 0
	for i := range batch {
		all += size(&batch[i])
	}
	// The share falls as the savings do, so that what time there is goes to the closest calls.
	share := teacher.Share * min(1, 2*spare/deadline.Seconds())
	if share = min(share, spare/(b.perByte*float64(all))); share > 0 {
		chosen = b.router.Pick(batch, share, func(p *learn.Prediction) bool {
			// Until a text has been timed, one is all that it risks. A teacher that is too slow for any gets another chance
			// whenever the feed has been idle.
			fits := b.perByte > 0 && b.perByte*float64(bytes+size(p)) <= spare || bytes == 0 && spare > 0.9*deadline.Seconds()
			if fits {
				bytes += size(p)
			}
			return fits
		})
	}
	const recent = 500 // records
	b.share += (float64(len(chosen))/float64(max(1, len(batch))) - b.share) * min(1, float64(len(batch))/recent)
	b.seconds -= b.perByte * float64(bytes)
	return chosen, bytes
}

// settle corrects what pick had reckoned with.
func (b *budget) settle(bytes int, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seconds -= took.Seconds() - b.perByte*float64(bytes)
	if measured := took.Seconds() / float64(bytes); b.perByte == 0 {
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

// predict answers a batch, with as much help from teachers as there is time for.
func (f *feed) predict(ctx context.Context, model *model, batch []learn.Prediction, arrived time.Time) error {
	model.Fill(batch)
	for i, teacher := range model.Teachers {
		if teacher.Required {
			if err := model.Consult(ctx, teacher, new(learn.Router).Pick(batch, 1, nil)); err != nil {
				return err
			}
			continue
		}
		chosen, bytes := f.budgets[i].pick(teacher, batch, arrived, f.TeacherDeadline.Duration)
		if len(chosen) == 0 {
			continue
		}
		began := time.Now()
		hurried, cancel := context.WithDeadline(ctx, arrived.Add(f.TeacherDeadline.Duration))
		err := model.Consult(hurried, teacher, chosen)
		if f.budgets[i].settle(bytes, time.Since(began)); hurried.Err() == nil {
			f.report("consulting the "+teacher.Name, err)
		}
		cancel()
		f.metrics.teacherTexts.WithLabelValues(teacher.Name).Add(float64(len(chosen)))
		f.metrics.teacherSeconds.WithLabelValues(teacher.Name).Add(time.Since(began).Seconds())
	}
	return nil
}
