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
		truths []string
	)
	for i := max(0, len(labels)-recentLabels); i < len(labels); i++ {
		if first[i] {
			var question learn.Prediction
			question.Text = labels[i].Text
			question.Target = labels[i].Target
			batch = append(batch, question)
			truths = append(truths, labels[i].Label)
		}
	}
	snapshot.Fill(batch)
	for i := range batch {
		p.Checked++
		count := func(accuracy *float64, class int) {
			right := 0.0
			if class != learn.NoClass && snapshot.Labels[class] == truths[i] {
				right = 1
			}
			*accuracy += (right - *accuracy) / float64(min(p.Checked, recentLabels))
		}
		count(&p.Accuracy, batch[i].Class)
		if anchored, is := snapshot.Model().(learn.Anchored); is {
			count(&p.FrozenAccuracy, anchored.Unadapted(&batch[i]))
		}
	}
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
