package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
)

// An API's reply wraps its records, as in {"data": [...], "meta": ...}. The file's first value shows where they are.

var startsStrings = regexp.MustCompile(`^\s*\[\s*"`)

// isListOfStrings tells ["a", "b"] from a line such as ["sic"] he said. The head may be cut short.
func isListOfStrings(head string) bool {
	if !startsStrings.MatchString(head) {
		return false
	}
	rest, isWhole := afterFirstValue(head)
	if isWhole {
		return strings.TrimSpace(rest) == ""
	}
	return len(head) == bufferBytes || !strings.Contains(head, "]")
}

// afterFirstValue returns what follows the JSON value that a text starts with, if that is whole.
func afterFirstValue(head string) (rest string, isWhole bool) {
	values := json.NewDecoder(strings.NewReader(head))
	if values.Decode(new(json.RawMessage)) != nil {
		return "", false
	}
	return head[values.InputOffset():], true
}

// textOf returns the first of the text's fields that an object has. The object may be cut short.
func (f *reader) textOf(object gjson.Result) (found gjson.Result) {
	for _, name := range f.decoder.TextNames() {
		found = record.Find(object, name)
		if found.Exists() {
			break
		}
	}
	return found
}

// usualWrappers are the members that hold records even if those lack the text's field, or are bare strings.
var usualWrappers = []string{"data", "records", "results", "rows", "items", "texts", "messages", "documents", "sentences", "inputs"}

// pathToRecords returns the members that lead to the list of records, or nil if the object is a record itself.
func (f *reader) pathToRecords(object gjson.Result, depth int) []string {
	const deepest = 3
	if f.textOf(object).Exists() || isTask(object) || depth == deepest {
		return nil
	}
	var usual []string
	for key, value := range object.ForEach {
		if value.IsObject() {
			if inner := f.pathToRecords(value, depth+1); inner != nil {
				return append([]string{key.Str}, inner...)
			}
		}
		if !value.IsArray() || key.Str == "annotations" {
			continue
		}
		first := value.Get("0")
		if first.IsObject() && (f.textOf(first).Exists() || isTask(first)) {
			return []string{key.Str}
		}
		if usual == nil && slices.Contains(usualWrappers, key.Str) && (first.IsObject() || first.Type == gjson.String) {
			usual = []string{key.Str}
		}
	}
	return usual
}

// findWrapper reads ahead until the first object has shown what it is.
func (f *reader) findWrapper() (path []string, err error) {
	head, err := f.text.peekUntil(func(head string) bool {
		_, isWhole := afterFirstValue(head)
		return isWhole || f.textOf(gjson.Parse(head)).Type == gjson.String
	})
	if err != nil {
		return nil, err
	}
	first := gjson.Parse(head)
	if text := f.textOf(first); text.IsArray() && text.Get("1").Exists() {
		return nil, f.checkParagraphs()
	}
	return f.pathToRecords(first, 0), nil
}

// checkParagraphs is for a first object whose text is a list. Among other records that is one text's paragraphs. Alone it is
// rather a table by columns.
func (f *reader) checkParagraphs() error {
	hasSecondValue := func(head string) bool {
		rest, _ := afterFirstValue(head)
		return strings.TrimSpace(rest) != ""
	}
	head, err := f.text.peekUntil(hasSecondValue)
	if err != nil || hasSecondValue(head) {
		return err
	}
	return fmt.Errorf(`%s is a list in the file's only object: write an object for each text, as pandas does with orient="records"`,
		f.decoder.QuotedTextNames())
}

var errOtherShape = errors.New("its records are not where those of the first value are")

// enter reads an object, and calls inside when the decoder stands before the value at a path. It skips the other members.
func (f *reader) enter(values *json.Decoder, path []string, inside func() error) error {
	if len(path) == 0 {
		return inside()
	}
	if opening, err := values.Token(); err != nil || opening != json.Delim('{') {
		return errors.Join(err, errOtherShape)
	}
	for values.More() {
		key, err := values.Token()
		if err != nil {
			return err
		}
		if key == path[0] {
			err = f.enter(values, path[1:], inside)
		} else {
			err = f.skipMember(values, key)
		}
		if err != nil {
			return err
		}
		f.text.startRecord()
	}
	_, err := values.Token()
	return err
}

// skipMember says so if the member has records too, as "test" may beside "train".
func (f *reader) skipMember(values *json.Decoder, key json.Token) error {
	var raw json.RawMessage
	if err := values.Decode(&raw); err != nil {
		return err
	}
	value := gjson.ParseBytes(raw)
	if value.IsArray() && f.textOf(value.Get("0")).Exists() {
		f.note("the records under %.40q were not read, but only those of the first such list", key)
	}
	return nil
}
