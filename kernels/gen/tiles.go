package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of a packed block, as routines.go and int8.go in ../internal/simd describe it.
const (
	tileRows  = 6
	lineBytes = 64
	runLines  = 32
	unrolled  = 8 // lines in one turn of a loop, which also prefetches one line of the next block
)

const tilesSignature = "func(c, init, a [6]*float32, scales [6]float32, b, next *float32, panel, width, depth int)"

// A tiler emits six rows of c = init + a·b for a packed block, two vectors of columns at a time. Every precision takes
// the same steps: it multiplies a word of each row of a with a line of b.
type tiler struct {
	isa
	a          [tileRows]reg.Register
	right      [2]Mem // the line of b
	column, k  reg.Register
	next       reg.Register
	accumulate func(row int, left Mem, right, sums []reg.VecPhysical)
}

func (t *tiler) sums(row int) []reg.VecPhysical { return t.regs[2*row : 2*row+2] }

func (t *tiler) eachSum(do func(row, v int, sum reg.VecPhysical)) {
	for row := range tileRows {
		for v, sum := range t.sums(row) {
			do(row, v, sum)
		}
	}
}

// inRows visits the tile's place in c or init.
func (t *tiler) inRows(param string, do func(Mem, reg.VecPhysical)) {
	for row := range tileRows {
		base := Load(Param(param).Index(row), GP64())
		for v, sum := range t.sums(row) {
			do(at(base).Idx(t.column, 1).Offset(v*t.bytes), sum)
		}
	}
}

func (t *tiler) skipLines(n int) { ADDQ(U32(n*lineBytes), t.right[0].Base) }

func (t *tiler) steps(n int) {
	for step := range n {
		for v, m := range t.right {
			VMOVUPS(m.Offset(step*lineBytes), t.regs[12+v])
		}
		for row, a := range t.a {
			t.accumulate(row, at(a).Idx(t.k, 1).Offset(4*step), t.regs[12:14], t.sums(row))
		}
	}
	if t.skipLines(n); n == unrolled {
		PREFETCHT1(at(t.next))
		ADDQ(U32(lineBytes), t.next)
	}
}

func (s isa) tiles(name string, tile func(t *tiler)) {
	s.function(name, tilesSignature, func() {
		t := &tiler{isa: s, next: load("next"), k: GP64()}
		for row := range t.a {
			t.a[row] = Load(Param("a").Index(row), GP64())
		}
		b := load("b")
		if t.right = [2]Mem{at(b), at(b).Offset(s.bytes)}; s.bytes == lineBytes { // A line is one vector: take two panels.
			t.right[1] = at(b).Idx(load("panel"), 1)
		}
		upTo(arg("width"), 2*s.bytes, func(column reg.Register) {
			t.column = column
			XORQ(t.k, t.k)
			if tile(t); s.bytes == lineBytes {
				ADDQ(arg("panel"), b)
			}
			t.inRows("c", func(m Mem, sum reg.VecPhysical) { VMOVUPS(sum, m) })
		})
	})
}

// broadcasting accumulates with an instruction that multiplies and adds.
func (t *tiler) broadcasting(multiplyAdd func(right, left, sum reg.VecPhysical)) {
	t.accumulate = func(row int, word Mem, right, sums []reg.VecPhysical) {
		left := t.regs[14+row%2]
		VBROADCASTSS(word, left)
		for v, sum := range sums {
			multiplyAdd(right[v], left, sum)
		}
	}
}

func (s isa) floatTiles(name string, multiplyAdd func(right, left, sum reg.VecPhysical)) {
	s.tiles(name, func(t *tiler) {
		t.broadcasting(multiplyAdd)
		t.inRows("init", func(m Mem, sum reg.VecPhysical) { VMOVUPS(m, sum) })
		end := load("depth")
		SUBQ(U32(4*unrolled-1), end)
		while(t.k, end, 4*unrolled, func() { t.steps(unrolled) })
		while(t.k, arg("depth"), 4, func() { t.steps(1) })
	})
}

