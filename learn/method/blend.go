package method

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
)

// A blend makes the student's logits out of the anchor's and the self-trained ones.
type blend struct {
	Anchor    float32   `cbor:"Anchor"`
	Self      float32   `cbor:"Self"`
	Bias      []float32 `cbor:"Bias"`
	Sharpness float32   `cbor:"Sharpness"` // multiplies them all, so that confidence is the chance of being right
}

func (b *blend) logits(z, anchor, self []float32) {
	for c := range z {
		z[c] = b.Anchor*anchor[c] + b.Self*self[c] + b.Bias[c]
	}
}

func (b *blend) scores(z, anchor, self []float32) {
	for c := range z {
		z[c] = b.Sharpness * (b.Anchor*anchor[c] + b.Self*self[c] + b.Bias[c])
	}
	kernels.Softmax(z)
}

// toward returns the blend that lies a share of the way to another.
func (b *blend) toward(other *blend, share float32) blend {
	between := func(x, y float32) float32 { return x + share*(y-x) }
	mixed := blend{between(b.Anchor, other.Anchor), between(b.Self, other.Self), slices.Clone(b.Bias), between(b.Sharpness, other.Sharpness)}
	for c := range mixed.Bias {
		mixed.Bias[c] = between(b.Bias[c], other.Bias[c])
	}
	return mixed
}

// A trial is a true label, with the logits of an anchor that had not seen it and those of the self-trained weights,
// which never see a true label.
type trial struct {
	class        int
	weight       float32
	anchor, self []float32
}

// fit takes some steps of logistic regression on the trials, with a pull toward usual where they say little.
//
// It fits the odds among equally common classes, and then adds back only a share, commonness, of how common they are: with all of it, a
// rare label would hardly ever be given.
func (b *blend) fit(trials []trial, mix []float32, usual *blend, commonness float32, steps int) {
	const (
		anchorPull, selfPull, biasPull = 1, 0.01, 0.5
		// Were the anchor free to shrink, the self-trained weights would take its place, and then feed on themselves.
		leastAnchor = 0.9
		selfDoubt   = 1.5 // standard errors by which they must prove themselves
	)
	k := len(mix)
	z, offset, seen := make([]float32, k), make([]float32, k), make([]bool, k)
	absent := make([]float32, k)
	slope, curve := make([]float32, k), make([]float32, k)
	for _, t := range trials {
		seen[t.class] = true
	}
	for c := range offset {
		if offset[c] = (0.5 - commonness) * float32(math.Log(float64(mix[c])*float64(k))); !seen[c] {
			offset[c], absent[c] = -9, -9
		}
	}
	for range steps {
		anchorSlope, anchorCurve := anchorPull*(b.Anchor-1), float32(anchorPull)
		selfSlope, selfCurve := selfPull*(b.Self-usual.Self/2), float32(selfPull)
		for c := range k {
			slope[c], curve[c] = biasPull*(b.Bias[c]-usual.Bias[c]), biasPull
		}
		for _, t := range trials {
			b.logits(z, t.anchor, t.self)
			kernels.AddScaled(z, 1, offset)
			kernels.Softmax(z)
			w := t.weight * classWeight(mix, t.class)
			anchorMean, selfMean := kernels.Dot(z, t.anchor), kernels.Dot(z, t.self)
			for c, p := range z {
				a, s := t.anchor[c]-anchorMean, t.self[c]-selfMean
				anchorCurve, selfCurve = anchorCurve+w*p*a*a, selfCurve+w*p*s*s
				slope[c], curve[c] = slope[c]+w*p, curve[c]+w*p*(1-p)
			}
			anchorSlope += w * (anchorMean - t.anchor[t.class])
			selfSlope += w * (selfMean - t.self[t.class])
			slope[t.class] -= w
		}
		selfSlope += selfDoubt * float32(math.Sqrt(float64(max(0, selfCurve-selfPull))))
		b.Anchor = max(leastAnchor, b.Anchor-newton(anchorSlope, anchorCurve))
		b.Self = max(0, b.Self-newton(selfSlope, selfCurve))
		for c := range k {
			if seen[c] {
				b.Bias[c] -= newton(slope[c], curve[c]) * 0.7
			}
		}
	}
	among := *b
	among.Bias = absent
	kernels.AddScaled(among.Bias, 1, b.Bias)
	among.sharpen(trials, usual, steps)
	b.Sharpness = among.Sharpness
}

// classWeight goes halfway, on a scale of logs, toward making classes count equally.
func classWeight(mix []float32, class int) float32 {
	return float32(1 / math.Sqrt(float64(mix[class])*float64(len(mix))))
}

// newton is a damped step, since several parameters move at once.
func newton(slope, curve float32) float32 { return min(1, max(-1, slope/curve/2)) }

// sharpen makes the mean confidence on the trials their accuracy.
func (b *blend) sharpen(trials []trial, usual *blend, steps int) {
	const pull = 2
	z := make([]float32, len(b.Bias))
	for range steps {
		slope, curve := pull*(b.Sharpness-usual.Sharpness), float32(pull)
		for _, t := range trials {
			b.scores(z, t.anchor, t.self)
			class, confidence := learn.Top(z)
			if slope += t.weight * confidence; class == t.class {
				slope -= t.weight
			}
			curve += t.weight * 0.15 / b.Sharpness
		}
		b.Sharpness = min(3, max(0.1, b.Sharpness-newton(slope, curve)))
	}
}

// inherit maps it to another label set. A new class has no bias against the mean of the others.
func (b *blend) inherit(classes learn.ClassMap) { b.Bias = classes.Mean(b.Bias) }
