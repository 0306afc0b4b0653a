package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/state"
)

// A labelReader is the learner's place in the label stream.
type labelReader struct {
	end       ingest.Cursor   // of the stream, when last asked
	nextLabel *ingest.Message // the first after the learner's cursor, if it lies before end
}

func (l *learner) findLabels(ctx context.Context) error {
	labels := l.streams.Load().labels
	end, err := labels.End(ctx)
	if err != nil || end == l.end {
		return err
	}
	next, err := labels.After(ctx, l.at.Labels)
	if err == nil {
		l.nextLabel, err = labels.Next(ctx, next)
	}
	if err == nil {
		l.end = end
	}
	return err
}

// teachUpToNextRecord learns the labels that no record stands before.
func (l *learner) teachUpToNextRecord(ctx context.Context) error {
	if l.nextLabel == nil {
		return nil
	}
	input := l.streams.Load().input
	sequence, err := input.After(ctx, l.at.Input)
	if err != nil {
		return err
	}
	record, err := input.Next(ctx, sequence)
	if err != nil {
		return err
	}
	if record == nil {
		return l.teachUpTo(ctx, math.MaxInt64)
	}
	return l.teachUpTo(ctx, record.Time)
}

// teachUpTo learns the labels that were stored up to a time, and before the stream's known end.
func (l *learner) teachUpTo(ctx context.Context, until int64) error {
	for l.nextLabel != nil && l.nextLabel.Time <= until && l.nextLabel.Sequence <= l.end.Sequence {
		m, end := l.nextLabel, l.end
		l.flush(ctx)
		l.nextLabel, l.end = nil, ingest.Cursor{} // After a failure, findLabels starts from the cursor.
		err := l.teach(ctx, m)
		if err == nil {
			l.nextLabel, err = l.streams.Load().labels.Next(ctx, m.Sequence+1)
		}
		if err != nil {
			return err
		}
		l.end = end
		l.checkpointIfDue(ctx)
	}
	return nil
}

// teach stores the labels of one message and learns them. Up to the learning, it can be repeated.
func (l *learner) teach(ctx context.Context, m *ingest.Message) error {
	var (
		labels []state.Label
		dead   []*nats.Msg
	)
	finder, edits := finder{learner: l}, l.edits.clone()
	for _, r := range ingest.NewLabelParser().Parse(m.Data, "") {
		original := r
		if r.Err == nil && !r.HasText {
			if err := finder.find(ctx, &r); err != nil {
				return err
			}
		}
		if r.Err == nil {
			r.Label, r.Err = l.nameOf(&r, &edits)
		}
		if r.Err == nil {
			labels = append(labels, state.Label{Text: r.Text, Target: r.Target, Label: r.Label, Time: m.Time})
			continue
		}
		if r.Raw == "" {
			r.Raw = strings.TrimSpace(string(ingest.AppendRecord(nil, &original)))
		}
		dead = append(dead, l.deadLetter(m, &r))
	}
	if err := l.conn.Store(ctx, dead...); err != nil {
		return err
	}
	first, err := l.store.PutLabels(labels)
	if err == nil {
		err = l.auditLabels(time.Unix(0, m.Time), fmt.Sprintf("%.80s", cmp.Or(m.Header.Get(viaHeader), "NATS")), labels)
	}
	if err != nil {
		return err
	}
	l.metrics.deadLabels.Add(float64(len(dead)))
	l.metrics.trueLabels.Add(float64(len(labels)))
	l.at.Labels, l.unsavedLabels = m.Cursor, l.unsavedLabels+int64(m.Size())
	l.at.TrueLabels += uint64(len(labels))
	l.checkAccuracy(labels, first)

	if len(edits.Added) > len(l.edits.Added) {
		return l.adopt(ctx, edits)
	}
	l.train(func() {
		if !l.engine.Frozen {
			l.engine.Teach(examplesOf(labels, l.recipe.labels))
		} else if len(labels) > 0 {
			l.taught = digest{}
		}
	})
	return nil
}

// maxAdded keeps a program that sends ids or free text as labels from growing the model without end.
const maxAdded = 100

// nameOf returns the feed's spelling of a record's label. It adds a label that the feed has not seen to edits.
func (l *learner) nameOf(r *ingest.Record, edits *edits) (string, error) {
	switch {
	case r.Label == "":
		return "", errors.New(`no "label" field`)
	case strings.TrimSpace(r.Text) == "":
		return "", errors.New("the text is empty")
	}
	for _, name := range []string{r.Label, edits.current(r.Label)} {
		if class, known := l.recipe.labels.Class(name); known {
			return l.recipe.Labels[class], nil
		}
	}
	if i := slices.IndexFunc(edits.Added, sameLabel(r.Label)); i >= 0 {
		return edits.Added[i], nil
	}
	if len(l.recipe.Labels)+len(edits.Added)-len(l.edits.Added) >= maxAdded {
		return "", fmt.Errorf("%.60q is a new label, and a feed adds labels only up to %d: name more in its config", r.Label, maxAdded)
	}
	if err := learn.CheckLabel(r.Label); err != nil {
		return "", err
	}
	edits.Added = append(edits.Added, r.Label)
	return r.Label, nil
}

func examplesOf(labels []state.Label, set *learn.LabelSet) (examples []learn.Example) {
	for _, label := range labels {
		if class, known := set.Class(label.Label); known {
			examples = append(examples, learn.Example{Text: label.Text, Target: label.Target, Class: class})
		}
	}
	return examples
}

// checkAccuracy asks the model about texts whose label it is about to learn for the first time.
func (l *learner) checkAccuracy(labels []state.Label, first []bool) {
	const recentLabels = 500
	if l.engine.Snapshot().NeedsTeacher() { // That would double its work.
		return
	}
	var (
		batch  []learn.Prediction
		truths []string
	)
	for i := max(0, len(labels)-recentLabels); i < len(labels); i++ {
		if first[i] {
			batch, truths = append(batch, learn.Prediction{Text: labels[i].Text, Target: labels[i].Target}), append(truths, labels[i].Label)
		}
	}
	l.engine.Snapshot().Fill(batch)
	for i, p := range batch {
		l.at.Checked++
		count := func(accuracy *float64, class int) {
			right := 0.0
			if class != learn.NoClass && l.settings.Labels[class] == truths[i] {
				right = 1
			}
			*accuracy += (right - *accuracy) / float64(min(l.at.Checked, recentLabels))
		}
		count(&l.at.Accuracy, p.Class)
		if anchored, is := l.engine.Snapshot().Model().(learn.Anchored); is {
			count(&l.at.FrozenAccuracy, anchored.Unadapted(&p))
		}
	}
	point := &Point{}
	point.Accuracy, point.FrozenAccuracy = l.at.accuracies(l.engine.Snapshot())
	l.history.add(time.Now(), point)
}

func (p *progress) accuracies(snapshot *learn.Snapshot) (live, frozen *float64) {
	if p.Checked == 0 {
		return nil, nil
	} else if _, is := snapshot.Model().(learn.Anchored); is {
		frozen = new(p.FrozenAccuracy)
	}
	return new(p.Accuracy), frozen
}
