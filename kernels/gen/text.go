package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// textRoutines are those of learn/text, for AVX-512 with VBMI2. Each has its reference there, in plain Go.
func textRoutines() {
	textFunction("findPieces", piecesSignature, findPieces)
	findEnds()
	foldASCII()
	hashGrams()
	selectSlots()
}

func textFunction(name, signature string, body func()) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

// lanesLeft returns a bit for each element from done to length, and for 64 at most.
func lanesLeft(length Op, done reg.Register) reg.GPVirtual {
	left, lanes := clone(length), clone(number(1<<64-1))
	SUBQ(done, left)
	CMPQ(left, U8(64))
	CMOVQGT(number(64), left)
	BZHIQ(left, lanes, lanes)
	return lanes
}

func findEnds() {
	textFunction("findEnds", "func(s string, from int, first, last byte, distance int) (at int, places uint64)", func() {
		text, length := loadSlice("s")
		distance := load("distance")
		SUBQ(distance, length)
		ADDQ(text, distance)
		first, last := ZMM(), ZMM()
		VPBROADCASTB(arg("first"), first)
		VPBROADCASTB(arg("last"), last)
		from, places := load("from"), GP64()
		XORQ(places, places)
		while(from, length, 64, func() {
			fits := asMask(lanesLeft(length, from))
			VPCMPEQB(at(text).Idx(from, 1), first, fits, fits)
			VPCMPEQB(at(distance).Idx(from, 1), last, fits, fits)
			KMOVQ(fits, places)
			TESTQ(places, places)
			JNZ(LabelRef("found"))
		})
		Label("found")
		Store(from, ReturnIndex(0))
		Store(places, ReturnIndex(1))
	})
}

func foldASCII() {
	textFunction("foldASCII", "func(dst *byte, s string, afterSpace bool) (read, written int)", func() {
		dst := load("dst")
		text, length := loadSlice("s")
		afterSpace := Load(Param("afterSpace"), GP64())
		read, written := GP64(), GP64()
		XORQ(read, read)
		XORQ(written, written)
		while(read, length, 64, func() {
			kept, bytes := lanesLeft(length, read), ZMM()
			VMOVDQU8_Z(at(text).Idx(read, 1), asMask(kept), bytes)
			TESTQ(kept, bytesBetween(bytes, 0x80, 0xff))
			JNZ(LabelRef("end"))
			VPADDB(eachByte('a'-'A'), bytes, asMask(bytesBetween(bytes, 'A', 'Z')), bytes)
			VMOVDQU8(eachByte(' '), asMask(bytesBetween(bytes, '\t', '\r')), bytes)

			spaces := bytesBetween(bytes, ' ', ' ')
			repeated := shifted(SHLQ, spaces)
			ORQ(afterSpace, repeated)
			ANDQ(spaces, repeated)
			ANDNQ(kept, repeated, kept)
			SHRQ(U8(63), spaces)
			MOVQ(spaces, afterSpace)

			VPCOMPRESSB(bytes, asMask(kept), bytes)
			VMOVDQU8(bytes, at(dst).Idx(written, 1))
			POPCNTQ(kept, kept)
			ADDQ(kept, written)
		})
		MOVQ(length, read)
		Label("end")
		Store(read, ReturnIndex(0))
		Store(written, ReturnIndex(1))
	})
}

func hashGrams() {
	const stop, opens, ofPair = 1, 2, 4
	textFunction("hashGrams", "func(grams *uint32, doc *uint64, length int, wordBits, stopWordBits, salt uint64)", func() {
		grams, doc, length := load("grams"), load("doc"), load("length")
		earlier := ZMM()
		VPXORQ(earlier, earlier, earlier)
		upTo(length, 8, func(i reg.Register) {
			within, tokens, previous := asMask(lanesLeft(length, i)), ZMM(), ZMM()
			VMOVDQU64_Z(at(doc).Idx(i, 8), within, tokens)
			PREFETCHT0(at(doc).Idx(i, 8).Offset(1024)) // The next text's tokens follow.
			VALIGNQ(U8(7), earlier, tokens, previous)
			VMOVDQA64(tokens, earlier)

			words, isStop := ZMM(), K()
			VPTESTMQ_BCST(number(stop), tokens, isStop)
			VPANDQ_BCST(arg("wordBits"), tokens, words)
			VPANDQ_BCST(arg("stopWordBits"), tokens, isStop, words)
			words = topOfProduct(words)
			VPORQ_BCST(number(stop<<32), words, isStop, words)
			VPSRLQ(U8(32), words, words)

			pairs, second, flags := bare(previous), bare(tokens), ZMM()
			VPMULLQ_BCST(number(31), pairs, pairs)
			VPSRLQ(U8(7), second, second)
			VPADDQ(second, pairs, pairs)
			VPADDQ_BCST(arg("salt"), pairs, pairs)
			pairs = topOfProduct(pairs)
			VPORQ_BCST(number(opens), previous, flags)
			VPANDQ(tokens, flags, flags)
			VPANDQ_BCST(number(stop|opens), flags, flags)
			VPORQ_BCST(number(ofPair), flags, flags)
			VPSLLQ(U8(32), flags, flags)

			VPORQ(flags, pairs, pairs)
			VPORQ(words, pairs, pairs)
			VMOVDQU64(pairs, within, at(grams).Idx(i, 8))
		})
	})
}

func bare(tokens reg.VecVirtual) reg.VecVirtual {
	words := ZMM()
	VPANDQ_BCST(number(1<<64-1-0xff), tokens, words)
	return words
}

// topOfProduct spreads each lane as Token.Slot does, and keeps its top 24 bits where they are.
func topOfProduct(v reg.VecVirtual) reg.VecVirtual {
	top := ZMM()
	VPMULLQ_BCST(number(golden), v, top)
	VPANDQ_BCST(number(0xffffff<<40), top, top)
	return top
}

// inEachLane repeats a parameter of 32 bits.
func inEachLane(param string) reg.VecVirtual {
	lanes := ZMM()
	VPBROADCASTD(Load(Param(param), GP32()), lanes)
	return lanes
}

func selectSlots() {
	textFunction("selectSlots", "func(slots, grams *uint32, length int, flags, wanted, shift uint32) (count int)", func() {
		slots, grams, length := load("slots"), load("grams"), load("length")
		flags, wanted, shift := inEachLane("flags"), inEachLane("wanted"), inEachLane("shift")
		count := GP64()
		XORQ(count, count)
		upTo(length, 16, func(i reg.Register) {
			fits, some, found := asMask(lanesLeft(length, i)), ZMM(), ZMM()
			VMOVDQU32_Z(at(grams).Idx(i, 4), fits, some)
			VPANDD(flags, some, found)
			VPCMPEQD(wanted, found, fits, fits)
			VPSRLVD(shift, some, some)
			VPCOMPRESSD(some, fits, some)
			VMOVDQU32(some, at(slots).Idx(count, 4))
			added := asBits(fits)
			POPCNTQ(added, added)
			ADDQ(added, count)
		})
		Store(count, ReturnIndex(0))
	})
}
