// Package sentistream is the co-training framework of Wu et al. (2023). Its two modules are in package cotrain.
package sentistream

import (
	"errors"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/cotrain"
)

// Defaults has everything on. The paper's similarity of 0.9 is for vectors that are not centred, whose cosines are all high.
var Defaults = base.SentiStreamSettings{LexiconUpdate: true, DynamicThreshold: true, Similarity: 0.5, Threshold: 0.8}

const part = "sentistream"

type sentiStream struct {
	settings base.SentiStreamSettings
	newTwin  func() *sentiStream // returns another that has learned nothing
	standing *base.Standing
	modules  *cotrain.Modules
	state    state
	model    learn.Model // nil when the modules have changed since
}

type state struct {
	Merge     merge     `cbor:"Merge"`
	Threshold threshold `cbor:"Threshold"`
	Offered   uint64    `cbor:"Offered"`
	Accepted  uint64    `cbor:"Accepted"`

	Calibration base.Calibration `cbor:"Calibration,omitzero"`
}

// New returns the method.
func New(settings base.Settings, env base.Env) (learn.Method, error) {
	return newSentiStream(settings, env), nil
}

func newSentiStream(settings base.Settings, env base.Env) *sentiStream {
	s := &sentiStream{settings: settings.SentiStream, standing: base.NewStanding(settings.Worded(), false)}
	s.modules = cotrain.New(settings, env.Device, s.standing)
	s.state.Merge = merge{Sure: 0.5, Weights: [2]float32{1, 1}}
	s.state.Threshold.Effect = make([]float32, len(settings.Labels))
	s.newTwin = func() *sentiStream { return newSentiStream(settings, env) }
	s.configureThreshold()
	return s
}

// configureThreshold follows the settings, which may have changed since a checkpoint.
func (s *sentiStream) configureThreshold() {
	t := &s.state.Threshold
	t.Lower = s.settings.Threshold
	if s.settings.DynamicThreshold {
		t.Lower = min(0.5, t.Lower)
	}
	t.Upper = s.settings.Threshold - t.Lower
}

func (s *sentiStream) NextStep() learn.StepLimits {
	return base.GrowingSteps{First: 50, Largest: 1000, OneIn: 4}.After(s.state.Offered)
}

func (s *sentiStream) Step(records []learn.Prediction) []learn.Event {
	votes := make([][2]vote, len(records))
	merged := make([]vote, len(records))
	for i := range records {
		votes[i] = moduleVotes(&records[i])
		merged[i] = votes[i][s.state.Merge.pick(votes[i])]
	}
	s.state.Calibration.Hold(records)
	s.state.Merge.adapt(votes)
	s.state.Threshold.adapt(merged)

	// A pseudo-label is a merged vote that clears its class's bar, and that neither module opposes.
	pseudoLabels := slices.Repeat([]int{learn.NoClass}, len(records))
	for i, v := range merged {
		if s.state.Threshold.accepts(v) && !votes[i][0].opposes(v) && !votes[i][1].opposes(v) {
			pseudoLabels[i] = v.class
		}
	}

	const drawsPerRecord = 0.3
	s.standing.Observe(len(records))
	confident := s.modules.Adapt(records, pseudoLabels, int(drawsPerRecord*float64(len(records))))
	if s.settings.LexiconUpdate {
		s.modules.UpdateLexicon(confident, s.settings.Similarity)
	}
	s.state.Offered += uint64(len(records))
	s.state.Accepted += uint64(len(confident))
	s.model = nil
	return nil
}

func moduleVotes(p *learn.Prediction) [2]vote {
	return [2]vote{voteOf(p.Vote(cotrain.LexiconVote)), voteOf(p.Vote(cotrain.HANVote))}
}

func (s *sentiStream) Sharpness() float32 { return s.state.Calibration.Sharpness() }

func (s *sentiStream) Teach(examples []learn.Example) {
	s.calibrate(examples)
	s.teach(examples)
}

