package streams

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/charmap"

	"labeltide/ingest/record"
)

// A Text is one that is to be forgotten.
type Text string

// Is reports whether a record's text is this one. As with a true label, letter case and white space do not count.
// Bytes that are not UTF-8 may be named by what they mean in Latin-1.
func (t Text) Is(other string) bool {
	return t.hasTheWordsOf(other) || !utf8.ValidString(other) && t.hasTheWordsOf(fromLatin1(other))
}

// fromLatin1 reads a string as Windows-1252, which is what is usually meant by that.
func fromLatin1(s string) string {
	decoded, _ := charmap.Windows1252.NewDecoder().String(s) // Every byte has a character.
	return decoded
}

func (t Text) hasTheWordsOf(other string) bool {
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
	return t.isIn(string(data), levels) || !utf8.Valid(data) && t.isIn(fromLatin1(string(data)), levels)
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

// Texts are all that one command is to forget: the forms of a text, or the texts that have shared an id.
type Texts []Text

// Has reports whether a record's text is one of them.
func (all Texts) Has(other string) bool {
	return slices.ContainsFunc(all, func(t Text) bool { return t.Is(other) })
}

// AnyIn reports whether data has one of them as a whole.
func (all Texts) AnyIn(data []byte) bool {
	return slices.ContainsFunc(all, func(t Text) bool { return t.IsIn(data) })
}

// AnyWithin reports whether one of them stands somewhere in another text.
func (all Texts) AnyWithin(other string) bool {
	return slices.ContainsFunc(all, func(t Text) bool { return t.IsWithin(other) })
}

// With returns them and another, unless that is blank or among them already.
func (all Texts) With(other string) Texts {
	if strings.TrimSpace(other) == "" || slices.Contains(all, Text(other)) {
		return all
	}
	return append(slices.Clip(all), Text(other))
}

func (all Texts) anyInRecord(r record.Record) bool {
	if r.Err != nil {
		return all.AnyIn([]byte(r.Raw))
	}
	return all.Has(r.Text) || slices.ContainsFunc(slices.Concat(r.AllLabels(), r.NotLabels), all.Has) ||
		r.Fields != nil && all.AnyIn([]byte(fieldsOf(&r)))
}

// fieldsOf returns the fields that are passed through, as they stand in the record's result.
func fieldsOf(r *record.Record) string { return "{" + string(r.Fields) + "}" }
