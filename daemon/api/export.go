package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
)

var exportTypes = map[string]string{
	"jsonl":            "application/jsonl",
	file.FormatCSV:     "text/csv; charset=utf-8",
	file.FormatTSV:     "text/tab-separated-values; charset=utf-8",
	file.FormatParquet: "application/vnd.apache.parquet",
}

// exportResults sends all that match. An export with holes would pass for whole, so it needs every daemon.
func exportResults(w http.ResponseWriter, r *http.Request, f Feed, query wire.Query, format string) error {
	const pageSize = 20_000
	if exportTypes[format] == "" {
		return fmt.Errorf("format must be jsonl, csv, tsv or parquet, not %.30q", format)
	}
	search := func(next string) (*wire.Results, error) {
		page, err := f.Search(r.Context(), query, next, pageSize)
		if err == nil && len(page.Missing) > 0 && r.URL.Query().Get("partial") != "true" {
			const message = "these daemons do not answer: %s; to export without their results, add --partial, or partial=true"
			err = wire.Unavailable(fmt.Errorf(message, strings.Join(page.Missing, ", ")))
		}
		return page, err
	}
	page, err := search("")
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", exportTypes[format])
	if writePages(newExporter(w, format, f), page, search) != nil {
		panic(http.ErrAbortHandler) // The client sees a reply that breaks off.
	}
	return nil
}

func writePages(e *exporter, page *wire.Results, search func(next string) (*wire.Results, error)) (err error) {
	for {
		for i := range page.Results {
			if err := e.write(&page.Results[i]); err != nil {
				return err
			}
		}
		if page.Next == "" {
			return e.close()
		}
		if page, err = search(page.Next); err != nil {
			return err
		}
	}
}

// An exporter writes results as JSON Lines, or as a table with a column for each kept field.
type exporter struct {
	lines   *json.Encoder
	table   *file.Writer // or nil
	noInput *record.Row
	kept    []string
	isMulti bool
}

func newExporter(out io.Writer, format string, f Feed) *exporter {
	if !file.WritesTable(format) {
		return &exporter{lines: json.NewEncoder(out)}
	}
	e := &exporter{noInput: &record.Row{Table: &record.Table{Separator: ','}}, kept: f.KeptFields(), isMulti: f.Model().IsMultiLabel()}
	columns := record.Table{
		Names: []string{"id", "time", "text", "target", "label", "confidence", "reason", "true_label", "other_fields"},
		Kinds: []record.Kind{record.Text, record.Time, record.Text, record.Text, record.Text, record.Number, record.Text, record.Text, record.Text},
	}
	for _, name := range e.kept {
		if slices.Contains(columns.Names, name) {
			name = "kept_" + name
		}
		columns.Names = append(columns.Names, name)
		columns.Kinds = append(columns.Kinds, record.Text)
	}
	e.table = file.NewWriter(out, format, columns)
	return e
}

func (e *exporter) write(r *wire.Result) error {
	if e.table == nil {
		return e.lines.Encode(r)
	}
	kept, others := e.fieldCells(r.Fields)
	confidence := strconv.FormatFloat(float64(r.Confidence), 'f', 4, 32)
	cells := []string{r.ID, r.Time.Format(time.RFC3339), r.Text, r.Target, e.labelCell(r.Labels), confidence, r.Reason, e.labelCell(r.Truth), others}
	return e.table.Add(e.noInput, append(cells, kept...)...)
}

// labelCell is a list in JSON where a text may have several labels.
func (e *exporter) labelCell(labels []string) string {
	if !e.isMulti || labels == nil {
		return strings.Join(labels, "")
	}
	list, _ := json.Marshal(labels) // Strings always encode.
	return string(list)
}

// fieldCells returns those of the kept fields, and an object of any others that a sender has passed.
func (e *exporter) fieldCells(fields []byte) (kept []string, others string) {
	kept = make([]string, len(e.kept))
	var members []string
	gjson.ParseBytes(fields).ForEach(func(name, value gjson.Result) bool {
		if column := slices.Index(e.kept, name.Str); column >= 0 {
			kept[column] = value.String()
		} else {
			members = append(members, name.Raw+":"+value.Raw)
		}
		return true
	})
	if members != nil {
		others = "{" + strings.Join(members, ",") + "}"
	}
	return kept, others
}

func (e *exporter) close() error {
	if e.table == nil {
		return nil
	}
	return e.table.Close()
}