// calibrate measures the model on true labels that come together, before it learns them. Where those are most of what it will
// know, it measures twins that have each learned all but a fold of them.
func (s *sentiStream) calibrate(examples []learn.Example) {
	if len(examples) < base.Folds*base.LeastTrials {
		return
	}
	known := 0
	for _, size := range s.standing.Examples {
		known += size
	}
	all := make([]int, len(examples))
	for i, e := range examples {
		all[i] = e.Class
	}
	folds := base.Fold(all)
	var trials []learn.Prediction
	var classes []int
	for fold := 0; fold < base.Folds && len(trials) < base.EnoughTrials; fold++ {
		var rest []learn.Example
		from := len(trials)
		for i, e := range examples {
			if folds[i] != fold || len(trials) == 2*base.EnoughTrials {
				rest = append(rest, e)
				continue
			}
			trials = append(trials, learn.Prediction{Input: learn.Input{Text: e.Text, Target: e.Target}})
			classes = append(classes, e.Class)
		}
		measured := s
		if known < len(examples) {
			measured = s.newTwin()
			measured.teach(rest)
		}
		learn.PredictWith(measured.Model(), len(s.standing.Examples), trials[from:])
	}
	s.state.Calibration = base.Calibrate(trials, classes)
}

func (s *sentiStream) teach(examples []learn.Example) {
	before := slices.Clone(s.standing.Examples)
	s.modules.Add(examples)
	s.updateStanding()
	hasLearned := s.modules.LearnFresh(s.standing.NewcomerHasGrown(before))
	if hasLearned {
		s.model = nil
	}
}

func (s *sentiStream) updateStanding() {
	before := s.modules.Damping()
	s.standing.SetExamples(s.modules.TrueSizes())
	if !slices.Equal(s.modules.Damping(), before) {
		s.model = nil
	}
}

func (s *sentiStream) Reteach(truth []learn.Example) {
	dropped, missing := s.modules.Retain(truth)
	s.modules.Add(missing)
	s.updateStanding()
	if dropped+len(missing) > 0 {
		s.modules.LearnFresh(true)
		s.model = nil
	}
}

func (s *sentiStream) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if err := s.standing.Inherit(h, truth); err != nil {
		return err
	}
	if h.Has(part) {
		if err := h.Decode(part, &s.state); err != nil {
			return err
		}
		s.state.Threshold.Effect = h.Classes.Mean(s.state.Threshold.Effect)
		s.configureThreshold()
	}
	if err := s.modules.Inherit(h); err != nil {
		return err
	}
	s.model = nil
	s.Reteach(truth)
	if h.Classes.Merges() { // The mean of two classes' weights is only a start.
		s.modules.Rehearse()
	}
	return nil
}

func (s *sentiStream) Age() { s.modules.Age() }

func (s *sentiStream) Forget(forms []learn.Example) {
	s.modules.Forget(forms)
	s.updateStanding()
	s.model = nil
}

func (s *sentiStream) Stats() learn.Stats {
	stats := s.modules.Stats()
	stats.Offered = s.state.Offered
	stats.Accepted = s.state.Accepted
	stats.Words = s.modules.ListWords()
	stats.Weights = map[string]float32{}
	for module, name := range cotrain.Names() {
		stats.Weights[name] = s.state.Merge.Weights[module]
	}
	for class := range s.state.Threshold.Effect {
		stats.Thresholds = append(stats.Thresholds, s.state.Threshold.bar(class))
	}
	return stats
}

func (s *sentiStream) Save() map[string]any {
	parts := map[string]any{part: &s.state, base.StandingPart: s.standing}
	s.modules.Save(parts)
	return parts
}

func (s *sentiStream) Load(decode learn.Decoder) error {
	s.model = nil
	if err := errors.Join(s.modules.Load(decode), decode(part, &s.state)); err != nil {
		return err
	}
	s.configureThreshold()
	return s.standing.Load(decode, s.modules.TrueSizes(), s.state.Offered)
}

// Damping is nil, since the modules damp their votes before those are merged.
func (*sentiStream) Damping() learn.Damping { return nil }

func (s *sentiStream) Model() learn.Model {
	if s.model == nil {
		s.model = &model{s.modules.Voters(), s.state.Merge}
	}
	return s.model
}

type model struct {
	voters *cotrain.Voters
	merge  merge
}

func (*model) Votes() int { return cotrain.Votes }

func (*model) Voters() []string { return cotrain.Names() }

func (m *model) Predict(batch []learn.Prediction) {
	m.voters.Vote(batch)
	for i := range batch {
		p := &batch[i]
		copy(p.Scores, p.Vote(m.merge.pick(moduleVotes(p))))
	}
}

func (m *model) Weigh(weights []float32, e learn.Explained) {
	m.voters.Weigh(weights, e.Doc, e.Class)
}

// ShedTexts implements learn.TextShedder.
func (s *sentiStream) ShedTexts() { s.modules.ShedTexts() }
