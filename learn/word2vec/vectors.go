package word2vec

import (
	"math"
	"slices"

	"labeltide/kernels"
)

// Vectors is an immutable copy of a model's vocabulary and vectors.
type Vectors struct {
	index
	Dim  int
	Data []float32 // (words, Dim)
	Read float32   // the words of text that they rest on
}

// Vectors copies the model, in the form that suits cosines. A word's vector is the sum of its two, less the mean of
// all text, since raw vectors all lean the same way. Its length is 1, or less while the word is too rare to trust.
func (m *Model) Vectors() *Vectors {
	const halfTrusted = 3 // sightings
	s := &m.State
	v := &Vectors{index: m.index, Dim: m.Dim, Data: make([]float32, len(s.In))}
	v.slots = slices.Clone(v.slots)
	for i, in := range s.In {
		v.Data[i] = in + s.Out[i]
	}
	mean := make([]float32, m.Dim)
	total := float32(1e-9)
	kernels.Combine(mean, s.Counts, v.Data)
	for _, count := range s.Counts {
		total += count
	}
	v.Read = total
	for j := range mean {
		mean[j] /= -total
	}
	for id, count := range s.Counts {
		row := v.Row(int32(id))
		kernels.AddScaled(row, 1, mean)
		Normalise(row, count/(count+halfTrusted))
	}
	return v
}

// Normalise scales x to a length. Zeros stay zeros.
func Normalise(x []float32, length float32) {
	scale := length / float32(math.Sqrt(float64(kernels.Dot(x, x))+1e-12))
	kernels.Scale(x, scale)
}

// Len is the number of rows, Unknown's included.
func (v *Vectors) Len() int { return len(v.Data) / v.Dim }

// Row returns a word's vector.
func (v *Vectors) Row(id int32) []float32 { return v.Data[int(id)*v.Dim:][:v.Dim] }
