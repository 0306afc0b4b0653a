package prompt

import (
	"context"
	"fmt"
	"math"

	"labeltide/kernels"
	"labeltide/learn"
)

// NoAnswer is why a text has no label if the LLM, which alone could give it one, named none.
const NoAnswer = "no answer"

// A Preparer is an LLM that has to try a question before it knows how to ask it, and whether it has likelihoods.
type Preparer interface {
	Prepare(ctx context.Context, q Question) error
}

// A calibration measures how the model leans. Its other fields are set when done is closed.
type calibration struct {
	done chan struct{}
	bias []float32 // nil for a model without likelihoods
	err  error
}

// awaitBias starts a calibration unless there is one. That outlives a caller who gives up: a slow model needs longer for it
// than any one text may wait, and would otherwise start it again for ever.
func (p *Prompter) awaitBias(ctx context.Context) ([]float32, error) {
	p.mu.Lock()
	if p.calibration == nil {
		p.calibration = &calibration{done: make(chan struct{})}
		go p.calibrate(context.WithoutCancel(ctx), p.calibration)
	}
	c := p.calibration
	p.mu.Unlock()

	select {
	case <-c.done:
		return c.bias, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// calibrate leaves the next caller to try again if it fails.
func (p *Prompter) calibrate(ctx context.Context, c *calibration) {
	defer close(c.done)
	defer func() {
		if cause := recover(); cause != nil { // No caller could catch it on this goroutine.
			c.err = fmt.Errorf("calibrating the LLM: %v", cause)
		}
		if c.err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.calibration = nil
		}
	}()
	c.bias, c.err = p.measureBias(ctx)
}

// measureBias takes the geometric mean of the model's answers to typical texts. Until there are any, it asks about texts
// that say nothing, as Zhao et al. (2021) do. That is far less reliable.
func (p *Prompter) measureBias(ctx context.Context) ([]float32, error) {
	texts := p.Typical
	if len(texts) == 0 {
		texts = []learn.Example{{Text: "N/A"}, {Text: "..."}, {Text: "text"}}
	}
	q, err := p.Question(texts)
	if err != nil {
		return nil, err
	}
	if preparer, is := p.llm.(Preparer); is {
		if err := preparer.Prepare(ctx, q); err != nil {
			return nil, err
		}
	}
	if !p.llm.HasLikelihoods() {
		return nil, nil
	}
	all, err := p.llm.Score(ctx, q)
	if err != nil {
		return nil, err
	}
	return geometricMean(all), nil
}

// geometricMean leaves out the texts that have no answer, and is nil if none has one.
func geometricMean(all [][]float32) (mean []float32) {
	var answered [][]float32
	for _, scores := range all {
		if len(scores) > 0 {
			answered = append(answered, scores)
		}
	}
	if answered == nil {
		return nil
	}
	for class := range answered[0] {
		product := float32(1)
		for _, scores := range answered {
			product *= float32(math.Pow(float64(scores[class])+1e-6, 1/float64(len(answered))))
		}
		mean = append(mean, product)
	}
	return mean
}

// Advise sets the Advice of each prediction that the model has an answer to.
func (p *Prompter) Advise(ctx context.Context, chosen []*learn.Prediction) error {
	bias, err := p.awaitBias(ctx)
	if err != nil {
		return err
	}
	texts := make([]learn.Example, len(chosen))
	for i, prediction := range chosen {
		texts[i] = prediction.Allowed()
	}
	q, err := p.Question(texts)
	if err != nil {
		return err
	}
	all, err := p.llm.Score(ctx, q)
	for i, scores := range all {
		if len(scores) > 0 {
			removeBias(scores, bias)
			chosen[i].Advice = scores
		}
	}
	return err
}

func removeBias(scores, bias []float32) {
	var sum float32
	for class := range scores {
		scores[class] += 1e-9
		if bias != nil {
			scores[class] /= bias[class]
		}
		sum += scores[class]
	}
	kernels.Scale(scores, 1/sum)
}
