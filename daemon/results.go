package daemon

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/learn"
)

// A model is a snapshot, with what writing its results needs.
type model struct {
	*learn.Snapshot
	feed     *config.Feed
	encoder  *ingest.Encoder
	subjects []string // by class+1
}

// with returns the model of another snapshot. m may be nil.
func (m *model) with(feed *config.Feed, snapshot *learn.Snapshot) *model {
	switch {
	case m == nil || !slices.Equal(m.Labels, snapshot.Labels):
		return &model{snapshot, feed, ingest.NewEncoder(snapshot.Labels), labelSubjects(feed.Output.Subject, snapshot.Labels)}
	case m.Snapshot != snapshot:
		return &model{snapshot, feed, m.encoder, m.subjects}
	}
	return m
}

// answer is a prediction's class, or none if the feed abstains.
func answer(feed *config.Feed, p *learn.Prediction) int {
	if p.Class != learn.NoClass && p.Confidence() < feed.MinConfidence {
		return learn.NoClass
	}
	return p.Class
}

const whyWords = 5

// appendResults adds a line for each record.
func (m *model) appendResults(b []byte, records []ingest.Record, predictions []learn.Prediction) []byte {
	for i := range records {
		result := m.result(&records[i], &predictions[i])
		b = m.encoder.Append(b, &result)
	}
	return b
}

// result is that of a record. One that could not be read has been predicted as an empty text.
func (m *model) result(r *ingest.Record, p *learn.Prediction) ingest.Result {
	result := ingest.Result{ID: r.ID, Class: answer(m.feed, p), Snapshot: p.Snapshot, By: m.By(p), Fields: r.Fields}
	switch {
	case r.Err != nil:
		result.Reason = fmt.Sprintf("line %d: %v", r.Line, r.Err)
	case p.Class == learn.NoClass:
		result.Reason = "empty text"
	default:
		result.Scores, result.Reason = p.Scores, "low confidence"
	}
	if result.Class != learn.NoClass && (r.Explain || m.feed.Explain) {
		result.Why = []ingest.Reason{}
		for _, reason := range m.Explain(p, whyWords) {
			result.Why = append(result.Why, ingest.Reason(reason))
		}
	}
	return result
}

// addedColumns are those that addRows fills.
func addedColumns(feed *config.Feed) []string {
	if feed.Explain {
		return []string{"predicted_label", "confidence", "reason", "why"}
	}
	return []string{"predicted_label", "confidence", "reason"}
}

// addRows writes each record's own row, and its result beside it.
func (m *model) addRows(sheet *ingest.Spreadsheet, records []ingest.Record, predictions []learn.Prediction) error {
	for i := range records {
		result := m.result(&records[i], &predictions[i])
		label, confidence, why := "", "", []string(nil)
		if result.Class != learn.NoClass {
			label, result.Reason = m.Labels[result.Class], ""
		}
		if result.Scores != nil {
			confidence = strconv.FormatFloat(float64(predictions[i].Confidence()), 'f', 4, 32)
		}
		for _, reason := range result.Why {
			why = append(why, reason.Word)
		}
		cells := []string{label, confidence, result.Reason, strings.Join(why, ", ")}
		if err := sheet.Add(records[i].Row, cells[:len(addedColumns(m.feed))]...); err != nil {
			return err
		}
	}
	return sheet.Flush()
}

// batchOf returns the records' texts, to be predicted.
func batchOf(records []ingest.Record) []learn.Prediction {
	batch := make([]learn.Prediction, len(records))
	for i := range records {
		if batch[i].ID = records[i].ID; records[i].Err == nil {
			batch[i].Text, batch[i].Target = records[i].Text, records[i].Target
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
		var token strings.Builder
		for _, c := range []byte(label) {
			if c <= ' ' || c == 0x7f || strings.IndexByte(".*>%", c) >= 0 {
				fmt.Fprintf(&token, "%%%02X", c)
			} else {
				token.WriteByte(c)
			}
		}
		subjects = append(subjects, strings.ReplaceAll(pattern, config.LabelToken, token.String()))
	}
	return subjects
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
