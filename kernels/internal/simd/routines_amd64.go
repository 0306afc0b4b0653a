package simd

import (
	"slices"

	features "golang.org/x/sys/cpu"
)

//go:generate go run -C ../../gen . -out ../internal/simd/simd_amd64.s -stubs ../internal/simd/simd_amd64.go -pkg simd

// Available lists the routines that this processor runs, fastest first.
func Available() []Routines {
	has := &features.X86
	if !has.HasAVX2 || !has.HasFMA {
		return []Routines{Reference{}}
	}
	avx2 := newAVX2()
	if !has.HasAVX512F || !has.HasAVX512DQ || !has.HasAVX512BW {
		return []Routines{avx2, Reference{}}
	}
	avx512 := newAVX512(avx2)
	if !has.HasAVX512VNNI { // Every processor that has bf16 has this too.
		return []Routines{avx512, avx2, Reference{}}
	}
	newest := newAVX512(avx2)
	newest.label = "avx512-vnni"
	newest.tilesAsm[Int8] = vnniTilesAVX512
	if has.HasAVX512BF16 {
		newest.label = "avx512-bf16"
		newest.tilesAsm[BF16] = bf16TilesAVX512
	}
	return []Routines{newest, avx512, avx2, Reference{}}
}

func newAVX2() *x86 {
	return &x86{
		label:              "avx2",
		lanes:              8,
		narrower:           Reference{},
		panels:             [...]panelFunc{panel1AVX2, panel2AVX2, panel3AVX2, panel4AVX2, panel5AVX2, panel6AVX2},
		dotAsm:             dotAVX2,
		blendAsm:           blendAVX2,
		tanhAsm:            tanhAVX2,
		tanhBackwardAsm:    tanhBackwardAVX2,
		multiplyAsm:        multiplyAVX2,
		rotateAsm:          rotateAVX2,
		adamAsm:            adamAVX2,
		gatesAsm:           gatesAVX2,
		gatesTapedAsm:      gatesTapedAVX2,
		gatesBackwardAsm:   gatesBackwardAVX2,
		tilesAsm:           [...]tilesFunc{F32: tilesAVX2, Int8: int8TilesAVX2},
		geluAsm:            geluAVX2,
		geluBackwardAsm:    geluBackwardAVX2,
		addNormAsm:         addNormAVX2,
		softmaxAsm:         softmaxColumnsAVX2,
		softmaxBackwardAsm: softmaxColumnsBackwardAVX2,
		classSoftmaxAsm:    softmaxAVX2,
		momentsAsm:         momentsAVX2,
		largestAsm:         largestAVX2,
		combineRowsAsm:     combineRowsAVX2,
	}
}

func newAVX512(narrower Routines) *x86 {
	return &x86{
		label:              "avx512",
		lanes:              16,
		narrower:           narrower,
		panels:             [...]panelFunc{panel1AVX512, panel2AVX512, panel3AVX512, panel4AVX512, panel5AVX512, panel6AVX512},
		dotAsm:             dotAVX512,
		blendAsm:           blendAVX512,
		tanhAsm:            tanhAVX512,
		tanhBackwardAsm:    tanhBackwardAVX512,
		multiplyAsm:        multiplyAVX512,
		rotateAsm:          rotateAVX512,
		adamAsm:            adamAVX512,
		gatesAsm:           gatesAVX512,
		gatesTapedAsm:      gatesTapedAVX512,
		gatesBackwardAsm:   gatesBackwardAVX512,
		tilesAsm:           [...]tilesFunc{F32: tilesAVX512, Int8: int8TilesAVX512},
		geluAsm:            geluAVX512,
		geluBackwardAsm:    geluBackwardAVX512,
		addNormAsm:         addNormAVX512,
		softmaxAsm:         softmaxColumnsAVX512,
		softmaxBackwardAsm: softmaxColumnsBackwardAVX512,
		classSoftmaxAsm:    softmaxAVX512,
		momentsAsm:         momentsAVX512,
		largestAsm:         largestAVX512,
		combineRowsAsm:     combineRowsAVX512,
	}
}

// Strides and widths reach the assembly in bytes.
type (
	panelFunc func(c, init, a, b *float32, cStride, initStride, aStride, aStep, bStride, width, depth int)
	gatesFunc func(h, hw, y, x, tape *float32, yStride, xStride, tapeStride, width int, rows []int32)
	tilesFunc func(c, init, a [TileRows]*float32, scales [TileRows]float32, b, next *float32, panel, width, depth int)
)

const panelRows = 6

// x86 runs whole vectors in assembly, and leaves what remains to narrower routines. Which routine computes an
// element depends only on its column, never on its row or the batch.
type x86 struct {
	label    string
	lanes    int
	narrower Routines

	panels                                    [panelRows]panelFunc // by number of rows
	dotAsm                                    func(a, b []float32) float32
	blendAsm                                  func(y, x []float32, keep, scale float32)
	tanhAsm                                   func(x []float32)
	tanhBackwardAsm                           func(dy, y []float32)
	multiplyAsm                               func(y, x []float32)
	rotateAsm                                 func(x, cosines, sines []float32, direction float32)
	adamAsm                                   func(w, dw, m, v []float32, factors *float32)
	gatesAsm, gatesTapedAsm, gatesBackwardAsm gatesFunc
	tilesAsm                                  [3]tilesFunc // by precision
	geluAsm, geluBackwardAsm                  func(y, factor, x []float32)
	addNormAsm                                func(y, x, residual, gain, bias []float32, perColumn, epsilon float32)
	softmaxAsm, softmaxBackwardAsm            func(x, p []float32, width int, scale float32)
	classSoftmaxAsm                           func(x []float32)
	momentsAsm                                func(probs, x []float32) (mean, variance float32)
	largestAsm                                func(x []float32) float32
	combineRowsAsm                            func(sums, table []float32, rows []uint32, weights *float32, step int)
}

