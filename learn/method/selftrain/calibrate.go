package selftrain

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/subword"
)

// calibrate measures how often the new model is right, unless few true labels have come since that was last done.
func (s *selfTrainer) calibrate(validation []*fifo.Entry) {
	const growthOneIn = 4
	b := &s.state.Buffer
	truth := trueOf(b.Entries)
	change := max(b.Taught-s.state.Calibrated, s.state.Calibrated-b.Taught)
	if growthOneIn*change < s.state.Calibrated || len(truth) < base.LeastTrials {
		return
	}
	rng := rand.New(rand.NewPCG(s.Seed, s.state.Trainings))
	held := trueOf(validation)
	trials := predict(s.model, held, len(s.Labels))

	// The validation set is small, and has no small class. One more training is all that a slow kind can afford to mend that.
	switch {
	case s.kind.isQuick() && len(held) < base.EnoughTrials:
		held, trials = s.crossValidate(truth, base.Folds, rng)
	case isSparse(held, truth):
		held, trials = s.crossValidate(truth, 1, rng)
	}
	if len(held) < base.LeastTrials {
		return
	}
	classes := classesOf[int](held)
	s.state.Calibration = base.Calibrate(trials, classes)
	s.state.Calibrated = b.Taught
	if s.PseudoLabels {
		s.state.Gauge = newGauge(s.Labels, truth, held, trials, rng)
	}
}

// crossValidate returns enough of the true labels, each with the scores of a model that was trained on the other folds.
func (s *selfTrainer) crossValidate(truth []*fifo.Entry, mostFolds int, rng *rand.Rand) (held []*fifo.Entry, trials []learn.Prediction) {
	folds := base.Fold(classesOf[int](truth))
	for fold := 0; fold < mostFolds && len(held) < base.EnoughTrials; fold++ {
		var in, out []*fifo.Entry
		for i, e := range truth {
			if folds[i] == fold {
				out = append(out, e)
			} else {
				in = append(in, e)
			}
		}
		training := upsample(in, s.standing, rng)
		if training == nil {
			continue
		}
		model, _ := s.fit(nil, training, nil, rng)
		if model == nil { // It was interrupted.
			return nil, nil
		}
		held = append(held, out...)
		trials = append(trials, predict(model, out, len(s.Labels))...)
	}
	return held, trials
}

// isSparse reports whether a validation set lacks many classes, as it does those that are small.
func isSparse(validation, all []*fifo.Entry) bool { return 3*base.Folds*len(validation) < 2*len(all) }

func trueOf(entries []*fifo.Entry) []*fifo.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *fifo.Entry) bool { return !e.True })
}

// follow keeps the confidence honest while the model trains on its own answers. It goes by the newest texts of the stream that
// the new model was not trained on.
func (s *selfTrainer) follow(validation []*fifo.Entry) {
	const most = 200
	texts := slices.DeleteFunc(slices.Clone(validation), func(e *fifo.Entry) bool { return e.True })
	if s.state.Gauge == nil || len(texts) < base.LeastTrials || isSparse(validation, s.state.Buffer.Entries) {
		return
	}
	trials := predict(s.model, texts[max(0, len(texts)-most):], len(s.Labels))
	accuracy := s.state.Gauge.accuracy(trials)
	s.state.Calibration = base.Calibration{Power: base.PowerFor(trials, accuracy), Confidence: accuracy}
}

// A gauge tells how accurate a self-trained model still is. It is a small model that knows only the true labels. The chance that
// it gives to the other's answers falls when that one wanders off, and also when the texts move to another domain.
type gauge struct {
	Weights   *subword.Weights `cbor:"Weights"`
	Sharpness float32          `cbor:"Sharpness"`
	// Gain is how far the other's accuracy on the true labels was above guessing, over how far that chance was.
	Gain float32 `cbor:"Gain"`
}

// newGauge takes the true labels, and the other model's trials on some of them.
func newGauge(labels []string, truth, held []*fifo.Entry, trials []learn.Prediction, rng *rand.Rand) *gauge {
	const mostExamples = 4000
	if len(truth) > mostExamples {
		truth = held
	}
	task := subword.Task{Names: labels}
	for _, e := range truth {
		task.Examples = append(task.Examples, subword.Example{Text: e.Whole(), Class: e.Class})
	}
	model, logits := subword.Fit(task, subword.DefaultParams(), rng)
	own := make([]learn.Prediction, len(truth))
	scoresOf := map[*fifo.Entry][]float32{}
	for i, z := range logits {
		kernels.Softmax(z)
		own[i].Scores = z
		scoresOf[truth[i]] = z
	}
	g := &gauge{Weights: model.Weights, Sharpness: base.Calibrate(own, classesOf[int](truth)).Power}

	var chance float32
	for i, e := range held {
		answer, _ := learn.Top(trials[i].Scores)
		learn.Sharpen(scoresOf[e], g.Sharpness)
		chance += scoresOf[e][answer] / float32(len(held))
	}
	const leastEdge = 0.02
	guessing := 1 / float32(len(labels))
	g.Gain = max(leastEdge, base.Accuracy(trials, classesOf[int](held))-guessing) / max(leastEdge, chance-guessing)
	return g
}

// accuracy estimates the share of some answers that are right.
func (g *gauge) accuracy(records []learn.Prediction) float32 {
	const most = 0.99
	model := subword.New(g.Weights, nil)
	var reader subword.Reader
	z := make([]float32, len(g.Weights.Bias))
	var chance float32
	for i := range records {
		p := &records[i]
		model.Logits(z, &reader, p.Example().Whole(), p.Doc)
		kernels.Scale(z, g.Sharpness)
		kernels.Softmax(z)
		answer, _ := learn.Top(p.Scores)
		chance += z[answer] / float32(len(records))
	}
	guessing := 1 / float32(len(z))
	return min(most, guessing+g.Gain*max(0, chance-guessing))
}
