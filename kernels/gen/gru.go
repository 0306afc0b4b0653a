package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The backward pass has the same operands, as gradients.
const gatesSignature = "func(h, hw, y, x, tape *float32, yStride, xStride, tapeStride, width int, rows []int32)"

// A gruRow points into one sequence's operands. x, hw and the tape are made of slots that are one state wide.
type gruRow struct {
	h, hw, y, x, tape reg.Register
	width, three      reg.Register
}

func (g gruRow) slot(base reg.Register, i int) Mem {
	switch i {
	case 0:
		return at(base)
	case 3:
		return at(base).Idx(g.three, 1)
	}
	return at(base).Idx(g.width, uint8(i))
}

// sweep emits a pass over every sequence's state, in groups of up to most vectors.
func (s isa) sweep(most int, body func(g gruRow, vectors int)) {
	g := gruRow{h: load("h"), hw: load("hw"), y: GP64(), x: GP64(), tape: GP64(), width: load("width"), three: GP64()}
	LEAQ(at(g.width).Idx(g.width, 2), g.three)
	rows, n := loadSlice("rows")
	upTo(n, 1, func(i reg.Register) {
		for k, name := range []string{"y", "x", "tape"} {
			p := []reg.Register{g.y, g.x, g.tape}[k]
			MOVLQSX(at(rows).Idx(i, 4), p)
			IMULQ(arg(name+"Stride"), p)
			ADDQ(arg(name), p)
		}
		s.inGroups(g.width, most, func(_ reg.Register, vectors int) {
			body(g, vectors)
			for _, p := range []reg.Register{g.h, g.hw, g.y, g.x, g.tape} {
				ADDQ(U32(vectors*s.bytes), p)
			}
		})
		LEAQ(g.slot(g.hw, 2), g.hw)
	})
}

// gates makes two sweeps, because the candidate waits for the reset gate and shorter chains overlap better.
func (s isa) gates(name string, taped bool) {
	s.function(name, gatesSignature, func() {
		each := func(vectors int, do func(r reg.VecPhysical, offset int)) {
			for v, r := range s.regs[:vectors] {
				do(r, v*s.bytes)
			}
		}
		record := func(g gruRow, slot, offset int, r reg.VecPhysical) {
			if taped {
				VMOVUPS(r, g.slot(g.tape, slot).Offset(offset))
			}
		}
		s.sweep(chains, func(g gruRow, vectors int) {
			for slot := range 2 {
				each(vectors, func(gate reg.VecPhysical, offset int) {
					VMOVUPS(g.slot(g.x, slot).Offset(offset), gate)
					VADDPS(g.slot(g.hw, slot).Offset(offset), gate, gate)
				})
				s.sigmoid(s.regs[:vectors]...)
				each(vectors, func(gate reg.VecPhysical, offset int) {
					VMOVUPS(gate, g.slot(g.hw, slot).Offset(offset))
					record(g, slot, offset, gate)
				})
			}
		})
		s.sweep(chains, func(g gruRow, vectors int) {
			recurrent, state := s.regs[chains], s.regs[chains]
			each(vectors, func(candidate reg.VecPhysical, offset int) {
				VMOVUPS(g.slot(g.x, 2).Offset(offset), candidate)
				VMOVUPS(g.slot(g.hw, 2).Offset(offset), recurrent)
				VFMADD231PS(g.slot(g.hw, 0).Offset(offset), recurrent, candidate)
				record(g, 3, offset, recurrent)
			})
			s.tanh(s.regs[:vectors]...)
			each(vectors, func(candidate reg.VecPhysical, offset int) {
				VMOVUPS(at(g.h).Offset(offset), state)
				record(g, 2, offset, candidate)
				record(g, 4, offset, state)
				VSUBPS(candidate, state, state)
				VFMADD132PS(g.slot(g.hw, 1).Offset(offset), candidate, state)
				VMOVUPS(state, at(g.h).Offset(offset))
				VMOVUPS(state, at(g.y).Offset(offset))
			})
		})
	})
}

func (s isa) gatesBackward() {
	s.function("gatesBackward", gatesSignature, func() {
		r := s.regs
		one, d, bypass, candidate, dcandidate, dupdate, dreset, drecurrent := r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7]
		VMOVUPS(constant(1), one)
		s.sweep(1, func(g gruRow, _ int) {
			reset, update := g.slot(g.tape, 0), g.slot(g.tape, 1)
			VMOVUPS(at(g.h), d)
			VADDPS(at(g.y), d, d)
			VMULPS(update, d, bypass)
			VMOVUPS(bypass, at(g.h))
			VSUBPS(bypass, d, d) // d·(1 - update)

			VMOVUPS(g.slot(g.tape, 2), candidate)
			VMOVUPS(g.slot(g.tape, 4), dupdate)
			VSUBPS(candidate, dupdate, dupdate)
			VMULPS(update, dupdate, dupdate)
			VMULPS(d, dupdate, dupdate)

			VFNMADD213PS(one, candidate, candidate)
			VMULPS(d, candidate, dcandidate)
			VMULPS(reset, dcandidate, drecurrent)

			VSUBPS(reset, one, dreset)
			VMULPS(g.slot(g.tape, 3), dreset, dreset)
			VMULPS(drecurrent, dreset, dreset)

			for i, v := range []reg.VecPhysical{dreset, dupdate, dcandidate} {
				VMOVUPS(v, g.slot(g.x, i))
			}
			for i, v := range []reg.VecPhysical{dreset, dupdate, drecurrent} {
				VMOVUPS(v, g.slot(g.hw, i))
				VMOVUPS(v, g.slot(g.tape, i))
			}
		})
	})
}
