// Package selftrain is algorithm 1 of Chuang et al. (2023), and its variants. At each step the records join a buffer with
// their pseudo-labels, and a model is trained on that buffer from scratch.
package selftrain

import (
	"errors"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/word2vec"
)

// A Variant says what the buffer keeps.
type Variant struct {
	PseudoLabels bool
	// Cumulative keeps the true labels, and pseudo-labels up to a bound. Otherwise the buffer is as long as the true labels
	// are many, and they leave it in their turn.
	Cumulative bool
}

// The paper's variants.
var (
	Buffered       = Variant{PseudoLabels: true}
	Cumulative     = Variant{PseudoLabels: true, Cumulative: true}
	TrueLabelsOnly = Variant{Cumulative: true}
)

// cumulativeBound is the most pseudo-labels that a cumulative buffer keeps by default.
const cumulativeBound = 20_000

type selfTrainer struct {
	base.Settings
	Variant
	kind     trainable
	standing *base.Standing
	state    state
	model    learn.Model
	weights  learn.Weights // nil until there is a model
}

type state struct {
	Buffer    fifo.Buffer `cbor:"Buffer"`
	Untrained int         `cbor:"Untrained"` // true labels that the model has not seen
	Trainings uint64      `cbor:"Trainings"`
	TrainedOn int         `cbor:"TrainedOn,omitempty"` // texts in the buffer at the last training

	Calibration base.Calibration `cbor:"Calibration,omitzero"`
	Calibrated  int              `cbor:"Calibrated,omitempty"` // true labels at that time
	Gauge       *gauge           `cbor:"Gauge,omitempty"`
}

// New returns a method that trains the kind of model that the settings name.
func (v Variant) New(settings base.Settings, env base.Env) (learn.Method, error) {
	kind, err := trainables[settings.Model](settings, env)
	if err != nil {
		return nil, err
	}
	classes := len(settings.Labels)
	s := &selfTrainer{Settings: settings, Variant: v, kind: kind, model: base.Undecided{}}
	s.standing = base.NewStanding(make([]bool, classes), false)
	s.state.Buffer.Index(classes)
	return s, nil
}

func (s *selfTrainer) Model() learn.Model { return s.model }

func (s *selfTrainer) NextStep() learn.StepLimits { return s.Steps.Limits() }

func (s *selfTrainer) Damping() learn.Damping { return s.standing.Damping() }

func (s *selfTrainer) Sharpness() float32 { return s.state.Calibration.Sharpness() }

func (s *selfTrainer) Teach(examples []learn.Example) {
	before := slices.Clone(s.standing.Examples)
	s.state.Buffer.Teach(examples)
	s.trainIfDue(len(examples), before)
}

// trainIfDue takes the number of new true labels, and how many each class had before. A few wait for the next step.
func (s *selfTrainer) trainIfDue(added int, before []int) {
	const messageOneIn = 10
	b := &s.state.Buffer
	s.standing.SetExamples(b.Evidence())
	s.state.Untrained += added
	isDue := added > 0 && base.IsTrainingDue(added, s.state.Untrained, b.Taught, messageOneIn)
	if isDue || s.weights == nil || s.standing.NewcomerHasGrown(before) {
		s.train()
	}
}

func (s *selfTrainer) Reteach(truth []learn.Example) {
	s.reteach(truth, slices.Clone(s.standing.Examples))
}

func (s *selfTrainer) reteach(truth []learn.Example, before []int) {
	added, dropped := s.state.Buffer.Reteach(truth)
	s.trim()
	if dropped == 0 {
		s.trainIfDue(added, before)
		return
	}
	s.standing.SetExamples(s.state.Buffer.Evidence())
	if !s.train() {
		s.dropModel()
	}
}

func (s *selfTrainer) dropModel() {
	s.model = base.Undecided{}
	s.weights = nil
}

