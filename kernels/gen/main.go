// Command gen writes the amd64 assembly of package simd. Each routine is written once, over a vector width, and
// emitted for AVX2 and for AVX-512. The formulas are in ../internal/simd/reference.go. With -for it writes
// that of learn/text or learn/sentiment.
//
// Operands are in Go's order, with the destination last. Strides and widths are in bytes.
package main

import (
	"flag"
	"fmt"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An isa is an instruction set. Routines name their vector registers by number and use the first sixteen only.
type isa struct {
	name  string
	bytes int
	regs  []reg.VecPhysical
}

var (
	avx2 = isa{"AVX2", 32, []reg.VecPhysical{
		reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
		reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
	}}
	avx512 = isa{"AVX512", 64, []reg.VecPhysical{
		reg.Z0, reg.Z1, reg.Z2, reg.Z3, reg.Z4, reg.Z5, reg.Z6, reg.Z7,
		reg.Z8, reg.Z9, reg.Z10, reg.Z11, reg.Z12, reg.Z13, reg.Z14, reg.Z15,
	}}
)

func main() {
	user := flag.String("for", "simd", "the package whose routines to write: simd, text or sentiment")
	flag.Parse()
	map[string]func(){"simd": numericRoutines, "text": textRoutines, "sentiment": lookUpWords}[*user]()
	Generate()
}

func numericRoutines() {
	for _, set := range []isa{avx2, avx512} {
		for rows := 1; rows <= 6; rows++ {
			set.panel(rows)
		}
		set.dot()
		set.blend()
		set.tanhInPlace()
		set.tanhBackward()
		set.adam()
		set.gates("gates", false)
		set.gates("gatesTaped", true)
		set.gatesBackward()
		set.floatTiles("tiles", fma)
		set.int8Tiles("int8Tiles", withWords)
		set.times("gelu", centredPhi)
		set.times("geluBackward", centredSlope)
		set.multiply()
		set.rotate()
		set.addNorm()
		set.softmaxColumns()
		set.softmaxColumnsBackward()
	}
	avx512.floatTiles("bf16Tiles", dotBF16)
	avx512.int8Tiles("vnniTiles", withVNNI)
	avx2.transpose()
	avx2.pair()
	avx2.extent()
	avx2.quantize()
	avx2.dropout()
	avx2.cbow()
	prefetch()
	for _, set := range []isa{avx2, avx512} {
		set.largest()
		set.softmax()
		set.moments()
		set.combineRows()
	}
	avx2.sumShortRows()
	avx2.sumHeld()
}

func (s isa) function(name, signature string, body func()) {
	TEXT(name+s.name, 0, signature)
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

func load(param string) reg.Register { return Load(Param(param), GP64()) }

func loadSlice(param string) (base, length reg.Register) {
	return Load(Param(param).Base(), GP64()), Load(Param(param).Len(), GP64())
}

// arg addresses a parameter where it lies, which saves a register.
func arg(param string) Mem { return address(Param(param)) }

func address(c gotypes.Component) Mem {
	resolved, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

func clone(r Op) reg.GPVirtual {
	c := GP64()
	MOVQ(r, c)
	return c
}

func at(base reg.Register) Mem { return Mem{Base: base} }

var labels int

func newLabel(name string) string {
	labels++
	return fmt.Sprint(name, labels)
}

// while emits "for ; i < end; i += step", comparing signed numbers.
func while(i reg.Register, end Op, step int, body func()) {
	top, done := newLabel("loop"), newLabel("done")
	CMPQ(i, end)
	JGE(LabelRef(done))
	Label(top)
	body()
	ADDQ(U32(step), i)
	CMPQ(i, end)
	JLT(LabelRef(top))
	Label(done)
}

// upTo emits "for i := 0; i < end; i += step".
func upTo(end Op, step int, body func(i reg.Register)) {
	i := GP64()
	XORQ(i, i)
	while(i, end, step, func() { body(i) })
}

var constants = map[uint32]Mem{}

// constant returns a whole vector of one value, for use as a memory operand.
func constant(value float32) Mem { return bits(math.Float32bits(value)) }

func bits(value uint32) Mem {
	if _, ok := constants[value]; !ok {
		constants[value] = vector(fmt.Sprint("constant", len(constants)), slices.Repeat([]uint32{value}, avx512.bytes/4)...)
	}
	return constants[value]
}

func vector(name string, values ...uint32) Mem {
	m := GLOBL(name, RODATA|NOPTR)
	for i := 0; i < len(values); i += 2 {
		DATA(4*i, U64(uint64(values[i])|uint64(values[i+1])<<32))
	}
	return m
}

func prefetch() {
	TEXT("prefetch", NOSPLIT, "func(table []float32, rows []uint32, width int)")
	Pragma("noescape")
	table, _ := loadSlice("table")
	rows, n := loadSlice("rows")
	width := load("width")
	upTo(n, 1, func(i reg.Register) {
		row := GP64()
		MOVL(at(rows).Idx(i, 4), row.As32())
		IMULQ(width, row)
		PREFETCHT0(at(table).Idx(row, 4))
	})
	RET()
}
