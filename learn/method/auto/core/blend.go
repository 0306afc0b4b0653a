package core

import (
	"math"
	"slices"

	"labeltide/internal/codec"
	"labeltide/kernels"
	"labeltide/learn"
)

// A Blend makes logits out of any number of inputs, which are logits too: a matrix (inputs, classes).
type Blend struct {
	Weights   []float32 // by input
	Bias      []float32 // by class
	Sharpness float32   // multiplies them all, so that confidence is the chance of being right
}

// Logits leaves out the sharpness.
func (b *Blend) Logits(z, inputs []float32) {
	clear(z)
	for i, weight := range b.Weights {
		kernels.AddScaledShort(z, weight, inputs[i*len(z):])
	}
	kernels.AddScaledShort(z, 1, b.Bias)
}

// Scores sets z to the probability of each class.
func (b *Blend) Scores(z, inputs []float32) {
	b.Logits(z, inputs)
	kernels.ScaleShort(z, b.Sharpness)
	kernels.Softmax(z)
}

// Clone returns a copy.
func (b *Blend) Clone() Blend {
	return Blend{slices.Clone(b.Weights), slices.Clone(b.Bias), b.Sharpness}
}

// AnchorOnly returns the blend without its inputs after the first.
func (b *Blend) AnchorOnly() Blend { return Blend{b.Weights[:1], b.Bias, b.Sharpness} }

// Toward returns the blend that lies a share of the way to another.
func (b *Blend) Toward(other *Blend, share float32) Blend {
	mixed := b.Clone()
	for i, weight := range other.Weights {
		mixed.Weights[i] += share * (weight - b.Weights[i])
	}
	for class, bias := range other.Bias {
		mixed.Bias[class] += share * (bias - b.Bias[class])
	}
	mixed.Sharpness += share * (other.Sharpness - b.Sharpness)
	return mixed
}

// Inherit maps it to another label set. A new class has no bias against the mean of the others.
func (b *Blend) Inherit(classes learn.ClassMap) { b.Bias = classes.Mean(b.Bias) }

// A storedBlend has names for the first two weights, which every blend has.
type storedBlend struct {
	First     float32   `cbor:"Anchor"`
	Second    float32   `cbor:"Self"`
	More      []float32 `cbor:"More,omitempty"`
	Bias      []float32 `cbor:"Bias"`
	Sharpness float32   `cbor:"Sharpness"`
}

// MarshalCBOR implements cbor.Marshaler.
func (b *Blend) MarshalCBOR() ([]byte, error) {
	parts := map[string][]byte{}
	err := learn.Encode(parts, "blend", storedBlend{b.Weights[0], b.Weights[1], b.Weights[2:], b.Bias, b.Sharpness})
	return parts["blend"], err
}

// UnmarshalCBOR implements cbor.Unmarshaler.
func (b *Blend) UnmarshalCBOR(data []byte) error {
	var stored storedBlend
	if err := codec.Unmarshal(data, &stored); err != nil {
		return err
	}
	*b = Blend{append([]float32{stored.First, stored.Second}, stored.More...), stored.Bias, stored.Sharpness}
	return nil
}

// A Trial is a true label, with inputs from models that had not seen it.
type Trial struct {
	Class  int
	Weight float32
	Inputs []float32
}

// A Fitting is what a blend is fitted to.
type Fitting struct {
	Trials []Trial
	Mix    []float32 // of their classes
	Usual  *Blend    // it is pulled toward this where they say little
	// It fits the odds among equally common classes, and then adds back only this share of how common they are. With all of it,
	// a rare label would hardly ever be given.
	Commonness float32
	Steps      int
}

// absentLogit keeps a class that no trial has out of a fit.
const absentLogit = -9

// Fit takes some steps of logistic regression on the trials, and then fits the sharpness.
func (b *Blend) Fit(p *FitParams, f Fitting) {
	b.FitWeights(p, f)
	amongPresent := Blend{b.Weights, f.absent(), b.Sharpness}
	kernels.AddScaled(amongPresent.Bias, 1, b.Bias)
	amongPresent.sharpen(p, f)
	b.Sharpness = amongPresent.Sharpness
}

