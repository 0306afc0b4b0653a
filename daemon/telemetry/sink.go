package telemetry

import (
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/handoff"
	"labeltide/learn"
)

// Stored counts a batch whose results are stored, in the metrics and the history. It makes a Feed a server's sink.
func (f *Feed) Stored(batch *handoff.Answered) {
	now := time.Now()
	model := batch.Snapshot
	point := wire.Point{
		Records:    uint64(len(batch.Predictions)),
		Labels:     map[string]uint64{},
		Messages:   uint64(len(batch.Messages)),
		Backlog:    batch.Messages[len(batch.Messages)-1].Pending,
		LearnerLag: batch.LearnerLag,
		Drift:      max(0, model.Drift),
	}
	for _, m := range batch.Messages {
		latency := max(0, now.Sub(time.Unix(0, m.Time)).Seconds())
		f.Metrics.streamLatency.Observe(latency)
		point.Latency += latency
		point.LongestLatency = max(point.LongestLatency, latency)
	}

	byClass := make([]uint64, len(model.Labels))
	for i := range batch.Predictions {
		p := &batch.Predictions[i]
		switch {
		case p.Class == learn.NoClass:
			f.Metrics.empty.Inc()
		case p.Undecided == learn.Unlike:
			f.Metrics.unlike.Inc()
		case model.Answer(p) == learn.NoClass:
			f.Metrics.abstained.Inc()
		default:
			for _, given := range model.Classes(p) {
				byClass[given]++
			}
		}
	}
	for class, n := range byClass {
		if n > 0 {
			point.Labels[model.Labels[class]] = n
			f.Metrics.countLabelled(model.PublicLabels[class], n)
		}
	}
	f.Metrics.dead.Add(float64(batch.Dead))
	f.History.Add(now, &point)
}
