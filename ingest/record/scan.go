package record

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A scanner checks JSON and finds an object's members in one pass. Most of a record is its text, which it passes over
// many bytes at a time. It accepts what the standard library accepts.
type scanner struct {
	rest         string
	depth        int
	members      []member // of the outermost object, if listsMembers
	listsMembers bool
	escapes      int // in all strings so far
}

// mostDepth is how many objects and arrays may lie within each other.
const mostDepth = 10_000

type member struct{ name, value written }

// written is a valid value, as it stands in the JSON.
type written struct {
	raw        string
	hasEscapes bool
}

// IsJSON reports whether a text is one valid value.
func IsJSON(raw string) bool {
	s := scanner{rest: raw}
	_, ok := s.value()
	return ok && s.isAtEnd()
}

// scanObject reports whether a text is one valid object, and lists its members.
func (s *scanner) scanObject(raw string) bool {
	*s = scanner{rest: raw, members: s.members[:0], listsMembers: true}
	return s.takeAfterSpace('{') && s.restOfList('}') && s.isAtEnd()
}

func (s *scanner) isAtEnd() bool {
	s.skipSpace()
	return s.rest == ""
}

func (s *scanner) skipSpace() {
	for s.rest != "" && isSpace[s.rest[0]] {
		s.rest = s.rest[1:]
	}
}

var isSpace = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}

// take passes over a byte, if it comes next.
func (s *scanner) take(c byte) bool {
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) takeAfterSpace(c byte) bool {
	s.skipSpace()
	return s.take(c)
}

func (s *scanner) takeWord(word string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, word)
	return found
}

func (s *scanner) value() (w written, ok bool) {
	s.skipSpace()
	start := s.rest
	escapesBefore := s.escapes
	switch {
	case s.take('"'):
		ok = s.restOfString()
	case s.take('{'):
		ok = s.restOfList('}')
	case s.take('['):
		ok = s.restOfList(']')
	default:
		ok = s.takeWord("true") || s.takeWord("false") || s.takeWord("null") || s.number()
	}
	return written{raw: start[:len(start)-len(s.rest)], hasEscapes: s.escapes > escapesBefore}, ok
}

// restOfList reads an object's members or an array's items, and the bracket that closes them.
func (s *scanner) restOfList(closing byte) bool {
	if s.depth == mostDepth {
		return false
	}
	if s.takeAfterSpace(closing) {
		return true
	}
	s.depth++
	for hasMore := true; hasMore; hasMore = s.takeAfterSpace(',') {
		first, ok := s.value()
		if !ok || closing == '}' && !s.restOfMember(first) {
			return false
		}
	}
	s.depth--
	return s.take(closing)
}

func (s *scanner) restOfMember(name written) bool {
	if name.raw[0] != '"' || !s.takeAfterSpace(':') {
		return false
	}
	value, ok := s.value()
	if s.listsMembers && s.depth == 1 {
		s.members = append(s.members, member{name, value})
	}
	return ok
}

func (s *scanner) number() bool {
	s.take('-')
	if !s.take('0') && !s.digits() {
		return false
	}
	if s.take('.') && !s.digits() {
		return false
	}
	if !s.take('e') && !s.take('E') {
		return true
	}
	if !s.take('+') {
		s.take('-')
	}
	return s.digits()
}

// digits passes over one or more.
func (s *scanner) digits() bool {
	n := 0
	for n < len(s.rest) && '0' <= s.rest[n] && s.rest[n] <= '9' {
		n++
	}
	s.rest = s.rest[n:]
	return n > 0
}

func (s *scanner) restOfString() bool {
	for {
		s.rest = s.rest[plainBytes(s.rest):]
		if s.take('"') {
			return true
		}
		_, size := escapeAt(s.rest)
		if size == 0 {
			return false
		}
		s.rest = s.rest[size:]
		s.escapes++
	}
}

// plainBytes counts the bytes before the first quote, backslash or control character.
func plainBytes(s string) int {
	n := 0
	for ; n+16 <= len(s); n += 16 {
		sixteen := []byte(s[n : n+16])
		low := specialBytes(binary.LittleEndian.Uint64(sixteen))
		high := specialBytes(binary.LittleEndian.Uint64(sixteen[8:]))
		if low|high == 0 {
			continue
		}
		if low != 0 {
			return n + bits.TrailingZeros64(low)/8
		}
		return n + 8 + bits.TrailingZeros64(high)/8
	}
	for n < len(s) && s[n] >= ' ' && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}

// specialBytes sets the high bit of the first of eight bytes that is not plain, and perhaps of later ones.
func specialBytes(chunk uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Taking c from an ASCII byte sets its high bit if it is below c. With bit 1 flipped, a quote lies just above the controls.
	quotesAndControls := chunk ^ 2*ones - (' '+1)*ones
	backslashes := chunk ^ '\\'*ones - ones
	return (quotesAndControls | backslashes) &^ chunk & highs
}

var escaped = [256]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escapeAt returns what the escape at the start of s stands for, and its size, which is 0 if there is no valid one.
func escapeAt(s string) (r rune, size int) {
	const unicodeSize = len(`\u0000`)
	switch {
	case len(s) < 2 || s[0] != '\\':
		return 0, 0
	case escaped[s[1]] != 0:
		return escaped[s[1]], 2
	case s[1] != 'u' || len(s) < unicodeSize:
		return 0, 0
	}
	code, err := strconv.ParseUint(s[2:unicodeSize], 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(code), unicodeSize
}

// text returns what a string stands for. Half of a surrogate pair becomes U+FFFD.
func (w written) text() string {
	rest := w.raw[1 : len(w.raw)-1]
	if !w.hasEscapes {
		return rest
	}
	var text strings.Builder
	text.Grow(len(rest))
	for {
		at := strings.IndexByte(rest, '\\')
		if at < 0 {
			text.WriteString(rest)
			return text.String()
		}
		text.WriteString(rest[:at])
		r, size := escapeAt(rest[at:])
		rest = rest[at+size:]
		if utf16.IsSurrogate(r) {
			second, secondSize := escapeAt(rest)
			r = utf16.DecodeRune(r, second)
			if r != utf8.RuneError {
				rest = rest[secondSize:]
			}
		}
		text.WriteRune(r)
	}
}

func (w written) parsed() gjson.Result {
	if w.raw[0] == '"' {
		return gjson.Result{Type: gjson.String, Raw: w.raw, Str: w.text()}
	}
	return gjson.Parse(w.raw)
}
