package results

import (
	"cmp"

	"labeltide/ingest/record"
	"labeltide/learn"
)

// An Outcome is a record with what it was answered, as a feed remembers it.
type Outcome struct {
	Record     *record.Record
	Prediction *learn.Prediction
	Classes    []int  // that its result has
	Reason     string // why it has none
	Place      Place
}

// A Place orders results by their records' own time, and then as they came. No two of a feed have the same.
type Place struct {
	Written int64 // in Unix nanoseconds
	Stored  int64 // when its message was, likewise
	Index   int   // in its message
}

// Compare is negative if p is the earlier one.
func (p Place) Compare(other Place) int {
	if p.Written != other.Written {
		return cmp.Compare(p.Written, other.Written)
	}
	return cmp.Or(cmp.Compare(p.Stored, other.Stored), cmp.Compare(p.Index, other.Index))
}

// AppendOutcomes adds those of the records of a message that was stored at a time. It leaves out what could not be read.
func (m *Model) AppendOutcomes(outcomes []Outcome, records []record.Record, predictions []learn.Prediction, stored int64) []Outcome {
	for i := range records {
		if records[i].Err != nil {
			continue
		}
		p := &predictions[i]
		outcome := Outcome{Record: &records[i], Prediction: p, Classes: m.Classes(p), Place: Place{p.Written, stored, i}}
		if len(outcome.Classes) == 0 {
			outcome.Reason = whyNoLabel(p)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// Classes lists those that a prediction's result has. The caller may not change them.
func (m *Model) Classes(p *learn.Prediction) []int {
	if p.IsMulti {
		return m.Given(p)
	}
	class := m.Answer(p)
	if class == learn.NoClass {
		return nil
	}
	return m.classes[class : class+1]
}

const emptyText = "empty text"

func whyNoLabel(p *learn.Prediction) string {
	if p.Class == learn.NoClass {
		return emptyText
	}
	return cmp.Or(p.Undecided, "low confidence")
}
