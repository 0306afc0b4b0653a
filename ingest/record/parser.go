package record

import (
	"errors"
	"fmt"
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
)

// A Parser splits messages into records. One goroutine uses it at a time.
type Parser struct {
	decoder *Decoder
	format  string
	Most    int // records in a message
}

// NewParser returns a parser of texts.
func NewParser(shape Shape, format string) *Parser {
	shape.IgnoresLabels = true
	return &Parser{decoder: NewDecoder(shape, false), format: format, Most: MostRecords(1)}
}

// NewSentParser returns a parser of what AppendRecord writes.
func NewSentParser() *Parser {
	p := NewParser(DefaultShape(), FormatAuto)
	p.decoder.names[passedField] = "fields"
	return p
}

// NewLabelParser returns a parser of true labels, which have a text or an id. It takes lists of labels, and gives
// a list of one as a Label.
func NewLabelParser() *Parser {
	shape := DefaultShape()
	shape.MultiLabel = true
	return &Parser{decoder: NewDecoder(shape, true), format: FormatJSON, Most: MostRecords(1)}
}

// Parse returns a message's records, those that could not be read included. A record without an id gets the message's,
// followed by its line if there are several.
func (p *Parser) Parse(data []byte, id string) []Record {
	body := strings.TrimPrefix(string(data), "\ufeff")
	records := p.split(body)
	for i := range records {
		if r := &records[i]; r.IsJudged && len(r.Labels) == 1 {
			*r = r.withOnly(r.Labels[0])
		}
		r := &records[i]
		if r.ID != "" {
			continue
		}
		r.ID = id
		if len(records) > 1 {
			r.ID += "." + strconv.Itoa(r.Line)
		}
	}
	return records
}

func (p *Parser) split(body string) []Record {
	if p.isPlainText(body) {
		if !utf8.ValidString(body) {
			return refused(body, errors.New("neither UTF-8 text nor JSON"))
		}
		return []Record{{Line: 1, Text: body, HasText: true}}
	}

	var records []Record
	trimmed := strings.TrimSpace(body)
	switch {
	case isArrayOfObjects(trimmed):
		records = p.splitArray(trimmed)
	case isOneValue(trimmed):
		return []Record{p.object(trimmed, 1)}
	default:
		records = p.splitLines(body)
	}
	if len(records) > p.Most {
		return refused(body, fmt.Errorf("more than %d records in one message", p.Most))
	}
	return records
}

// object reads one record. Like HTTP and files, it takes only UTF-8.
func (p *Parser) object(raw string, line int) Record {
	if !utf8.ValidString(raw) {
		return Record{Line: line, Err: errors.New("not UTF-8: convert it, or send the file with labeltide and --encoding"), Raw: raw}
	}
	return p.decoder.Object(raw, line)
}

// refused returns a whole message as one record that could not be read.
func refused(body string, cause error) []Record { return []Record{{Line: 1, Err: cause, Raw: body}} }

func (p *Parser) isPlainText(body string) bool {
	if p.format != FormatAuto {
		return p.format == FormatText
	}
	return !LooksLikeJSON(body) && !p.isMostlyRecords(body)
}

// isMostlyRecords tells JSON Lines whose first line is damaged from a text of several lines.
func (p *Parser) isMostlyRecords(body string) bool {
	if !strings.Contains(body, "\n{") {
		return false
	}
	var records, others int
	for line := range strings.Lines(body) {
		if line[0] == '{' && p.decoder.Object(line, 0).Err == nil {
			records++
		} else if strings.TrimSpace(line) != "" {
			others++
		}
	}
	return records >= others
}

func isArrayOfObjects(body string) bool {
	return strings.HasPrefix(body, "[") && StartsArray(body) && IsJSON(body)
}

// isOneValue tells one value, which may be spread over lines, from JSON Lines.
func isOneValue(body string) bool {
	firstLine, _, hasMoreLines := strings.Cut(body, "\n")
	if !hasMoreLines {
		return true
	}
	return !IsJSON(firstLine) && IsJSON(body)
}

// splitArray stops at the first record that is too many.
func (p *Parser) splitArray(array string) (records []Record) {
	gjson.Parse(array).ForEach(func(_, item gjson.Result) bool {
		records = append(records, p.object(item.Raw, len(records)+1))
		return len(records) <= p.Most
	})
	return records
}

// splitLines stops at the first record that is too many.
func (p *Parser) splitLines(body string) (records []Record) {
	number := 0
	for line := range strings.Lines(body) {
		number++
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		records = append(records, p.object(line, number))
		if len(records) > p.Most {
			break
		}
	}
	return records
}
