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
	Marks  *wire.Marks  `json:"marks"`
	Doubts marks.Doubts `json:"doubts"`

	sheet *marks.Sheet
}

func newFindings(labels []string) Findings {
	return Findings{Doubts: marks.Doubts{}, sheet: marks.NewSheet(labels, textsPerConfusion)}
}

// add takes a scored row. names has the name of each class.
func (f *Findings) add(r *record.Record, truth learn.Verdict, p *learn.Prediction, names []string) {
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
	f.sheet.Add(&c)
	if len(c.Given) > 0 {
		f.Doubts.Consider(label, names, p.Scores)
	}
}

func (f *Findings) finish() { f.Marks = f.sheet.Marks(estimate.Design{}) }

// pooled returns the findings of runs that scored different rows, as folds do.
func pooled(runs []*Evaluation) Findings {
	all := newFindings(runs[0].Labels)
	for _, run := range runs {
		all.sheet.Join(run.sheet)
		all.Doubts.Add(run.Doubts...)
	}
	all.finish()
	return all
}
