package shadow

import (
	"context"
	"slices"
	"time"

	"labeltide/daemon/marks"
	"labeltide/daemon/results"
	"labeltide/learn"
	"labeltide/state"
)

// outcomes count some texts with true labels by which of the two models had them right.
type outcomes struct {
	Both          int `cbor:"Both"`
	OnlyServing   int `cbor:"OnlyServing"`
	OnlyCandidate int `cbor:"OnlyCandidate"`
	Neither       int `cbor:"Neither"`
}

func (o outcomes) count() int { return o.Both + o.OnlyServing + o.OnlyCandidate + o.Neither }

func (o outcomes) plus(more outcomes) outcomes {
	return outcomes{
		Both:          o.Both + more.Both,
		OnlyServing:   o.OnlyServing + more.OnlyServing,
		OnlyCandidate: o.OnlyCandidate + more.OnlyCandidate,
		Neither:       o.Neither + more.Neither,
	}
}

// isRandom reports whether a label's text was drawn by chance. Corrections and asks are chosen where the model that serves errs
// or doubts, so on them any other model would look better.
func isRandom(label state.Label) bool { return len(label.Draws) > 0 }

// examine asks both models about texts whose labels neither has learned.
func examine(ctx context.Context, serving, candidate *results.Model, labels []state.Label) (o outcomes, err error) {
	isServingRight, err := mark(ctx, serving, labels)
	if err != nil {
		return o, err
	}
	isCandidateRight, err := mark(ctx, candidate, labels)
	if err != nil {
		return o, err
	}
	for i := range labels {
		switch {
		case isServingRight[i] && isCandidateRight[i]:
			o.Both++
		case isServingRight[i]:
			o.OnlyServing++
		case isCandidateRight[i]:
			o.OnlyCandidate++
		default:
			o.Neither++
		}
	}
	return o, nil
}

// mark reports which texts a model has right. Its teachers see their share of them, as on the stream.
func mark(ctx context.Context, model *results.Model, labels []state.Label) (isRight []bool, err error) {
	batch := make([]learn.Prediction, len(labels))
	for i, label := range labels {
		batch[i].Text = label.Text
		batch[i].Target = label.Target
	}
	model.Fill(batch)
	if err := model.ConsultUpToShares(ctx, batch, new([learn.MaxTeachers]learn.Router)); err != nil {
		return nil, err
	}
	for i, label := range labels {
		isRight = append(isRight, marks.IsRight(label.Judged(), model.GivenLabels(&batch[i])))
	}
	return isRight, nil
}

// namesGiven returns the labels of a prediction's result, in the order of their names.
func namesGiven(model *results.Model, p *learn.Prediction) []string {
	names := model.GivenLabels(p)
	slices.Sort(names)
	return names
}

// An exam is the last time that both models were asked about the held-out texts.
type exam struct {
	serving, candidate uint64    // their snapshots
	nextAt             time.Time // zero before the first
}

// examineHeldOut asks them again if either has changed. Unless it is urgent, that takes a tenth of the shadow's time at most.
func (s *Shadow) examineHeldOut(c *candidate, isUrgent bool) error {
	const leastPause, pausePerWork = 10 * time.Second, 9
	began := time.Now()
	if len(s.trial.HeldOut) == 0 || began.Before(s.lastExam.nextAt) && !isUrgent {
		return nil
	}
	serving := s.feed.Link.Snapshot.Load().Model
	candidate := c.model()
	if !s.lastExam.nextAt.IsZero() && s.lastExam.serving == serving.ID && s.lastExam.candidate == candidate.ID {
		return nil
	}
	outcomes, err := examine(s.life, serving, candidate, c.heldOutLabels())
	if err != nil {
		return err
	}
	s.comparison.setHeldOut(outcomes)
	pause := max(leastPause, pausePerWork*time.Since(began))
	s.lastExam = exam{serving: serving.ID, candidate: candidate.ID, nextAt: time.Now().Add(pause)}
	return nil
}
