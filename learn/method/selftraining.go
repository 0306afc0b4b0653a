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
	kind     trainable
	standing *standing
	model    learn.Model
	state    struct {
		Buffer    fifo   `cbor:"Buffer"`
		Untrained int    `cbor:"Untrained"` // true labels that the model has not seen
		Trainings uint64 `cbor:"Trainings"`
		TrainedOn int    `cbor:"TrainedOn,omitempty"` // texts in the buffer at the last training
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
		s := &selfTrainer{Settings: settings, variant: v, kind: kind, model: undecided{}}
		s.standing = newStanding(make([]bool, len(settings.Labels)), false)
		s.state.Buffer.index(len(settings.Labels))
		return s, err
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
	// inherit returns weights for another label set.
	inherit(weights learn.Weights, classes learn.ClassMap) learn.Weights
	// parts adds whatever else it keeps to a checkpoint, and load takes that back.
	parts() map[string]any
	load(decode func(string, any) error) error
}

var trainables = map[string]func(Settings, Env) (trainable, error){"ngram": newNgramKind, "han": newHANKind, "bert": newBERTKind}

func (s *selfTrainer) Model() learn.Model { return s.model }

func (s *selfTrainer) NextStep() learn.StepLimits { return s.Steps.limits() }

func (s *selfTrainer) Damping() learn.Damping { return s.standing.damping() }

func (s *selfTrainer) Teach(examples []learn.Example) {
	before := slices.Clone(s.standing.Examples)
	s.state.Buffer.teach(examples)
	s.trainIfDue(len(examples), before)
}

// trainIfDue takes the number of new true labels, and how many each class had before. A few wait for the next step.
func (s *selfTrainer) trainIfDue(added int, before []int) {
	const messageOneIn = 10
	b := &s.state.Buffer
	s.standing.setExamples(b.evidence())
	s.state.Untrained += added
	isDue := added > 0 && isTrainingDue(added, s.state.Untrained, b.Taught, messageOneIn)
	if isDue || s.weights == nil || s.standing.newcomerHasGrown(before) {
		s.train()
	}
}

func (s *selfTrainer) Reteach(truth []learn.Example) {
	s.reteach(truth, slices.Clone(s.standing.Examples))
}

func (s *selfTrainer) reteach(truth []learn.Example, before []int) {
	added, dropped := s.state.Buffer.reteach(truth)
	s.trim()
	if dropped == 0 {
		s.trainIfDue(added, before)
		return
	}
	s.standing.setExamples(s.state.Buffer.evidence())
	if !s.train() {
		s.model, s.weights = undecided{}, nil
	}
}

// Inherit keeps the weights where they fit, since training again could take long, and the buffer may have aged.
func (s *selfTrainer) Inherit(h *learn.Heritage, truth []learn.Example) (err error) {
	if err := s.standing.inherit(h, truth); err != nil {
		return err
	}
	if h.Has("self-training") {
		if err := h.Decode("self-training", &s.state); err != nil {
			return err
		}
	}
	if s.state.Buffer, err = inheritFIFO(h); err != nil {
		return err
	}
	if h.Has("word2vec") {
		if err := s.kind.load(h.Decode); err != nil {
			return err
		}
	}
	hasUnwanted := !s.pseudoLabels && s.state.Buffer.dropPseudo()
	if h.SameModel && len(h.Parts[learn.WeightsPart]) > 0 && !h.Classes.Merges() && !hasUnwanted {
		var weights learn.Weights
		if err := h.Decode(learn.WeightsPart, &weights); err != nil {
			return err
		}
		if err := s.serve(s.kind.inherit(weights, h.Classes)); err != nil {
			return err
		}
	}
	before := s.state.Buffer.evidence()
	s.reteach(truth, before)
	for class, size := range before {
		if size == 0 && s.standing.Examples[class] >= fullSupport && s.state.Untrained > 0 {
			s.train()
		}
	}
	return nil
}

func (s *selfTrainer) Step(records []learn.Prediction) []learn.Event {
	if s.pseudoLabels && s.weights != nil {
		s.state.Buffer.guess(records)
		s.standing.observe(len(records))
		if s.hasAgedOut(len(records)) {
			return nil
		}
	} else if s.state.Untrained == 0 {
		return nil
	}
	s.train()
	return nil
}

// hasAgedOut reports whether most of the texts that the model was trained on have aged out of the buffer, and few have come.
// A model that was trained on the rest would know less than the one that serves.
func (s *selfTrainer) hasAgedOut(stepRecords int) bool {
	const usualStep = 200
	isSmall := stepRecords < min(usualStep, s.Steps.Records)
	return isSmall && s.state.Untrained == 0 && 2*len(s.state.Buffer.Entries) < s.state.TrainedOn
}

func (s *selfTrainer) trim() {
	b := &s.state.Buffer
	if s.cumulative {
		b.trimPseudo(s.Steps.bound(cumulativeBound))
	} else {
		b.trim(s.Steps.bound(b.Taught))
	}
}

// train reports whether the buffer has the two classes that a model needs.
func (s *selfTrainer) train() bool {
	s.trim()
	b := &s.state.Buffer
	rng := rand.New(rand.NewPCG(s.Seed, s.state.Trainings))
	lesson, validation := b.split()
	if lesson = upsample(lesson, s.standing, rng); lesson == nil {
		return false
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
			return true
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
	s.state.TrainedOn = len(b.Entries)
	return true
}

// upsample repeats the entries of the smaller classes until all are equally many. A newcomer is repeated only a few times,
// since nothing says that it is as common as the others. It returns nil for a single class.
func upsample(entries []*entry, standing *standing, rng *rand.Rand) (lesson []*entry) {
	newcomers := standing.newcomers()
	byClass, most := make([][]*entry, len(newcomers)), 0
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
		size := most
		if class := members[0].Class; newcomers[class] {
			const mostRepeats = 4
			repeats := max(1, int(mostRepeats*standing.share(class)))
			size = min(most, repeats*len(members))
		}
		for i := range size {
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
	parts[standingPart] = s.standing
	return parts
}

func (s *selfTrainer) Load(decode func(string, any) error) error {
	s.state.Buffer, s.model = fifo{}, undecided{}
	s.state.TrainedOn = 0
	err := errors.Join(decode("self-training", &s.state), decode(learn.WeightsPart, &s.weights), s.kind.load(decode))
	if err != nil {
		return err
	}
	b := &s.state.Buffer
	b.index(len(s.Labels))
	if s.state.TrainedOn == 0 && len(s.weights) > 0 {
		s.state.TrainedOn = len(b.Entries)
	}
	return errors.Join(s.standing.load(decode, b.evidence(), b.Guessed), s.serve(s.weights))
}

// serve takes the weights of a checkpoint, which has none before the first training.
func (s *selfTrainer) serve(weights learn.Weights) (err error) {
	s.model, s.weights = undecided{}, nil
	if len(weights) > 0 {
		s.weights = weights
		s.model, err = s.kind.model(weights)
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