func fma(right, left, sum reg.VecPhysical) { VFMADD231PS(right, left, sum) }

// dotBF16 emits VDPBF16PS, which Go's assembler lacks: EVEX.512.F3.0F38.W0 52 /r, for the first sixteen registers.
func dotBF16(right, left, sum reg.VecPhysical) {
	rm, v, r := uint32(right.PhysicalIndex()), uint32(left.PhysicalIndex()), uint32(sum.PhysicalIndex())
	p0, p1 := 0xf2^(r>>3<<7)^(rm>>3<<5), 0x7e^(v<<3)
	Instruction(&ir.Instruction{Opcode: "LONG", Operands: []Op{U32(0x62 | p0<<8 | p1<<16 | 0x48<<24)}})
	Instruction(&ir.Instruction{Opcode: "WORD", Operands: []Op{U16(0x52 | (0xc0|r&7<<3|rm&7)<<8)}})
}

// int8Tiles scales the integer sums that multiply leaves, which starts at the panel's second line.
func (s isa) int8Tiles(name string, multiply func(t *tiler)) {
	s.tiles(name, func(t *tiler) {
		scales := AllocLocal(2 * s.bytes)
		for v, m := range t.right {
			VMOVUPS(m, t.regs[12])
			VMOVUPS(t.regs[12], scales.Offset(v*s.bytes))
		}
		t.skipLines(1)
		multiply(t)
		for v := range t.right {
			VMOVUPS(scales.Offset(v*s.bytes), t.regs[12+v])
		}
		t.eachSum(func(_, v int, sum reg.VecPhysical) {
			VCVTDQ2PS(sum, sum)
			VMULPS(t.regs[12+v], sum, sum)
		})
		t.inRows("init", func(m Mem, sum reg.VecPhysical) {
			if index := int(sum.PhysicalIndex()); index%2 == 0 {
				VBROADCASTSS(address(Param("scales").Index(index/2)), t.regs[14])
			}
			VFMADD213PS(m, t.regs[14], sum)
		})
	})
}

func (t *tiler) startFromLine() {
	t.eachSum(func(_, v int, sum reg.VecPhysical) { VMOVUPS(t.right[v], sum) })
	t.skipLines(1)
}

// run emits the steps of one run of lines.
func (t *tiler) run() {
	top := newLabel("run")
	Label(top)
	t.steps(unrolled)
	ADDQ(U32(4*unrolled), t.k)
	TESTQ(U32(4*runLines-1), t.k)
	JNZ(LabelRef(top))
}

func withVNNI(t *tiler) {
	t.broadcasting(func(right, left, sum reg.VecPhysical) { VPDPBUSD(right, left, sum) })
	t.startFromLine()
	while(t.k, arg("depth"), 0, func() {
		t.skipLines(1)
		t.run()
	})
}

// withWords sums each run in 16 bits, which halves the multiplications. Quantization has made sure that the sums fit.
func withWords(t *tiler) {
	left, product := t.regs[14], t.regs[15]
	t.accumulate = func(_ int, word Mem, right, sums []reg.VecPhysical) {
		VPBROADCASTD(word, left)
		for v, sum := range sums {
			VPMADDUBSW(right[v], left, product)
			VPADDW(product, sum, sum)
		}
	}
	totals := AllocLocal(2 * tileRows * t.bytes)
	t.skipLines(1)
	while(t.k, arg("depth"), 0, func() {
		t.startFromLine()
		t.run()
		VMOVUPS(bits(0x00010001), product)
		t.eachSum(func(_, _ int, sum reg.VecPhysical) { VPMADDWD(product, sum, sum) })
		first := newLabel("first")
		CMPQ(t.k, U32(4*runLines))
		JEQ(LabelRef(first))
		t.eachSum(func(row, v int, sum reg.VecPhysical) { VPADDD(totals.Offset((2*row+v)*t.bytes), sum, sum) })
		Label(first)
		t.eachSum(func(row, v int, sum reg.VecPhysical) { VMOVUPS(sum, totals.Offset((2*row+v)*t.bytes)) })
	})
}
