package recipe

import (
	"errors"

	"labeltide/ingest/record"
	"labeltide/internal/verdict"
	"labeltide/learn"
	"labeltide/state"
)

// A true label comes as a record, is stored by its names, and is taught by its classes.

// LabelOf returns what a record says of its text.
func LabelOf(r *record.Record) state.Label {
	l := state.Label{Text: r.Text, Target: r.Target, Label: r.Label}
	if r.Label == "" {
		l.Verdict = new(verdict.New(r.Labels, r.NotLabels, !r.IsJudged))
	}
	return l
}

// RecordOf is the reverse.
func RecordOf(l state.Label) record.Record {
	r := record.Record{Text: l.Text, HasText: true, Target: l.Target, Label: l.Label}
	if v := l.Verdict; v != nil {
		r.Labels = v.Yes
		r.NotLabels = v.No
		r.IsJudged = !v.Partial
	}
	return r
}

// Example returns a true label as the recipe's model takes it, without the labels that the feed no longer has. One that has
// nothing left, or that was stored while a text could have more or fewer labels than now, is of no use. Nor is one of a held-out text.
func (r *Recipe) Example(l state.Label, edits *Edits) (e learn.Example, isUsable bool) {
	said := l.Judged()
	classes := verdict.Map(said, func(label string) (int, bool) {
		if class, known := r.Set.Class(label); known {
			return class, true
		}
		return r.Set.Class(edits.Current(label))
	})
	e = learn.Example{Text: l.Text, Target: l.Target, Class: learn.NoClass}
	switch {
	case r.heldOut.Has(l.Text, l.Target):
		return e, false
	case r.MultiLabel:
		e.Verdict = &classes
		return e, !classes.IsBlank() && (l.Verdict != nil || len(classes.Yes) > 0)
	case len(classes.Yes) == 1:
		e.Class = classes.Yes[0]
		return e, true
	}
	return e, r.AllowNone && said.IsNone()
}

// ExamplesOf returns those of some true labels that are of use.
func (r *Recipe) ExamplesOf(labels []state.Label, edits *Edits) (examples []learn.Example) {
	for _, label := range labels {
		if example, isUsable := r.Example(label, edits); isUsable {
			examples = append(examples, example)
		}
	}
	return examples
}

// Named is the reverse of Example.
func Named(e learn.Example, labels []string) state.Label {
	l := state.Label{Text: e.Text, Target: e.Target}
	if e.Verdict == nil && e.Class != learn.NoClass {
		l.Label = labels[e.Class]
	} else {
		l.Verdict = new(verdict.Map(e.Judged(), func(class int) (string, bool) { return labels[class], true }))
	}
	return l
}

// checkShape says why a feed cannot take so many labels for a text, or so few.
func (r *Recipe) checkShape(v state.Verdict) error {
	switch {
	case v.IsBlank():
		return errors.New(`no "label" field`)
	case r.MultiLabel:
		return nil
	case v.Partial:
		return errors.New(`"also" and "not" judge one label of several: give the text's "label", or use --multi-label`)
	case len(v.Yes) > 1:
		return record.SeveralLabels(v.Yes)
	case v.IsNone() && !r.AllowNone:
		return errors.New("the text has none of the labels: give it one, or use --allow-none")
	}
	return nil
}
