package record

import "github.com/tidwall/gjson"

// A Table is the header that the rows of a file share.
type Table struct {
	Names     []string
	Separator rune
	Kinds     []Kind // of each column, if the format knows them
}

// A Kind is what a column holds. Its cells are strings all the same.
type Kind int

// The kinds of column.
const (
	Text Kind = iota
	Boolean
	Integer
	Number
	Time // as in RFC 3339
)

// A Row is all that a file had for a record.
type Row struct {
	*Table
	Cells []string
}

// Row reads one row of a table. columns has the place of each of Names, or -1.
func (d *Decoder) Row(cells []string, columns []int, line int) Record {
	clear(d.values)
	for field, column := range columns {
		isOnlyForJSON := field == alsoField || field == notField
		if !isOnlyForJSON && column >= 0 && column < len(cells) {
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
