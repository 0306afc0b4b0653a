package offline

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"labeltide/daemon/config"
	"labeltide/daemon/results"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// addedColumns are those that addRows fills.
func addedColumns(feed *config.Feed) []string {
	if feed.Explain {
		return []string{"predicted_label", "confidence", "reason", "why"}
	}
	return []string{"predicted_label", "confidence", "reason"}
}

// addRows writes each record's own row, and its result beside it.
func addRows(sheet *file.Spreadsheet, feed *config.Feed, m *results.Model, records []record.Record, predictions []learn.Prediction) error {
	for i := range records {
		result := m.Result(&records[i], &predictions[i])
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
		if err := sheet.Add(records[i].Row, cells[:len(addedColumns(feed))]...); err != nil {
			return err
		}
	}
	return sheet.Flush()
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
