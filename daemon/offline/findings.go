package offline

import (
	"labeltide/daemon/api/wire"
	"labeltide/daemon/marks"
	"labeltide/ingest/record"
	"labeltide/internal/verdict"
	"labeltide/learn"
	"labeltide/learn/estimate"
	"labeltide/state"
)

// textsPerConfusion is how many rows of a confused pair are kept.
const textsPerConfusion = 3

// Findings say where a method goes wrong, and where the true labels may.
type Findings struct {
	Marks  *wire.Marks  `json:"marks,omitzero"`
	Doubts marks.Doubts `json:"doubts,omitzero"`
}

// evidence is what a run gathers for them.
type evidence struct {
	sheet  *marks.Sheet
	review *marks.Review
}

func newEvidence(labels []string) evidence {
	return evidence{sheet: marks.NewSheet(labels, textsPerConfusion), review: marks.NewReview(labels)}
}

// add takes a scored row. names has the name of each class.
func (e evidence) add(r *record.Record, truth learn.Verdict, p *learn.Prediction, names []string) {
	label := state.Label{Text: r.Text, Target: r.Target}
	if !p.IsMulti && len(truth.Yes) == 1 {
		label.Label = names[truth.Yes[0]]
	} else {
		label.Verdict = new(verdict.Map(truth, func(class int) (string, bool) { return names[class], true }))
	}
	c := marks.Case{Truth: label, Weight: 1}
	for _, class := range p.Taken() {
		c.Given = append(c.Given, names[class])
	}
	e.sheet.Add(&c)
	if len(c.Given) > 0 {
		e.review.Consider(label, p.Scores)
	}
}

// findingsOf returns those of runs that scored different rows, as folds do.
func findingsOf(runs []*Evaluation) Findings {
	all := newEvidence(runs[0].Labels)
	for _, run := range runs {
		all.sheet.Join(run.evidence.sheet)
		all.review.Join(run.evidence.review)
	}
	return Findings{Marks: all.sheet.Marks(estimate.Design{}), Doubts: all.review.Doubts()}
}

// OnlyRun is for a comparison of one run, and returns that with the findings.
func (c *Comparison) OnlyRun() *Evaluation {
	run := *c.Runs[0]
	run.Findings = c.Findings
	return &run
}
