package client

import (
	"encoding/json"
	"io"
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
		if err := table.Add(noInput, label.Text, label.Label, label.Target, taught); err != nil {
			return err
		}
	}
	return table.Close()
}
