package cpu

import (
	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
)

// Large weights do not fit the cache, so a product takes them a block at a time, packed for the order of its reads.
// Package simd says what words, lines, panels and blocks are.
const (
	tileCols   = 2 * simd.LineWords // the widest that any routine takes at once
	blockDepth = 512                // words: a tile's rows of the left operand stay in the first-level cache
	blockWords = 36 << 10           // a block and the next one stay in the second
)

func isLarge(w kernels.Tensor) bool {
	return w.Rows*w.Cols >= 1<<16 && w.Rows%tileCols == 0 && w.Cols%tileCols == 0
}

// packed is the right operand of a large product. It is cut into strips of columns, and each strip into blocks.
type packed struct {
	precision  simd.Precision
	rows, cols int // of the weights that Pack was given
	depth      int // the words in a column
	deep, wide int // of a whole block
	// blocks holds them all, down each strip in turn. Without it they are packed from words when needed.
	blocks []float32
	words  simd.Matrix
}

func newPacked(precision simd.Precision, depth, cols int) *packed {
	deep := evenPiece(depth, blockDepth)
	widest := blockWords / deep / tileCols * tileCols
	return &packed{precision: precision, depth: depth, cols: cols, deep: deep, wide: evenPiece(cols, widest)}
}

// evenPiece returns the size, in whole tiles, that cuts n into the fewest pieces of at most a size, all about equal.
func evenPiece(n, most int) int {
	pieces := ceilDiv(n, most)
	return roundUp(ceilDiv(n, pieces), tileCols)
}

func (p *packed) blockSize() int {
	return simd.PanelWords(p.precision, p.deep) * p.wide / simd.LineWords
}

func (p *packed) strips() int { return ceilDiv(p.cols, p.wide) }

func (p *packed) blocksPerStrip() int { return ceilDiv(p.depth, p.deep) }

// eachBlock visits the blocks of one strip, with their places in blocks.
func (p *packed) eachBlock(strip int, do func(at, top, bottom, left, right int)) {
	left := strip * p.wide
	right := min(p.cols, left+p.wide)
	for i := range p.blocksPerStrip() {
		at := (strip*p.blocksPerStrip() + i) * p.blockSize()
		top := i * p.deep
		do(at, top, min(p.depth, top+p.deep), left, right)
	}
}

func (c *device) Pack(w kernels.Tensor, precision kernels.Precision) kernels.Tensor {
	if !isLarge(w) {
		return w
	}
	s := &stream{device: c, precision: precision}
	defer s.Reset()
	var p *packed
	if precision == kernels.Int8 {
		p = newPacked(simd.Int8, roundUp(w.Rows/4, simd.RunLines), w.Cols)
	} else {
		p = s.rightOperand(onHost(w))
	}
	p.rows = w.Rows
	p.blocks = kernels.Large((p.strips()*p.blocksPerStrip() + 1) * p.blockSize()) // The spare one is only prefetched.
	s.share(p.strips(), w.Rows*w.Cols*elementWork, func(first, end int) {
		for strip := first; strip < end; strip++ {
			p.eachBlock(strip, func(at, top, bottom, left, right int) {
				if precision == kernels.Int8 {
					weights := onHost(w).RowRange(4*top, min(w.Rows, 4*bottom)).ColRange(left, right)
					simd.PackInt8(c.routines, p.blocks[at:], weights, bottom-top)
				} else {
					c.packBlock(p.blocks[at:], p.words.RowRange(top, bottom).ColRange(left, right))
				}
			})
		}
	})
	p.words = simd.Matrix{}
	return kernels.TensorIn(p, 0, w.Rows, w.Cols)
}

// rightOperand turns b into words of the stream's precision, and leaves the packing for later.
func (s *stream) rightOperand(b simd.Matrix) *packed {
	precision := simd.F32
	if s.precision == kernels.BF16 {
		precision = simd.BF16
		b = s.paired(b.Transposed()).Transposed()
	}
	p := newPacked(precision, b.Rows, b.Cols)
	p.words = b
	return p
}

func (c *device) packBlock(block []float32, words simd.Matrix) {
	panelWords := words.Rows * simd.LineWords
	if words.Step != 1 {
		for left := 0; left < words.Cols; left += simd.LineWords {
			panel := simd.Dense(block[left*words.Rows:], words.Rows, simd.LineWords)
			c.routines.Transpose(panel, words.ColRange(left, left+simd.LineWords).Transposed())
		}
		return
	}
	for k := range words.Rows {
		at := k * simd.LineWords
		for row := words.Row(k); len(row) > 0; row = row[simd.LineWords:] {
			line := [simd.LineWords]float32(row) // Going through a local avoids a call to memmove.
			*(*[simd.LineWords]float32)(block[at:]) = line
			at += panelWords
		}
	}
}

