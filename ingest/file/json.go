package file

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
)

// readJSON reads JSON Lines, or values that span lines: objects, an array, or objects that wrap an array.
func (f *reader) readJSON(head string) error {
	f.unseen = slices.Clone(f.options.Required)
	head = strings.TrimSpace(head)
	if strings.HasPrefix(head, "[") {
		return f.readValues(nil, true)
	}
	path, err := f.findWrapper()
	if err != nil {
		return err
	}
	if path != nil || head == "{" {
		return f.readValues(path, path != nil)
	}
	return f.text.eachLine(f.yieldObject)
}

// readValues reads the records of each of the file's values, at a path in it. Their Line is their number.
func (f *reader) readValues(path []string, inArray bool) error {
	values := json.NewDecoder(f.text.in)
	read := func() error { return f.readRecord(values) }
	if inArray {
		read = func() error { return f.readArray(values, path == nil) }
	}
	var err error
	for err == nil && values.More() {
		err = f.enter(values, path, read)
	}
	if err == nil {
		_, err = values.Token()
		if errors.Is(err, io.EOF) {
			return err
		}
	}
	if errors.Is(err, errNotUnicode) {
		return err
	}
	return fmt.Errorf("invalid JSON at record %d: %v", f.records+1, err) //nolint:errorlint // an EOF here is no proper end
}

// readArray refuses a second list of strings in a file, since lines such as ["a text", "its label"] are rows.
func (f *reader) readArray(values *json.Decoder, isOutermost bool) error {
	if opening, err := values.Token(); err != nil || opening != json.Delim('[') {
		return errors.Join(err, errOtherShape)
	}
	for values.More() {
		if err := f.readRecord(values); err != nil {
			return err
		}
	}
	if _, err := values.Token(); err != nil {
		return fmt.Errorf("the array is not closed: %w", err)
	}
	if isOutermost && values.More() {
		return errors.New("more follows the array: write one array, or an object on each line")
	}
	return nil
}

func (f *reader) readRecord(values *json.Decoder) error {
	var raw json.RawMessage
	if err := values.Decode(&raw); err != nil {
		return err
	}
	f.text.startRecord()
	return f.yieldObject(string(raw), f.records+1)
}

// yieldObject takes a bare string for a text.
func (f *reader) yieldObject(raw string, line int) error {
	if strings.HasPrefix(raw, `"`) {
		raw = "{" + string(record.AppendString(nil, f.decoder.TextNames()[0])) + ":" + raw + "}"
	}
	isFirst := f.names == nil && record.IsJSON(raw)
	if isFirst {
		f.hasTasks = isTask(gjson.Parse(raw))
	}
	var taskErr error
	if f.hasTasks && record.IsJSON(raw) {
		raw, taskErr = f.flattenTask(gjson.Parse(raw))
	}
	if isFirst {
		f.useNames(namesOf(gjson.Parse(raw)))
	}
	r := f.decoder.Object(raw, line)
	isUnreadable := r.Err != nil
	if isUnreadable && !r.HasText && strings.HasPrefix(raw, "{") && record.IsJSON(raw) {
		r.Err = fmt.Errorf("%w among %s: name the text's field with %s", r.Err, listNames(namesOf(gjson.Parse(raw))), f.flag("text-field"))
	}
	r.Err = cmp.Or(r.Err, taskErr)
	f.unseen = slices.DeleteFunc(f.unseen, func(field Field) bool { return record.Find(gjson.Parse(raw), field.Name).Exists() })
	if f.options.Rows {
		r.Row = f.rowOfObject(raw, isUnreadable)
	}
	return f.yield(r)
}

func namesOf(object gjson.Result) (names []string) {
	if !object.IsObject() {
		return nil
	}
	for name := range object.ForEach {
		names = append(names, name.Str)
	}
	return names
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
		f.objectTable = &record.Table{Names: append(namesOf(object), otherMembers), Separator: ','}
	}
	names := f.objectTable.Names
	cells := make([]string, len(names))
	var others []string
	for name, value := range object.ForEach {
		if i := slices.Index(names, name.Str); i >= 0 && name.Str != otherMembers {
			cells[i] = record.Scalar(&value)
		} else {
			others = append(others, name.Raw+":"+value.Raw)
		}
	}
	last := len(names) - 1
	switch {
	case names[last] != otherMembers: // Parquet's rows all have the same columns.
	case isBroken:
		cells[last] = raw
	case others != nil:
		cells[last] = "{" + strings.Join(others, ",") + "}"
	}
	return &record.Row{Table: f.objectTable, Cells: cells}
}
