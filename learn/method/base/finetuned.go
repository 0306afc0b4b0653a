package base

import (
	"slices"

	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/logistic"
)

// Schedule is for a run of so many steps.
func (f FineTuning) Schedule(steps int) bert.Schedule {
	return bert.Schedule{Rate: f.Rate, Decay: 0.01, Steps: steps, Warmup: steps / 10, Clip: 1, Precision: f.Precision}
}

// FineTuned is the model of a method that trains BERT.
type FineTuned struct {
	NoVoters
	Classifier *bert.Classifier
	Tuned      *bert.Tuned
	Limit      int // on a text's tokens

	// LeastScores are the thresholds of a model that scores each class by itself, and otherwise nil.
	LeastScores []float32

	env Env
}

// NewFineTuned returns the model that has these weights, and reads so many tokens of a text.
func NewFineTuned(env Env, tuned *bert.Tuned, limit int) (*FineTuned, error) {
	classifier, err := env.Encoder.Classifier(tuned)
	return &FineTuned{Classifier: classifier, Tuned: tuned, Limit: limit, env: env}, err
}

// Thresholds implements learn.MultiLabeller.
func (m *FineTuned) Thresholds() []float32 { return m.LeastScores }

// IsEncoder implements learn.Encoder.
func (*FineTuned) IsEncoder() {}

// Predict implements learn.Model.
func (m *FineTuned) Predict(batch []learn.Prediction) {
	for batch := range slices.Chunk(batch, m.env.Device.BatchRows()*m.env.Device.Streams()/8) {
		texts := make([]bert.Tokens, len(batch))
		for i := range batch {
			e := batch[i].Allowed()
			texts[i] = m.Classifier.Tokenize(e.Text, e.Target, m.Limit, bert.KeepStart)
		}
		for i, scores := range m.scores(texts) {
			copy(batch[i].Scores, scores)
		}
		m.env.Stopped() // It finishes either way.
	}
}

func (m *FineTuned) scores(texts []bert.Tokens) [][]float32 {
	if !m.Tuned.IsMultiLabel {
		return m.Classifier.Predict(texts)
	}
	all := m.Classifier.Logits(texts)
	for _, scores := range all {
		logistic.Sigmoids(scores)
	}
	return all
}
