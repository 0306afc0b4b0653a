package text

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Append adds the tokens of s to doc.
//
// Text is normalised (NFKC) and lower-cased, and keeps its accents. A letter counts at most twice in a row, and
// common English endings are dropped. A hashtag
// is split at its capitals. Each emoji and emoticon is a word, every link is the word "http", and every mention is
// "@user". Scripts without spaces give each character and each pair of characters. Invalid UTF-8 separates words.
// Of a huge text it reads what Clip leaves.
func Append(doc Doc, s string) Doc {
	doc, _ = AppendWithKey(doc, s)
	return doc
}

// AppendWithKey also returns the Key of the tokens that it adds, which then costs next to nothing.
func AppendWithKey(doc Doc, s string) (Doc, uint64) {
	t := tokenizer{doc: doc, key: hashStart}
	t.run(s)
	return t.doc, t.key
}

// maxSpelling is the most bytes of a word that are spelled.
const maxSpelling = 200

// Spell returns the tokens of s, and how each is written there, in lower case. A spelling may share the memory of s.
func Spell(s string) (Doc, []string) {
	t := tokenizer{spelling: true}
	t.run(s)
	return t.doc, t.spellings
}

// Without returns a text, normalised, with some of its words taken out.
func Without(s string, isUnwanted func(Token) bool) string {
	var kept strings.Builder
	t := tokenizer{spelling: true}
	t.onPiece = func(rest string, n int) {
		piece := rest[:n]
		switch {
		case !slices.ContainsFunc(t.doc, isUnwanted):
		case len(t.doc) == 1:
			piece = " "
		default: // It is a hashtag, or a run of a script without spaces.
			piece = withoutSpellings(piece, t.doc, t.spellings, isUnwanted)
		}
		kept.WriteString(piece)
		if strings.HasPrefix(rest[n:], " ") { // The tokenizer passes over it.
			kept.WriteByte(' ')
		}
		t.doc = t.doc[:0]
		t.spellings = t.spellings[:0]
	}
	t.run(normalise(Clip(s)))
	return kept.String()
}

func withoutSpellings(piece string, doc Doc, spellings []string, isUnwanted func(Token) bool) string {
	var replacements []string
	listed := map[string]bool{}
	for i, token := range doc {
		if isUnwanted(token) && !listed[spellings[i]] {
			listed[spellings[i]] = true
			replacements = append(replacements, spellings[i], " ")
		}
	}
	return strings.NewReplacer(replacements...).Replace(strings.ToLower(piece))
}

type tokenizer struct {
	doc       Doc
	key       uint64
	pending   Token // flags for the next token
	spelling  bool
	spellings []string
	// If onPiece is set, it is called after the tokens of the first n bytes of rest have been added.
	onPiece func(rest string, n int)
}

// lower maps ASCII letters and digits to their lower case, and other bytes to zero.
var lower = func() (table [256]byte) {
	for c := range rune(utf8.RuneSelf) {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			table[c] = byte(unicode.ToLower(c))
		}
	}
	return table
}()

var (
	link    = tokenOf("http")
	mention = tokenOf("@user") | Stop
)

func (t *tokenizer) run(s string) {
	s = Clip(s)
	t.pending = Opens
	takesSeveral := isWide && !t.spelling
	for normalised := false; len(s) > 0; {
		if takesSeveral && (!normalised || startsWithASCII(s)) {
			s = t.readASCII(s)
			if s == "" {
				return
			}
		}
		n := t.readPiece(s, normalised)
		if n == 0 { // Most texts are ASCII, so normalising waits for the first byte that is not.
			s = normalise(s)
			normalised = true
		} else if t.onPiece != nil {
			t.onPiece(s, n)
		}
		s = s[n:]
		if len(s) > 0 && s[0] == ' ' {
			s = s[1:]
		}
	}
}

// readPiece reads what s starts with and returns its length, or 0 if s must be normalised first.
func (t *tokenizer) readPiece(s string, normalised bool) int {
	switch c := s[0]; {
	case lower[c] != 0:
		token, n := shortWord(s)
		if n == 0 {
			return t.word(s, normalised)
		}
		t.emit(token, s[:n])
		return n
	case c < utf8.RuneSelf:
		return t.punctuation(s, normalised)
	case normalised:
		return t.other(s)
	}
	return 0
}

func (t *tokenizer) emit(token Token, spelling string) {
	if t.spelling {
		t.spellings = append(t.spellings, strings.ToLower(Start(spelling, maxSpelling)))
	}
	t.key = mix(t.key, uint64(token.Bare()))
	if token.Is(negates | endsNegation) {
		t.doc = append(t.doc, token&^(negates|endsNegation)|t.pending&Opens)
		t.pending = 0
		if token.Is(negates) {
			t.pending = Negated | InNegation
		}
		return
	}
	passesOn := (token & Stop) * Negated // a stop word leaves the mark to the word after it
	t.doc = append(t.doc, token|t.pending&^passesOn)
	t.pending &= InNegation | passesOn
}

// closes has the bytes that end a word and cannot make it a link. "www." is left to word by its run of letters.
var closes = [256]bool{' ': true, ',': true, '.': true, '!': true, '?': true, '"': true, ')': true, '-': true, ';': true, '\n': true}

