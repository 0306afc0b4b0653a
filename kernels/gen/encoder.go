package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The normal distribution function and GELU's slope, each less a half. Both are within 2e-7.
var (
	centredPhi = oddRational{5.3,
		[]float32{3.989415938e-01, 6.534115632e-02, 6.430876962e-03, 4.657359888e-04, 6.025212419e-06, -1.761721250e-08},
		[]float32{1, 3.304413728e-01, 4.621433003e-02, 3.567343339e-03, 1.567227827e-04},
	}
	centredSlope = oddRational{5.5,
		[]float32{7.978853198e-01, -3.094393279e-02, 1.421904400e-02, 2.059267911e-05, 3.580326919e-05, 1.908731512e-07},
		[]float32{1, 2.945587200e-01, 4.098851702e-02, 3.521820869e-03, 1.920603761e-04, 8.887149822e-06},
	}
)

// times computes y = factor·(f(x) + 1/2).
func (s isa) times(name string, f oddRational) {
	s.function(name, "func(y, factor, x []float32)", func() {
		y, n := loadSlice("y")
		factor, _ := loadSlice("factor")
		x, _ := loadSlice("x")
		SHLQ(U8(2), n)
		s.inGroups(n, chains, func(offset reg.Register, vectors int) {
			for v, r := range s.regs[:vectors] {
				VMOVUPS(at(x).Idx(offset, 1).Offset(v*s.bytes), r)
			}
			s.apply(f, s.regs[:vectors]...)
			for v, r := range s.regs[:vectors] {
				VADDPS(constant(0.5), r, r)
				VMULPS(at(factor).Idx(offset, 1).Offset(v*s.bytes), r, r)
				VMOVUPS(r, at(y).Idx(offset, 1).Offset(v*s.bytes))
			}
		})
	})
}

func (s isa) addNorm() {
	s.function("addNorm", "func(y, x, residual, gain, bias []float32, perColumn, epsilon float32)", func() {
		y, n := loadSlice("y")
		x, _ := loadSlice("x")
		sum, t, mean, r := s.regs[0], s.regs[1], s.regs[2], s.regs[3]
		each := func(do func(of func(reg.Register) Mem)) {
			upTo(n, s.bytes/4, func(i reg.Register) { do(func(base reg.Register) Mem { return at(base).Idx(i, 4) }) })
		}
		meanOf := func(add func(of func(reg.Register) Mem)) {
			VXORPS(sum, sum, sum)
			each(add)
			s.reduce(VADDPS)
			VMULSS(arg("perColumn"), reg.X0, reg.X0)
		}
		residual, _ := loadSlice("residual")
		meanOf(func(of func(reg.Register) Mem) {
			VMOVUPS(of(x), t)
			VADDPS(of(residual), t, t)
			VMOVUPS(t, of(x))
			VADDPS(t, sum, sum)
		})
		VBROADCASTSS(reg.X0, mean)
		meanOf(func(of func(reg.Register) Mem) {
			VSUBPS(of(x), mean, t)
			VFMADD231PS(t, t, sum)
		})
		VADDSS(arg("epsilon"), reg.X0, reg.X0)
		VSQRTSS(reg.X0, reg.X0, reg.X0)
		VMOVSS(constant(-1), reg.X1)
		VDIVSS(reg.X0, reg.X1, reg.X0)
		VBROADCASTSS(reg.X0, r)
		gain, _ := loadSlice("gain")
		bias, _ := loadSlice("bias")
		each(func(of func(reg.Register) Mem) {
			VSUBPS(of(x), mean, t)
			VMULPS(r, t, t)
			VMOVUPS(of(bias), sum)
			VFMADD231PS(of(gain), t, sum)
			VMOVUPS(sum, of(y))
		})
	})
}

// columns emits a routine on a matrix without gaps, two vectors of columns at a time. down emits a pass over the rows.
func (s isa) columns(name string, body func(down func(do func(v int, x, p Mem)))) {
	s.function(name, "func(x, p []float32, width int, scale float32)", func() {
		x, size := loadSlice("x")
		p, _ := loadSlice("p")
		SHLQ(U8(2), size)
		width := load("width")
		s.inGroups(width, 2, func(column reg.Register, vectors int) {
			body(func(do func(v int, x, p Mem)) {
				offset := clone(column)
				while(offset, size, 0, func() {
					for v := range vectors {
						do(v, at(x).Idx(offset, 1).Offset(v*s.bytes), at(p).Idx(offset, 1).Offset(v*s.bytes))
					}
					ADDQ(width, offset)
				})
			})
		})
	})
}

