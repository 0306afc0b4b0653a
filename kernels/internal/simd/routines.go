// Package simd has the inner loops that run on host memory: a plain Go reference, and assembly for AVX2, AVX-512 and
// NEON. The CPU device and the host operations of package kernels are both made of them. They check no shapes.
package simd

// Routines are the inner loops for one instruction set. Reference defines them, and assembly is tested against it.
type Routines interface {
	Name() string
	// Product computes c = init + a·b. An init without data counts as zeros.
	Product(c, init, a, b Matrix)
	Dot(a, b []float32) float32
	// Blend computes y = keep·y + scale·x.
	Blend(y []float32, keep float32, x []float32, scale float32)
	Tanh(x []float32)
	TanhBackward(dy, y []float32)
	// Gates takes one GRU step for each sequence i, whose current position is rows[i] of y, tape and x.
	// It updates the state h[i], given hw[i] = h[i]·w + b, which it destroys.
	Gates(h, hw, y, tape, x Matrix, rows []int32)
	// GatesBackward undoes that step. dh[i] comes in as the gradient from later steps, and leaves as the part that
	// bypasses the gates. The rest goes through dhw[i], a copy of which replaces the start of the tape's row.
	GatesBackward(dh, dhw, dx, dy, tape Matrix, rows []int32)
	AdamW(w, dw, m, v []float32, c *AdamFactors)
	CBOW(pass *CBOW, words []int32, reach []uint8, noise []int32)
	classRoutines
	packedRoutines
	encoderRoutines
}

// ManyClasses is the least length of a vector with a number for each class for which a call into assembly pays.
const ManyClasses = 16

// classRoutines take vectors with a number for each class.
type classRoutines interface {
	// Largest returns the largest element. With a NaN among them it may return any.
	Largest(x []float32) float32
	// SumRows sets sums to the sum of some rows of a table, which are as long as it. It adds them in order.
	SumRows(sums, table []float32, rows []uint32)
	// CombineRows is SumRows with a weight for each of the rows.
	CombineRows(sums, table []float32, rows []uint32, weights []float32)
	// SumHeld returns the sum of some rows of a column that holds only some, from place 1 on. Place 0 stands for the others. A word
	// of the index has a bit for each of 32 rows, and above those the place of the first that is held. Every other row goes
	// into one sum, and the rest into a second.
	SumHeld(values []float32, index []uint64, rows []uint32) float32
	// Softmax turns logits into probabilities, in place. One below 1e-18 of the largest may be raised to that.
	Softmax(x []float32)
	// AddVariance returns the mean of x under some probabilities, and sum plus weight times its variance.
	AddVariance(sum, weight float32, probs, x []float32) (mean, newSum float32)
}

// TapeSlots is the number of vectors that a GRU's tape holds for each row and direction: the reset and update gates, the
// candidate, the candidate's recurrent term, and the state before the step.
const TapeSlots = 5

// Negatives is the number of noise words that CBOW sets against each real one. The assembly relies on it.
const Negatives = 5

// CBOW holds the operands of word2vec's update.
type CBOW struct {
	In, Out []float32 // (words, Dim)
	Scratch []float32 // (2, Dim)
	Dim     int
	Rate    float32
}

// A Mask says which elements dropout zeroes.
type Mask struct {
	Seed      uint32
	Threshold uint32  // an element is dropped if the top 31 bits of its hash are below this
	Scale     float32 // of the others
}

// AdamFactors are AdamW's settings with the bias corrections folded in. The assembly relies on the order of the fields.
type AdamFactors struct {
	Beta1, Rest1, Beta2, Rest2 float32 // a rest is 1 - beta
	Keep, Rate, Epsilon        float32 // Keep is what weight decay leaves
	// Floor is added to each gradient. It keeps the moments of unused weights from decaying into subnormal
	// numbers, which are a hundred times slower on some processors.
	Floor float32
}

type encoderRoutines interface {
	GELU(y, x []float32)
	GELUBackward(dy, x []float32)
	// Multiply multiplies each element of y by that of x.
	Multiply(y, x []float32)
	// Rotate takes x as heads that are twice as long as the cosines, and turns element i of each half by angle i. The direction
	// is 1, or -1 to turn back.
	Rotate(x, cosines, sines []float32, direction float32)
	// Dropout takes the index of its first element in the mask.
	Dropout(y, x []float32, first uint32, mask Mask)
	AddNorm(y, x, residual, gain, bias []float32, epsilon float32)
	// SoftmaxColumns replaces each column by the softmax of scale times it. The matrix has no gaps, and a multiple of
	// LineWords columns.
	SoftmaxColumns(x Matrix, scale float32)
	SoftmaxColumnsBackward(dp, p Matrix, scale float32)
}

// The operands of a large product are made of 4-byte words, which hold one float32, two bf16 or four int8 along its depth.
// A line is a word for each of 16 columns, a panel is those columns' lines, and a block is panels one after another.
const (
	LineWords = 16
	TileRows  = 6 // of the left operand, that the assembly takes at once
)

// A Precision says what a word holds.
type Precision int

// The precisions.
const (
	F32 Precision = iota
	BF16
	Int8
)

// PanelWords is the size of a panel whose columns are so many words deep.
func PanelWords(precision Precision, depth int) int {
	if precision == Int8 {
		return runStart(depth / RunLines)
	}
	return depth * LineWords
}

// A TileJob is C = Init + A·Block, for an A of words.
type TileJob struct {
	Precision   Precision
	C, Init, A  Matrix
	Scales      []float32 // of A's rows, in int8
	Block, Next []float32 // Next is worth prefetching
	Panel       int       // words
}

type packedRoutines interface {
	// IsNative reports whether the processor has instructions that make a precision fast.
	IsNative(p Precision) bool
	Tiles(job TileJob)
	Transpose(dst, src Matrix)
	// Pair rounds to bf16, and joins the two halves of each word.
	Pair(words, low, high []float32)
	// Extent returns the largest magnitude, and the largest sum of squares in any lane of a run.
	Extent(x []float32) (largest, squares float32)
	// Quantize stores each element of factor·x, rounded and with 128 added, as a byte.
	Quantize(words, x []float32, factor float32)
}

// Prefetch starts to load some rows of a table into the cache, and does not wait for them.
func Prefetch(table []float32, rows []uint32, width int) { prefetch(table, rows, width) }

// Dots sets y[i] to the dot product of v with row i of x.
func Dots(with Routines, y []float32, x Matrix, v []float32) {
	for i := range y {
		y[i] = with.Dot(x.Row(i), v)
	}
}
