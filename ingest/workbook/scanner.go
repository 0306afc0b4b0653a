package workbook

import (
	"bytes"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/xml"
)

// A scanner walks through the elements of one part. Names lose the prefix of their namespace.
type scanner struct {
	lexer *xml.Lexer

	// Of the element that next has entered.
	name                   []byte
	place, cellType, style string // its attributes r, t and s
	isEmpty                bool   // as in <c/>
	hasEnded               bool   // the part has, before the element did
}

func newScanner(part []byte) *scanner {
	return &scanner{lexer: xml.NewLexer(parse.NewInputBytes(slices.Clip(part)))} // The lexer appends to what has room.
}

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

// next enters the next element, at any depth. It reports false at the end of the one that is named parent.
func (s *scanner) next(parent string) bool {
	if s.isEmpty && string(s.name) == parent {
		s.isEmpty = false
		return false
	}
	for {
		kind, _ := s.lexer.Next()
		switch kind {
		case xml.ErrorToken:
			s.hasEnded = true
			return false
		case xml.EndTagToken:
			if string(localName(s.lexer.Text())) == parent {
				return false
			}
		case xml.StartTagToken:
			s.name = localName(s.lexer.Text())
			s.readAttributes()
			return true
		}
	}
}

func (s *scanner) readAttributes() {
	s.place = ""
	s.cellType = ""
	s.style = ""
	kind, _ := s.lexer.Next()
	for kind == xml.AttributeToken {
		value := bytes.Trim(s.lexer.AttrVal(), `"'`)
		switch string(s.lexer.Text()) {
		case "r":
			s.place = string(value)
		case "t":
			s.cellType = string(value)
		case "s":
			s.style = string(value)
		}
		kind, _ = s.lexer.Next()
	}
	s.isEmpty = kind == xml.StartTagCloseVoidToken
}

// skip goes to the end of the element that has been entered.
func (s *scanner) skip(name string) {
	for inside := true; inside; {
		inside = s.next(name)
	}
}

// content returns the text of an element that has none inside it.
func (s *scanner) content() string {
	var text strings.Builder
	for !s.isEmpty {
		kind, raw := s.lexer.Next()
		switch kind {
		case xml.TextToken:
			text.WriteString(html.UnescapeString(strings.ReplaceAll(string(raw), "\r\n", "\n")))
		case xml.CDATAToken:
			text.Write(s.lexer.Text())
		default:
			return text.String()
		}
	}
	return ""
}

// escaped is how a string holds a character that XML does not allow.
var escaped = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

// text joins the runs of a string up to the end of parent, without their phonetic readings.
func (s *scanner) text(parent string) string {
	var runs strings.Builder
	for s.next(parent) {
		switch string(s.name) {
		case "t":
			runs.WriteString(s.content())
		case "rPh":
			s.skip("rPh")
		}
	}
	if !strings.Contains(runs.String(), "_x") {
		return runs.String()
	}
	return escaped.ReplaceAllStringFunc(runs.String(), func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16) // It is hexadecimal digits.
		return string(rune(code))
	})
}

func sharedStrings(part []byte) (all []string) {
	s := newScanner(part)
	for s.next("sst") {
		if string(s.name) == "si" {
			all = append(all, s.text("si"))
		}
	}
	return all
}
