package text

import "slices"

// Where the processor can, findPieces reads ASCII text eight pieces at a time. A piece is a word, as its token, or a byte
// of punctuation that has an effect, as one of the marks below. It leaves what is rare to the tokenizer, as a hard piece:
// a word with an apostrophe, three equal letters in a row or more than 16 bytes, a link, and the point in a number.
const (
	endsClause   Token = 0x40
	endsSentence Token = 0x80
	hard               = endsClause | endsSentence
)

// marks has the piece that each byte of punctuation is, or zero.
var marks = [128]byte{
	',': byte(endsClause), '(': byte(endsClause), ')': byte(endsClause),
	'.': byte(endsSentence), '\n': byte(endsSentence),
	'!': byte(hard), '?': byte(hard), '@': byte(hard), '#': byte(hard),
	':': byte(hard), ';': byte(hard), '=': byte(hard), '<': byte(hard), // These may start an emoticon.
}

// mostPieces is how many are found at once. The last round may add seven more.
const mostPieces = 120

// pieces are the next ones of a text.
type pieces struct {
	tokens [mostPieces + 8]Token
	starts [mostPieces + 8]uint64 // in the text
	count  int
	read   int // bytes, which may be more than the text has
}

// find takes the first pieces of a text that is not empty. It stops soon after a byte beyond ASCII.
func (p *pieces) find(s string) {
	listed := (*uint64)(&english.slots[0])
	p.count, p.read = findPieces((*uint64)(&p.tokens[0]), &p.starts[0], mostPieces, s, &lower[0], &marks[0], listed, english.spread)
}

// A move is what a piece does, given the pending flags.
type move struct {
	flags   uint8 // of its token
	pending uint8 // after it
	tokens  uint8 // that it adds: one, or none
	_       uint8
}

// moves has the move for each piece's flags joined with those that are pending, so that no branch depends on either.
var moves = func() (table [flags + 1]move) {
	const pendingFlags = Opens | Negated | InNegation
	for both := range flags + 1 {
		t := tokenizer{pending: both & pendingFlags}
		switch piece := both &^ pendingFlags; piece {
		case endsClause:
			t.punctuation(",", true)
		case endsSentence:
			t.punctuation(".", true)
		default:
			t.emit(piece, "")
			table[both] = move{flags: uint8(t.doc[0]), tokens: 1}
		}
		table[both].pending = uint8(t.pending)
	}
	return table
}()

// startsWithASCII reports whether a text starts with enough of that to repay a call of readASCII.
func startsWithASCII(s string) bool {
	const highs = 0x8080808080808080
	return len(s) >= 24 && (eightBytes(s)|eightBytes(s[8:])|eightBytes(s[16:]))&highs == 0
}

// readASCII reads a text up to the first piece that needs more than ASCII, and returns the rest.
func (t *tokenizer) readASCII(s string) string {
	var p pieces
	for s != "" {
		p.find(s)
		done := 0 // bytes that were read as hard pieces, or before those
		for next := t.addPlain(p.tokens[:p.count]); next < p.count; next += t.addPlain(p.tokens[next:p.count]) {
			start := int(p.starts[next])
			n, isASCII := t.readHard(s[start:])
			done = start + n
			if !isASCII {
				return s[done:]
			}
			for next < p.count && int(p.starts[next]) < done {
				next++
			}
		}
		s = s[min(len(s), max(done, p.read)):]
	}
	return ""
}

// addPlain takes the pieces before the first hard one, and returns their number.
func (t *tokenizer) addPlain(pieces []Token) (taken int) {
	t.doc = slices.Grow(t.doc, len(pieces))
	doc := t.doc[:cap(t.doc)]
	length := len(t.doc)
	pending := uint8(t.pending)
	key := t.key
	for ; taken < len(pieces) && uint8(pieces[taken]) != uint8(hard); taken++ {
		piece := pieces[taken]
		move := &moves[uint8(piece)|pending]
		doc[length] = piece.Bare() | Token(move.flags)
		length += int(move.tokens)
		pending = move.pending
		withPiece := mix(key, uint64(piece.Bare()))
		if move.tokens > 0 { // It compiles to no branch.
			key = withPiece
		}
	}
	t.key = key
	t.doc = doc[:length]
	t.pending = Token(pending)
	return taken
}

// readHard reads a hard piece, and on to the end of a word, as after a hashtag. It stops early where it needs more than ASCII.
func (t *tokenizer) readHard(s string) (read int, isASCII bool) {
	for {
		n := t.readPiece(s[read:], false)
		if n == 0 {
			return read, false
		}
		read += n
		if read == len(s) || lower[s[read-1]] == 0 || lower[s[read]] == 0 {
			return read, true
		}
	}
}
