package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An oddRational is x·P(x²)/Q(x²): a minimax fit up to a limit, to which x is clamped.
type oddRational struct {
	limit float32
	p, q  []float32
}

// tanhFit is within 3e-6 everywhere.
var tanhFit = oddRational{7,
	[]float32{0.999995687, 0.123021858, 0.00227699157, 3.93002535e-06},
	[]float32{1, 0.456340343, 0.0210721921, 0.000142351135},
}

// chains is the number of vectors that a function is applied to at once. One alone would mostly wait on its own results.
const chains = 4

// apply replaces each of up to four registers by its f. It uses registers 8 to 15, and lets NaN through.
func (s isa) apply(f oddRational, xs ...reg.VecPhysical) {
	stage := func(do func(x, square, t reg.VecPhysical)) {
		for i, x := range xs {
			do(x, s.regs[8+i], s.regs[12+i])
		}
	}
	polynomial := func(c []float32) {
		stage(func(_, _, t reg.VecPhysical) { VMOVUPS(constant(c[len(c)-1]), t) })
		for i := len(c) - 2; i >= 0; i-- {
			stage(func(_, square, t reg.VecPhysical) { VFMADD213PS(constant(c[i]), square, t) })
		}
	}
	high, low := s.regs[14], s.regs[15]
	VMOVUPS(constant(f.limit), high)
	VMOVUPS(constant(-f.limit), low)
	stage(func(x, _, _ reg.VecPhysical) { VMINPS(x, high, x) })
	stage(func(x, _, _ reg.VecPhysical) { VMAXPS(x, low, x) })
	stage(func(x, square, _ reg.VecPhysical) { VMULPS(x, x, square) })
	polynomial(f.p)
	stage(func(x, _, t reg.VecPhysical) { VMULPS(t, x, x) })
	polynomial(f.q)
	stage(func(x, _, t reg.VecPhysical) { VDIVPS(t, x, x) })
}

func (s isa) tanh(xs ...reg.VecPhysical) { s.apply(tanhFit, xs...) }

// sigmoid replaces each x by (1 + tanh(x/2))/2.
func (s isa) sigmoid(xs ...reg.VecPhysical) {
	half := s.regs[15]
	for _, x := range xs {
		VMULPS(constant(0.5), x, x)
	}
	s.tanh(xs...)
	VMOVUPS(constant(0.5), half)
	for _, x := range xs {
		VFMADD213PS(half, half, x)
	}
}

// inGroups emits a loop over a number of bytes, in groups of as many vectors as remain, up to most.
func (s isa) inGroups(bytes reg.Register, most int, body func(offset reg.Register, vectors int)) {
	offset := GP64()
	XORQ(offset, offset)
	for vectors := most; vectors > 0; vectors /= 2 {
		end := clone(bytes)
		SUBQ(U32(vectors*s.bytes-1), end)
		while(offset, end, vectors*s.bytes, func() { body(offset, vectors) })
	}
}

func (s isa) tanhInPlace() {
	s.function("tanh", "func(x []float32)", func() {
		x, n := loadSlice("x")
		SHLQ(U8(2), n)
		s.inGroups(n, chains, func(offset reg.Register, vectors int) {
			for v, r := range s.regs[:vectors] {
				VMOVUPS(at(x).Idx(offset, 1).Offset(v*s.bytes), r)
			}
			s.tanh(s.regs[:vectors]...)
			for v, r := range s.regs[:vectors] {
				VMOVUPS(r, at(x).Idx(offset, 1).Offset(v*s.bytes))
			}
		})
	})
}

func (s isa) tanhBackward() {
	s.function("tanhBackward", "func(dy, y []float32)", func() {
		dy, n := loadSlice("dy")
		y, _ := loadSlice("y")
		upTo(n, s.bytes/4, func(i reg.Register) {
			t := s.regs[0]
			VMOVUPS(at(y).Idx(i, 4), t)
			VFNMADD213PS(constant(1), t, t)
			VMULPS(at(dy).Idx(i, 4), t, t)
			VMOVUPS(t, at(dy).Idx(i, 4))
		})
	})
}

func (s isa) adam() {
	s.function("adam", "func(w, dw, m, v []float32, factors *float32)", func() {
		factors, r := load("factors"), s.regs
		for i := range 8 {
			VBROADCASTSS(at(factors).Offset(4*i), r[i])
		}
		beta1, rest1, beta2, rest2, keep, rate, epsilon, floor := r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7]
		g, first, second := r[8], r[9], r[10]
		w, n := loadSlice("w")
		dw, _ := loadSlice("dw")
		m, _ := loadSlice("m")
		v, _ := loadSlice("v")
		upTo(n, s.bytes/4, func(i reg.Register) {
			VADDPS(at(dw).Idx(i, 4), floor, g)
			VMULPS(at(m).Idx(i, 4), beta1, first)
			VFMADD231PS(g, rest1, first)
			VMOVUPS(first, at(m).Idx(i, 4))
			VMULPS(g, g, g)
			VMULPS(at(v).Idx(i, 4), beta2, second)
			VFMADD231PS(g, rest2, second)
			VMOVUPS(second, at(v).Idx(i, 4))
			VSQRTPS(second, second)
			VADDPS(epsilon, second, second)
			VDIVPS(second, first, first)
			VMULPS(at(w).Idx(i, 4), keep, g)
			VFNMADD231PS(first, rate, g)
			VMOVUPS(g, at(w).Idx(i, 4))
		})
	})
}

func (s isa) multiply() {
	s.function("multiply", "func(y, x []float32)", func() {
		y, n := loadSlice("y")
		x, _ := loadSlice("x")
		upTo(n, s.bytes/4, func(i reg.Register) {
			t := s.regs[0]
			VMOVUPS(at(y).Idx(i, 4), t)
			VMULPS(at(x).Idx(i, 4), t, t)
			VMOVUPS(t, at(y).Idx(i, 4))
		})
	})
}

func (s isa) rotate() {
	s.function("rotate", "func(x, cosines, sines []float32, direction float32)", func() {
		direction, cos, sin, a, b, t := s.regs[0], s.regs[1], s.regs[2], s.regs[3], s.regs[4], s.regs[5]
		VBROADCASTSS(arg("direction"), direction)
		x, n := loadSlice("x")
		cosines, half := loadSlice("cosines")
		sines, _ := loadSlice("sines")
		end := GP64()
		LEAQ(at(x).Idx(n, 4), end)
		upTo(half, s.bytes/4, func(i reg.Register) {
			VMOVUPS(at(cosines).Idx(i, 4), cos)
			VMULPS(at(sines).Idx(i, 4), direction, sin)
			head := GP64()
			LEAQ(at(x).Idx(i, 4), head)
			while(head, end, 0, func() {
				VMOVUPS(at(head), a)
				VMOVUPS(at(head).Idx(half, 4), b)
				VMULPS(a, cos, t)
				VFNMADD231PS(b, sin, t)
				VMOVUPS(t, at(head))
				VMULPS(b, cos, t)
				VFMADD231PS(a, sin, t)
				VMOVUPS(t, at(head).Idx(half, 4))
				LEAQ(at(head).Idx(half, 8), head)
			})
		})
	})
}
