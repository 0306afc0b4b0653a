package offline

import (
	"cmp"
	"io"
	"strconv"
	"strings"

	"labeltide/daemon/config"
	"labeltide/daemon/results"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// A resultWriter writes JSON Lines, or a table for records that come with their rows.
type resultWriter struct {
	feed  *config.Feed
	out   io.Writer
	sheet *file.Writer   // on out; nil for JSON Lines
	model *results.Model // of the last snapshot
	lines []byte         // reused
	err   error          // the first, after which nothing is written
}

func newResultWriter(feed *config.Feed, out io.Writer, format string) *resultWriter {
	w := &resultWriter{feed: feed, out: out}
	if !file.WritesTable(format) {
		return w
	}
	added := record.Table{Names: []string{"predicted_label", "confidence", "reason"}, Kinds: []record.Kind{record.Text, record.Number}}
	if feed.Explain {
		added.Names = append(added.Names, "why")
	}
	w.sheet = file.NewWriter(out, format, added)
	return w
}

func (w *resultWriter) close() error {
	if w.sheet == nil {
		return nil
	}
	return w.sheet.Close()
}

// write is an answerFunc.
func (w *resultWriter) write(snapshot *learn.Snapshot, records []record.Record, batch []learn.Prediction) {
	w.model = results.NewModel(w.feed, snapshot, w.model)
	if w.err != nil || len(records) == 0 {
		return
	}
	if w.sheet != nil {
		w.err = w.writeRows(records, batch)
		return
	}
	w.lines = w.model.Append(w.lines[:0], records, batch)
	_, w.err = w.out.Write(w.lines)
}

// writeRows writes each record's own row, and its result beside it.
func (w *resultWriter) writeRows(records []record.Record, batch []learn.Prediction) error {
	for i := range records {
		added := w.addedCells(&records[i], &batch[i])
		if err := w.sheet.Add(records[i].Row, added...); err != nil {
			return err
		}
	}
	return w.sheet.Flush()
}

// addedCells returns a cell for each column that newResultWriter adds.
func (w *resultWriter) addedCells(r *record.Record, p *learn.Prediction) []string {
	result := w.model.Result(r, p)
	var label, confidence, reason string
	if result.Class == learn.NoClass {
		reason = result.Reason
	} else {
		label = w.model.Labels[result.Class]
	}
	for i := 1; i < len(result.Classes); i++ {
		label += cmp.Or(w.feed.Input.LabelSeparator, ";") + w.model.Labels[result.Classes[i]]
	}
	if result.Scores != nil {
		confidence = strconv.FormatFloat(float64(p.Confidence()), 'f', 4, 32)
	}
	if !w.feed.Explain {
		return []string{label, confidence, reason}
	}
	var words []string
	for _, why := range result.Why {
		words = append(words, why.Word)
	}
	return []string{label, confidence, reason, strings.Join(words, ", ")}
}
