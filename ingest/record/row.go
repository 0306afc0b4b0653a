package record

import (
	"github.com/tidwall/gjson"
)

// A Table is the header that the rows of a file share.
type Table struct {
	Names     []string
	Separator rune
}

// A Row is all that a file had for a record.
type Row struct {
	*Table
	Cells []string
}

// Names lists the columns that the decoder looks for.
func (d *Decoder) Names() []string { return d.names }

// Row reads one row of a table. columns has the place of each of Names, or -1.
func (d *Decoder) Row(cells []string, columns []int, line int) Record {
	for i, at := range columns {
		d.values[i] = gjson.Result{}
		if at >= 0 && at < len(cells) {
			d.values[i] = gjson.Result{Type: gjson.String, Str: cells[at]}
		}
	}
	record := d.record(line)
	if d.byID && record.Text == "" && record.ID != "" {
		record.HasText = false
	}
	return record
}
