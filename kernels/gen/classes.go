package main

import (
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The routines in this file take a number for each class: at least one vector of them, but seldom whole vectors. They take
// the rest as a last vector that overlaps the one before.

// A classRow is the shape of such an operand.
type classRow struct {
	isa
	length, whole reg.Register // in elements; whole is rounded down to whole vectors
}

func (s isa) classRow(length reg.Register) classRow {
	whole := clone(length)
	ANDQ(I8(-s.bytes/4), whole)
	return classRow{s, length, whole}
}

// eachWhole emits a loop over the whole vectors.
func (c classRow) eachWhole(body func(i reg.Register)) { upTo(c.whole, c.bytes/4, body) }

// last addresses the vector that ends where the row does.
func (c classRow) last(base reg.Register) Mem { return at(base).Idx(c.length, 4).Offset(-c.bytes) }

// dropOverlap copies the last vector, with zeros for the elements that the whole vectors have too.
func (c classRow) dropOverlap(last, to reg.VecPhysical) {
	lanes := c.bytes / 4
	zerosThenOnes := append(make([]uint32, lanes), slices.Repeat([]uint32{math.MaxUint32}, lanes)...)
	masks := GP64()
	LEAQ(vector(newLabel("masks"), zerosThenOnes...), masks)
	rest := clone(c.length)
	SUBQ(c.whole, rest)
	VANDPS(at(masks).Idx(rest, 4), last, to)
}

// findLargest leaves the largest element in X0.
func (c classRow) findLargest(x reg.Register) {
	largest := c.regs[0]
	VMOVUPS(c.last(x), largest)
	c.eachWhole(func(i reg.Register) { VMAXPS(at(x).Idx(i, 4), largest, largest) })
	c.reduce(VMAXPS)
}

func (s isa) largest() {
	s.function("largest", "func(x []float32) float32", func() {
		x, length := loadSlice("x")
		s.classRow(length).findLargest(x)
		VMOVSS(reg.X0, address(ReturnIndex(0)))
	})
}

func (s isa) softmax() {
	s.function("softmax", "func(x []float32)", func() {
		x, length := loadSlice("x")
		row := s.classRow(length)
		r := s.regs
		total, top, last, t, e, factor := r[0], r[2], r[3], r[4], r[5], r[6]
		power := s.newPowerOfTwo(r[7], r[8], r[9:])
		exp := func(from Op, to reg.VecPhysical) {
			VMOVUPS(from, t)
			VSUBPS(top, t, t)
			VMULPS(constant(math.Log2E), t, t)
			power(t, to)
		}

		row.findLargest(x)
		VBROADCASTSS(reg.X0, top)

		exp(row.last(x), last)
		row.dropOverlap(last, total)
		row.eachWhole(func(i reg.Register) {
			exp(at(x).Idx(i, 4), e)
			VADDPS(e, total, total)
			VMOVUPS(e, at(x).Idx(i, 4))
		})
		s.reduce(VADDPS)

		VMOVSS(constant(1), reg.X1)
		VDIVSS(reg.X0, reg.X1, reg.X0)
		VBROADCASTSS(reg.X0, factor)
		row.eachWhole(func(i reg.Register) {
			VMULPS(at(x).Idx(i, 4), factor, t)
			VMOVUPS(t, at(x).Idx(i, 4))
		})
		VMULPS(last, factor, t)
		VMOVUPS(t, row.last(x))
	})
}

func (s isa) moments() {
	s.function("moments", "func(probs, x []float32) (mean, variance float32)", func() {
		probs, length := loadSlice("probs")
		x, _ := loadSlice("x")
		row := s.classRow(length)
		total, mean, t := s.regs[0], s.regs[2], s.regs[3]

		// expect leaves in X0 the expected value of what term puts into t.
		expect := func(term func(x Mem)) {
			term(row.last(x))
			VMULPS(row.last(probs), t, t)
			row.dropOverlap(t, total)
			row.eachWhole(func(i reg.Register) {
				term(at(x).Idx(i, 4))
				VFMADD231PS(at(probs).Idx(i, 4), t, total)
			})
			s.reduce(VADDPS)
		}
		expect(func(x Mem) { VMOVUPS(x, t) })
		VMOVSS(reg.X0, address(ReturnIndex(0)))
		VBROADCASTSS(reg.X0, mean)
		expect(func(x Mem) {
			VSUBPS(x, mean, t)
			VMULPS(t, t, t)
		})
		VMOVSS(reg.X0, address(ReturnIndex(1)))
	})
}

// sumShortRows takes a table of at most four columns. It stops at a row that the table lacks. A row costs so few instructions that many
// of their cache misses overlap.
func (s isa) sumShortRows() {
	s.function("sumShortRows", "func(sums, table []float32, rows []uint32) (summed int)", func() {
		sums, width := loadSlice("sums")
		table, lastStart := loadSlice("table")
		rows, count := loadSlice("rows")
		SUBQ(width, lastStart)
		sum, columns, values := reg.X0, reg.X1, reg.X2
		VMOVQ(width, columns)
		VPBROADCASTD(columns, columns)
		VPCMPGTD(vector("fourColumns", 0, 1, 2, 3), columns, columns)
		VXORPS(sum, sum, sum)
		i := GP64()
		XORQ(i, i)
		while(i, count, 1, func() {
			start := GP64()
			MOVL(at(rows).Idx(i, 4), start.As32())
			IMULQ(width, start)
			CMPQ(start, lastStart)
			JGT(LabelRef("end"))
			VMASKMOVPS(at(table).Idx(start, 4), columns, values)
			VADDPS(values, sum, sum)
		})
		Label("end")
		VMASKMOVPS(sum, columns, at(sums))
		Store(i, ReturnIndex(0))
	})
}

// sumHeld stops at a row that the index lacks, or at a place beyond the values.
func (s isa) sumHeld() {
	s.function("sumHeld", "func(values []float32, index []uint64, rows []uint32) (even, odd float32, summed int)", func() {
		values, places := loadSlice("values")
		index, words := loadSlice("index")
		rows, count := loadSlice("rows")
		sums := []reg.Register{reg.X0, reg.X1}
		VXORPS(sums[0], sums[0], sums[0])
		VXORPS(sums[1], sums[1], sums[1])
		i := GP64()
		XORQ(i, i)
		Label("pair")
		for _, sum := range sums {
			word, through, place := GP64(), GP32(), GP64()
			CMPQ(i, count)
			JGE(LabelRef("end"))
			MOVL(at(rows).Idx(i, 4), reg.ECX)
			MOVL(reg.ECX, word.As32())
			SHRL(U8(5), word.As32())
			CMPQ(word, words)
			JGE(LabelRef("end"))

			NOTL(reg.ECX)
			MOVL(at(index).Idx(word, 8), through)
			SHLL(reg.CL, through) // The row's own bit is now the highest, and the later rows' are gone.
			POPCNTL(through, place.As32())
			ADDL(at(index).Idx(word, 8).Offset(4), place.As32())
			DECL(place.As32())
			SARL(U8(31), through)
			ANDL(through, place.As32())
			CMPQ(place, places)
			JGE(LabelRef("end"))
			VADDSS(at(values).Idx(place, 4), sum, sum)
			INCQ(i)
		}
		JMP(LabelRef("pair"))
		Label("end")
		VMOVSS(sums[0], address(ReturnIndex(0)))
		VMOVSS(sums[1], address(ReturnIndex(1)))
		Store(i, ReturnIndex(2))
	})
}

// combineRows takes rows of at least one vector, and keeps five vectors of sums in registers. Those that would pass the end of a
// row overlap the ones before. The rows' weights lie step bytes apart.
func (s isa) combineRows() {
	s.function("combineRows", "func(sums, table []float32, rows []uint32, weights *float32, step int)", func() {
		width := Load(Param("sums").Len(), GP64())
		rows, count := loadSlice("rows")
		sums, weight := s.regs[:5], s.regs[5]
		upTo(width, len(sums)*s.bytes/4, func(first reg.Register) {
			last := clone(width)
			SUBQ(U8(s.bytes/4), last)
			var columns []reg.Register
			for v := range sums {
				column := GP64()
				LEAQ(at(first).Offset(v*s.bytes/4), column)
				CMPQ(column, last)
				CMOVQGT(last, column)
				columns = append(columns, column)
			}
			zero(sums)
			weights := load("weights")
			upTo(count, 1, func(i reg.Register) {
				row := GP64()
				MOVL(at(rows).Idx(i, 4), row.As32())
				IMULQ(width, row)
				SHLQ(U8(2), row)
				ADDQ(address(Param("table").Base()), row)
				VBROADCASTSS(at(weights), weight)
				ADDQ(arg("step"), weights)
				for v, sum := range sums {
					VFMADD231PS(at(row).Idx(columns[v], 4), weight, sum)
				}
			})
			out := Load(Param("sums").Base(), GP64())
			for v, sum := range sums {
				VMOVUPS(sum, at(out).Idx(columns[v], 4))
			}
		})
	})
}
