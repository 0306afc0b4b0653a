package method

import (
	"errors"
	"slices"

	"labeltide/learn"
	"labeltide/learn/text"
)

// SentiStreamSettings are the switches of the paper's ablation study (its table 7).
type SentiStreamSettings struct {
	LexiconUpdate    bool    `toml:"lexicon_update" cbor:"LexiconUpdate"`       // algorithm 1
	DynamicThreshold bool    `toml:"dynamic_threshold" cbor:"DynamicThreshold"` // algorithm 2; without it the bar is Threshold
	Similarity       float32 `toml:"similarity" cbor:"Similarity"`              // α of algorithm 1
	Threshold        float32 `toml:"threshold" cbor:"Threshold"`                // α+β of algorithm 2
}

// SentiStreamDefaults has everything on. The paper's similarity of 0.9 is for vectors that are not centred, whose
// cosines are all high.
var SentiStreamDefaults = SentiStreamSettings{LexiconUpdate: true, DynamicThreshold: true, Similarity: 0.5, Threshold: 0.8}

// sentiStream is the co-training framework of Wu et al. (2023).
type sentiStream struct {
	SentiStreamSettings
	Identity
	*modules
	model learn.Model // nil when the modules have changed since
	state struct {
		Merge     merge     `cbor:"Merge"`
		Threshold threshold `cbor:"Threshold"`
		Offered   uint64    `cbor:"Offered"`
		Accepted  uint64    `cbor:"Accepted"`
	}
}

func newSentiStream(settings Settings, env Env) (learn.Method, error) {
	standing := newStanding(settings.worded(false), false)
	s := &sentiStream{SentiStreamSettings: settings.SentiStream, Identity: settings.Identity, modules: newModules(settings, env.Device, standing)}
	s.state.Merge = merge{Sure: 0.5, Weights: [2]float32{1, 1}}
	s.state.Threshold = threshold{Lower: s.Threshold, Effect: make([]float32, s.classes)}
	if s.DynamicThreshold {
		s.state.Threshold.Lower = min(0.5, s.Threshold)
		s.state.Threshold.Upper = s.Threshold - s.state.Threshold.Lower
	}
	return s, nil
}

func (s *sentiStream) Teach(examples []learn.Example) {
	before := slices.Clone(s.standing.Examples)
	s.add(examples)
	s.countExamples()
	if s.learnFresh(s.standing.newcomerHasGrown(before)) {
		s.model = nil
	}
}

func (s *sentiStream) countExamples() {
	before := s.damping()
	s.standing.setExamples(s.buffers.Truth.sizes())
	if !slices.Equal(s.damping(), before) {
		s.model = nil
	}
}

func (s *sentiStream) Reteach(truth []learn.Example) {
	dropped, missing := s.retain(truth)
	s.add(missing)
	s.countExamples()
	if dropped+len(missing) > 0 {
		s.learnFresh(true)
		s.model = nil
	}
}

func (s *sentiStream) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if err := s.standing.inherit(h, truth); err != nil {
		return err
	}
	if h.Has("sentistream") {
		configured := s.state.Threshold
		if err := h.Decode("sentistream", &s.state); err != nil {
			return err
		}
		configured.Effect = h.Classes.Mean(s.state.Threshold.Effect)
		s.state.Threshold = configured
	}
	if err := s.inherit(h, s.standing.KeptSeeds); err != nil {
		return err
	}
	s.model = nil
	s.Reteach(truth)
	if h.Classes.Merges() { // The mean of two classes' weights is only a start.
		s.trainHAN(s.buffers.Pseudo.len(), nil)
	}
	return nil
}

func (s *sentiStream) NextStep() learn.StepLimits { return growingStep(s.state.Offered) }

// growingStep starts small, because a young model changes fastest.
func growingStep(seen uint64) learn.StepLimits {
	return learn.StepLimits{Records: int(min(1000, max(50, seen/4))), Bytes: 8 << 20}
}

func (s *sentiStream) Step(records []learn.Prediction) []learn.Event {
	votes, merged := make([][2]vote, len(records)), make([]vote, len(records))
	for i := range records {
		votes[i], merged[i] = moduleVotes(&records[i]), voteOf(records[i].Scores)
	}
	s.state.Merge.adapt(votes)
	s.state.Threshold.adapt(merged)

	// A pseudo-label is a merged vote that clears its class's bar, and that neither module opposes.
	classes := slices.Repeat([]int{learn.NoClass}, len(records))
	for i, v := range merged {
		if s.state.Threshold.accepts(v) && !votes[i][0].opposes(v) && !votes[i][1].opposes(v) {
			classes[i] = v.class
		}
	}
	s.model = nil
	s.standing.observe(len(records))
	const drawsPerRecord = 0.3
	confident := s.adapt(records, classes, int(drawsPerRecord*float64(len(records))))
	s.state.Offered += uint64(len(records))
	s.state.Accepted += uint64(len(confident))
	if s.LexiconUpdate {
		s.lexicon.Update(confident, s.vectors, s.Similarity)
	}
	return nil
}

func moduleVotes(p *learn.Prediction) [2]vote { return [2]vote{voteOf(p.Vote(0)), voteOf(p.Vote(1))} }

func (s *sentiStream) Stats() learn.Stats {
	stats, weights := s.stats(), s.state.Merge.Weights
	stats.Offered, stats.Accepted = s.state.Offered, s.state.Accepted
	stats.Words = s.listWords()
	stats.Weights = map[string]float32{"lexicon": weights[0], "han": weights[1]}
	for class := range s.classes {
		stats.Thresholds = append(stats.Thresholds, s.state.Threshold.bar(class))
	}
	return stats
}

func (s *sentiStream) Save() map[string]any {
	parts := s.save()
	parts["sentistream"] = &s.state
	parts[standingPart] = s.standing
	return parts
}

func (s *sentiStream) Load(decode func(string, any) error) error {
	configured := s.state.Threshold // The settings may have changed since the checkpoint.
	err := errors.Join(s.load(decode), decode("sentistream", &s.state))
	s.state.Threshold.Lower, s.state.Threshold.Upper = configured.Lower, configured.Upper
	s.model = nil
	if err != nil {
		return err
	}
	return s.standing.load(decode, s.buffers.Truth.sizes(), s.state.Offered)
}

func (s *sentiStream) Model() learn.Model {
	if s.model == nil {
		s.model = &sentiStreamModel{s.voters(), s.state.Merge}
	}
	return s.model
}

type sentiStreamModel struct {
	moduleVoters
	merge merge
}

func (*sentiStreamModel) Votes() int { return 2 }

func (*sentiStreamModel) Voters() []string { return []string{"lexicon", "han"} }

func (m *sentiStreamModel) Predict(batch []learn.Prediction) {
	m.vote(batch)
	for i := range batch {
		p := &batch[i]
		copy(p.Scores, p.Vote(m.merge.pick(moduleVotes(p))))
	}
}

// Weigh speaks for the lexicon. The HAN's attention says where it looked, but not what it concluded there.
func (m *sentiStreamModel) Weigh(weights []float32, doc text.Doc, class int) {
	m.lexicon.Weigh(weights, doc, class)
}
