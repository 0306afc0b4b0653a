package kernels

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"

	features "golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"labeltide/kernels/internal/simd"
)

// The operations in this file work on host memory, with the CPU's fastest routines. They are sparse or small, so no
// other device would gain from them.

var host = simd.Available()[0]

// Negatives is the number of noise words that CBOW sets against each real one.
const Negatives = simd.Negatives

// CBOW is word2vec's continuous-bag-of-words update with negative sampling. It is sequential, since each word sees the
// update of the one before, and that makes it deterministic.
type CBOW struct {
	In, Out []float32 // (words, Dim): the vectors of words as context, and as targets
	Dim     int
	Rate    float32

	operands simd.CBOW // kept, so that a call allocates nothing
}

// Train learns to predict each word of a text from the reach[i] ≥ 1 words on either side of it. noise holds Negatives
// words for each. A word's targets are all scored before any of them is updated.
func (c *CBOW) Train(words []int32, reach []uint8, noise []int32) {
	if len(words) < 2 {
		return
	}
	reach = reach[:len(words)]
	noise = noise[:len(words)*Negatives]
	vocabulary := min(len(c.In), len(c.Out)) / c.Dim
	MustIndex(words, vocabulary)
	MustIndex(noise, vocabulary)
	operands := &c.operands
	operands.In = c.In
	operands.Out = c.Out
	operands.Dim = c.Dim
	operands.Rate = c.Rate
	if len(operands.Scratch) != 2*c.Dim {
		operands.Scratch = make([]float32, 2*c.Dim)
	}
	host.CBOW(operands, words, reach, noise)
}

// Dots sets y[i] to the dot product of v with row i of x.
func Dots(y, x, v []float32) { simd.Dots(host, y, simd.Dense(x, len(y), len(v)), v) }

// Dot returns the dot product of two vectors.
func Dot(a, b []float32) float32 { return host.Dot(a, b[:len(a)]) }

// AddScaled adds scale·x to y.
func AddScaled(y []float32, scale float32, x []float32) { host.Blend(y, 1, x[:len(y)], scale) }

// Scale multiplies x by a number.
func Scale(x []float32, scale float32) { host.Blend(x, scale, x, 0) }

// Combine sets y to the sum of the rows of x, each times its weight.
func Combine(y, weights, x []float32) {
	if len(weights) == 0 {
		clear(y)
		return
	}
	Multiply(y, weights, x, len(weights))
}

// Multiply sets y (rows, columns) to the matrix product of a (rows, inner) and b (inner, columns).
func Multiply(y, a, b []float32, inner int) {
	rows := len(a) / inner
	columns := len(y) / rows
	host.Product(simd.Dense(y, rows, columns), simd.Matrix{}, simd.Dense(a, rows, inner), simd.Dense(b, inner, columns))
}

// AddScaledShort is AddScaled for a vector with a number for each class. A call into assembly pays only for many classes.
func AddScaledShort(y []float32, scale float32, x []float32) {
	if len(y) >= simd.ManyClasses {
		AddScaled(y, scale, x)
		return
	}
	x = x[:len(y)]
	for i := range y {
		y[i] += scale * x[i]
	}
}

// ScaleShort is Scale for a vector with a number for each class.
func ScaleShort(x []float32, scale float32) {
	if len(x) >= simd.ManyClasses {
		Scale(x, scale)
		return
	}
	for i := range x {
		x[i] *= scale
	}
}

// SumRows sets sums to the sum of some rows of a table, which are as long as it.
func SumRows(sums, table []float32, rows []uint32) { host.SumRows(sums, table, rows) }

// AddRows adds to y some rows of a table, which are as long as it, each times its weight. sums is scratch memory of that length.
func AddRows(y, sums, table []float32, rows []uint32, weights []float32) {
	if len(y) >= simd.ManyClasses {
		host.CombineRows(sums[:len(y)], table, rows, weights)
		AddScaled(y, 1, sums)
		return
	}
	for i, row := range rows {
		AddScaledShort(y, weights[i], table[int(row)*len(y):])
	}
}

// SumHeld returns the sum of some rows of a column that holds only some. simd.Routines describes the index.
func SumHeld(values []float32, index []uint64, rows []uint32) float32 {
	return host.SumHeld(values, index, rows)
}

// Largest returns the largest element. With a NaN among them it may return any.
func Largest(x []float32) float32 { return host.Largest(x) }

// Softmax turns logits into probabilities, in place.
func Softmax(x []float32) { host.Softmax(x) }

// AddVariance returns the mean of x under some probabilities, and sum plus weight times its variance.
func AddVariance(sum, weight float32, probs, x []float32) (mean, newSum float32) {
	return host.AddVariance(sum, weight, probs, x[:len(probs)])
}

// Large returns zeros that may be many. It then asks for huge pages, without which much of the time goes into faults and
// translating addresses. Refusal only costs that time.
func Large(n int) []float32 {
	table := make([]float32, n)
	if n >= 1<<19 { // A slice of this size starts on a page.
		_ = unix.Madvise(Bytes(table), unix.MADV_HUGEPAGE)
	}
	return table
}

// Prefetch starts to load some rows of a table into the cache, and does not wait for them.
func Prefetch(table []float32, rows []uint32, width int) { simd.Prefetch(table, rows, width) }

// PrefetchText is Prefetch for the first kilobyte of a text. The processor foresees the rest.
func PrefetchText(s string) {
	const lineBytes = 4 * simd.LineWords
	if len(s) < 4 { // A pointer to a word would reach beyond it.
		return
	}
	words := unsafe.Slice((*float32)(unsafe.Pointer(unsafe.StringData(s))), len(s)/4)
	simd.Prefetch(words, firstLines[:min(len(firstLines), len(s)/lineBytes+1)], simd.LineWords)
}

var firstLines = [...]uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

// Warm reads a table into the cache ahead of so many look-ups at random places, if it fits and they would load most of it anyway.
// In order, that takes a fraction of the time.
func Warm[T any](table []T, lookUps int) {
	const lineBytes, mostBytes = 64, 1 << 20
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(table))), len(table)*int(unsafe.Sizeof(table[0])))
	if len(bytes) > mostBytes || lookUps < 2*len(bytes)/lineBytes {
		return
	}
	var sum byte
	for at := 0; at < len(bytes); at += lineBytes {
		sum += bytes[at]
	}
	runtime.KeepAlive(sum)
}

// Bytes returns the memory of some floats. Both of our architectures are little-endian, as the formats that we write are.
func Bytes(x []float32) []byte { return simd.WordsAs[uint8](x) }

// Features names those of the processor's that some routine uses.
func Features() string {
	var names []string
	for name, has := range map[string]bool{
		"AVX2":    features.X86.HasAVX2,
		"FMA":     features.X86.HasFMA,
		"AVX-512": features.X86.HasAVX512F,
		"VNNI":    features.X86.HasAVX512VNNI,
		"bf16":    features.X86.HasAVX512BF16,
		"NEON":    features.ARM64.HasASIMD,
	} {
		if has {
			names = append(names, name)
		}
	}
	if names == nil {
		return "no vector instructions that labeltide uses"
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
