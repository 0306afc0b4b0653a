package kernels

import (
	"math"
	"unsafe"
)

// In int8, each row of the left operand has a scale, and so has each column of a block. The left bytes are unsigned,
// with 128 added, because that is what x86 multiplies.
//
// Without VNNI, a processor is twice as fast if it can keep its sums in 16 bits for a whole run of lines. Each half of a
// word is then a lane with its own sum. The scales keep the norm of every lane of a run within 181 on both sides, so by
// Cauchy and Schwarz no sum exceeds 181² < 2¹⁵. Wrapping on the way does no harm. A pair of weights also stays within
// 128, or the instruction would saturate.
//
// A panel has a line of scales and a line of each column's sum times -128. Then come the runs, each after a line of
// those sums for its own lanes.
const (
	runLines = 32
	runBytes = 4 * runLines
	laneNorm = 176.9 // Rounding 64 elements adds up to 4.
)

func wordsAs[T int8 | uint8 | int16 | int32](words []float32) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), f32*len(words)/int(unsafe.Sizeof(T(0))))
}

func scaleFor(largest, squares float32) float32 {
	return max(largest/127, float32(math.Sqrt(float64(squares)))/laneNorm, 1e-30)
}

func (s *cpuStream) quantized(a matrix, depth int) (words matrix, scales []float32) {
	words, scales = s.temporary(a.rows, depth), s.temporary(1, a.rows).row(0)
	s.share(a.rows, a.rows*a.cols*elementWork, func(from, to int) {
		for i := from; i < to; i++ {
			scales[i] = scaleFor(s.extent(a.row(i)))
			s.quantize(words.row(i), a.row(i), 1/scales[i]) // The rest of the last run meets weights of zero.
		}
	})
	return words, scales
}

// packInt8 fills a block of zeros.
func (c *cpu) packInt8(block []float32, w matrix, depth int) {
	columns, words := dense(make([]float32, lineWords*w.rows), lineWords, w.rows), make([]float32, w.rows/4)
	size := (&packed{precision: Int8}).panelWords(depth)
	for left := 0; left < w.cols; left, block = left+lineWords, block[size:] {
		c.transpose(columns, w.colRange(left, left+lineWords))
		bytes, lanes, sums := wordsAs[int8](block), wordsAs[int16](block), wordsAs[int32](block)
		for j := range lineWords {
			column := columns.row(j)
			largest, squares := c.extent(column)
			for k := 0; k < len(column); k += 2 {
				if pair := abs(column[k]) + abs(column[k+1]); pair > largest {
					largest = pair
				}
			}
			block[j] = scaleFor(largest, squares)
			c.quantize(words, column, 1/block[j])
			for k, b := range wordsAs[uint8](words) {
				q, first := int8(b-128), runStart(k/runBytes)+j
				bytes[4*(first+(1+k%runBytes/4)*lineWords)+k%4] = q
				lanes[2*first+k%4/2] -= 128 * int16(q)
				sums[lineWords+j] -= 128 * int32(q)
			}
		}
	}
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func runStart(run int) int { return (2 + run*(1+runLines)) * lineWords }

func productInt8(c, init, a matrix, scales, panel []float32) {
	weights := wordsAs[int8](panel)
	for i := range c.rows {
		var sums [lineWords]int32
		for k, b := range wordsAs[uint8](a.row(i)) {
			line := weights[4*(runStart(k/runBytes)+(1+k%runBytes/4)*lineWords)+k%4:]
			for j := range sums {
				sums[j] += (int32(b) - 128) * int32(line[4*j])
			}
		}
		for j, sum := range sums {
			c.row(i)[j] = init.row(i)[j] + float32(sum)*panel[j]*scales[i]
		}
	}
}

func (reference) extent(x []float32) (largest, squares float32) {
	var lanes [2]float32
	for k, v := range x {
		if k%runBytes == 0 {
			lanes = [2]float32{}
		}
		lanes[k%4/2] += v * v
		largest, squares = max(largest, abs(v)), max(squares, lanes[k%4/2])
	}
	return largest, squares
}

func (reference) quantize(words, x []float32, factor float32) {
	bytes := wordsAs[uint8](words)
	for k, v := range x {
		bytes[k] = uint8(int(math.RoundToEven(float64(v*factor))) + 128)
	}
}
