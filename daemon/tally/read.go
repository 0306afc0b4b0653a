package tally

import (
	"sort"
	"time"

	"labeltide/daemon/api/wire"
)

// Extent returns the earliest and the latest minute that have records, or zero times.
func (t *Tally) Extent() (first, last time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.mark.HasRecords {
		return first, last
	}
	return time.Unix(t.mark.First, 0), time.Unix(t.mark.Last, 0)
}

// Between returns the counts from each of some rising times up to the next. A minute counts where it begins. A longer period
// whose parts are no longer kept counts where its middle is.
func (t *Tally) Between(bounds []time.Time) ([]wire.Counts, error) {
	if len(bounds) < 2 {
		return nil, nil
	}
	_ = t.Flush() // Its owner's next one reports what is wrong, and what has been stored can be read all the same.
	t.flushing.Lock()
	defer t.flushing.Unlock()
	r := &reading{tally: t, bounds: bounds, counts: make([]wire.Counts, len(bounds)-1)}
	for i := range r.counts {
		r.counts[i] = wire.NewCounts()
	}
	days, err := t.series(scales[0]).Between(floor(bounds[0], scales[0].grain), bounds[len(bounds)-1].Unix()+1)
	if err != nil {
		return nil, err
	}
	return r.counts, r.addAll(days, 0)
}

type reading struct {
	tally  *Tally
	bounds []time.Time
	counts []wire.Counts
}

// periodOf is -1 before the first bound, and beyond the counts from the last.
func (r *reading) periodOf(second int64) int {
	return sort.Search(len(r.bounds), func(i int) bool { return r.bounds[i].After(time.Unix(second, 0)) }) - 1
}

func (r *reading) addTo(period int, counts *wire.Counts) {
	if period >= 0 && period < len(r.counts) {
		r.counts[period].Add(counts)
	}
}

func (r *reading) addAll(entries map[int64]*wire.Counts, scale int) error {
	for start, counts := range entries {
		if err := r.add(start, counts, scale); err != nil {
			return err
		}
	}
	return nil
}

// add goes down to a finer scale where a bound divides an entry.
func (r *reading) add(start int64, counts *wire.Counts, scale int) error {
	end := start + int64(scales[scale].grain.Seconds())
	lastMinute := end - 60
	if period := r.periodOf(start); period == r.periodOf(lastMinute) {
		r.addTo(period, counts)
		return nil
	}
	parts, err := r.tally.series(scales[scale+1]).Between(start, end)
	if err != nil {
		return err
	}
	var inParts uint64
	for _, part := range parts {
		inParts += part.Records
	}
	if inParts < counts.Records {
		r.addTo(r.periodOf((start+end)/2), counts)
		return nil
	}
	return r.addAll(parts, scale+1)
}
