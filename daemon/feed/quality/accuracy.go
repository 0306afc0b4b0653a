package quality

import (
	"context"
	"errors"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/marks"
	"labeltide/daemon/pace"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/daemon/telemetry"
	"labeltide/learn"
	"labeltide/learn/estimate"
)

const (
	// recentDraws is how many of the sample's latest records a status speaks of.
	recentDraws = 500
	// With fewer than enoughDraws, a held-out file says more.
	enoughDraws = 30
)

// Describe fills in a status's accuracy. It never runs a model: the held-out file's marks are those that Keep last made.
func (g *Gauge) Describe(s *wire.FeedStatus) {
	m := g.recentMarks()
	source := wire.FromSample
	if heldOut := g.heldOut.last(); heldOut != nil && (m == nil || m.Accuracy.Count < enoughDraws) {
		m = heldOut
		source = wire.FromHeldOut
	}
	if m == nil {
		return
	}
	s.Accuracy = &m.Accuracy.Value
	s.AccuracyInterval = &m.Accuracy
	s.AccuracySource = source
	if m.FrozenAccuracy != nil {
		s.FrozenAccuracy = &m.FrozenAccuracy.Value
	}
}

// recentMarks are those of the sample's latest records. They lag behind where there are many true labels to look through.
func (g *Gauge) recentMarks() *wire.Marks {
	const manyLabels = 20_000
	model := g.options.Link.Snapshot.Load()
	if model.Progress.TrueLabels < manyLabels || g.recent.hasRested() {
		// A request for the quality reports what fails.
		_, _ = g.recent.current(labelsVersionOf(model), func() (*wire.Marks, error) {
			draws, err := labelledDraws(g.options.Store)
			draws = draws[max(0, len(draws)-recentDraws):]
			return marksOf(draws, estimate.Even(len(draws)), nil), err
		})
	}
	return g.recent.last()
}

// Keep marks the held-out file as the model changes, and notes each new accuracy in the history, until ctx ends.
func (g *Gauge) Keep(ctx context.Context, history *telemetry.History) {
	var noted wire.Estimate
	for more := true; more; more = pace.Sleep(ctx, time.Second) {
		model := g.options.Link.Snapshot.Load()
		if !model.NeedsTeacher() && g.heldOut.hasRested() { // An LLM's time is spent only on request.
			_, _ = g.heldOutMarks(ctx, model) // That also reports what fails.
		}
		var s wire.FeedStatus
		g.Describe(&s)
		if s.AccuracyInterval != nil && *s.AccuracyInterval != noted {
			noted = *s.AccuracyInterval
			history.Add(time.Now(), &wire.Point{Accuracy: s.Accuracy, FrozenAccuracy: s.FrozenAccuracy})
		}
	}
}

func (g *Gauge) heldOutMarks(ctx context.Context, model *handoff.Snapshot) (*wire.Marks, error) {
	return g.heldOut.current(modelVersionOf(model), func() (*wire.Marks, error) { return g.markHeldOut(ctx, model) })
}

// markHeldOut has a model answer the held-out rows. Teachers stay out of it where they can, so that it takes none of their share.
func (g *Gauge) markHeldOut(ctx context.Context, model *handoff.Snapshot) (*wire.Marks, error) {
	sheet := marks.NewSheet(model.Labels, textsPerConfusion)
	rename := presentNames(model)
	for rows := range slices.Chunk(g.options.HeldOut, handoff.BatchRecords) {
		batch := results.BatchOf(rows)
		if err := g.answer(ctx, model, batch); err != nil {
			return nil, err
		}
		for i := range rows {
			truth, isKept := recipe.LabelOf(&rows[i]).Renamed(rename)
			if !isKept {
				continue
			}
			c := marks.Case{Truth: truth, Given: model.GivenLabels(&batch[i]), Weight: 1}
			c.Unadapted = model.UnadaptedLabels(&batch[i])
			c.HasUnadapted = c.Unadapted != nil
			sheet.Add(&c)
		}
	}
	return sheet.Marks(estimate.Design{}), nil
}

func (g *Gauge) answer(ctx context.Context, model *handoff.Snapshot, batch []learn.Prediction) error {
	if !model.NeedsTeacher() {
		return fault.Catch(func() error {
			model.Fill(batch)
			return ctx.Err()
		})
	}
	labels, err := g.options.Feed.Score(ctx, batch)
	if err == nil && !slices.Equal(labels, model.Labels) {
		return errors.New("the feed's labels have just changed: try again")
	}
	return err
}
