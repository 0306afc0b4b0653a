package kernels

import (
	features "golang.org/x/sys/cpu"
)

//go:generate go run -C gen . -out ../simd_amd64.s -stubs ../simd_amd64.go -pkg kernels

// available lists the routines that this processor runs, fastest first.
func available() []routines {
	all := []routines{reference{}}
	if features.X86.HasAVX2 && features.X86.HasFMA {
		all = append([]routines{&simd{
			label: "avx2", lanes: 8, narrower: all[0],
			panels: [...]panelFunc{panel1AVX2, panel2AVX2, panel3AVX2, panel4AVX2, panel5AVX2, panel6AVX2},
			dotAsm: dotAVX2, blendAsm: blendAVX2,
			tanhAsm: tanhAVX2, tanhBackwardAsm: tanhBackwardAVX2, adamAsm: adamAVX2,
			gatesAsm: gatesAVX2, gatesTapedAsm: gatesTapedAVX2, gatesBackwardAsm: gatesBackwardAVX2,
			tilesAsm: [...]tilesFunc{F32: tilesAVX2, Int8: int8TilesAVX2},
			geluAsm:  geluAVX2, geluBackwardAsm: geluBackwardAVX2, addNormAsm: addNormAVX2,
			softmaxAsm: softmaxColumnsAVX2, softmaxBackwardAsm: softmaxColumnsBackwardAVX2,
		}}, all...)
	}
	if len(all) > 1 && features.X86.HasAVX512F && features.X86.HasAVX512DQ && features.X86.HasAVX512BW {
		all = append([]routines{&simd{
			label: "avx512", lanes: 16, narrower: all[0],
			panels: [...]panelFunc{panel1AVX512, panel2AVX512, panel3AVX512, panel4AVX512, panel5AVX512, panel6AVX512},
			dotAsm: dotAVX512, blendAsm: blendAVX512,
			tanhAsm: tanhAVX512, tanhBackwardAsm: tanhBackwardAVX512, adamAsm: adamAVX512,
			gatesAsm: gatesAVX512, gatesTapedAsm: gatesTapedAVX512, gatesBackwardAsm: gatesBackwardAVX512,
			tilesAsm: [...]tilesFunc{F32: tilesAVX512, Int8: int8TilesAVX512},
			geluAsm:  geluAVX512, geluBackwardAsm: geluBackwardAVX512, addNormAsm: addNormAVX512,
			softmaxAsm: softmaxColumnsAVX512, softmaxBackwardAsm: softmaxColumnsBackwardAVX512,
		}}, all...)
		if features.X86.HasAVX512VNNI { // Every processor that has bf16 has this too.
			newer := *all[0].(*simd)
			if newer.label, newer.tilesAsm[Int8] = "avx512-vnni", vnniTilesAVX512; features.X86.HasAVX512BF16 {
				newer.label, newer.tilesAsm[BF16] = "avx512-bf16", bf16TilesAVX512
			}
			all = append([]routines{&newer}, all...)
		}
	}
	return all
}

// Strides and widths reach the assembly in bytes.
type (
	panelFunc func(c, init, a, b *float32, cStride, initStride, aStride, aStep, bStride, width, depth int)
	gatesFunc func(h, hw, y, x, tape *float32, yStride, xStride, tapeStride, width int, rows []int32)
	tilesFunc func(c, init, a [tileRows]*float32, scales [tileRows]float32, b, next *float32, panel, width, depth int)
)

const panelRows = 6

// simd runs whole vectors in assembly, and leaves what remains to narrower routines. Which routine computes an
// element depends only on its column, never on its row or the batch.
type simd struct {
	label    string
	lanes    int
	narrower routines

	panels                                    [panelRows]panelFunc // by number of rows
	dotAsm                                    func(a, b []float32) float32
	blendAsm                                  func(y, x []float32, keep, scale float32)
	tanhAsm                                   func(x []float32)
	tanhBackwardAsm                           func(dy, y []float32)
	adamAsm                                   func(w, dw, m, v []float32, factors *float32)
	gatesAsm, gatesTapedAsm, gatesBackwardAsm gatesFunc
	tilesAsm                                  [3]tilesFunc // by precision
	geluAsm, geluBackwardAsm                  func(y, factor, x []float32)
	addNormAsm                                func(y, x, residual, gain, bias []float32, perColumn, epsilon float32)
	softmaxAsm, softmaxBackwardAsm            func(x, p []float32, width int, scale float32)
}

