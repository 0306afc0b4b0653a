package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// This file writes the tokenizer's routine, for AVX-512 with VBMI2. learn/text/pieces.go says what it does, and the plain
// tokenizer beside that is its reference. A round looks at a window of 64 bytes, and gives each of its first eight pieces
// a lane of eight bytes. Masks in general registers have a bit for each byte of the window.

const (
	longestWord = 16
	lastStart   = 64 - longestWord - 2 // The window then holds all of a word, and the byte after it.
	hardPiece   = 0xc0
	golden      = 0x9e3779b97f4a7c15
	everyByte   = 0x0101010101010101
)

// The comparisons of VPCMP.
const (
	less    = U8(1)
	atMost  = U8(2)
	atLeast = U8(5)
)

// endings are those that a word of some length loses. The last one that fits wins.
var endings = []struct {
	letters        string
	least, dropped uint64
}{{"s", 4, 1}, {"ss", 4, 0}, {"e", 5, 1}, {"ed", 5, 1}, {"ed", 6, 2}, {"es", 6, 2}, {"ly", 6, 2}, {"ing", 7, 3}}

// A textWindow is 64 bytes of a text.
type textWindow struct {
	raw, lower, marks    reg.VecVirtual // each byte, and its entries in the two tables
	inWords, beyondASCII reg.GPVirtual
	starts, lasts        reg.GPVirtual // the first and the last bytes of the pieces
}

const piecesSignature = "func(tokens, starts *uint64, most int, s string, lower, marks *byte, listed *uint64, spread uint64) (count, read int)"

func findPieces() {
	text := Load(Param("s").Base(), GP64())
	count, read := GP64(), GP64()
	XORQ(count, count)
	XORQ(read, read)

	Label("round")
	w := loadWindow(text, read)
	taken := GP64()
	MOVQ(U32(0xff), taken)
	PDEPQ(w.starts, taken, taken)
	ANDQ(number(1<<(lastStart+1)-1), taken)

	firsts := w.placesOf(w.starts)
	VMOVDQU64(w.tokens(firsts, w.placesOf(w.lasts)), at(load("tokens")).Idx(count, 8))
	offset := ZMM()
	VPBROADCASTQ(read, offset)
	VPADDQ(lowBytes(firsts, 1), offset, offset)
	VMOVDQU64(offset, at(load("starts")).Idx(count, 8))

	next := GP64()
	ANDNQ(w.starts, taken, next)
	TZCNTQ(next, next)
	ADDQ(next, read)
	POPCNTQ(taken, next)
	ADDQ(next, count)
	TESTQ(w.beyondASCII, taken)
	JNZ(LabelRef("end"))
	CMPQ(read, address(Param("s").Len()))
	JGE(LabelRef("end"))
	CMPQ(count, arg("most"))
	JLT(LabelRef("round"))
	Label("end")
	Store(count, ReturnIndex(0))
	Store(read, ReturnIndex(1))
}

// loadWindow has zeros beyond the end of the text.
func loadWindow(text, read reg.Register) *textWindow {
	within := lanesLeft(address(Param("s").Len()), read)
	PREFETCHT0(at(text).Idx(read, 1).Offset(512))
	w := &textWindow{raw: ZMM(), beyondASCII: GP64(), starts: GP64(), lasts: GP64()}
	VMOVDQU8_Z(at(text).Idx(read, 1), asMask(within), w.raw)

	isASCII := K()
	VPCMPUB(less, eachByte(0x80), w.raw, isASCII)
	KMOVQ(isASCII, w.beyondASCII)
	NOTQ(w.beyondASCII)
	w.lower = w.lookUp("lower", isASCII)
	w.marks = w.lookUp("marks", isASCII)
	VPBLENDMB(w.marks, loaded(eachByte(hardPiece)), isASCII, w.marks)

	w.inWords = nonZero(w.lower)
	marks := nonZero(w.marks)
	ANDNQ(w.inWords, shifted(SHLQ, w.inWords), w.starts)
	ORQ(marks, w.starts)
	ANDNQ(w.inWords, shifted(SHRQ, w.inWords), w.lasts)
	ORQ(marks, w.lasts)
	return w
}

// lookUp takes a table with an entry for each ASCII byte.
func (w *textWindow) lookUp(param string, isASCII reg.Register) reg.VecVirtual {
	table := load(param)
	entries := loaded(at(table))
	VPERMT2B_Z(at(table).Offset(64), w.raw, isASCII, entries)
	return entries
}

// placesOf fills each lane with the place of one of a mask's first eight bits.
func (w *textWindow) placesOf(mask reg.Register) reg.VecVirtual {
	places := ZMM()
	VPCOMPRESSB_Z(loaded(byPlace("places", func(i int) int { return i })), asMask(mask), places)
	VPERMB(places, loaded(byPlace("lanes", func(i int) int { return i / 8 })), places)
	return places
}

