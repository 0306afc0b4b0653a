package file

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
)

// readJSON reads JSON Lines, or objects that span lines.
func (f *reader) readJSON(head string) error {
	inArray := record.StartsArray(head)
	if inArray || strings.TrimSpace(head) == "{" {
		return f.readValues(inArray)
	}
	return f.text.eachLine(f.yieldObject)
}

// readValues reads objects that span lines, alone or in an array. Their Line is their number.
func (f *reader) readValues(inArray bool) error {
	values := json.NewDecoder(f.text.in)
	if inArray {
		if _, err := values.Token(); err != nil {
			return err
		}
	}
	count := 0
	for values.More() {
		count++
		var raw json.RawMessage
		if err := values.Decode(&raw); err != nil {
			return fmt.Errorf("record %d: invalid JSON: %v", count, err) //nolint:errorlint // an EOF here is no proper end
		}
		if err := f.yieldObject(string(raw), count); err != nil {
			return err
		}
		f.text.startRecord()
	}
	if inArray {
		if _, err := values.Token(); err != nil {
			return fmt.Errorf("the array is not closed after record %d", count)
		}
	}
	if _, err := values.Token(); err != nil {
		return err // It is io.EOF if nothing follows.
	}
	return fmt.Errorf("invalid JSON after record %d", count)
}

func (f *reader) yieldObject(raw string, line int) error {
	r := f.decoder.Object(raw, line)
	if f.options.Rows {
		r.Row = f.rowOfObject(raw, r.Err != nil)
	}
	return f.yield(r)
}

// otherMembers is the last column. It holds the members that the file's first object did not have, or all of a record that
// could not be read.
const otherMembers = "other_fields"

// rowOfObject puts an object's members into the columns of the file's first object.
func (f *reader) rowOfObject(raw string, isBroken bool) *record.Row {
	var object gjson.Result
	if !isBroken {
		object = gjson.Parse(raw)
	}
	if f.objectTable == nil {
		f.objectTable = tableOfMembers(object)
	}
	names := f.objectTable.Names
	last := len(names) - 1
	cells := make([]string, len(names))
	var others []string
	for name, value := range object.ForEach {
		if i := slices.Index(names[:last], name.Str); i >= 0 {
			cells[i] = record.Scalar(&value)
		} else {
			others = append(others, name.Raw+":"+value.Raw)
		}
	}
	if isBroken {
		cells[last] = raw
	} else if others != nil {
		cells[last] = "{" + strings.Join(others, ",") + "}"
	}
	return &record.Row{Table: f.objectTable, Cells: cells}
}

func tableOfMembers(object gjson.Result) *record.Table {
	table := &record.Table{Separator: ','}
	for name := range object.ForEach {
		table.Names = append(table.Names, name.Str)
	}
	table.Names = append(table.Names, otherMembers)
	return table
}
