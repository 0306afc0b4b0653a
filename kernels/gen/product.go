package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// panel computes up to six rows of c = init + a·b, a tile at a time. A tile stays in registers for the whole depth.
// Every element is summed in the same order, whatever the tile's shape.
func (s isa) panel(rows int) {
	const signature = "func(c, init, a, b *float32, cStride, initStride, aStride, aStep, bStride, width, depth int)"
	s.function(fmt.Sprint("panel", rows), signature, func() {
		widest := 2
		if rows <= 2 { // Few rows need wider tiles to hide the latency of an addition.
			widest = 4
		}
		s.inGroups(load("width"), widest, func(column reg.Register, vectors int) { s.tile(rows, vectors, column) })
	})
}

func (s isa) tile(rows, vectors int, column reg.Register) {
	sum := func(row, v int) reg.VecPhysical { return s.regs[row*vectors+v] }
	right, left := s.regs[14-vectors:14], s.regs[14:]
	walk := func(base reg.Register, stride string, do func(Mem, reg.VecPhysical)) {
		ADDQ(column, base)
		for row := range rows {
			if row > 0 {
				ADDQ(arg(stride), base)
			}
			for v := range vectors {
				do(at(base).Offset(v*s.bytes), sum(row, v))
			}
		}
	}

	zeros, ready := newLabel("zeros"), newLabel("ready")
	init := load("init")
	TESTQ(init, init)
	JZ(LabelRef(zeros))
	walk(init, "initStride", func(m Mem, r reg.VecPhysical) { VMOVUPS(m, r) })
	JMP(LabelRef(ready))
	Label(zeros)
	zero(s.regs[:rows*vectors])
	Label(ready)

	a, aStride, aStep, b, bStride := load("a"), load("aStride"), load("aStep"), load("b"), load("bStride")
	ADDQ(column, b)
	three, five := GP64(), GP64()
	LEAQ(at(aStride).Idx(aStride, 2), three)
	LEAQ(at(aStride).Idx(aStride, 4), five)
	rowOfA := []Mem{
		at(a), at(a).Idx(aStride, 1), at(a).Idx(aStride, 2), at(a).Idx(three, 1), at(a).Idx(aStride, 4), at(a).Idx(five, 1),
	}
	upTo(load("depth"), 1, func(reg.Register) {
		for v, r := range right {
			VMOVUPS(at(b).Offset(v*s.bytes), r)
		}
		for row := range rows {
			VBROADCASTSS(rowOfA[row], left[row%2])
			for v, r := range right {
				VFMADD231PS(r, left[row%2], sum(row, v))
			}
		}
		ADDQ(aStep, a)
		ADDQ(bStride, b)
	})

	walk(load("c"), "cStride", func(m Mem, r reg.VecPhysical) { VMOVUPS(r, m) })
}

func (s isa) dot() {
	s.function("dot", "func(a, b []float32) float32", func() {
		a, n := loadSlice("a")
		b, _ := loadSlice("b")
		sum, t := s.regs[0], s.regs[1]
		VXORPS(sum, sum, sum)
		upTo(n, s.bytes/4, func(i reg.Register) {
			VMOVUPS(at(a).Idx(i, 4), t)
			VFMADD231PS(at(b).Idx(i, 4), t, sum)
		})
		s.reduce(VADDPS)
		VMOVSS(reg.X0, address(ReturnIndex(0)))
	})
}

// blend takes any length. Beyond the last whole AVX2 vector it rounds each product, as the reference does.
func (s isa) blend() {
	s.function("blend", "func(y, x []float32, keep, scale float32)", func() {
		y, n := loadSlice("y")
		x, _ := loadSlice("x")
		VBROADCASTSS(arg("keep"), s.regs[0])
		VBROADCASTSS(arg("scale"), s.regs[1])
		i := GP64()
		XORQ(i, i)
		inSteps := func(lanes int, body func()) {
			whole := clone(n)
			ANDQ(I8(-lanes), whole)
			while(i, whole, lanes, body)
		}
		for _, set := range []isa{avx512, avx2} {
			if set.bytes > s.bytes {
				continue
			}
			keep, scale, t := set.regs[0], set.regs[1], set.regs[2]
			inSteps(set.bytes/4, func() {
				VMULPS(at(y).Idx(i, 4), keep, t)
				VFMADD231PS(at(x).Idx(i, 4), scale, t)
				VMOVUPS(t, at(y).Idx(i, 4))
			})
		}
		keep, scale, kept, added := reg.X0, reg.X1, reg.X2, reg.X3
		inSteps(4, func() {
			VMULPS(at(y).Idx(i, 4), keep, kept)
			VMULPS(at(x).Idx(i, 4), scale, added)
			VADDPS(added, kept, kept)
			VMOVUPS(kept, at(y).Idx(i, 4))
		})
		while(i, n, 1, func() {
			VMULSS(at(y).Idx(i, 4), keep, kept)
			VMULSS(at(x).Idx(i, 4), scale, added)
			VADDSS(added, kept, kept)
			VMOVSS(kept, at(y).Idx(i, 4))
		})
	})
}

// reduce combines the elements of register 0 into its first. It uses register 1.
func (s isa) reduce(combine func(...Op)) {
	if s.bytes == avx512.bytes {
		VEXTRACTF64X4(U8(1), reg.Z0, reg.Y1)
		combine(reg.Y1, reg.Y0, reg.Y0)
	}
	VEXTRACTF128(U8(1), reg.Y0, reg.X1)
	combine(reg.X1, reg.X0, reg.X0)
	VMOVHLPS(reg.X0, reg.X0, reg.X1)
	combine(reg.X1, reg.X0, reg.X0)
	VMOVSHDUP(reg.X0, reg.X1)
	combine(reg.X1, reg.X0, reg.X0)
}
