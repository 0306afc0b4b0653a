package kernels

import "fmt"

// The operations in this file work on host memory, with the CPU's fastest routines. They are sparse or small, so no
// other device would gain from them.

var host = available()[0]

// Negatives is the number of noise words that CBOW sets against each real one.
const Negatives = 5

// CBOW is word2vec's continuous-bag-of-words update with negative sampling. It is sequential, since each word sees the
// update of the one before, and that makes it deterministic.
type CBOW struct {
	In, Out []float32 // (words, Dim): the vectors of words as context, and as targets
	Dim     int
	Rate    float32

	scratch []float32
}

// Train learns to predict each word of a text from the reach[i] ≥ 1 words on either side of it. noise holds Negatives
// words for each. A word's targets are all scored before any of them is updated.
func (c *CBOW) Train(words []int32, reach []uint8, noise []int32) { c.train(host, words, reach, noise) }

func (c *CBOW) train(with routines, words []int32, reach []uint8, noise []int32) {
	if len(words) < 2 {
		return
	}
	reach, noise = reach[:len(words)], noise[:len(words)*Negatives]
	for _, ids := range [...][]int32{words, noise} {
		mustIndex(ids, min(len(c.In), len(c.Out))/c.Dim)
	}
	if len(c.scratch) != 2*c.Dim {
		c.scratch = make([]float32, 2*c.Dim)
	}
	with.cbow(c, words, reach, noise)
}

func mustIndex(ids []int32, rows int) {
	for _, id := range ids {
		if uint(id) >= uint(rows) {
			panic(fmt.Sprintf("kernels: no row %d in a table of %d", id, rows))
		}
	}
}

// Dots sets y[i] to the dot product of v with row i of x.
func Dots(y, x, v []float32) { dots(host, y, dense(x, len(y), len(v)), v) }

func dots(with routines, y []float32, x matrix, v []float32) {
	for i := range y {
		y[i] = with.dot(x.row(i), v)
	}
}

// Dot returns the dot product of two vectors.
func Dot(a, b []float32) float32 { return host.dot(a, b[:len(a)]) }

// AddScaled adds scale·x to y.
func AddScaled(y []float32, scale float32, x []float32) { host.blend(y, 1, x[:len(y)], scale) }

// Scale multiplies x by a number.
func Scale(x []float32, scale float32) { host.blend(x, scale, x, 0) }

// Combine sets y to the sum of the rows of x, each times its weight.
func Combine(y, weights, x []float32) {
	if len(weights) == 0 {
		clear(y)
		return
	}
	host.product(dense(y, 1, len(y)), matrix{}, dense(weights, 1, len(weights)), dense(x, len(weights), len(y)))
}