func (s *simd) name() string { return s.label }

func (s *simd) whole(n int) int { return n &^ (s.lanes - 1) }

func (s *simd) product(c, init, a, b matrix) {
	width := s.whole(c.cols)
	for i := 0; width > 0 && i < c.rows; i += panelRows {
		s.panels[min(panelRows, c.rows-i)-1](c.at(i), init.at(i), a.at(i), b.at(0),
			c.stride*f32, init.stride*f32, a.stride*f32, a.step*f32, b.stride*f32, width*f32, a.cols)
	}
	if width < c.cols {
		s.narrower.product(c.colRange(width, c.cols), init.colRange(width, c.cols), a, b.colRange(width, c.cols))
	}
}

func (s *simd) dot(a, b []float32) float32 {
	if s.whole(len(a)) != len(a) {
		return s.narrower.dot(a, b)
	}
	return s.dotAsm(a, b)
}

func (s *simd) blend(y []float32, keep float32, x []float32, scale float32) {
	n := s.whole(len(y))
	if s.blendAsm(y[:n], x[:n], keep, scale); n < len(y) {
		s.narrower.blend(y[n:], keep, x[n:], scale)
	}
}

func (s *simd) tanh(x []float32) {
	n := s.whole(len(x))
	s.tanhAsm(x[:n])
	if n < len(x) { // The reference would round differently, and these elements could be any row's.
		tail := make([]float32, s.lanes)
		copy(tail, x[n:])
		s.tanhAsm(tail)
		copy(x[n:], tail)
	}
}

func (s *simd) tanhBackward(dy, y []float32) {
	n := s.whole(len(y))
	s.tanhBackwardAsm(dy[:n], y[:n])
	s.narrower.tanhBackward(dy[n:], y[n:])
}

func (s *simd) gates(h, hw, y, tape, x matrix, rows []int32) {
	run := s.gatesAsm
	if s.whole(h.cols) != h.cols {
		s.narrower.gates(h, hw, y, tape, x, rows)
		return
	} else if tape.data != nil {
		run = s.gatesTapedAsm
	}
	run(h.at(0), hw.at(0), y.at(0), x.at(0), tape.at(0), y.stride*f32, x.stride*f32, tape.stride*f32, h.cols*f32, rows)
}

func (s *simd) gatesBackward(dh, dhw, dx, dy, tape matrix, rows []int32) {
	if s.whole(dh.cols) != dh.cols {
		s.narrower.gatesBackward(dh, dhw, dx, dy, tape, rows)
		return
	}
	s.gatesBackwardAsm(dh.at(0), dhw.at(0), dy.at(0), dx.at(0), tape.at(0),
		dy.stride*f32, dx.stride*f32, tape.stride*f32, dh.cols*f32, rows)
}

func (s *simd) adamW(w, dw, m, v []float32, c *adamFactors) {
	n := s.whole(len(w))
	s.adamAsm(w[:n], dw[:n], m[:n], v[:n], &c.beta1)
	s.narrower.adamW(w[n:], dw[n:], m[n:], v[n:], c)
}

// cbow has one version for both instruction sets: it waits on latency, not on the width of vectors.
func (s *simd) cbow(pass *CBOW, words []int32, reach []uint8, noise []int32) {
	const block = 32 // floats that the assembly keeps in registers at once
	if pass.Dim%block != 0 {
		s.narrower.cbow(pass, words, reach, noise)
		return
	}
	cbowAVX2(&pass.In[0], &pass.Out[0], &pass.scratch[0], pass.Dim*f32, words, &reach[0], &noise[0], pass.Rate)
}