// tokens returns those of the pieces between some first and last places.
func (w *textWindow) tokens(firsts, lasts reg.VecVirtual) reg.VecVirtual {
	lengths := ZMM()
	VPSUBB(firsts, lasts, lengths)
	lengths = lowBytes(lengths, 1)
	VPADDQ_BCST(number(1), lengths, lengths)

	stemLasts := ZMM()
	VPSUBB(w.droppedLetters(lasts, lengths), lasts, stemLasts)
	tokens := w.hash(firsts, stemLasts)
	replaceListed(tokens, w.hash(firsts, lasts))

	marks, isMark := ZMM(), K()
	VPERMB(w.marks, firsts, marks)
	VPTESTMQ(marks, marks, isMark)
	VPANDQ_BCST(number(0xff), marks, isMark, tokens)

	isHard := K()
	VPCMPUQ_BCST(atLeast, number(longestWord+1), lengths, isHard)
	KORW(asMask(w.hardPieces()), isHard, isHard)
	VPBROADCASTQ(number(hardPiece), isHard, tokens)
	return tokens
}

// droppedLetters fills each lane with the length of its word's ending.
func (w *textWindow) droppedLetters(lasts, lengths reg.VecVirtual) reg.VecVirtual {
	backwards, dropped := ZMM(), ZMM()
	VPSUBB(placesInLane(), lasts, backwards)
	VPERMB(w.lower, backwards, backwards)
	tails := []reg.VecVirtual{1: lowBytes(backwards, 1), lowBytes(backwards, 2), lowBytes(backwards, 3)}
	VPXORQ(dropped, dropped, dropped)
	for _, ending := range endings {
		var tail uint64
		for _, letter := range ending.letters {
			tail = tail<<8 | uint64(letter)
		}
		fits := K()
		VPCMPEQQ_BCST(number(tail), tails[len(ending.letters)], fits)
		VPCMPUQ_BCST(atLeast, number(ending.least), lengths, fits, fits)
		VPBROADCASTQ(number(ending.dropped*everyByte), fits, dropped)
	}
	return dropped
}

// hash is tokenOf, for the letters between some first and last places.
func (w *textWindow) hash(firsts, lasts reg.VecVirtual) reg.VecVirtual {
	places := ZMM()
	nextChunk := func() reg.VecVirtual {
		chunk, within := ZMM(), K()
		VPCMPUB(atMost, lasts, places, within)
		VPERMB_Z(w.lower, places, within, chunk)
		return chunk
	}
	VPADDB(placesInLane(), firsts, places)
	hash := nextChunk()
	VPXORQ_BCST(number(14695981039346656037), hash, hash)
	scramble(hash, golden, 29)

	VPADDB(eachByte(8), places, places)
	longer, isLonger := nextChunk(), K()
	VPTESTMQ(longer, longer, isLonger)
	VPXORQ(hash, longer, longer)
	scramble(longer, golden, 29)
	VMOVDQA64(longer, isLonger, hash)

	scramble(hash, 0xd6e8feb86659fd93, 32)
	VPORQ_BCST(number(1<<63), hash, hash)
	return bare(hash)
}

func scramble(hash reg.VecVirtual, factor uint64, shift uint8) {
	high := ZMM()
	VPMULLQ_BCST(number(factor), hash, hash)
	VPSRLQ(U8(shift), hash, high)
	VPXORQ(high, hash, hash)
}

// replaceListed gives each word that is in the English lists its entry there.
func replaceListed(tokens, words reg.VecVirtual) {
	const englishBits = 12
	slots, lanes := ZMM(), K()
	VPMULLQ_BCST(arg("spread"), words, slots)
	VPSRLQ(U8(64-englishBits), slots, slots)
	entries := gathered(load("listed"), slots, 8)
	VPXORQ(entries, words, slots)
	VPCMPUQ_BCST(atMost, number(0xff), slots, lanes)
	VMOVDQA64(entries, lanes, tokens)
}

// hardPieces returns a bit for each piece that depends on what follows it, or has a letter three times in a row.
func (w *textWindow) hardPieces() reg.Register {
	following, isRepeated := ZMM(), K()
	VPERMB(w.lower, loaded(byPlace("nextPlaces", func(i int) int { return i + 1 })), following)
	VPCMPEQB(w.lower, following, isRepeated)
	triples := asBits(isRepeated)
	ANDQ(shifted(SHRQ, triples), triples)
	ANDQ(w.inWords, triples)
	ADDQ(w.inWords, triples) // The carry lands just after the word.
	afterHard := GP64()
	ANDNQ(triples, w.inWords, afterHard)

	joiners := bytesBetween(w.raw, '\'', '\'')
	ORQ(bytesBetween(w.raw, ':', ':'), joiners)
	ORQ(w.beyondASCII, joiners)
	ANDQ(shifted(SHLQ, w.inWords), joiners)
	ORQ(joiners, afterHard)

	decimals := bytesBetween(w.raw, '0', '9')
	ANDQ(shifted(SHLQ, bytesBetween(w.raw, '.', '.')), decimals)
	ORQ(decimals, afterHard)

	hard := shifted(SHRQ, afterHard)
	PEXTQ(w.lasts, hard, hard)
	return hard
}
