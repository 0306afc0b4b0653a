package record

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MostRecords is the most in one message, for a feed of so many labels. A result has a score for each.
func MostRecords(labels int) int { return min(100_000, 5_000_000/labels) }

// Formats of a message or file.
const (
	FormatAuto = "auto"
	FormatJSON = "json"
	FormatText = "text"
	FormatCSV  = "csv"
)

// A Parser splits messages into records. One goroutine uses it at a time.
type Parser struct {
	decoder *Decoder
	format  string
	Most    int // records in a message
}

// NewParser returns a parser of texts.
func NewParser(shape Shape, format string) *Parser {
	return &Parser{NewDecoder(shape, false), format, MostRecords(1)}
}

// NewSentParser returns a parser of what AppendRecord writes.
func NewSentParser() *Parser {
	p := NewParser(DefaultShape(), FormatAuto)
	p.decoder.names[passedField] = "fields"
	return p
}

// NewLabelParser returns a parser of true labels, which have a text or an id.
func NewLabelParser() *Parser {
	return &Parser{NewDecoder(DefaultShape(), true), FormatJSON, MostRecords(1)}
}

// Parse returns a message's records, those that could not be read included. A record without an id gets the message's,
// followed by its line if there are several.
func (p *Parser) Parse(data []byte, id string) []Record {
	records := p.split(strings.TrimPrefix(string(data), "\ufeff"))
	for i := range records {
		if r := &records[i]; r.ID == "" {
			if r.ID = id; len(records) > 1 {
				r.ID += "." + strconv.Itoa(r.Line)
			}
		}
	}
	return records
}

var (
	startsArray = regexp.MustCompile(`^\s*\[\s*\{\s*("|\}|$)`)
	// People also write "{hugs} see you soon".
	startsAside = regexp.MustCompile(`^\{[^":}]+\}+\s*[^\s{]`)
)

// StartsArray reports whether a text starts like an array of objects.
func StartsArray(s string) bool { return startsArray.MatchString(s) }

// LooksLikeJSON reports whether a text starts like an object, or an array of them.
func LooksLikeJSON(s string) bool {
	s = strings.TrimLeft(s, " \t\r\n")
	return strings.HasPrefix(s, "{") && (strings.HasPrefix(s, `{"`) || !startsAside.MatchString(s)) ||
		strings.HasPrefix(s, "[") && startsArray.MatchString(s)
}

func (p *Parser) split(body string) (records []Record) {
	refuse := func(err error) []Record { return []Record{{Line: 1, Err: err, Raw: body}} }
	if p.format == FormatText || p.format == FormatAuto && !LooksLikeJSON(body) && !p.hasRecordLine(body) {
		if !utf8.ValidString(body) {
			return refuse(errors.New("neither UTF-8 text nor JSON"))
		}
		return []Record{{Line: 1, Text: body, HasText: true}}
	}

	trimmed := strings.TrimSpace(body)
	first, _, several := strings.Cut(trimmed, "\n")
	switch {
	case strings.HasPrefix(trimmed, "[") && startsArray.MatchString(trimmed) && checkJSON(trimmed) == nil:
		gjson.Parse(trimmed).ForEach(func(_, item gjson.Result) bool {
			records = append(records, p.decoder.Object(item.Raw, len(records)+1))
			return len(records) <= p.Most
		})
	case !several || checkJSON(first) != nil && checkJSON(trimmed) == nil:
		return []Record{p.decoder.Object(trimmed, 1)}
	default:
		line := 0
		for raw := range strings.Lines(body) {
			line++
			if raw = strings.TrimSpace(raw); raw != "" && len(records) <= p.Most {
				records = append(records, p.decoder.Object(raw, line))
			}
		}
	}
	if len(records) > p.Most {
		return refuse(fmt.Errorf("more than %d records in one message", p.Most))
	}
	return records
}

// hasRecordLine tells JSON Lines whose first line is damaged from a text of several lines.
func (p *Parser) hasRecordLine(body string) bool {
	if !strings.Contains(body, "\n{") {
		return false
	}
	records, others := 0, 0
	for line := range strings.Lines(body) {
		if line[0] == '{' && p.decoder.Object(line, 0).Err == nil {
			records++
		} else if strings.TrimSpace(line) != "" {
			others++
		}
	}
	return records >= others
}
