package simd

import "math"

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
	RunLines = 32
	RunBytes = 4 * RunLines
	laneNorm = 176.9 // Rounding 64 elements adds up to 4.
)

// Int8Scale returns the scale of a row or column, given its Extent.
func Int8Scale(largest, squares float32) float32 {
	return max(largest/127, float32(math.Sqrt(float64(squares)))/laneNorm, 1e-30)
}

// PackInt8 fills a block of zeros with the weights w, whose columns take depth words.
func PackInt8(with Routines, block []float32, w Matrix, depth int) {
	columns := Dense(make([]float32, LineWords*w.Rows), LineWords, w.Rows)
	words := make([]float32, w.Rows/4)
	for left := 0; left < w.Cols; left += LineWords {
		with.Transpose(columns, w.ColRange(left, left+LineWords))
		panel := block[left/LineWords*PanelWords(Int8, depth):]
		weights := WordsAs[int8](panel)
		laneSums := WordsAs[int16](panel)
		columnSums := WordsAs[int32](panel)[LineWords:]
		for j := range LineWords {
			column := columns.Row(j)
			largest, squares := with.Extent(column)
			for k := 0; k < len(column); k += 2 {
				if pair := abs(column[k]) + abs(column[k+1]); pair > largest {
					largest = pair
				}
			}
			panel[j] = Int8Scale(largest, squares)
			with.Quantize(words, column, 1/panel[j])
			bytes := WordsAs[uint8](words)
			for k := 0; k < len(bytes); k += 2 { // A lane has two neighbouring bytes of each word.
				first := int8(bytes[k] - 128)
				second := int8(bytes[k+1] - 128)
				at := weightAt(k, j)
				weights[at] = first
				weights[at+1] = second
				sum := int16(first) + int16(second)
				laneSums[2*(runStart(k/RunBytes)+j)+laneOf(k)] -= 128 * sum
				columnSums[j] -= 128 * int32(sum)
			}
		}
	}
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// runStart is the word of a panel at which a run's line of sums starts.
func runStart(run int) int { return (2 + run*(1+RunLines)) * LineWords }

// weightAt is the byte of a panel that holds weight k of a column.
func weightAt(k, column int) int {
	line := 1 + k%RunBytes/4 // within the run, after its sums
	return 4*(runStart(k/RunBytes)+line*LineWords+column) + k%4
}

// laneOf is the half of its word that element k lies in.
func laneOf(k int) int { return k % 4 / 2 }

func productInt8(c, init, a Matrix, scales, panel []float32) {
	weights := WordsAs[int8](panel)
	for i := range c.Rows {
		var sums [LineWords]int32
		for k, b := range WordsAs[uint8](a.Row(i)) {
			line := weights[weightAt(k, 0):]
			for j := range sums {
				sums[j] += (int32(b) - 128) * int32(line[4*j])
			}
		}
		for j, sum := range sums {
			c.Row(i)[j] = init.Row(i)[j] + float32(sum)*panel[j]*scales[i]
		}
	}
}

// Extent implements Routines.
func (Reference) Extent(x []float32) (largest, squares float32) {
	var lanes [2]float32
	for k, v := range x {
		if k%RunBytes == 0 {
			lanes = [2]float32{}
		}
		lanes[laneOf(k)] += v * v
		largest = max(largest, abs(v))
		squares = max(squares, lanes[laneOf(k)])
	}
	return largest, squares
}

// Quantize implements Routines.
func (Reference) Quantize(words, x []float32, factor float32) {
	bytes := WordsAs[uint8](words)
	for k, v := range x {
		bytes[k] = uint8(int(math.RoundToEven(float64(v*factor))) + 128)
	}
}
