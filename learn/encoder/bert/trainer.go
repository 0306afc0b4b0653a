package bert

import (
	"math/rand/v2"

	"labeltide/kernels"
)

// A Schedule is how a run of fine-tuning goes. The rate rises evenly over the first Warmup steps, and then falls evenly.
type Schedule struct {
	Rate, Decay   float64
	Steps, Warmup int
	Clip          float32 // the greatest norm of a step's gradient
	Precision     kernels.Precision
}

func (s *Schedule) rate(taken int) float64 {
	if taken < s.Warmup {
		return s.Rate * float64(taken+1) / float64(s.Warmup+1)
	}
	return s.Rate * float64(max(1, s.Steps-taken)) / float64(max(1, s.Steps-s.Warmup))
}

// A Trainer fine-tunes an encoder with AdamW.
type Trainer struct {
	encoder       *Encoder
	schedule      Schedule
	stream        kernels.Stream
	rng           *rand.Rand // without it there is no dropout
	start         Tuned      // without its values
	lowest        int
	net, grad     *net
	first, second []kernels.Tensor // the moments, by part
	taken         int
	passTokens    int
}

// NewTrainer starts from these weights.
func (e *Encoder) NewTrainer(start *Tuned, schedule Schedule, rng *rand.Rand) (t *Trainer, err error) {
	t = &Trainer{
		encoder: e, schedule: schedule, rng: rng, start: Tuned{Layers: start.Layers, Classes: start.Classes}, lowest: e.lowest(start.Layers),
		stream: e.Device.NewStream(kernels.Use{Precision: schedule.Precision, Training: true}), passTokens: 16 << 10,
	}
	t.net, err = e.eachPart(start, func(p *part, values []float32) {
		p.allocate(e.Device)
		t.stream.Write(p.all, values)
		t.first = append(t.first, e.Device.NewTensor(1, len(values)))
		t.second = append(t.second, e.Device.NewTensor(1, len(values)))
	})
	t.grad = e.net.above(t.lowest, start.Classes)
	for _, p := range t.grad.parts(t.lowest) {
		p.allocate(e.Device)
	}
	return t, err
}

// gradients sets grad, in as many passes as keep the activations' memory within bounds.
func (t *Trainer) gradients(texts []Tokens, loss loss) (all []kernels.Tensor) {
	for _, p := range t.grad.parts(t.lowest) {
		t.stream.Zero(p.all)
		all = append(all, p.all)
	}
	texts = t.encoder.withStems(texts, t.lowest)
	starts := cutBatches(texts, min(t.passTokens, 5*t.encoder.Device.BatchRows()))
	for i, to := range starts[1:] {
		from := starts[i]
		t.net.newPass(t.stream, texts[from:to], t.lowest, t.rng).learn(t.grad, loss, from, float32(to-from)/float32(len(texts)))
		t.stream.Reset()
	}
	for _, p := range t.grad.parts(t.lowest) {
		p.zeroLacking(t.stream)
	}
	return all
}

// Step takes one optimiser step on texts that have these classes.
func (t *Trainer) Step(texts []Tokens, classes []int32) { t.step(texts, softmaxLoss(classes)) }

// StepEach is Step where a text may have any number of classes. targets and weights are (texts, classes).
func (t *Trainer) StepEach(texts []Tokens, targets, weights []float32) {
	t.step(texts, sigmoidLoss(targets, weights))
}

func (t *Trainer) step(texts []Tokens, loss loss) {
	var gradients []kernels.Tensor
	kernels.Shrinking(func() { gradients = t.gradients(texts, loss) })
	t.stream.Clip(t.schedule.Clip, gradients...)
	step := kernels.AdamStep{Number: t.taken + 1, Rate: t.schedule.rate(t.taken), Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
	for i, p := range t.net.parts(t.lowest) {
		update := func(from, to int, decay float64) {
			of := func(all kernels.Tensor) kernels.Tensor { return all.View(from, 1, to-from) }
			step.Decay = decay
			t.stream.AdamW(of(p.all), of(gradients[i]), of(t.first[i]), of(t.second[i]), step)
		}
		update(0, p.decayed, t.schedule.Decay)
		update(p.decayed, p.all.Cols, 0)
	}
	t.stream.Reset()
	t.taken++
}

// Tuned copies the weights to host memory.
func (t *Trainer) Tuned() *Tuned { return t.read(t.net) }

func (t *Trainer) read(n *net) *Tuned {
	tuned := t.start
	tuned.Values = kernels.Large(sizeOfAll(n.parts(t.lowest)))
	rest := tuned.Values
	for _, p := range n.parts(t.lowest) {
		t.stream.Read(rest, p.all)
		rest = rest[p.all.Cols:]
	}
	return &tuned
}
