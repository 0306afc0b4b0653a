package daemon

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/learn"
)

// resultOf puts a record and its prediction together. A record that could not be read has an empty text.
func resultOf(r *ingest.Record, p *learn.Prediction) ingest.Result {
	result := ingest.Result{ID: r.ID, Class: p.Class, Snapshot: p.Snapshot, By: "student", Fields: r.Fields}
	switch {
	case r.Err != nil:
		result.Class, result.Reason = learn.NoClass, fmt.Sprintf("line %d: %v", r.Line, r.Err)
	case p.Class == learn.NoClass:
		result.Reason = "empty text"
	default:
		result.Scores = p.Scores
	}
	return result
}

func appendResults(b []byte, encoder *ingest.Encoder, records []ingest.Record, predictions []learn.Prediction) []byte {
	for i := range records {
		result := resultOf(&records[i], &predictions[i])
		b = encoder.Append(b, &result)
	}
	return b
}

func textsOf(records []ingest.Record) []string {
	texts := make([]string, len(records))
	for i := range records {
		if records[i].Err == nil {
			texts[i] = records[i].Text
		}
	}
	return texts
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
