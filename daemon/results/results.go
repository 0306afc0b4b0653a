// Package results turns records into predictions to be made, and predictions into results.
package results

import (
	"fmt"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// A Model is a snapshot, with what writing its results needs. It is immutable.
type Model struct {
	*learn.Snapshot
	feed     *config.Feed
	encoder  *record.Encoder
	subjects []string // by class+1
	classes  []int    // each at its own index
}

// NewModel returns the model of a snapshot. It reuses what it can of the one before, which may be nil.
func NewModel(feed *config.Feed, snapshot *learn.Snapshot, before *Model) *Model {
	if before != nil && before.Snapshot == snapshot {
		return before
	}
	m := &Model{Snapshot: snapshot, feed: feed}
	if before != nil && slices.Equal(before.Labels, snapshot.Labels) {
		m.encoder = before.encoder
		m.subjects = before.subjects
		m.classes = before.classes
	} else {
		m.encoder = record.NewEncoder(snapshot.Labels)
		m.subjects = labelSubjects(feed.Output.Subject, snapshot.Labels)
		for class := range snapshot.Labels {
			m.classes = append(m.classes, class)
		}
	}
	return m
}

// Answer is a prediction's class, or none if the feed abstains.
func (m *Model) Answer(p *learn.Prediction) int {
	if p.Class == learn.NoClass || p.Undecided != "" || p.Confidence() < m.feed.MinConfidence {
		return learn.NoClass
	}
	return p.Class
}

// Given lists a prediction's classes where a text may have several, the best first.
func (m *Model) Given(p *learn.Prediction) []int {
	classes := p.Given()
	for len(classes) > 0 && p.Scores[classes[len(classes)-1]] < m.feed.MinConfidence {
		classes = classes[:len(classes)-1]
	}
	return classes
}

// FurtherSubjects are where a result with several labels goes, beside its Subject.
func (m *Model) FurtherSubjects(p *learn.Prediction) (subjects []string) {
	for i, class := range m.Given(p) {
		if i > 0 {
			subjects = append(subjects, m.subjects[class+1])
		}
	}
	return subjects
}

// Subject is where a prediction's result goes.
func (m *Model) Subject(p *learn.Prediction) string { return m.subjects[m.Answer(p)+1] }

// Append adds a line of JSON for each record.
func (m *Model) Append(lines []byte, records []record.Record, predictions []learn.Prediction) []byte {
	for i := range records {
		result := m.Result(&records[i], &predictions[i])
		lines = m.encoder.Append(lines, &result)
	}
	return lines
}

// Result is that of a record. One that could not be read has been predicted as an empty text.
func (m *Model) Result(r *record.Record, p *learn.Prediction) record.Result {
	const whyWords = 5
	result := record.Result{ID: r.ID, Class: m.Answer(p), Snapshot: p.Snapshot, By: m.By(p), Fields: r.Fields}
	result.IsMulti = m.IsMultiLabel()
	result.Classes = m.Given(p)
	switch {
	case r.Err != nil:
		result.Reason = fmt.Sprintf("line %d: %v", r.Line, r.Err)
	case p.Class == learn.NoClass:
		result.Reason = emptyText
	default:
		result.Scores = p.Scores
		result.Reason = whyNoLabel(p) // It is written only if there is no label.
	}
	if result.Class != learn.NoClass && (r.Explain || m.feed.Explain) {
		result.Why = []record.Reason{}
		for _, reason := range m.Explain(p, whyWords) {
			result.Why = append(result.Why, record.Reason(reason))
		}
	}
	return result
}

// BatchOf returns the records' texts, to be predicted.
func BatchOf(records []record.Record) []learn.Prediction {
	batch := make([]learn.Prediction, len(records))
	for i := range records {
		batch[i].ID = records[i].ID
		if records[i].Err == nil {
			batch[i].Text = records[i].Text
			batch[i].Target = records[i].Target
		}
	}
	return batch
}

// noLabelToken stands in a subject for a result without a label. No label is written so.
const noLabelToken = "%none"

// labelSubjects returns the output subject of no label, followed by that of each class.
func labelSubjects(pattern string, labels []string) []string {
	subjects := []string{strings.ReplaceAll(pattern, config.LabelToken, noLabelToken)}
	for _, label := range labels {
		subjects = append(subjects, strings.ReplaceAll(pattern, config.LabelToken, subjectToken(label)))
	}
	return subjects
}

// subjectToken escapes what has a meaning in a subject.
func subjectToken(label string) string {
	var token strings.Builder
	for _, c := range []byte(label) {
		if c <= ' ' || c == 0x7f || strings.IndexByte(".*>%", c) >= 0 {
			fmt.Fprintf(&token, "%%%02X", c)
		} else {
			token.WriteByte(c)
		}
	}
	return token.String()
}