// absent has 0 for a class that a trial has, and absentLogit for the others.
func (f *Fitting) absent() []float32 {
	logits := slices.Repeat([]float32{absentLogit}, len(f.Mix))
	for _, t := range f.Trials {
		logits[t.Class] = 0
	}
	return logits
}

// FitWeights fits the biases too, but not the sharpness.
func (b *Blend) FitWeights(p *FitParams, f Fitting) {
	classes := len(f.Mix)
	absent := f.absent()
	offset := slices.Clone(absent)
	for class, share := range f.Mix {
		if absent[class] == 0 {
			offset[class] = (0.5 - f.Commonness) * float32(math.Log(float64(share)*float64(classes)))
		}
	}
	for range f.Steps {
		weights, biases := b.derivatives(p, f, offset)
		for i, d := range weights {
			pull := p.pullOn(i)
			standardError := float32(math.Sqrt(float64(max(0, d.curve-pull.Strength))))
			d.slope += pull.Doubt * standardError
			b.Weights[i] = max(pull.Least, b.Weights[i]-d.newton())
		}
		for class, d := range biases {
			if absent[class] == 0 {
				b.Bias[class] -= d.newton() * p.BiasRate
			}
		}
	}
}

func (p *FitParams) pullOn(input int) Pull {
	if input == 0 {
		return p.First
	}
	return p.Later
}

// A derivative is the first and the second of a loss, by one parameter.
type derivative struct{ slope, curve float32 }

// newton is a damped step, since several parameters move at once.
func (d derivative) newton() float32 { return min(1, max(-1, d.slope/d.curve/2)) }

// derivatives are those of the cross-entropy with its pulls, where offset is added to the logits.
func (b *Blend) derivatives(p *FitParams, f Fitting, offset []float32) (weights, biases []derivative) {
	for i, weight := range b.Weights {
		pull := p.pullOn(i)
		weights = append(weights, derivative{pull.Strength * (weight - pull.Toward*f.Usual.Weights[i]), pull.Strength})
	}
	for class, bias := range b.Bias {
		biases = append(biases, derivative{p.BiasPull * (bias - f.Usual.Bias[class]), p.BiasPull})
	}
	probs := make([]float32, len(offset))
	for _, t := range f.Trials {
		b.Logits(probs, t.Inputs)
		kernels.AddScaledShort(probs, 1, offset)
		kernels.Softmax(probs)
		w := t.Weight * ClassWeight(f.Mix, t.Class)
		for i := range weights {
			input := t.Inputs[i*len(probs):][:len(probs)]
			mean, curve := kernels.AddVariance(weights[i].curve, w, probs, input)
			weights[i].curve = curve
			weights[i].slope += w * (mean - input[t.Class])
		}
		for class, prob := range probs {
			biases[class].slope += w * prob
			biases[class].curve += w * prob * (1 - prob)
		}
		biases[t.Class].slope -= w
	}
	return weights, biases
}

// ClassWeight goes halfway, on a scale of logs, toward making classes count equally.
func ClassWeight(mix []float32, class int) float32 {
	return float32(1 / math.Sqrt(float64(mix[class])*float64(len(mix))))
}

// sharpen makes the mean confidence on the trials their accuracy.
func (b *Blend) sharpen(p *FitParams, f Fitting) {
	const least, most = 0.1, 3
	scores := make([]float32, len(b.Bias))
	for range f.Steps {
		d := derivative{p.SharpPull * (b.Sharpness - f.Usual.Sharpness), p.SharpPull}
		for _, t := range f.Trials {
			b.Scores(scores, t.Inputs)
			class, confidence := learn.Top(scores)
			d.slope += t.Weight * confidence
			if class == t.Class {
				d.slope -= t.Weight
			}
			d.curve += t.Weight * p.SharpCurve / b.Sharpness
		}
		b.Sharpness = min(most, max(least, b.Sharpness-d.newton()))
	}
}
