package bert

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
)

// All is the number of layers to train that also takes in the embeddings.
const All = -1

// Tuned is the weights that fine-tuning has changed: the top layers or all of them, and the head.
type Tuned struct {
	Layers, Classes int
	Values          []float32
}

// lowest is the first layer that is trained, or -1 for the embeddings.
func (c *Config) lowest(layers int) int {
	if layers == All {
		return -1
	}
	return max(0, c.Layers-layers)
}

// above returns a net with new parts from a layer on, which have no weights yet.
func (n *net) above(lowest, classes int) *net {
	top := &net{Config: n.Config, embeddings: n.embeddings, layers: slices.Clone(n.layers), head: newHead(n.Config, classes)}
	if lowest < 0 {
		top.embeddings = newEmbeddings(n.Config)
	}
	for i := max(0, lowest); i < n.Layers; i++ {
		top.layers[i] = newLayer(n.Config, i)
	}
	return top
}

// Untuned returns the weights to start from. The classifier's are zeros.
func (e *Encoder) Untuned(layers, classes int) (*Tuned, error) {
	tuned, lowest := &Tuned{Layers: layers, Classes: classes}, e.lowest(layers)
	parts := e.net.above(lowest, classes).parts(lowest)
	for _, p := range parts {
		values, err := p.read(func(name string, rows, cols int) ([]float32, error) {
			if name == "classifier.weight" || name == "classifier.bias" {
				return make([]float32, rows*cols), nil
			}
			values, err := e.Weights(name, rows, cols)
			if errors.Is(err, ErrNoWeight) && p == parts[len(parts)-1] { // Without a pooler, [CLS] passes through.
				values, err = make([]float32, rows*cols), nil
				for i := 0; rows > 1 && i < rows; i++ {
					values[i*cols+i] = 0.5
				}
			}
			return values, err
		})
		if err != nil {
			return nil, err
		}
		tuned.Values = append(tuned.Values, values...)
	}
	return tuned, nil
}

// SetClassifier replaces the last linear layer: weights (Hidden, Classes) on Features, and a bias for each class.
func (t *Tuned) SetClassifier(weights, bias []float32) {
	end := len(t.Values) - len(bias)
	copy(t.Values[end:], bias)
	copy(t.Values[end-len(weights)/len(bias)-len(weights):], weights) // The pooler's bias lies between.
}

// eachPart visits the tuned parts of a new net with their values.
func (e *Encoder) eachPart(tuned *Tuned, visit func(p *part, values []float32)) (*net, error) {
	lowest, values := e.lowest(tuned.Layers), tuned.Values
	n, total := e.net.above(lowest, tuned.Classes), 0
	for _, p := range n.parts(lowest) {
		total += size(p.params)
	}
	if total != len(values) {
		return nil, fmt.Errorf("%d fine-tuned weights where this encoder needs %d", len(values), total)
	}
	for _, p := range n.parts(lowest) {
		visit(p, values[:size(p.params)])
		values = values[size(p.params):]
	}
	return n, nil
}

// A Classifier is a fine-tuned encoder. It is immutable, and safe for concurrent use.
type Classifier struct {
	*Encoder
	tuned *net
}

// Classifier puts tuned weights on the device. It shares the layers below them.
func (e *Encoder) Classifier(tuned *Tuned) (*Classifier, error) {
	var n *net
	var err error
	e.each(1, func(s kernels.Stream, _ int) {
		n, err = e.eachPart(tuned, func(p *part, values []float32) { p.pack(e.Device, s, e.Precision, values) })
	})
	return &Classifier{e, n}, err
}

// Predict returns each text's class probabilities.
func (c *Classifier) Predict(texts []Tokens) [][]float32 {
	return c.run(c.tuned, texts, c.tuned.head.classifier.b.Cols, func(p *pass) kernels.Tensor {
		_, pooled := p.features()
		return p.classify(pooled)
	})
}

// Features returns what the last linear layer is given for each text.
func (c *Classifier) Features(texts []Tokens) [][]float32 {
	return c.run(c.tuned, texts, c.Hidden, func(p *pass) kernels.Tensor {
		_, pooled := p.features()
		return pooled
	})
}

// Export visits every weight of the fine-tuned model, by its name and shape in BertModel and its classifier.
func (e *Encoder) Export(tuned *Tuned, visit func(name string, rows, cols int, values []float32)) error {
	frozen := e.net.parts(-1)[:e.lowest(tuned.Layers)+1]
	for _, p := range frozen {
		if err := p.eachPiece(func(name string, rows, cols, _, _, _ int) error {
			values, err := e.Weights(name, rows, cols)
			if err == nil {
				visit(name, rows, cols, values)
			}
			return err
		}); err != nil {
			return err
		}
	}
	_, err := e.eachPart(tuned, func(p *part, values []float32) {
		_ = p.eachPiece(func(name string, rows, cols, first, down, across int) error {
			piece := make([]float32, rows*cols)
			move(piece, cols, 1, values[first:], down, across, rows, cols)
			visit(name, rows, cols, piece)
			return nil
		})
	})
	return err
}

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
		schedule: schedule, rng: rng, start: Tuned{Layers: start.Layers, Classes: start.Classes}, lowest: e.lowest(start.Layers),
		stream: e.Device.NewStream(kernels.Use{Precision: schedule.Precision, Training: true}), passTokens: max(2048, e.Device.BatchRows()/2),
	}
	t.net, err = e.eachPart(start, func(p *part, values []float32) {
		p.allocate(e.Device)
		t.stream.Write(p.all, values)
		t.first, t.second = append(t.first, e.Device.NewTensor(1, len(values))), append(t.second, e.Device.NewTensor(1, len(values)))
	})
	t.grad = e.net.above(t.lowest, start.Classes)
	for _, p := range t.grad.parts(t.lowest) {
		p.allocate(e.Device)
	}
	return t, err
}

// gradients sets grad, in as many passes as keep the activations' memory within bounds.
func (t *Trainer) gradients(texts []Tokens, classes []int32) (all []kernels.Tensor) {
	for _, p := range t.grad.parts(t.lowest) {
		t.stream.Zero(p.all)
		all = append(all, p.all)
	}
	starts := cutBatches(texts, t.passTokens)
	for i, to := range starts[1:] {
		from := starts[i]
		t.net.newPass(t.stream, newBatch(texts[from:to]), t.lowest, t.rng).learn(t.grad, classes[from:to], float32(to-from)/float32(len(texts)))
		t.stream.Reset()
	}
	return all
}

// Step takes one optimiser step on texts that have these classes.
func (t *Trainer) Step(texts []Tokens, classes []int32) {
	gradients := t.gradients(texts, classes)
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
	tuned, total := t.start, 0
	for _, p := range n.parts(t.lowest) {
		total += p.all.Cols
	}
	tuned.Values = make([]float32, total)
	rest := tuned.Values
	for _, p := range n.parts(t.lowest) {
		t.stream.Read(rest, p.all)
		rest = rest[p.all.Cols:]
	}
	return &tuned
}
