package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

// tanh(x) ≈ x·P(x²)/Q(x²), a minimax fit on [-7, 7]. With x clamped to that range it is within 3e-6 everywhere.
var (
	tanhP = [4]float32{0.999995687, 0.123021858, 0.00227699157, 3.93002535e-06}
	tanhQ = [4]float32{1, 0.456340343, 0.0210721921, 0.000142351135}
)

const tanhLimit = 7

// tanh replaces x by its tanh. It uses registers 13 to 15, and lets NaN through.
func (s isa) tanh(x reg.VecPhysical) {
	square, p, q := s.regs[13], s.regs[14], s.regs[15]
	VMOVUPS(constant(tanhLimit), p)
	VMINPS(x, p, x)
	VMOVUPS(constant(-tanhLimit), p)
	VMAXPS(x, p, x)
	VMULPS(x, x, square)
	VMOVUPS(constant(tanhP[3]), p)
	VMOVUPS(constant(tanhQ[3]), q)
	for i := 2; i >= 0; i-- {
		VFMADD213PS(constant(tanhP[i]), square, p)
		VFMADD213PS(constant(tanhQ[i]), square, q)
	}
	VMULPS(x, p, p)
	VDIVPS(q, p, x)
}

// sigmoid replaces x by (1 + tanh(x/2))/2.
func (s isa) sigmoid(x reg.VecPhysical) {
	half := s.regs[12]
	VMOVUPS(constant(0.5), half)
	VMULPS(half, x, x)
	s.tanh(x)
	VFMADD213PS(half, half, x)
}

func (s isa) tanhInPlace() {
	s.function("tanh", "func(x []float32)", func() {
		x, n := loadSlice("x")
		upTo(n, s.bytes/4, func(i reg.Register) {
			VMOVUPS(at(x).Idx(i, 4), s.regs[0])
			s.tanh(s.regs[0])
			VMOVUPS(s.regs[0], at(x).Idx(i, 4))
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