// shortWord reads most words, eight bytes at once and with hardly a branch: those of up to eight ASCII letters and digits,
// followed by plain punctuation. It returns the token that word would, or a length of 0.
func shortWord(s string) (token Token, n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if len(s) <= 8 {
		return 0, 0
	}
	raw := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
	chunk := raw | 0x20*ones
	letters := (chunk + (0x80-'a')*ones) &^ (chunk + (0x7f-'z')*ones)
	digits := (raw + (0x80-'0')*ones) &^ (raw + (0x7f-'9')*ones)
	n = bits.TrailingZeros64(^((letters|digits)&^raw)&highs) / 8
	first := func(n int) uint64 { return ^uint64(0) >> (uint(64-8*n) % 64) }
	chunk &= first(n)
	runs := (chunk ^ chunk>>8) | (chunk ^ chunk>>16) // has a zero byte where three are the same
	if !closes[s[n]] || (runs-ones)&^runs&highs&first(n) != 0 {
		return 0, 0
	}
	token = withFlags(finish(mix(hashStart, chunk)))
	if !token.Is(flags) {
		token = finish(mix(hashStart, chunk&first(n-ending(chunk>>(uint(8*n-24)%64), n))))
	}
	return token, n
}

// word reads the word at the start of s and returns its length, or 0 if s must be normalised first.
func (t *tokenizer) word(s string, normalised bool) int {
	var (
		space            [64]byte
		last, lastButOne rune
	)
	word, n := space[:0], 0
	for n < len(s) {
		r := rune(lower[s[n]])
		size := 1
		if r == 0 {
			if s[n] < utf8.RuneSelf && s[n] != '\'' {
				break
			} else if s[n] >= utf8.RuneSelf && !normalised {
				return 0
			}
			r, size = inWord(s[n:])
			if r == 0 {
				n += size
				break
			}
		}
		if (r^last)|(r^lastButOne) != 0 || r <= '9' {
			word = utf8.AppendRune(word, r)
		}
		last, lastButOne, n = r, last, n+size
	}
	if rest := s[n:]; strings.HasPrefix(rest, "://") || s[:n] == "www" && len(rest) > 2 && rest[0] == '.' {
		t.emit(link, "http")
		if end := strings.IndexFunc(rest, func(r rune) bool { return r <= ' ' || r >= utf8.RuneSelf }); end >= 0 {
			return n + end
		}
		return len(s)
	}
	token := withFlags(tokenOf(word))
	if end := len(word); !token.Is(flags) && end > 3 {
		if drop := ending(uint64(word[end-3])|uint64(word[end-2])<<8|uint64(word[end-1])<<16, end); drop > 0 {
			token = tokenOf(word[:end-drop])
		}
	}
	t.emit(token, s[:n])
	return n
}

// inWord returns the character that continues a word, when it is not plain ASCII. Where the word ends it returns
// zero, with the length of a possessive "'s".
func inWord(s string) (r rune, size int) {
	r, size = utf8.DecodeRuneInString(s)
	if r == '\'' || r == '’' {
		next, nextSize := utf8.DecodeRuneInString(s[size:])
		after, _ := utf8.DecodeRuneInString(s[size+nextSize:])
		switch {
		case (next == 's' || next == 'S') && !unicode.IsLetter(after):
			return 0, size + nextSize
		case unicode.IsLetter(next) && !unspaced(next):
			return '\'', size
		}
		return 0, 0
	}
	if isWordRune(r) && !unspaced(r) {
		return unicode.ToLower(r), size
	}
	return 0, 0
}

func isWordRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) && !decorates(r)
}

// punctuation reads what starts with an ASCII byte that is no letter or digit. Its result is like word's.
func (t *tokenizer) punctuation(s string, normalised bool) int {
	if s[0] == ' ' {
		return 1
	}
	if face, n := emoticon(s); n > 0 {
		t.pending &= Opens
		t.emit(tokenOf(face), face)
		return n
	}
	switch s[0] {
	case '!', '?':
		t.pending &= Opens
		t.emit(tokenOf(s[:1])|Stop, s[:1])
		t.pending = Opens
		return len(s) - len(strings.TrimLeft(s, s[:1]))
	case '.', '\n':
		if s[0] == '\n' || len(s) == 1 || s[1] < '0' || s[1] > '9' {
			t.pending = Opens
		}
	case ',', ';', ':', '(', ')':
		t.pending &= Opens
	case '@':
		n := 1
		for n < len(s) && (lower[s[n]] != 0 || s[n] == '_') {
			n++
		}
		if n > 1 {
			t.emit(mention, "@user")
		}
		return n
	case '#':
		return t.hashtag(s, normalised)
	}
	return 1
}

// hashtag reads all but the last part of "#NotMyDay". That part is then read as any word is.
func (t *tokenizer) hashtag(s string, normalised bool) int {
	from := 1
	for n := 2; n < len(s) && lower[s[1]] != 0 && lower[s[n]] != 0; n++ {
		if s[n-1] >= 'a' && s[n] != lower[s[n]] {
			from += t.word(s[from:n], normalised)
		}
	}
	return from
}

// emoticon recognises the common faces, and returns their usual spelling.
func emoticon(s string) (face string, n int) {
	switch {
	case strings.HasPrefix(s, "<3"):
		face = "<3"
		n = 2
	case s[0] == ':' || s[0] == ';' || s[0] == '=':
		n = 1
		if len(s) > 1 && (s[1] == '-' || s[1] == '\'') {
			n++
		}
		if n == len(s) {
			return "", 0
		}
		face = mouths[s[n]]
		n++
	}
	if face == "" || n < len(s) && lower[s[n]] != 0 {
		return "", 0
	}
	return face, n
}

var mouths = [256]string{')': ":)", ']': ":)", '(': ":(", '[': ":(", 'D': ":d", 'P': ":p", 'p': ":p", '/': ":/"}
