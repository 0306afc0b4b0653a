// Package record reads records out of messages and rows, and writes their results. It knows nothing of models.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Record is one text, or one true label, as it came in.
type Record struct {
	ID, Text, Label, Target, Time, Domain string
	// HasText tells an empty text from none, which a label by id may have.
	HasText bool
	// Explain asks for the words behind the result.
	Explain bool
	// IsNew says that the sender means the label as one that the feed does not have yet.
	IsNew bool
	// Fields holds the members of a JSON object: what is passed through to the result.
	Fields []byte
	// Row is set if FileOptions ask for it.
	Row *Row

	Line int    // in its file or message, from 1
	Err  error  // why it could not be read
	Raw  string // what could not be read
}

// ErrorIn returns Err with its place in a file, or nil.
func (r *Record) ErrorIn(file string) error {
	if r.Err == nil {
		return nil
	}
	return fmt.Errorf("%s: line %d: %w", file, r.Line, r.Err)
}

// A Shape says where a record's parts are. A name matches in any letter case, and a dot steps into an object or array.
type Shape struct {
	Text   []string `toml:"text"` // joined in this order; a record needs one of them
	HTML   []string `toml:"html"` // those of Text that hold HTML
	ID     string   `toml:"id"`
	Target string   `toml:"target"`
	Keep   []string `toml:"keep"` // passed through to the result

	Label string `toml:"label"`
	Time  string `toml:"time"`
	Dates string `toml:"dates"` // DayFirst or MonthFirst, for those that could be either

	Domain string `toml:"-"`
}

// DefaultShape is {"id", "text", "label", "time", "target", "domain"}.
func DefaultShape() Shape {
	return Shape{Text: []string{"text"}, ID: "id", Label: "label", Time: "time", Target: "target", Domain: "domain"}
}

// A Decoder turns values into records. It serves JSON objects and rows of a table alike.
type Decoder struct {
	names  []string // the single fields, then Text, then Keep
	html   []bool   // by Text
	values []gjson.Result
	byID   bool // a record may have an id in place of a text
	dates  string
}

// The places of the single fields among a decoder's names. The five that hold strings come first.
const (
	explainField = 5 + iota
	newField
	passedField
	singleFields
)

// NewDecoder returns one for a shape. With byID, a record may have an id in place of a text.
func NewDecoder(shape Shape, byID bool) *Decoder {
	d := &Decoder{names: []string{shape.ID, shape.Label, shape.Target, shape.Time, shape.Domain, "explain", "new", ""}, byID: byID, dates: shape.Dates}
	d.names = append(append(d.names, shape.Text...), shape.Keep...)
	for _, name := range shape.Text {
		isHTML := false
		for _, html := range shape.HTML {
			isHTML = isHTML || html == name
		}
		d.html = append(d.html, isHTML)
	}
	d.values = make([]gjson.Result, len(d.names))
	return d
}

// TextNames lists the fields that make up the text.
func (d *Decoder) TextNames() []string { return d.names[singleFields:][:len(d.html)] }

// Object reads one JSON object.
func (d *Decoder) Object(raw string, line int) Record {
	if err := checkJSON(raw); err != nil {
		return Record{Line: line, Err: err, Raw: raw}
	}
	object := gjson.Parse(raw)
	if !object.IsObject() {
		return Record{Line: line, Err: errors.New("not a JSON object"), Raw: raw}
	}
	clear(d.values)
	object.ForEach(func(key, value gjson.Result) bool {
		for i, name := range d.names {
			if len(name) >= len(key.Str) {
				follow(&d.values[i], name, key.Str, &value)
			}
		}
		return true
	})
	record := d.record(line)
	if record.Err != nil {
		record.Raw = raw
	}
	return record
}

// follow sets found if a member lies on the path. An exact match of the name wins over another letter case.
func follow(found *gjson.Result, path, key string, value *gjson.Result) {
	head, rest := path[:len(key)], path[len(key):]
	if rest != "" && rest[0] != '.' || path == "" || head != key && (found.Exists() || !strings.EqualFold(head, key)) {
		return
	}
	if rest == "" {
		*found = *value
		return
	}
	var inner gjson.Result
	if value.IsObject() || value.IsArray() {
		value.ForEach(func(key, value gjson.Result) bool {
			if name := key.String(); len(name) < len(rest) {
				follow(&inner, rest[1:], name, &value)
			}
			return true
		})
	}
	if inner.Exists() {
		*found = inner
	}
}

// checkJSON uses gjson's quick check where that cannot recurse deeply. The standard library refuses more than
// 10,000 levels, and says what is wrong.
func checkJSON(raw string) error {
	const shallow = 1000
	if (len(raw) < shallow || strings.Count(raw, "{")+strings.Count(raw, "[") < shallow) && gjson.Valid(raw) {
		return nil
	}
	if err := json.Unmarshal([]byte(raw), new(json.RawMessage)); err != nil {
		return fmt.Errorf("invalid JSON: %w", err)
	}
	return nil
}

// record assembles the values.
func (d *Decoder) record(line int) Record {
	r := Record{Line: line, Explain: d.values[explainField].Type == gjson.True, IsNew: d.values[newField].Type == gjson.True}
	if passed := &d.values[passedField]; passed.IsObject() {
		members := strings.ToValidUTF8(passed.Get("@ugly").Raw, "\ufffd")
		r.Fields = append(r.Fields, members[1:len(members)-1]...)
	}
	for i, field := range [explainField]*string{&r.ID, &r.Label, &r.Target, &r.Time, &r.Domain} {
		if value := &d.values[i]; value.Exists() {
			*field = strings.TrimSpace(Scalar(value))
		}
	}
	if d.dates != "" {
		r.Time, _ = yearFirst(r.Time, d.dates) // With an order it cannot fail.
	}
	for i, name := range d.TextNames() {
		value := &d.values[singleFields+i]
		if !value.Exists() {
			continue
		}
		part, ok := textOf(value)
		if !ok {
			r.Err = fmt.Errorf("%q holds an object where text is expected: name the field inside it", name)
		}
		if d.html[i] {
			part = htmlText(part)
		}
		if r.HasText = true; r.Text != "" && part != "" {
			r.Text += "\n"
		}
		r.Text += part
	}
	if !r.HasText && (!d.byID || r.ID == "") {
		r.Err = fmt.Errorf("no %s field", d.QuotedTextNames())
	}
	for i := singleFields + len(d.html); i < len(d.names); i++ {
		if value := &d.values[i]; value.Exists() {
			r.Fields = append(AppendString(appendComma(r.Fields), d.names[i]), ':')
			if value.Type == gjson.String {
				r.Fields = AppendString(r.Fields, value.Str)
			} else { // on one line
				r.Fields = append(r.Fields, strings.ToValidUTF8(value.Get("@ugly").Raw, "\ufffd")...)
			}
		}
	}
	return r
}

// Scalar keeps a number as it was written, so that a long id loses no digit.
func Scalar(value *gjson.Result) string {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return value.Str
	}
	return value.Raw
}

// textOf accepts a scalar, or an array of them as paragraphs.
func textOf(value *gjson.Result) (text string, ok bool) {
	if value.Type != gjson.JSON {
		return Scalar(value), true
	}
	var parts []string
	for _, item := range value.Array() {
		if item.Type == gjson.JSON {
			return "", false
		}
		parts = append(parts, Scalar(&item))
	}
	return strings.Join(parts, "\n"), true
}

// QuotedTextNames lists the same for a message.
func (d *Decoder) QuotedTextNames() string {
	names := d.TextNames()
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = strconv.Quote(name)
	}
	return strings.Join(parts, " or ")
}
