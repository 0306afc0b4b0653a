// Package probe is logistic regression on dense vectors, such as a frozen encoder's.
package probe

import (
	"math"
	"slices"

	"labeltide/kernels"
)

// A Head is a linear classifier. It is immutable.
type Head struct {
	Weights []float32 `cbor:"Weights"` // (classes, dim)
	Bias    []float32 `cbor:"Bias"`
}

// Logits sets z.
func (h *Head) Logits(z, x []float32) {
	kernels.Dots(z, h.Weights, x)
	kernels.AddScaled(z, 1, h.Bias)
}

// Plus returns the head with a multiple of another added.
func (h *Head) Plus(scale float32, other *Head) *Head {
	sum := &Head{Weights: slices.Clone(h.Weights), Bias: slices.Clone(h.Bias)}
	kernels.AddScaled(sum.Weights, scale, other.Weights)
	kernels.AddScaled(sum.Bias, scale, other.Bias)
	return sum
}

// A Sample is a vector with a weight for each class. Their sum is how much it counts.
type Sample struct {
	X, Target []float32
	Offset    []float32 // if it is set, the head's logits are added to these
}

// A problem holds samples that are centred and have a mean length of 1, so that one penalty suits every encoder.
// Each ends in a constant, for the bias.
type problem struct {
	samples      []Sample
	x, mean      []float32
	weights      []float32 // of the samples
	dim, width   int
	scale, total float32
}

const constant = 0.3

func newProblem(samples []Sample) *problem {
	dim := len(samples[0].X)
	p := &problem{samples: samples, dim: dim, width: (dim + 16) &^ 15, mean: make([]float32, dim)}
	for _, s := range samples {
		var weight float32
		for _, w := range s.Target {
			weight += w
		}
		p.weights = append(p.weights, weight)
		p.total += weight
		kernels.AddScaled(p.mean, weight, s.X)
	}
	kernels.Scale(p.mean, 1/p.total)
	p.x = make([]float32, len(samples)*p.width)
	var squares float32
	for i, s := range samples {
		row := p.x[i*p.width:][:dim]
		copy(row, s.X)
		kernels.AddScaled(row, -1, p.mean)
		squares += p.weights[i] * kernels.Dot(row, row)
	}
	p.scale = float32(1 / math.Sqrt(float64(squares/p.total)+1e-9))
	kernels.Scale(p.x, p.scale)
	for i := range samples {
		p.x[i*p.width+dim] = constant
	}
	return p
}

// gradient sets each row of grad to the sum of the samples, each times what errors makes of its product with that row of w.
func (p *problem) gradient(grad, w []float32, errors func(sample int, z []float32)) {
	const block = 16 // samples that stay in the first-level cache
	k := len(w) / p.width
	z := make([]float32, k)
	byClass := make([]float32, k*block)
	sum := make([]float32, p.width)
	clear(grad)
	for from := 0; from < len(p.samples); from += block {
		n := min(block, len(p.samples)-from)
		x := p.x[from*p.width:]
		for i := range n {
			kernels.Dots(z, w, x[i*p.width:][:p.width])
			errors(from+i, z)
			for c, e := range z {
				byClass[c*block+i] = e
			}
		}
		for c := range k {
			kernels.Combine(sum, byClass[c*block:][:n], x)
			kernels.AddScaled(grad[c*p.width:][:p.width], 1, sum)
		}
	}
}

// curvature bounds that of the loss, by power iteration.
func (p *problem) curvature() float32 {
	v := slices.Clone(p.x[:p.width])
	next := make([]float32, p.width)
	length := float32(0)
	for range 6 {
		kernels.Scale(v, float32(1/math.Sqrt(float64(kernels.Dot(v, v))+1e-20)))
		p.gradient(next, v, func(i int, z []float32) { z[0] *= p.weights[i] })
		v, next, length = next, v, float32(math.Sqrt(float64(kernels.Dot(next, next))))
	}
	return 0.55 * max(length, constant*constant*p.total)
}

// Options say how to fit.
type Options struct {
	From *Head // or nil, to start from the prior
	Base *Head // if it is set, only what it lacks is fitted and penalised
	// The penalty is on the weights' squared distance from the prior, or from zeros. Both are for samples of length 1.
	Prior   []float32
	Penalty float32
	Steps   int
}

// Fit takes steps of accelerated gradient descent. It needs a sample.
func Fit(samples []Sample, options Options) *Head {
	base := options.Base
	if base == nil {
		return fit(samples, options)
	}
	samples = slices.Clone(samples)
	for i, s := range samples {
		samples[i].Offset = make([]float32, len(base.Bias))
		base.Logits(samples[i].Offset, s.X)
		if s.Offset != nil {
			kernels.AddScaled(samples[i].Offset, 1, s.Offset)
		}
	}
	if options.From != nil {
		options.From = options.From.Plus(-1, base)
	}
	return fit(samples, options).Plus(1, base)
}

func fit(samples []Sample, options Options) *Head {
	p := newProblem(samples)
	k := len(samples[0].Target)
	from := options.From
	penalty := options.Penalty
	prior := make([]float32, k*p.width)
	grad := make([]float32, k*p.width)
	for c := 0; options.Prior != nil && c < k; c++ {
		copy(prior[c*p.width:][:p.dim], options.Prior[c*p.dim:])
	}
	w := slices.Clone(prior)
	for c := 0; from != nil && c < k; c++ {
		row := from.Weights[c*p.dim:][:p.dim]
		kernels.Scale(w[c*p.width:][:copy(w[c*p.width:], row)], 1/p.scale)
		w[c*p.width+p.dim] = (from.Bias[c] + kernels.Dot(row, p.mean)) / constant
	}
	ahead := slices.Clone(w)
	rate := 1 / (p.curvature() + penalty)
	for step := range options.Steps {
		p.gradient(grad, ahead, func(i int, z []float32) {
			if samples[i].Offset != nil {
				kernels.AddScaledShort(z, 1, samples[i].Offset)
			}
			kernels.Softmax(z)
			for c := range z {
				z[c] = z[c]*p.weights[i] - samples[i].Target[c]
			}
		})
		momentum := float32(step) / float32(step+3)
		for j, at := range ahead {
			next := at - rate*(grad[j]+penalty*(at-prior[j]))
			w[j], ahead[j] = next, next+momentum*(next-w[j])
		}
	}
	h := &Head{Weights: make([]float32, k*p.dim), Bias: make([]float32, k)}
	for c := range k {
		row := h.Weights[c*p.dim:][:p.dim]
		kernels.AddScaled(row, p.scale, w[c*p.width:])
		h.Bias[c] = constant*w[c*p.width+p.dim] - kernels.Dot(row, p.mean)
	}
	return h
}
