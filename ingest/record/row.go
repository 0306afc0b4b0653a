package record

import "github.com/tidwall/gjson"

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

// Row reads one row of a table. columns has the place of each of Names, or -1.
func (d *Decoder) Row(cells []string, columns []int, line int) Record {
	clear(d.values)
	for field, column := range columns {
		if column >= 0 && column < len(cells) {
			d.values[field] = gjson.Result{Type: gjson.String, Str: cells[column]}
		}
	}
	record := d.assemble(line)
	// A row cannot leave out its text's cell, so beside an id an empty one means no text.
	if d.byID && record.Text == "" && record.ID != "" {
		record.HasText = false
	}
	return record
}
