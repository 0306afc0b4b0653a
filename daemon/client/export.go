package client

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
)

// WriteLabels writes true labels as CSV, TSV or Parquet, or in any other format as JSON Lines.
func WriteLabels(out io.Writer, format string, labels []wire.TrueLabel) error {
	if !file.WritesTable(format) {
		lines := json.NewEncoder(out)
		for _, label := range labels {
			if err := lines.Encode(label); err != nil {
				return err
			}
		}
		return nil
	}
	if slices.ContainsFunc(labels, func(l wire.TrueLabel) bool { return len(l.Also)+len(l.Not) > 0 }) {
		return errors.New("some texts were judged on single labels, which a table cannot say: write JSON Lines")
	}
	columns := record.Table{
		Names: []string{"text", "label", "target", "time"},
		Kinds: []record.Kind{record.Text, record.Text, record.Text, record.Time},
	}
	table := file.NewWriter(out, format, columns)
	noInput := &record.Row{Table: &record.Table{Separator: ','}}
	for _, label := range labels {
		taught := ""
		if !label.Time.IsZero() {
			taught = label.Time.UTC().Format(time.RFC3339)
		}
		if label.Labels != nil {
			list, _ := json.Marshal(label.Labels) // Strings always encode.
			label.Label = string(list)
		}
		if err := table.Add(noInput, label.Text, label.Label, label.Target, taught); err != nil {
			return err
		}
	}
	return table.Close()
}