// exp2 is a fit of 2^x on [-0.5, 0.5], within 1e-7 of it.
var exp2 = []float32{1.000000071, 0.693146948, 0.2402212, 0.055507432, 0.009675555, 0.001326707}

// newPowerOfTwo loads constants into least and coefficients. It returns what emits e = 2^t, which destroys t and n.
func (s isa) newPowerOfTwo(least, n reg.VecPhysical, coefficients []reg.VecPhysical) func(t, e reg.VecPhysical) {
	for i, c := range exp2 {
		VMOVUPS(constant(c), coefficients[i])
	}
	VMOVUPS(constant(-60), least) // Products of smaller numbers would be subnormal, and slow.
	return func(t, e reg.VecPhysical) {
		VMAXPS(t, least, t)
		VCVTPS2DQ(t, n)
		VCVTDQ2PS(n, e)
		VSUBPS(e, t, t)
		VMOVAPS(coefficients[len(exp2)-1], e)
		for i := len(exp2) - 2; i >= 0; i-- {
			VFMADD213PS(coefficients[i], t, e)
		}
		VPSLLD(U8(23), n, n)
		VPADDD(n, e, e)
	}
}

func (s isa) softmaxColumns() {
	s.columns("softmaxColumns", func(down func(func(v int, x, p Mem))) {
		r := s.regs
		top, sum, scale, t, e := r[0:2], r[2:4], r[4], r[6], r[8]
		power := s.newPowerOfTwo(r[5], r[7], r[9:])
		VBROADCASTSS(arg("scale"), scale)
		VMULPS(constant(math.Log2E), scale, scale)
		for v := range top {
			VMOVUPS(constant(-math.MaxFloat32), top[v])
		}
		zero(sum)
		down(func(v int, x, _ Mem) { VMAXPS(x, top[v], top[v]) })
		for v := range top {
			VMULPS(scale, top[v], top[v])
		}
		down(func(v int, x, _ Mem) {
			VMOVUPS(x, t)
			VFMSUB213PS(top[v], scale, t)
			power(t, e)
			VADDPS(e, sum[v], sum[v])
			VMOVUPS(e, x)
		})
		VMOVUPS(constant(1), t)
		for v := range sum {
			VDIVPS(sum[v], t, sum[v])
		}
		down(func(v int, x, _ Mem) {
			VMULPS(x, sum[v], t)
			VMOVUPS(t, x)
		})
	})
}

func (s isa) softmaxColumnsBackward() {
	s.columns("softmaxColumnsBackward", func(down func(func(v int, dp, p Mem))) {
		mean, scale, t := s.regs[0:2], s.regs[2], s.regs[3]
		VBROADCASTSS(arg("scale"), scale)
		zero(mean)
		down(func(v int, dp, p Mem) {
			VMOVUPS(dp, t)
			VFMADD231PS(p, t, mean[v])
		})
		down(func(v int, dp, p Mem) {
			VMOVUPS(dp, t)
			VSUBPS(mean[v], t, t)
			VMULPS(p, t, t)
			VMULPS(scale, t, t)
			VMOVUPS(t, dp)
		})
	})
}

func (s isa) dropout() {
	s.function("dropout", "func(y, x []float32, first, threshold uint32, scale float32)", func() {
		y, n := loadSlice("y")
		x, _ := loadSlice("x")
		index, threshold, scale, hash, t := s.regs[0], s.regs[1], s.regs[2], s.regs[3], s.regs[4]
		VBROADCASTSS(arg("first"), index)
		VPADDD(vector("lanes", 0, 1, 2, 3, 4, 5, 6, 7), index, index)
		VBROADCASTSS(arg("threshold"), threshold)
		VBROADCASTSS(arg("scale"), scale)
		upTo(n, s.bytes/4, func(i reg.Register) {
			VMOVAPS(index, hash)
			for _, multiplier := range []uint32{0x9e3779b1, 0x85ebca77} {
				VPMULLD(bits(multiplier), hash, hash)
				VPSRLD(U8(15), hash, t)
				VPXOR(t, hash, hash)
			}
			VPMULLD(bits(0xc2b2ae3d), hash, hash)
			VPSRLD(U8(1), hash, hash)
			VPCMPGTD(hash, threshold, hash)
			VPANDN(at(x).Idx(i, 4), hash, hash)
			VMULPS(scale, hash, hash)
			VMOVUPS(hash, at(y).Idx(i, 4))
			VPADDD(bits(uint32(s.bytes/4)), index, index)
		})
	})
}
