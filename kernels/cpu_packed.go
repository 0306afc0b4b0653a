package kernels

import "math"

// Large weights do not fit the cache, so a product takes them a block at a time, packed for the order of its reads.
//
// Operands are made of 4-byte words, which hold one float32, two bf16 or four int8 along the depth of the product.
// A line is a word for each of 16 columns, a panel is those columns' lines, and a block is panels one after another.
const (
	lineWords  = 16
	tileRows   = 6
	tileCols   = 2 * lineWords // the widest that any routine takes at once
	blockDepth = 512           // words: a tile's rows of the left operand stay in the first-level cache
	blockWords = 36 << 10      // a block and the next one stay in the second
)

func isLarge(w Tensor) bool {
	return w.Rows*w.Cols >= 1<<16 && w.Rows%tileCols == 0 && w.Cols%tileCols == 0
}

// packed is the right operand of a large product.
type packed struct {
	precision   Precision
	depth, cols int // depth is in words
	deep, wide  int // of a whole block
	// blocks holds them all, down each range of columns in turn. Without it they are packed from words when needed.
	blocks []float32
	words  matrix
}

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }

func newPacked(precision Precision, depth, cols int) *packed {
	even := func(n, most int) int { return roundUp(ceilDiv(n, ceilDiv(n, most)), tileCols) }
	deep := even(depth, blockDepth)
	return &packed{precision: precision, depth: depth, cols: cols, deep: deep, wide: even(cols, blockWords/deep/tileCols*tileCols)}
}

func (p *packed) panelWords(depth int) int {
	if p.precision == Int8 {
		return (2 + depth/runLines + depth) * lineWords
	}
	return depth * lineWords
}

func (p *packed) blockSize() int { return p.panelWords(p.deep) * p.wide / lineWords }

func (p *packed) strips() int { return ceilDiv(p.cols, p.wide) }

// eachBlock visits the blocks of one range of columns, with their places in blocks.
func (p *packed) eachBlock(strip int, do func(at, top, bottom, left, right int)) {
	for top := 0; top < p.depth; top += p.deep {
		do((strip*ceilDiv(p.depth, p.deep)+top/p.deep)*p.blockSize(),
			top, min(p.depth, top+p.deep), strip*p.wide, min(p.cols, (strip+1)*p.wide))
	}
}

func (c *cpu) Pack(w Tensor, precision Precision) Tensor {
	if !isLarge(w) {
		return w
	}
	s := &cpuStream{cpu: c, precision: precision}
	defer s.Reset()
	p := newPacked(Int8, roundUp(w.Rows/4, runLines), w.Cols)
	if precision != Int8 {
		p = s.rightOperand(onHost(w))
	}
	p.blocks = Large((p.strips()*ceilDiv(p.depth, p.deep) + 1) * p.blockSize()) // The spare one is only prefetched.
	s.share(p.strips(), w.Rows*w.Cols*elementWork, func(first, end int) {
		for strip := first; strip < end; strip++ {
			p.eachBlock(strip, func(at, top, bottom, left, right int) {
				if precision == Int8 {
					c.packInt8(p.blocks[at:], onHost(w).rowRange(4*top, min(w.Rows, 4*bottom)).colRange(left, right), bottom-top)
				} else {
					c.packBlock(p.blocks[at:], p.words.rowRange(top, bottom).colRange(left, right))
				}
			})
		}
	})
	p.words = matrix{}
	return Tensor{Rows: w.Rows, Cols: w.Cols, memory: p}
}

func (s *cpuStream) rightOperand(b matrix) *packed {
	precision := F32
	if s.precision == BF16 {
		precision, b = BF16, s.paired(b.transposed()).transposed()
	}
	p := newPacked(precision, b.rows, b.cols)
	p.words = b
	return p
}

func (c *cpu) packBlock(block []float32, words matrix) {
	size := words.rows * lineWords
	if words.step != 1 {
		for left := 0; left < words.cols; left += lineWords {
			c.transpose(dense(block[left*words.rows:], words.rows, lineWords), words.colRange(left, left+lineWords).transposed())
		}
		return
	}
	for k := range words.rows {
		for row, at := words.row(k), k*lineWords; len(row) > 0; row, at = row[lineWords:], at+size {
			line := [lineWords]float32(row) // Going through a local avoids a call to memmove.
			*(*[lineWords]float32)(block[at:]) = line
		}
	}
}

// paired rounds a matrix to bf16, and makes a word of each column in its first half and that in its second.
func (s *cpuStream) paired(m matrix) matrix {
	half, work := ceilDiv(m.cols, 2), m.rows*m.cols*elementWork
	if m.step == 1 { // Only depths that count tokens are odd, and those lie along a transposed matrix.
		words := s.temporary(m.rows, half)
		s.share(m.rows, work, func(from, to int) {
			for i := from; i < to; i++ {
				s.pair(words.row(i), m.row(i)[:half], m.row(i)[half:])
			}
		})
		return words
	}
	m = m.transposed()
	words := s.temporary(half, m.cols)
	s.share(half, work, func(from, to int) {
		for i := from; i < to; i++ {
			high := words.row(i)
			if i+half < m.rows {
				high = m.row(i + half)
			} else {
				clear(high)
			}
			s.pair(words.row(i), m.row(i), high)
		}
	})
	return words.transposed()
}

