package checkpoint

import (
	"labeltide/learn"
	"labeltide/state"
)

// recentLabels is about how many the live accuracy is of.
const recentLabels = 500

// Check counts how many true labels a model has right, of those that are the first for their texts.
func (p *Progress) Check(snapshot *learn.Snapshot, labels []state.Label, first []bool) {
	var (
		batch  []learn.Prediction
		truths []state.Verdict
	)
	for i := max(0, len(labels)-recentLabels); i < len(labels); i++ {
		if first[i] {
			var question learn.Prediction
			question.Text = labels[i].Text
			question.Target = labels[i].Target
			batch = append(batch, question)
			truths = append(truths, labels[i].Judged())
		}
	}
	snapshot.Fill(batch)
	for i := range batch {
		p.Checked++
		count := func(accuracy *float64, classes ...int) {
			right := agreement(truths[i], classes, snapshot.Labels)
			*accuracy += (right - *accuracy) / float64(min(p.Checked, recentLabels))
		}
		count(&p.Accuracy, batch[i].Taken()...)
		if anchored, is := snapshot.Model().(learn.Anchored); is {
			count(&p.FrozenAccuracy, anchored.Unadapted(&batch[i]))
		}
	}
}

// agreement is the F1 of some classes on the labels that were judged. With one label a text, that is 1 or 0.
func agreement(truth state.Verdict, classes []int, labels []string) float64 {
	right, both := 0, len(truth.Yes)
	for _, class := range classes {
		has, isJudged := truth.On(labels[class])
		if has {
			right++
		}
		if isJudged {
			both++
		}
	}
	if both == 0 {
		return 1
	}
	return float64(2*right) / float64(both)
}

// Accuracies returns those that are known for a model.
func (p *Progress) Accuracies(snapshot *learn.Snapshot) (live, frozen *float64) {
	if p.Checked == 0 {
		return nil, nil
	}
	if _, is := snapshot.Model().(learn.Anchored); is {
		frozen = new(p.FrozenAccuracy)
	}
	return new(p.Accuracy), frozen
}
