package selftrain

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/score"
)

// train trains a model on the buffer from scratch. It reports whether the buffer has the two classes that a model needs.
func (s *selfTrainer) train() bool {
	s.trim()
	b := &s.state.Buffer
	rng := rand.New(rand.NewPCG(s.Seed, s.state.Trainings))
	training, validation := b.Split()
	training = upsample(training, s.standing, rng)
	if training == nil {
		return false
	}
	model, weights := s.fit(b.Entries, training, validation, rng)
	if weights == nil { // It was interrupted. The old model stays, and the next step makes up for this one.
		s.state.Untrained++
		return true
	}
	s.model = model
	s.weights = weights
	if s.state.Untrained > 0 {
		s.calibrate(validation)
	}
	s.follow(validation)
	s.state.Untrained = 0
	s.state.Trainings++
	s.state.TrainedOn = len(b.Entries)
	return true
}

// fit returns the model of the epoch with the best macro-F1 on the validation set, or nils if it was interrupted.
func (s *selfTrainer) fit(buffer, training, validation []*fifo.Entry, rng *rand.Rand) (best learn.Model, bestWeights learn.Weights) {
	epochs := cmp.Or(s.Steps.Epochs, s.kind.epochs())
	epoch := s.kind.begin(buffer, training, epochs, rng)
	var bestF1 float64
	for range epochs {
		weights := epoch()
		if weights == nil {
			return nil, nil
		}
		model, err := s.kind.model(weights)
		if err != nil {
			panic(err) // It made these weights itself.
		}
		if f1 := macroF1(model, validation, len(s.Labels)); f1 >= bestF1 {
			best = model
			bestWeights = weights
			bestF1 = f1
		}
	}
	return best, bestWeights
}

// upsample repeats the entries of the smaller classes until all are equally many. A newcomer is repeated only a few times,
// since nothing says that it is as common as the others. It returns nil for a single class.
func upsample(entries []*fifo.Entry, standing *base.Standing, rng *rand.Rand) (training []*fifo.Entry) {
	const (
		mostGrowth      = 10 // With very many rare classes, full balance would multiply the work. The large ones are sampled instead.
		newcomerRepeats = 4
	)
	newcomers := standing.Newcomers()
	byClass := make([][]*fifo.Entry, len(newcomers))
	largest := 0
	for _, e := range entries {
		byClass[e.Class] = append(byClass[e.Class], e)
		largest = max(largest, len(byClass[e.Class]))
	}
	if largest == len(entries) {
		return nil
	}
	byClass = slices.DeleteFunc(byClass, func(members []*fifo.Entry) bool { return members == nil })
	for _, members := range byClass {
		shuffle(members, rng)
		size := min(largest, mostGrowth*len(entries)/len(byClass))
		if class := members[0].Class; newcomers[class] {
			repeats := max(1, int(newcomerRepeats*standing.Share(class)))
			size = min(size, repeats*len(members))
		}
		for i := range size {
			training = append(training, members[i%len(members)])
		}
	}
	return training
}

func shuffle(entries []*fifo.Entry, rng *rand.Rand) {
	rng.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
}

func predict(model learn.Model, entries []*fifo.Entry, classes int) []learn.Prediction {
	batch := make([]learn.Prediction, len(entries))
	for i, e := range entries {
		batch[i].Input = learn.Input{Text: e.Text, Target: e.Target, Doc: e.Tokens()}
		batch[i].Scores = make([]float32, classes)
	}
	model.Predict(batch)
	return batch
}

func macroF1(model learn.Model, entries []*fifo.Entry, classes int) float64 {
	if len(entries) == 0 {
		return 0
	}
	var tally score.Tally
	for i, p := range predict(model, entries, classes) {
		tally.Add(entries[i].Class, p.Scores)
	}
	return tally.Summary().MacroF1
}
