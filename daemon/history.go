package daemon

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"labeltide/learn"
	"labeltide/state"
)

// A Point is what a feed did in a period. One in which it did nothing has none.
type Point struct {
	Start   int64             `json:"start"`   // Unix seconds
	Seconds int64             `json:"seconds"` // the period's length
	Records uint64            `json:"records"`
	Labels  map[string]uint64 `json:"labels"` // records by their label
	// Of the messages: how many, and the sum and the most of their seconds from being stored to having a result.
	Messages       uint64  `json:"messages"`
	Latency        float64 `json:"latency_sum"`
	LongestLatency float64 `json:"latency_max"`
	// The most that waited: messages for a result, and records for the learner.
	Backlog    uint64  `json:"backlog"`
	LearnerLag int     `json:"learner_lag"`
	Drift      float64 `json:"drift"`
	// As in FeedStatus, at the period's end.
	Accuracy       *float64 `json:"accuracy"`
	FrozenAccuracy *float64 `json:"frozen_accuracy"`
}

func (p *Point) add(other *Point) {
	if p.Labels == nil {
		p.Labels = map[string]uint64{}
	}
	for label, n := range other.Labels {
		p.Labels[label] += n
	}
	p.Records, p.Messages, p.Latency = p.Records+other.Records, p.Messages+other.Messages, p.Latency+other.Latency
	p.LongestLatency, p.Backlog = max(p.LongestLatency, other.LongestLatency), max(p.Backlog, other.Backlog)
	p.LearnerLag, p.Drift = max(p.LearnerLag, other.LearnerLag), max(p.Drift, other.Drift)
	p.Accuracy, p.FrozenAccuracy = cmp.Or(other.Accuracy, p.Accuracy), cmp.Or(other.FrozenAccuracy, p.FrozenAccuracy)
}

// A history keeps points at two scales. It stores them once a minute, and when the feed stops.
type history struct {
	mu     sync.Mutex
	scales [2]scale
}

type scale struct {
	period  time.Duration
	journal state.Journal[Point]
	recent  map[time.Time]Point // those that are unsaved, or may yet change
	unsaved bool
}

// MaxHistory is how far back a feed's history goes.
const MaxHistory = 30 * 24 * time.Hour

func newHistory(store *state.Feed) *history {
	h := &history{scales: [2]scale{
		{period: 5 * time.Second, journal: state.Journal[Point]{Feed: store, Name: "fine", Keep: 2 * time.Hour}},
		{period: 10 * time.Minute, journal: state.Journal[Point]{Feed: store, Name: "coarse", Keep: MaxHistory}},
	}}
	for i := range h.scales {
		s := &h.scales[i]
		s.recent = map[time.Time]Point{}
		last, _ := s.journal.Newest(1, time.Time{}) // A damaged point is only a gap in a chart.
		for _, p := range last {
			s.recent[time.Unix(p.Start, 0)] = p
		}
	}
	return h
}

func (h *history) add(now time.Time, p *Point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.scales {
		s := &h.scales[i]
		start := time.Unix(now.Truncate(s.period).Unix(), 0)
		sum := s.recent[start]
		sum.Start, sum.Seconds = start.Unix(), int64(s.period.Seconds())
		sum.add(p)
		s.recent[start], s.unsaved = sum, true
	}
}

// copyOf returns a scale's recent points, which later additions leave alone.
func (h *history) copyOf(s *scale) map[time.Time]Point {
	points := maps.Clone(s.recent)
	for start, p := range points {
		p.Labels = maps.Clone(p.Labels)
		points[start] = p
	}
	return points
}

func (h *history) save() (err error) {
	for i := range h.scales {
		s, now := &h.scales[i], time.Now()
		h.mu.Lock()
		points, unsaved := h.copyOf(s), s.unsaved
		s.unsaved = false
		h.mu.Unlock()
		if unsaved { // Points that cannot be stored are given up, so that memory stays bounded.
			err = errors.Join(err, s.journal.Put(points))
		}
		h.mu.Lock()
		maps.DeleteFunc(s.recent, func(start time.Time, _ Point) bool { return now.Sub(start) > s.period+time.Second })
		h.mu.Unlock()
	}
	return err
}

func (h *history) run(ctx context.Context, report func(error)) {
	for sleep(ctx, time.Minute) {
		report(h.save())
	}
	report(h.save())
}

// last returns a span of time up to now, in at most so many equal periods. Unlike the stored points, they have no gaps.
func (h *history) last(span time.Duration, most int) []Point {
	s := &h.scales[0]
	if span > s.journal.Keep {
		s = &h.scales[1]
	}
	period := s.period * ((span/s.period + time.Duration(most) - 1) / time.Duration(most))
	n := int((span + period - 1) / period)
	first := time.Now().Truncate(period).Add(-time.Duration(n-1) * period)
	h.mu.Lock()
	known := h.copyOf(s)
	h.mu.Unlock()
	stored, _ := s.journal.Newest(math.MaxInt, first)
	for _, p := range stored {
		if _, newer := known[time.Unix(p.Start, 0)]; !newer {
			known[time.Unix(p.Start, 0)] = p
		}
	}
	points := make([]Point, n)
	for i := range points {
		points[i] = Point{Start: first.Add(time.Duration(i) * period).Unix(), Seconds: int64(period.Seconds()), Labels: map[string]uint64{}}
	}
	for _, start := range slices.SortedFunc(maps.Keys(known), time.Time.Compare) {
		if i := int(start.Sub(first) / period); !start.Before(first) && i < n {
			points[i].add(new(known[start]))
		}
	}
	return points
}

// countLabels adds results to a point.
func (p *Point) countLabels(model *model, predictions []learn.Prediction) {
	p.Records += uint64(len(predictions))
	for i := range predictions {
		if class := answer(model.feed, &predictions[i]); class != learn.NoClass {
			p.Labels[model.Labels[class]]++
		}
	}
}
