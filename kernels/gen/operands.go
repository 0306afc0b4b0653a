package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The routines that prepare a product's operands wait on memory, so AVX2 serves every processor.

// transpose takes eight rows of src to eight columns of dst.
func (s isa) transpose() {
	s.function("transpose", "func(dst, src *float32, dstStride, srcStride, width int)", func() {
		dst, src, r := load("dst"), load("src"), s.regs
		upTo(load("width"), s.bytes, func(column reg.Register) {
			row := clone(src)
			for i := range 8 {
				VMOVUPS(at(row).Idx(column, 1), r[i])
				ADDQ(arg("srcStride"), row)
			}
			for i := 0; i < 8; i += 2 {
				VUNPCKLPS(r[i+1], r[i], r[8+i])
				VUNPCKHPS(r[i+1], r[i], r[9+i])
			}
			for i := range 8 {
				from := 8 + i&4 + i>>1&1
				VSHUFPS([]U8{0x44, 0xee}[i%2], r[from+2], r[from], r[i])
			}
			for i := range 8 {
				VPERM2F128([]U8{0x20, 0x31}[i/4], r[4+i%4], r[i%4], r[8])
				VMOVUPS(r[8], at(dst))
				ADDQ(arg("dstStride"), dst)
			}
		})
	})
}

func (s isa) pair() {
	s.function("pair", "func(words, low, high []float32)", func() {
		words, n := loadSlice("words")
		low, _ := loadSlice("low")
		high, _ := loadSlice("high")
		upTo(n, s.bytes/4, func(i reg.Register) {
			for half, from := range []reg.Register{low, high} {
				x, odd := s.regs[half], s.regs[2]
				VMOVUPS(at(from).Idx(i, 4), x)
				VPSRLD(U8(16), x, odd)
				VPAND(bits(1), odd, odd)
				VPADDD(bits(0x7fff), x, x)
				VPADDD(odd, x, x)
			}
			VPSRLD(U8(16), s.regs[0], s.regs[0])
			VPBLENDW(U8(0xaa), s.regs[1], s.regs[0], s.regs[0])
			VMOVUPS(s.regs[0], at(words).Idx(i, 4))
		})
	})
}

func (s isa) extent() {
	s.function("extent", "func(x []float32) (largest, squares float32)", func() {
		x, n := loadSlice("x")
		r := s.regs
		largest, sum, squares := r[4:8], r[8:12], reg.X12
		zero(r[4:13])
		upTo(n, 32, func(i reg.Register) {
			for v := range 4 {
				VMOVUPS(at(x).Idx(i, 4).Offset(v*s.bytes), r[v])
				VFMADD231PS(r[v], r[v], sum[v])
				VANDPS(bits(0x7fffffff), r[v], r[v])
				VMAXPS(r[v], largest[v], largest[v])
			}
			end, within, next := GP64(), newLabel("within"), newLabel("end")
			LEAQ(at(i).Offset(32), end)
			CMPQ(end, n)
			JEQ(LabelRef(next))
			TESTQ(U32(4*runLines-1), end)
			JNZ(LabelRef(within))
			Label(next)
			VADDPS(sum[0], sum[1], r[0])
			VADDPS(sum[2], sum[3], r[1])
			VADDPS(r[0], r[1], r[0])
			VEXTRACTF128(U8(1), r[0], reg.X1)
			VADDPS(reg.X1, reg.X0, reg.X0)
			VHADDPS(reg.X0, reg.X0, reg.X0)
			VMAXPS(reg.X0, squares, squares)
			zero(sum)
			Label(within)
		})
		VMAXPS(largest[0], largest[1], r[0])
		VMAXPS(largest[2], largest[3], r[1])
		VMAXPS(r[0], r[1], r[0])
		s.reduce(VMAXPS)
		VMOVSS(reg.X0, address(ReturnIndex(0)))
		VMOVAPS(squares, reg.X0)
		s.reduce(VMAXPS)
		VMOVSS(reg.X0, address(ReturnIndex(1)))
	})
}

func (s isa) quantize() {
	s.function("quantize", "func(words, x []float32, factor float32)", func() {
		words, _ := loadSlice("words")
		x, n := loadSlice("x")
		r := s.regs
		factor, order := r[4], r[5]
		VBROADCASTSS(arg("factor"), factor)
		VMOVUPS(vector("packOrder", 0, 4, 1, 5, 2, 6, 3, 7), order)
		upTo(n, 32, func(i reg.Register) {
			for v := range 4 {
				VMULPS(at(x).Idx(i, 4).Offset(v*s.bytes), factor, r[v])
				VCVTPS2DQ(r[v], r[v])
			}
			VPACKSSDW(r[1], r[0], r[0])
			VPACKSSDW(r[3], r[2], r[2])
			VPACKSSWB(r[2], r[0], r[0])
			VPERMD(r[0], order, r[0])
			VPXOR(bits(0x80808080), r[0], r[0])
			VMOVUPS(r[0], at(words).Idx(i, 1))
		})
	})
}
