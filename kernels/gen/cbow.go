package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	negatives = 5
	targets   = 1 + negatives
	// Vectors are handled a block at a time: four registers.
	blockRegs  = 4
	blockBytes = blockRegs * 32
)

// cbow makes two passes over the blocks of each word: one scores the targets, the other updates them and the context.
func (s isa) cbow() {
	const signature = "func(in, out, mean *float32, width int, words []int32, reach *uint8, noise *int32, rate float32)"
	s.function("cbow", signature, func() {
		locals := AllocLocal(32 + 8*targets)
		gains, pointers := locals, locals.Offset(32)
		words, n := loadSlice("words")
		noise, width := load("noise"), load("width")
		mean, step, t := s.regs[0:4], s.regs[4:8], s.regs[12]
		scores, scale, gain := s.regs[4:4+targets], s.regs[10], s.regs[11]

		upTo(n, 1, func(i reg.Register) {
			from, to := window(i, n)
			count := clone(to)
			SUBQ(from, count)
			VXORPS(reg.X10, reg.X10, reg.X10)
			VCVTSI2SSQ(count, reg.X10, reg.X10)
			VMOVSS(constant(1), reg.X11)
			VDIVSS(reg.X10, reg.X11, reg.X10)
			VBROADCASTSS(reg.X10, scale)

			locate := func(table string, word Mem) reg.Register {
				p := GP64()
				MOVLQSX(word, p)
				IMULQ(width, p)
				ADDQ(arg(table), p)
				return p
			}
			MOVQ(locate("out", at(words).Idx(i, 4)), pointers)
			for k := range negatives {
				MOVQ(locate("out", at(noise).Offset(4*k)), pointers.Offset(8+8*k))
			}
			ADDQ(U8(4*negatives), noise)
			prefetchNext(i, n, noise, locate)

			eachVector := func(base, block reg.Register, do func(v int, m Mem)) {
				for v := range blockRegs {
					do(v, at(base).Idx(block, 1).Offset(v*s.bytes))
				}
			}
			eachContext := func(block reg.Register, do func(v int, m Mem)) {
				j := clone(from)
				while(j, to, 1, func() {
					position := clone(j) // j, or j+1 from the word itself on
					CMPQ(j, i)
					SBBQ(I8(-1), position)
					eachVector(locate("in", at(words).Idx(position, 4)), block, do)
				})
			}

			zero(scores)
			upTo(width, blockBytes, func(block reg.Register) {
				zero(mean)
				eachContext(block, func(v int, m Mem) { VADDPS(m, mean[v], mean[v]) })
				eachVector(load("mean"), block, func(v int, m Mem) {
					VMULPS(scale, mean[v], mean[v])
					VMOVUPS(mean[v], m)
				})
				for k, score := range scores {
					eachVector(clone(pointers.Offset(8*k)), block, func(v int, m Mem) { VFMADD231PS(m, mean[v], score) })
				}
			})
			s.storeGains(scores, gains)

			upTo(width, blockBytes, func(block reg.Register) {
				zero(step)
				eachVector(load("mean"), block, func(v int, m Mem) { VMOVUPS(m, mean[v]) })
				for k := range targets {
					VBROADCASTSS(gains.Offset(4*k), gain)
					eachVector(clone(pointers.Offset(8*k)), block, func(v int, m Mem) {
						VMOVUPS(m, t)
						VFMADD231PS(t, gain, step[v])
						VFMADD231PS(mean[v], gain, t)
						VMOVUPS(t, m)
					})
				}
				eachContext(block, func(v int, m Mem) {
					VADDPS(m, step[v], t)
					VMOVUPS(t, m)
				})
			})
		})
	})
}

// window returns the range of the context of word i, counted as if that word were taken out of the text.
func window(i, n reg.Register) (from, to reg.Register) {
	reach, limit := load("reach"), GP64()
	MOVBQZX(at(reach).Idx(i, 1), reach)
	from, to = clone(i), clone(i)
	XORQ(limit, limit)
	SUBQ(reach, from)
	CMOVQLT(limit, from)
	ADDQ(reach, to)
	LEAQ(at(n).Offset(-1), limit)
	CMPQ(to, limit)
	CMOVQGT(limit, to)
	return from, to
}

// prefetchNext fetches the start of the next word's noise vectors, which lie all over the table.
func prefetchNext(i, n, noise reg.Register, locate func(string, Mem) reg.Register) {
	last, next := newLabel("last"), GP64()
	LEAQ(at(i).Offset(1), next)
	CMPQ(next, n)
	JGE(LabelRef(last))
	for k := range negatives {
		p := locate("out", at(noise).Offset(4*k))
		PREFETCHT0(at(p))
		PREFETCHT0(at(p).Offset(64))
	}
	Label(last)
}

// storeGains sums the six registers of partial scores into six lanes, and stores rate·(truth - sigmoid) of each.
func (s isa) storeGains(scores []reg.VecPhysical, gains Mem) {
	first, rest, t := scores[0], scores[4], scores[1]
	VHADDPS(scores[1], first, first)
	VHADDPS(scores[3], scores[2], scores[2])
	VHADDPS(scores[5], rest, rest)
	VHADDPS(scores[2], first, first)
	VHADDPS(rest, rest, rest)
	VPERM2F128(U8(0x21), rest, first, t)
	VBLENDPS(U8(0xf0), rest, first, first)
	VADDPS(t, first, first)
	s.sigmoid(first)
	VMOVSS(constant(1), t.AsX())
	VSUBPS(first, t, first)
	VBROADCASTSS(arg("rate"), t)
	VMULPS(t, first, first)
	VMOVUPS(first, gains)
}

func zero(regs []reg.VecPhysical) {
	for _, r := range regs {
		VXORPS(r, r, r)
	}
}
