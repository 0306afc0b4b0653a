package subword

import "labeltide/learn/static"

// A packed table holds each number in ten bits of a 16-bit lane, four lanes to a word, so that one integer addition adds four. For a
// model of many classes that is several times as quick as adding rows of floats. A number is off by up to a thousandth of the
// largest in its column.
type packed struct {
	blocks []block   // (rows, blocks of a row)
	steps  []float32 // by column: what one unit stands for
}

// A block is one cache line, of 32 columns.
type block [8]uint64

const (
	laneBits     = 16
	lanesInWord  = 4
	lanesInBlock = lanesInWord * len(block{})
	laneZero     = 511 // what stands for 0, and the most units either way
	rowsInLane   = 64  // that can be added before a lane could overflow
)

func blocksFor(width int) int { return (width + lanesInBlock - 1) / lanesInBlock }

// pack takes a table with so many columns.
func pack(table []float32, width int) *packed {
	rows := len(table) / width
	p := &packed{blocks: make([]block, rows*blocksFor(width)), steps: make([]float32, width)}
	for row := range rows {
		for column, value := range table[row*width:][:width] {
			p.steps[column] = max(p.steps[column], value/laneZero, -value/laneZero, 1e-20)
		}
	}
	for row := range rows {
		own := p.blocks[row*blocksFor(width):]
		for column, value := range table[row*width:][:width] {
			units := uint64(value/p.steps[column] + laneZero + 0.5)
			lane := column % lanesInBlock
			own[column/lanesInBlock][lane/lanesInWord] |= units << (lane % lanesInWord * laneBits)
		}
	}
	return p
}

// sumRows sets sums to the sum of some rows.
func (p *packed) sumRows(sums []float32, rows []uint32) {
	clear(sums)
	stride := blocksFor(len(sums))
	for from := 0; from < len(rows); from += rowsInLane {
		some := rows[from:min(len(rows), from+rowsInLane)]
		zero := int32(laneZero * len(some))
		for at := range stride {
			total := sumBlocks(p.blocks[at:], stride, some)
			own := sums[at*lanesInBlock : min(len(sums), (at+1)*lanesInBlock)]
			for lane := range uint(len(own)) {
				units := uint16(total[lane/lanesInWord] >> (lane % lanesInWord * laneBits))
				own[lane] += float32(int32(units) - zero)
			}
		}
	}
	for column, step := range p.steps {
		sums[column] *= step
	}
}

// sumBlocks adds one block of each row, in registers.
func sumBlocks(blocks []block, stride int, rows []uint32) block {
	var a, b, c, d, e, f, g, h uint64
	for _, row := range rows {
		words := &blocks[int(row)*stride]
		a += words[0]
		b += words[1]
		c += words[2]
		d += words[3]
		e += words[4]
		f += words[5]
		g += words[6]
		h += words[7]
	}
	return block{a, b, c, d, e, f, g, h}
}

// NewPacked is New for a model whose logits may be off by about a hundredth, for the sake of speed with many classes.
func NewPacked(weights *Weights, vectors *static.Vectors) *Model {
	const leastClasses = 4 // Fewer are summed as quickly as floats.
	m := New(weights, vectors)
	if classes := len(weights.Bias); classes >= leastClasses {
		m.packedRows = pack(weights.Rows, 1+classes)
	}
	return m
}