// multiplyLarge computes c = init + a·b. Either operand may be transposed.
func (s *cpuStream) multiplyLarge(c, init, a, b matrix) {
	s.multiplyPacked(c, init, a, s.rightOperand(b))
}

func (s *cpuStream) multiplyPacked(c, init, a matrix, b *packed) {
	var scales []float32
	switch b.precision {
	case Int8:
		a, scales = s.quantized(a, b.depth)
	case BF16:
		a = s.paired(a)
	}
	a = s.upright(a)

	// A job is a range of columns, and of rows if there are too few of those to go round.
	parts := s.parts(c.rows * c.cols * b.depth)
	bands := 1
	for b.strips()*bands%parts != 0 && b.strips()*bands < 4*parts {
		bands++
	}
	jobs, buffers := b.strips()*bands, s.temporary(parts, b.blockSize())
	Parallel(parts, func(part int) {
		for job := jobs * part / parts; job < jobs*(part+1)/parts; job++ {
			tiles := ceilDiv(c.rows, tileRows)
			from, to := tiles*(job%bands)/bands*tileRows, min(c.rows, tiles*(job%bands+1)/bands*tileRows)
			if from == to {
				continue
			}
			t, sofar := tileJob{precision: b.precision}, init
			if scales != nil {
				t.scales = scales[from:to]
			}
			b.eachBlock(job/bands, func(at, top, bottom, left, right int) {
				if b.blocks != nil {
					t.block, t.next = b.blocks[at:], b.blocks[at+b.blockSize():][:b.blockSize()]
				} else {
					t.block, t.next = buffers.row(part), buffers.row(part)
					s.packBlock(t.block, b.words.rowRange(top, bottom).colRange(left, right))
				}
				t.c, t.init = c.rowRange(from, to).colRange(left, right), sofar.rowRange(from, to).colRange(left, right)
				t.a, t.panel, sofar = a.rowRange(from, to).colRange(top, bottom), b.panelWords(bottom-top), c
				s.tiles(t)
			})
		}
	})
}

// A tileJob is c = init + a·block, for an a of words.
type tileJob struct {
	precision   Precision
	c, init, a  matrix
	scales      []float32 // of a's rows, in int8
	block, next []float32 // next is worth prefetching
	panel       int       // words
}

type packedRoutines interface {
	// isNative reports whether the processor has instructions that make a precision fast.
	isNative(p Precision) bool
	tiles(job tileJob)
	transpose(dst, src matrix)
	// pair rounds to bf16, and joins the two halves of each word.
	pair(words, low, high []float32)
	// extent returns the largest magnitude, and the largest sum of squares in any lane of a run.
	extent(x []float32) (largest, squares float32)
	// quantize stores each element of factor·x, rounded and with 128 added, as a byte.
	quantize(words, x []float32, factor float32)
}

func (reference) isNative(p Precision) bool { return p == F32 }

func (r reference) tiles(job tileJob) {
	job.eachPanel(func(c, init matrix, panel []float32) {
		switch job.precision {
		case F32:
			r.product(c, init, job.a, dense(panel, job.a.cols, lineWords))
		case BF16:
			productBF16(c, init, job.a, panel)
		case Int8:
			productInt8(c, init, job.a, job.scales, panel)
		}
	})
}

func (job *tileJob) eachPanel(do func(c, init matrix, panel []float32)) {
	for left := 0; left < job.c.cols; left += lineWords {
		do(job.c.colRange(left, left+lineWords), job.init.colRange(left, left+lineWords), job.block[left/lineWords*job.panel:])
	}
}

func productBF16(c, init, a matrix, panel []float32) {
	halves := func(word float32) (low, high float32) {
		bits := math.Float32bits(word)
		return math.Float32frombits(bits << 16), math.Float32frombits(bits &^ 0xffff)
	}
	for i := range c.rows {
		out := c.row(i)
		copy(out, init.row(i))
		for k, word := range a.row(i) {
			aLow, aHigh := halves(word)
			for j := range out {
				bLow, bHigh := halves(panel[k*lineWords+j])
				out[j] = out[j] + aHigh*bHigh + aLow*bLow
			}
		}
	}
}

func (reference) transpose(dst, src matrix) {
	for i := range src.rows {
		for j, v := range src.row(i) {
			dst.data[j*dst.stride+i] = v
		}
	}
}

func (reference) pair(words, low, high []float32) {
	round := func(x float32) uint32 {
		bits := math.Float32bits(x)
		return (bits + 0x7fff + bits>>16&1) >> 16
	}
	for i := range words {
		words[i] = math.Float32frombits(round(low[i]) | round(high[i])<<16)
	}
}
