package file

import (
	"fmt"
	"strings"

	"labeltide/ingest/record"
)

// fastTextPrefix marks a word of a line as one of its labels.
const fastTextPrefix = "__label__"

// readLines takes each line for a text. Unless the format is plain text, fastText's labels are taken out of it.
func (f *reader) readLines(format string) error {
	if len(f.options.Required) > 0 {
		return fmt.Errorf("it is read as lines, which have no fields, so %s cannot apply", f.options.Required[0].Flag)
	}
	table := &record.Table{Names: []string{"text"}, Separator: ','}
	if format == FormatFastText {
		table.Names = append(table.Names, "label")
	}
	return f.text.eachLine(func(line string, number int) error {
		r := record.Record{Line: number, Text: line, HasText: true}
		var labels []string
		if format != record.FormatText && strings.Contains(line, fastTextPrefix) {
			r.Text, labels = splitFastText(line)
		}
		if labels != nil {
			f.decoder.SetLabels(&r, labels)
		}
		if f.options.Rows {
			cells := []string{r.Text, strings.Join(labels, " ")}
			r.Row = &record.Row{Table: table, Cells: cells[:len(table.Names)]}
		}
		return f.yield(r)
	})
}

func splitFastText(line string) (text string, labels []string) {
	var words []string
	for word := range strings.FieldsSeq(line) {
		if label, isLabel := strings.CutPrefix(word, fastTextPrefix); isLabel {
			labels = append(labels, label)
		} else {
			words = append(words, word)
		}
	}
	return strings.Join(words, " "), labels
}
