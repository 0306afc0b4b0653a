package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Decoder turns values into records. It serves JSON objects and rows of a table alike.
type Decoder struct {
	names  []string       // the single fields, then Shape.Text, then Shape.Keep, then Shape.LabelColumns
	values []gjson.Result // of the record at hand, one for each name
	isHTML []bool         // one for each of Shape.Text
	byID   bool           // a record may have an id in place of a text
	shape  Shape

	scanner scanner
}

// The places of the single fields among a decoder's names.
const (
	idField = iota
	labelField
	targetField
	timeField
	domainField
	explainField
	newField
	alsoField
	notField
	sampleField
	passedField // an object whose members all go to the result
	singleFields
)

// NewDecoder returns one for a shape. With byID, a record may have an id in place of a text.
func NewDecoder(shape Shape, byID bool) *Decoder {
	shape = shape.withoutOverlaps()
	singles := [singleFields]string{
		idField:      shape.ID,
		labelField:   shape.Label,
		targetField:  shape.Target,
		timeField:    shape.Time,
		domainField:  shape.Domain,
		explainField: "explain",
		newField:     "new",
	}
	if shape.MultiLabel {
		singles[alsoField] = "also"
		singles[notField] = "not"
	}
	if byID { // Only true labels are read so.
		singles[sampleField] = "sample"
	}
	d := &Decoder{byID: byID, shape: shape}
	d.names = slices.Concat(singles[:], shape.Text, shape.Keep, shape.LabelColumns)
	d.values = make([]gjson.Result, len(d.names))
	for _, name := range shape.Text {
		d.isHTML = append(d.isHTML, slices.Contains(shape.HTML, name))
	}
	return d
}

// Names lists the fields or columns that the decoder looks for.
func (d *Decoder) Names() []string { return d.names }

// TextNames lists the fields that make up the text.
func (d *Decoder) TextNames() []string { return d.names[singleFields:d.firstKeptField()] }

func (d *Decoder) firstKeptField() int { return singleFields + len(d.isHTML) }

// QuotedTextNames lists the text's fields for an error message.
func (d *Decoder) QuotedTextNames() string {
	var quoted []string
	for _, name := range d.TextNames() {
		quoted = append(quoted, strconv.Quote(name))
	}
	return strings.Join(quoted, " or ")
}

// Object reads one JSON object.
func (d *Decoder) Object(raw string, line int) Record {
	if !d.scanner.scanObject(raw) {
		return Record{Line: line, Err: whyNoObject(raw), Raw: raw}
	}
	clear(d.values)
	for _, m := range d.scanner.members {
		key := m.name.text()
		for i, name := range d.names {
			if startsWithStepOf(name, len(key)) && isOnPath(&d.values[i], name, key) {
				follow(&d.values[i], name[len(key):], m.value.parsed())
			}
		}
	}
	record := d.assemble(line)
	if record.Err != nil {
		record.Raw = raw
	}
	return record
}

// startsWithStepOf reports whether a path such as "mail.subject" ends, or has a dot, after so many bytes.
func startsWithStepOf(path string, length int) bool {
	if len(path) > length {
		return path[length] == '.'
	}
	return len(path) == length && path != ""
}

// isOnPath reports whether a member lies on a path, which starts with a step as long as the member's key. Another letter case
// does not replace what was found before.
func isOnPath(found *gjson.Result, path, key string) bool {
	step := path[:len(key)]
	return step == key || !found.Exists() && strings.EqualFold(step, key)
}

// follow sets found to what a member's value has at the rest of a path, which is empty or starts with a dot.
func follow(found *gjson.Result, rest string, value gjson.Result) {
	if rest != "" {
		value = lookInside(&value, rest[1:])
	}
	if value.Exists() {
		*found = value
	}
}

// Find returns what an object has under a name, as Object would read it.
func Find(object gjson.Result, name string) gjson.Result { return lookInside(&object, name) }

// lookInside returns what lies at a path in an object or array.
func lookInside(parent *gjson.Result, path string) (found gjson.Result) {
	if !parent.IsObject() && !parent.IsArray() {
		return found
	}
	parent.ForEach(func(key, value gjson.Result) bool {
		name := key.String() // In an array it is the index.
		if startsWithStepOf(path, len(name)) && isOnPath(&found, path, name) {
			follow(&found, path[len(name):], value)
		}
		return true
	})
	return found
}

// assemble makes a record of d.values.
func (d *Decoder) assemble(line int) (r Record) {
	r.Line = line
	r.ID = d.trimmed(idField)
	r.Target = d.trimmed(targetField)
	r.Time = d.trimmed(timeField)
	r.Domain = d.trimmed(domainField)
	r.Explain = d.values[explainField].Type == gjson.True
	r.IsNew = d.values[newField].Type == gjson.True
	r.Fields = d.passedThrough()
	if sample := &d.values[sampleField]; sample.IsObject() {
		r.Sample = onOneLine(sample)
	}
	if d.shape.Dates != "" {
		r.Time, _ = yearFirst(r.Time, d.shape.Dates) // With an order it cannot fail.
	}
	d.readLabels(&r)
	d.joinText(&r)
	idSuffices := d.byID && r.ID != ""
	if !r.HasText && !idSuffices {
		r.Err = fmt.Errorf("no %s field", d.QuotedTextNames())
	}
	return r
}

// trimmed returns a single field as a string, which is empty if the record lacks it.
func (d *Decoder) trimmed(field int) string {
	value := &d.values[field]
	if !value.Exists() {
		return ""
	}
	return strings.TrimSpace(Scalar(value))
}

// joinText gives a record the text of its text fields, with a line break between them.
func (d *Decoder) joinText(r *Record) {
	for i, name := range d.TextNames() {
		value := &d.values[singleFields+i]
		if !value.Exists() {
			continue
		}
		r.HasText = true
		part, ok := textOf(value)
		if !ok {
			r.Err = fmt.Errorf("%q holds an object where text is expected: name the field inside it", name)
		}
		if d.isHTML[i] {
			part = HTMLText(part)
		}
		if r.Text == "" {
			r.Text = part
		} else if part != "" {
			r.Text += "\n" + part
		}
	}
}

// textOf accepts a scalar, or an array of them as paragraphs.
func textOf(value *gjson.Result) (text string, ok bool) {
	if value.Type != gjson.JSON {
		return Scalar(value), true
	}
	var paragraphs []string
	for _, item := range value.Array() {
		if item.Type == gjson.JSON {
			return "", false
		}
		paragraphs = append(paragraphs, Scalar(&item))
	}
	return strings.Join(paragraphs, "\n"), true
}

// passedThrough returns the members that go to the result unchanged, or nil.
func (d *Decoder) passedThrough() (members []byte) {
	if passed := &d.values[passedField]; passed.IsObject() {
		object := onOneLine(passed)
		members = append(members, object[1:len(object)-1]...) // without its braces
	}
	for i := d.firstKeptField(); i < d.firstKeptField()+len(d.shape.Keep); i++ {
		value := &d.values[i]
		if !value.Exists() {
			continue
		}
		members = appendName(members, d.names[i])
		if value.Type == gjson.String {
			members = AppendString(members, value.Str)
		} else {
			members = append(members, onOneLine(value)...)
		}
	}
	return members
}