func (s *x86) Name() string { return s.label }

// whole rounds n down to whole vectors.
func (s *x86) whole(n int) int { return n &^ (s.lanes - 1) }

func (s *x86) Product(c, init, a, b Matrix) {
	width := s.whole(c.Cols)
	for i := 0; width > 0 && i < c.Rows; i += panelRows {
		s.panels[min(panelRows, c.Rows-i)-1](c.At(i), init.At(i), a.At(i), b.At(0),
			c.Stride*f32, init.Stride*f32, a.Stride*f32, a.Step*f32, b.Stride*f32, width*f32, a.Cols)
	}
	if width < c.Cols {
		s.narrower.Product(c.ColRange(width, c.Cols), init.ColRange(width, c.Cols), a, b.ColRange(width, c.Cols))
	}
}

func (s *x86) Dot(a, b []float32) float32 {
	if s.whole(len(a)) != len(a) {
		return s.narrower.Dot(a, b)
	}
	return s.dotAsm(a, b)
}

func (s *x86) Blend(y []float32, keep float32, x []float32, scale float32) {
	s.blendAsm(y, x[:len(y)], keep, scale)
}

func (s *x86) SumRows(sums, table []float32, rows []uint32) {
	const shortRow = 4
	switch {
	case len(sums) >= ManyClasses:
		mustHaveRows(table, len(sums), rows)
		s.combineRowsAsm(sums, table, rows, &one[0], 0)
	case len(sums) > shortRow:
		blendRows(s, sums, table, rows)
	case sumShortRowsAVX2(sums, table, rows) < len(rows):
		panic(beyondTable)
	}
}

var one = [1]float32{1}

const beyondTable = "a row lies beyond its table"

func mustHaveRows(table []float32, width int, rows []uint32) {
	if len(rows) > 0 && int(slices.Max(rows)) >= len(table)/width {
		panic(beyondTable)
	}
}

func (s *x86) CombineRows(sums, table []float32, rows []uint32, weights []float32) {
	if len(sums) < ManyClasses || len(rows) == 0 {
		Reference{}.CombineRows(sums, table, rows, weights)
		return
	}
	mustHaveRows(table, len(sums), rows)
	s.combineRowsAsm(sums, table, rows, &weights[:len(rows)][0], f32)
}

func (s *x86) SumHeld(values []float32, index []uint64, rows []uint32) float32 {
	even, odd, summed := sumHeldAVX2(values, index, rows)
	if summed < len(rows) {
		panic(beyondTable)
	}
	return even + odd
}

func (s *x86) Largest(x []float32) float32 {
	if len(x) < ManyClasses {
		return Reference{}.Largest(x)
	}
	return s.largestAsm(x)
}

func (s *x86) Softmax(x []float32) {
	if len(x) < ManyClasses {
		Softmax(x)
		return
	}
	s.classSoftmaxAsm(x)
}

func (s *x86) AddVariance(sum, weight float32, probs, x []float32) (mean, newSum float32) {
	if len(probs) < ManyClasses {
		return Reference{}.AddVariance(sum, weight, probs, x)
	}
	mean, variance := s.momentsAsm(probs, x)
	return mean, sum + weight*variance
}

func (s *x86) Tanh(x []float32) {
	n := s.whole(len(x))
	s.tanhAsm(x[:n])
	if n < len(x) { // The reference would round differently, and these elements could be any row's.
		tail := make([]float32, s.lanes)
		copy(tail, x[n:])
		s.tanhAsm(tail)
		copy(x[n:], tail)
	}
}

func (s *x86) TanhBackward(dy, y []float32) {
	n := s.whole(len(y))
	s.tanhBackwardAsm(dy[:n], y[:n])
	s.narrower.TanhBackward(dy[n:], y[n:])
}

func (s *x86) Gates(h, hw, y, tape, x Matrix, rows []int32) {
	if s.whole(h.Cols) != h.Cols {
		s.narrower.Gates(h, hw, y, tape, x, rows)
		return
	}
	run := s.gatesAsm
	if tape.Data != nil {
		run = s.gatesTapedAsm
	}
	run(h.At(0), hw.At(0), y.At(0), x.At(0), tape.At(0), y.Stride*f32, x.Stride*f32, tape.Stride*f32, h.Cols*f32, rows)
}

func (s *x86) GatesBackward(dh, dhw, dx, dy, tape Matrix, rows []int32) {
	if s.whole(dh.Cols) != dh.Cols {
		s.narrower.GatesBackward(dh, dhw, dx, dy, tape, rows)
		return
	}
	s.gatesBackwardAsm(dh.At(0), dhw.At(0), dy.At(0), dx.At(0), tape.At(0),
		dy.Stride*f32, dx.Stride*f32, tape.Stride*f32, dh.Cols*f32, rows)
}

func (s *x86) AdamW(w, dw, m, v []float32, c *AdamFactors) {
	n := s.whole(len(w))
	s.adamAsm(w[:n], dw[:n], m[:n], v[:n], &c.Beta1)
	s.narrower.AdamW(w[n:], dw[n:], m[n:], v[n:], c)
}

// CBOW has one version for both instruction sets: it waits on latency, not on the width of vectors.
func (s *x86) CBOW(pass *CBOW, words []int32, reach []uint8, noise []int32) {
	const block = 32 // floats that the assembly keeps in registers at once
	if pass.Dim%block != 0 {
		s.narrower.CBOW(pass, words, reach, noise)
		return
	}
	cbowAVX2(&pass.In[0], &pass.Out[0], &pass.Scratch[0], pass.Dim*f32, words, &reach[0], &noise[0], pass.Rate)
}
