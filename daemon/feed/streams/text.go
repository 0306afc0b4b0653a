package streams

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
)

// A Text is one that is to be forgotten.
type Text string

// Is reports whether a record's text is this one. As with a true label, letter case and white space do not count.
func (t Text) Is(other string) bool {
	own := string(t)
	for {
		var ownWord, otherWord string
		ownWord, own = nextWord(own)
		otherWord, other = nextWord(other)
		if ownWord == "" || !strings.EqualFold(ownWord, otherWord) {
			return ownWord == "" && otherWord == ""
		}
	}
}

func nextWord(s string) (word, rest string) {
	s = strings.TrimLeftFunc(s, unicode.IsSpace)
	if end := strings.IndexFunc(s, unicode.IsSpace); end >= 0 {
		return s[:end], s[end:]
	}
	return s, ""
}

// IsWithin reports whether the text stands somewhere in another, and is too long to do so by chance.
func (t Text) IsWithin(other string) bool {
	const longEnough = 8
	trimmed := strings.TrimSpace(string(t))
	return len(trimmed) >= longEnough && strings.Contains(other, trimmed)
}

// IsIn reports whether data has the text as a whole: as all of it, as a string of JSON, or within a line of broken JSON, where
// nothing tells its ends.
func (t Text) IsIn(data []byte) bool {
	const levels = 2 // A dead letter holds JSON as a string, and that may hold more.
	return t.isIn(string(data), levels)
}

func (t Text) isIn(data string, levels int) bool {
	if t.Is(data) {
		return true
	}
	for line := range strings.Lines(data) {
		if t.IsWithin(line) && strings.ContainsAny(line, "{}") && !json.Valid([]byte(line)) {
			return true
		}
	}
	for opening := strings.IndexByte(data, '"'); opening >= 0 && levels >= 0; opening = strings.IndexByte(data, '"') {
		quoted := gjson.Parse(data[opening:])
		if t.isIn(quoted.Str, levels-1) {
			return true
		}
		data = data[min(len(data), opening+max(1, len(quoted.Raw))):]
	}
	return false
}

func (t Text) isRecord(r record.Record) bool {
	if r.Err != nil {
		return t.IsIn([]byte(r.Raw))
	}
	return t.Is(r.Text) || t.Is(r.Label) || r.Fields != nil && t.IsIn(slices.Concat([]byte("{"), r.Fields, []byte("}")))
}
