package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// lookUpWords is passage.lookUpEach of learn/sentiment, for eight tokens at a time. The numbers are that package's.
func lookUpWords() {
	const (
		opens              = 2
		not, can, tail     = 2, 5, 6
		mayCount, isFiller = 1 << 16, 1 << 17
		masksAt            = 64 * 4 // after a passage's words
	)
	textFunction("lookUpWords", "func(passage *uint32, doc *uint64, length int, factors *uint16, slots, someSteps *uint64)", func() {
		passage, doc, length := load("passage"), load("doc"), load("length")
		masks := clone(passage)
		earlier, places := ZMM(), loaded(global("tokenPlaces", 0, 1<<24, 2<<24, 3<<24, 4<<24, 5<<24, 6<<24, 7<<24))
		VPXORQ(earlier, earlier, earlier)
		upTo(length, 8, func(i reg.Register) {
			tokens, ids, last, lastButOne := ZMM(), ZMM(), ZMM(), ZMM()
			VMOVDQU64_Z(at(doc).Idx(i, 8), asMask(lanesLeft(length, i)), tokens)
			PREFETCHT0(at(doc).Idx(i, 8).Offset(1024)) // The next text's tokens follow.
			facts := factsOf(tokens)
			VPANDQ_BCST(number(0xffff), facts, ids)
			VALIGNQ(U8(7), earlier, ids, last)
			VALIGNQ(U8(6), earlier, ids, lastButOne)
			VMOVDQA64(ids, earlier)

			words := lowBytes(tokens, 1)
			VPSLLQ(U8(16), words, words)
			VPORQ(ids, words, words)
			VPORQ(places, words, words)
			VPMOVQD(words, at(passage).Idx(i, 4))
			VPADDQ_BCST(number(8<<24), places, places)

			contracting := equals(ids, not)
			KANDB(equals(last, can), contracting, contracting)
			KORB(equals(ids, tail), contracting, contracting)
			for field, mask := range []reg.Register{
				hasBit(tokens, opens), hasBit(facts, mayCount), hasBit(facts, isFiller), mayStep(last, ids), mayStep(lastButOne, ids), contracting,
			} {
				KMOVB(mask, at(masks).Offset(masksAt+8*field))
			}
			INCQ(masks)
		})
	})
}

// factsOf is wordTable.lookUp.
func factsOf(tokens reg.VecVirtual) reg.VecVirtual {
	const groupBits, wordBits, factsMask = 12, 14, 1<<18 - 1
	groups := ZMM()
	VPSRLQ(U8(8), tokens, groups)
	VPANDQ_BCST(number(1<<groupBits-1), groups, groups)
	slots := lowBytes(gathered(load("factors"), groups, 2), 2)
	VPMULLQ(bare(tokens), slots, slots)
	VPSRLQ(U8(64-wordBits), slots, slots)

	facts, isKnown := ZMM(), K()
	VPANDQ_BCST(number(1<<64-1-factsMask), tokens, facts)
	VPXORQ(gathered(load("slots"), slots, 8), facts, facts)
	VPCMPUQ_BCST(atMost, number(factsMask), facts, isKnown)
	VMOVDQA64_Z(facts, isKnown, facts)
	return facts
}

// mayStep is lexicon.mayStep.
func mayStep(phrases, words reg.VecVirtual) reg.Register {
	const stepFilterBits = 19
	bits, places := ZMM(), ZMM()
	VPSLLQ(U8(16), phrases, bits)
	VPORQ(words, bits, bits)
	VPMULLD_BCST(number(0x9e3779b1), bits, bits)
	VPSRLQ(U8(32-stepFilterBits), bits, bits)
	VPSRLQ(U8(6), bits, places)
	VPRORVQ(bits, gathered(load("someSteps"), places, 8), bits)
	return hasBit(bits, 1)
}
