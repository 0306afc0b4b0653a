package shadow

import (
	"context"
	"slices"

	"labeltide/daemon/recipe"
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
func isRandom(label state.Label) bool { return false }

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
		isRight = append(isRight, agrees(namesGiven(model, &batch[i]), label.Judged()))
	}
	return isRight, nil
}

// agrees reports whether an answer has all the labels that a text is known to have, and none that it is known to lack.
func agrees(given []string, truth state.Verdict) bool {
	isGiven := func(label string) bool { return slices.ContainsFunc(given, recipe.SameLabel(label)) }
	for _, label := range truth.Yes {
		if !isGiven(label) {
			return false
		}
	}
	if truth.Partial {
		return !slices.ContainsFunc(truth.No, isGiven)
	}
	return len(given) == len(truth.Yes)
}

// namesGiven returns the labels of a prediction's result, in the order of their names.
func namesGiven(model *results.Model, p *learn.Prediction) (names []string) {
	if p.IsMulti {
		for _, class := range model.Given(p) {
			names = append(names, model.Labels[class])
		}
	} else if class := model.Answer(p); class != learn.NoClass {
		names = append(names, model.Labels[class])
	}
	slices.Sort(names)
	return names
}
