package telemetry

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/pace"
	"labeltide/state"
)

// A History keeps what a feed did, at two scales of time. It stores that once a minute, and when the feed stops.
type History struct {
	fine, coarse *scale
}

type scale struct {
	period  time.Duration
	journal state.Journal[wire.Point]

	mu      sync.Mutex
	recent  map[time.Time]wire.Point // those that are unsaved, or may yet change
	unsaved bool
}

func newHistory(store *state.Feed) *History {
	return &History{
		fine:   newScale(5*time.Second, state.Journal[wire.Point]{Feed: store, Name: "fine", Keep: 2 * time.Hour}),
		coarse: newScale(10*time.Minute, state.Journal[wire.Point]{Feed: store, Name: "coarse", Keep: wire.MaxHistory}),
	}
}

func newScale(period time.Duration, journal state.Journal[wire.Point]) *scale {
	s := &scale{period: period, journal: journal, recent: map[time.Time]wire.Point{}}
	last, _ := journal.Newest(1, time.Time{}) // A damaged point is only a gap in a chart.
	for _, p := range last {
		s.recent[time.Unix(p.Start, 0)] = p
	}
	return s
}

// Add adds to the periods that a moment lies in.
func (h *History) Add(now time.Time, p *wire.Point) {
	h.fine.add(now, p)
	h.coarse.add(now, p)
}

func (s *scale) add(now time.Time, p *wire.Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Unix(now.Truncate(s.period).Unix(), 0)
	sum := s.recent[start]
	sum.Start = start.Unix()
	sum.Seconds = int64(s.period.Seconds())
	sum.Add(p)
	s.recent[start] = sum
	s.unsaved = true
}

// copyOfRecent returns points that later additions leave alone. The caller holds the lock.
func (s *scale) copyOfRecent() map[time.Time]wire.Point {
	points := maps.Clone(s.recent)
	for start, p := range points {
		p.Labels = maps.Clone(p.Labels)
		points[start] = p
	}
	return points
}

// save gives up the points that it cannot store, so that memory stays bounded.
func (s *scale) save() (err error) {
	now := time.Now()
	s.mu.Lock()
	points := s.copyOfRecent()
	unsaved := s.unsaved
	s.unsaved = false
	s.mu.Unlock()

	if unsaved {
		err = s.journal.Put(points)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.recent, func(start time.Time, _ wire.Point) bool { return now.Sub(start) > s.period+time.Second })
	return err
}

// Keep stores the history now and then, and a last time when ctx ends.
func (h *History) Keep(ctx context.Context, report func(error)) {
	for more := true; more; {
		more = pace.Sleep(ctx, time.Minute)
		report(errors.Join(h.fine.save(), h.coarse.save()))
	}
}

// Last returns a span of time up to now, in at most so many equal periods. Unlike the stored points, they have no gaps.
func (h *History) Last(span time.Duration, most int) []wire.Point {
	s := h.fine
	if span > s.journal.Keep {
		s = h.coarse
	}
	period := s.period * ((span/s.period + time.Duration(most) - 1) / time.Duration(most))
	points := make([]wire.Point, (span+period-1)/period)
	first := time.Now().Truncate(period).Add(-time.Duration(len(points)-1) * period)
	for i := range points {
		points[i].Start = first.Add(time.Duration(i) * period).Unix()
		points[i].Seconds = int64(period.Seconds())
		points[i].Labels = map[string]uint64{}
	}
	known := s.since(first)
	for _, start := range slices.SortedFunc(maps.Keys(known), time.Time.Compare) {
		i := int(start.Sub(first) / period)
		if !start.Before(first) && i < len(points) {
			points[i].Add(new(known[start]))
		}
	}
	return points
}

func (s *scale) since(first time.Time) map[time.Time]wire.Point {
	s.mu.Lock()
	known := s.copyOfRecent()
	s.mu.Unlock()
	stored, _ := s.journal.Newest(math.MaxInt, first)
	for _, p := range stored {
		start := time.Unix(p.Start, 0)
		if _, hasNewer := known[start]; !hasNewer {
			known[start] = p
		}
	}
	return known
}

func (h *History) hide(label, standIn string) (changes []state.Change) {
	rename := func(p *wire.Point) bool {
		n, has := p.Labels[label]
		if has {
			delete(p.Labels, label)
			p.Labels[standIn] += n
		}
		return has
	}
	for _, s := range []*scale{h.fine, h.coarse} {
		s.mu.Lock()
		for _, p := range s.recent {
			rename(&p)
		}
		s.mu.Unlock()
		changes = append(changes, s.journal.Amend(rename))
	}
	return changes
}