// paired rounds a matrix to bf16, and makes a word of each column in its first half and that in its second.
func (s *stream) paired(m simd.Matrix) simd.Matrix {
	half := ceilDiv(m.Cols, 2)
	work := m.Rows * m.Cols * elementWork
	if m.Step == 1 { // Only depths that count tokens are odd, and those lie along a transposed matrix.
		words := s.temporary(m.Rows, half)
		s.share(m.Rows, work, func(from, to int) {
			for i := from; i < to; i++ {
				s.routines.Pair(words.Row(i), m.Row(i)[:half], m.Row(i)[half:])
			}
		})
		return words
	}
	m = m.Transposed()
	words := s.temporary(half, m.Cols)
	s.share(half, work, func(from, to int) {
		for i := from; i < to; i++ {
			high := words.Row(i)
			if i+half < m.Rows {
				high = m.Row(i + half)
			} else {
				clear(high)
			}
			s.routines.Pair(words.Row(i), m.Row(i), high)
		}
	})
	return words.Transposed()
}

// multiplyLarge computes c = init + a·b. Either operand may be transposed.
func (s *stream) multiplyLarge(c, init, a, b simd.Matrix) {
	s.multiplyPacked(c, init, a, s.rightOperand(b))
}

func (s *stream) multiplyPacked(c, init, a simd.Matrix, b *packed) {
	var scales []float32
	switch b.precision {
	case simd.Int8:
		a, scales = s.quantized(a, b.depth)
	case simd.BF16:
		a = s.paired(a)
	}
	a = s.upright(a)

	// A job is a strip, or a band of its rows if there are too few strips to go round.
	parts := s.parts(c.Rows * c.Cols * b.depth)
	bands := 1
	for b.strips()*bands%parts != 0 && b.strips()*bands < 4*parts {
		bands++
	}
	jobs := b.strips() * bands
	tiles := ceilDiv(c.Rows, simd.TileRows)
	buffers := s.temporary(parts, b.blockSize())
	kernels.Parallel(parts, func(part int) {
		for job := jobs * part / parts; job < jobs*(part+1)/parts; job++ {
			band := job % bands
			from := tiles * band / bands * simd.TileRows
			to := min(c.Rows, tiles*(band+1)/bands*simd.TileRows)
			if from == to {
				continue
			}
			var bandScales []float32
			if scales != nil {
				bandScales = scales[from:to]
			}
			s.multiplyStrip(c.RowRange(from, to), init.RowRange(from, to), a.RowRange(from, to), bandScales, b, job/bands, buffers.Row(part))
		}
	})
}

// multiplyStrip computes one strip of c = init + a·b, for an a of words. buffer has room for a block.
func (s *stream) multiplyStrip(c, init, a simd.Matrix, scales []float32, b *packed, strip int, buffer []float32) {
	job := simd.TileJob{Precision: b.precision, Scales: scales, Block: buffer, Next: buffer}
	b.eachBlock(strip, func(at, top, bottom, left, right int) {
		if b.blocks != nil {
			job.Block = b.blocks[at:]
			job.Next = b.blocks[at+b.blockSize():][:b.blockSize()]
		} else {
			s.packBlock(buffer, b.words.RowRange(top, bottom).ColRange(left, right))
		}
		job.C = c.ColRange(left, right)
		job.Init = init.ColRange(left, right)
		job.A = a.ColRange(top, bottom)
		job.Panel = simd.PanelWords(b.precision, bottom-top)
		s.routines.Tiles(job)
		init = c // Each later block adds to the sums so far.
	})
}

// quantized turns each row into depth words of int8, and returns its scale too.
func (s *stream) quantized(a simd.Matrix, depth int) (words simd.Matrix, scales []float32) {
	words = s.temporary(a.Rows, depth)
	scales = s.temporary(1, a.Rows).Row(0)
	s.share(a.Rows, a.Rows*a.Cols*elementWork, func(from, to int) {
		for i := from; i < to; i++ {
			scales[i] = simd.Int8Scale(s.routines.Extent(a.Row(i)))
			s.routines.Quantize(words.Row(i), a.Row(i), 1/scales[i]) // The rest of the last run meets weights of zero.
		}
	})
	return words, scales
}