// Inherit keeps the weights where they fit, since training again could take long, and the buffer may have aged.
func (s *selfTrainer) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if err := s.standing.Inherit(h, truth); err != nil {
		return err
	}
	if err := s.inheritState(h); err != nil {
		return err
	}
	weightsFit := h.SameModel && len(h.Parts[learn.WeightsPart]) > 0 && !h.Classes.Merges()
	if !s.PseudoLabels && s.state.Buffer.DropPseudo() {
		weightsFit = false // They have learned from pseudo-labels.
	}
	if weightsFit {
		var weights learn.Weights
		if err := h.Decode(learn.WeightsPart, &weights); err != nil {
			return err
		}
		if err := s.serve(s.kind.inherit(weights, h.Classes)); err != nil {
			return err
		}
	}
	before := s.state.Buffer.Evidence()
	s.reteach(truth, before)
	for class, size := range before { // A new class that comes with its examples does not wait for a step.
		if size == 0 && s.standing.Examples[class] >= base.FullSupport && s.state.Untrained > 0 {
			s.train()
		}
	}
	return nil
}

func (s *selfTrainer) inheritState(h *learn.Heritage) (err error) {
	if h.Has(fifo.SelfTrainingPart) {
		if err := h.Decode(fifo.SelfTrainingPart, &s.state); err != nil {
			return err
		}
	}
	s.state.Calibrated = 0
	s.state.Gauge = nil
	if h.Has(word2vec.Part) {
		if err := s.kind.load(h.Decode); err != nil {
			return err
		}
	}
	s.state.Buffer, err = fifo.Inherit(h)
	return err
}

func (s *selfTrainer) Step(records []learn.Prediction) []learn.Event {
	isDue := s.state.Untrained > 0
	if s.PseudoLabels && s.weights != nil {
		s.state.Calibration.Hold(records)
		s.state.Buffer.Guess(records)
		s.standing.Observe(len(records))
		isDue = isDue || !s.hasAgedOut(len(records))
	}
	if isDue {
		s.train()
	}
	return nil
}

// hasAgedOut reports whether most of the texts that the model was trained on have aged out of the buffer, and few have come.
// A model that was trained on the rest would know less than the one that serves.
func (s *selfTrainer) hasAgedOut(stepRecords int) bool {
	const usualStep = 200
	isSmall := stepRecords < min(usualStep, s.Steps.Records)
	return isSmall && 2*len(s.state.Buffer.Entries) < s.state.TrainedOn
}

func (s *selfTrainer) trim() {
	b := &s.state.Buffer
	if s.Cumulative {
		b.TrimPseudo(s.Steps.BufferOr(cumulativeBound))
	} else {
		b.Trim(s.Steps.BufferOr(b.Taught))
	}
}

func (s *selfTrainer) Stats() learn.Stats { return s.state.Buffer.Stats() }

func (s *selfTrainer) Age() { s.state.Buffer.Age() }

func (s *selfTrainer) Forget(forms []learn.Example) {
	s.state.Buffer.Forget(forms)
	s.standing.SetExamples(s.state.Buffer.Evidence())
}

// ShedTexts implements learn.TextShedder.
func (s *selfTrainer) ShedTexts() {
	s.state.Buffer = fifo.Buffer{Guessed: s.state.Buffer.Guessed}
	s.state.Buffer.Index(len(s.Labels))
	s.state.Untrained = 0
}

func (s *selfTrainer) Save() map[string]any {
	parts := s.kind.parts()
	parts[fifo.SelfTrainingPart] = &s.state
	parts[learn.WeightsPart] = s.weights
	parts[base.StandingPart] = s.standing
	return parts
}

func (s *selfTrainer) Load(decode learn.Decoder) error {
	var (
		loaded  state
		weights learn.Weights
	)
	if err := errors.Join(decode(fifo.SelfTrainingPart, &loaded), decode(learn.WeightsPart, &weights), s.kind.load(decode)); err != nil {
		return err
	}
	s.state = loaded
	b := &s.state.Buffer
	b.Index(len(s.Labels))
	if s.state.TrainedOn == 0 && len(weights) > 0 {
		s.state.TrainedOn = len(b.Entries)
	}
	return errors.Join(s.standing.Load(decode, b.Evidence(), b.Guessed), s.serve(weights))
}

// serve takes the weights of a checkpoint, which has none before the first training.
func (s *selfTrainer) serve(weights learn.Weights) error {
	s.dropModel()
	if len(weights) == 0 {
		return nil
	}
	model, err := s.kind.model(weights)
	if err != nil {
		return err
	}
	s.model = model
	s.weights = weights
	return nil
}
