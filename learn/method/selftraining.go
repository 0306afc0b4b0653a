package method

import (
	"errors"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/score"
)

// A selfTrainer is algorithm 1 of Chuang et al. (2023), and its variants. At each step the records join a buffer with
// their pseudo-labels, and a model is trained on that buffer from scratch.
type selfTrainer struct {
	Settings
	variant
	kind  trainable
	model learn.Model
	state struct {
		Buffer    fifo   `cbor:"Buffer"`
		Untrained int    `cbor:"Untrained"` // true labels that the model has not seen
		Trainings uint64 `cbor:"Trainings"`
	}
	weights learn.Weights // nil until there is a model
}

// A variant says what the buffer keeps.
type variant struct {
	pseudoLabels bool
	// cumulative keeps the true labels, and pseudo-labels up to a bound. Otherwise the buffer is as long as the true labels
	// are many, and they leave it in their turn.
	cumulative bool
}

func selfTraining(v variant) func(Settings, Env) (learn.Method, error) {
	return func(settings Settings, env Env) (learn.Method, error) {
		kind, err := trainables[settings.Model](settings, env)
		return &selfTrainer{Settings: settings, variant: v, kind: kind, model: undecided{}}, err
	}
}

// A trainable is a kind of model that self-training can use.
type trainable interface {
	// epochs is the number that suits it.
	epochs() int
	// begin starts a run from scratch. Each call of epoch passes over the lesson once, and returns the weights, or nil if
	// it was interrupted. The buffer is what the lesson was drawn from.
	begin(buffer, lesson []*entry, epochs int, rng *rand.Rand) (epoch func() learn.Weights)
	model(weights learn.Weights) (learn.Model, error)
	// parts adds whatever else it keeps to a checkpoint, and load takes that back.
	parts() map[string]any
	load(decode func(string, any) error) error
}

var trainables = map[string]func(Settings, Env) (trainable, error){"ngram": newNgramKind, "han": newHANKind, "bert": newBERTKind}

func (s *selfTrainer) Model() learn.Model { return s.model }

func (s *selfTrainer) NextStep() learn.StepLimits { return s.Steps.limits() }

// Teach trains at once when the true labels have grown by a tenth. Fewer wait for the next step.
func (s *selfTrainer) Teach(examples []learn.Example) {
	s.state.Buffer.teach(examples)
	if s.state.Untrained += len(examples); 10*s.state.Untrained >= s.state.Buffer.Taught || s.weights == nil {
		s.train()
	}
}

func (s *selfTrainer) Step(records []learn.Prediction) []learn.Event {
	if s.pseudoLabels && s.weights != nil {
		s.state.Buffer.guess(records)
	} else if s.state.Untrained == 0 {
		return nil
	}
	s.train()
	return nil
}

func (s *selfTrainer) train() {
	b := &s.state.Buffer
	if s.cumulative {
		b.trimPseudo(s.Steps.bound(cumulativeBound))
	} else {
		b.trim(s.Steps.bound(b.Taught))
	}
	rng := rand.New(rand.NewPCG(s.Seed, s.state.Trainings))
	lesson, validation := b.split()
	if lesson = upsample(lesson, len(s.Labels), rng); lesson == nil {
		return
	}
	epochs := s.Steps.Epochs
	if epochs == 0 {
		epochs = s.kind.epochs()
	}
	var (
		best        learn.Model
		bestWeights learn.Weights
		bestF1      float64
	)
	epoch := s.kind.begin(b.Entries, lesson, epochs, rng)
	for range epochs {
		weights := epoch()
		if weights == nil { // The old model stays, and the next step makes up for this one.
			s.state.Untrained++
			return
		}
		model, err := s.kind.model(weights)
		if err != nil {
			panic(err) // It made these weights itself.
		}
		if f1 := macroF1(model, validation, len(s.Labels)); f1 >= bestF1 {
			best, bestWeights, bestF1 = model, weights, f1
		}
	}
	s.model, s.weights, s.state.Untrained, s.state.Trainings = best, bestWeights, 0, s.state.Trainings+1
}

// upsample repeats the entries of the smaller classes until all are equally many. It returns nil for a single class.
func upsample(entries []*entry, classes int, rng *rand.Rand) (lesson []*entry) {
	byClass, most := make([][]*entry, classes), 0
	for _, e := range entries {
		byClass[e.Class] = append(byClass[e.Class], e)
		most = max(most, len(byClass[e.Class]))
	}
	if most == len(entries) {
		return nil
	}
	// With very many rare classes, full balance would multiply the work. The large classes are then sampled instead.
	const mostGrowth = 10
	byClass = slices.DeleteFunc(byClass, func(members []*entry) bool { return members == nil })
	most = min(most, mostGrowth*len(entries)/len(byClass))
	for _, members := range byClass {
		shuffle(members, rng)
		for i := range most {
			lesson = append(lesson, members[i%len(members)])
		}
	}
	return lesson
}

func shuffle(entries []*entry, rng *rand.Rand) {
	rng.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
}

func macroF1(model learn.Model, entries []*entry, classes int) float64 {
	if len(entries) == 0 {
		return 0
	}
	batch := make([]learn.Prediction, len(entries))
	for i, e := range entries {
		batch[i] = learn.Prediction{Text: e.Text, Target: e.Target, Doc: e.tokens(), Scores: make([]float32, classes)}
	}
	model.Predict(batch)
	var tally score.Tally
	for i, e := range entries {
		tally.Add(e.Class, batch[i].Scores)
	}
	return tally.Summary().MacroF1
}

func (s *selfTrainer) Stats() learn.Stats { return s.state.Buffer.stats() }

func (s *selfTrainer) Save() map[string]any {
	parts := s.kind.parts()
	parts["self-training"], parts[learn.WeightsPart] = &s.state, s.weights
	return parts
}

func (s *selfTrainer) Load(decode func(string, any) error) error {
	s.state.Buffer, s.model = fifo{}, undecided{}
	err := errors.Join(decode("self-training", &s.state), decode(learn.WeightsPart, &s.weights), s.kind.load(decode))
	if len(s.weights) == 0 {
		s.weights = nil
	} else if err == nil {
		s.model, err = s.kind.model(s.weights)
	}
	return err
}

// alone is part of a model that has no voters.
type alone struct{}

func (alone) Votes() int { return 0 }

func (alone) Voters() []string { return nil }

// undecided is the model before any true label.
type undecided struct{ alone }

func (undecided) Predict(batch []learn.Prediction) {
	for i := range batch {
		for c := range batch[i].Scores {
			batch[i].Scores[c] = 1 / float32(len(batch[i].Scores))
		}
	}
}

// stateless is part of a trainable that keeps nothing but its weights.
type stateless struct{}

func (stateless) parts() map[string]any { return map[string]any{} }

func (stateless) load(func(string, any) error) error { return nil }
