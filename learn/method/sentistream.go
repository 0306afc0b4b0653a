package method

import (
	"errors"

	"labeltide/learn"
	"labeltide/learn/lexicon"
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
	*modules
	state struct {
		Merge     merge     `cbor:"Merge"`
		Threshold threshold `cbor:"Threshold"`
		Offered   uint64    `cbor:"Offered"`
		Accepted  uint64    `cbor:"Accepted"`
	}
}

func newSentiStream(settings Settings, env Env) (learn.Method, error) {
	s := &sentiStream{SentiStreamSettings: settings.SentiStream, modules: newModules(settings, env.Device)}
	s.state.Merge = merge{Sure: 0.5, Weights: [2]float32{1, 1}}
	s.state.Threshold = threshold{Lower: s.Threshold, Effect: make([]float32, s.classes)}
	if s.DynamicThreshold {
		s.state.Threshold.Lower = min(0.5, s.Threshold)
		s.state.Threshold.Upper = s.Threshold - s.state.Threshold.Lower
	}
	return s, nil
}

func (s *sentiStream) Teach(examples []learn.Example) { s.teach(examples) }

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
	var confident []lexicon.Labelled
	for i, v := range merged {
		if s.state.Threshold.accepts(v) && !votes[i][0].opposes(v) && !votes[i][1].opposes(v) {
			confident = append(confident, lexicon.Labelled{Text: records[i].Example().Whole(), Doc: records[i].Doc, Class: v.class})
		}
	}
	s.state.Offered += uint64(len(records))
	s.state.Accepted += uint64(len(confident))

	const drawsPerRecord = 0.3
	s.adapt(records, confident, int(drawsPerRecord*float64(len(records))))
	if s.LexiconUpdate {
		s.lexicon.Update(confident, s.vectors, s.Similarity)
	}
	return nil
}

func moduleVotes(p *learn.Prediction) [2]vote { return [2]vote{voteOf(p.Vote(0)), voteOf(p.Vote(1))} }

func (s *sentiStream) Stats() learn.Stats {
	stats, weights := s.stats(), s.state.Merge.Weights
	stats.Offered, stats.Accepted = s.state.Offered, s.state.Accepted
	stats.Weights = map[string]float32{"lexicon": weights[0], "han": weights[1]}
	for class := range s.classes {
		stats.Thresholds = append(stats.Thresholds, s.state.Threshold.bar(class))
	}
	return stats
}

func (s *sentiStream) Save() map[string]any {
	parts := s.save()
	parts["sentistream"] = &s.state
	return parts
}

func (s *sentiStream) Load(decode func(string, any) error) error {
	configured := s.state.Threshold // The settings may have changed since the checkpoint.
	err := errors.Join(s.load(decode), decode("sentistream", &s.state))
	s.state.Threshold.Lower, s.state.Threshold.Upper = configured.Lower, configured.Upper
	return err
}

func (s *sentiStream) Model() learn.Model { return &sentiStreamModel{s.voters(), s.state.Merge} }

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
