package auto

import (
	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// A student is the model that answers for auto.
type student struct {
	space       ngram.Space
	extractors  *ngram.Extractors
	voters      []core.Scorer
	corrections []core.Scorer // of the anchor
	blend       core.Blend
	unadapted   core.Blend
	teachers    []*learn.Teacher
	views       core.TeacherViews
	damping     learn.Damping
	known       core.Known
}

// A reader is a scorer that is ready for a batch.
type reader struct {
	weights     ngram.Summer
	contentOnly bool
}

func readersOf(scorers []core.Scorer, tokens int) []reader {
	readers := make([]reader, len(scorers))
	for i, s := range scorers {
		readers[i] = reader{s.Weights.For(tokens), s.ContentOnly}
	}
	return readers
}

func (r *reader) logits(z []float32, f ngram.Features) {
	rows := f.Rows
	if r.contentOnly {
		rows = rows[:f.Content]
	}
	r.weights.Sum(z, rows, f.Scale())
}

func (s *student) Teachers() []*learn.Teacher { return s.teachers }

// Voters names none. The votes are logits, for the next step to learn from, and none is meant to stand alone.
func (*student) Voters() []string { return nil }

func (s *student) Votes() int { return len(s.voters) }

// knownScore is the score of a text's own true label.
const knownScore = 0.99

func (s *student) Predict(batch []learn.Prediction) {
	extractor := s.extractors.Get()
	defer s.extractors.Put(extractor)
	tokens := tokensOf(batch)
	voters := readersOf(s.voters, tokens)
	corrections := readersOf(s.corrections, tokens)
	var corrected []float32
	for i := range batch {
		p := &batch[i]
		f := extractor.Extract(p.Doc)
		for vote := range voters {
			voters[vote].logits(p.Vote(vote), f)
		}
		inputs := p.Votes
		if len(corrections) > 0 && !s.views.HaveSay(p) { // Beside a teacher, they would only be its echo.
			corrected = append(corrected[:0], p.Votes...)
			for _, c := range corrections {
				c.logits(p.Scores, f)
				kernels.AddScaled(corrected[:len(p.Scores)], 1, p.Scores)
			}
			inputs = corrected
		}
		s.blend.Scores(p.Scores, inputs)
		s.views.Revise(p)
		s.damping.Apply(p.Scores)
		if class, isKnown := s.known.LookUp(p); isKnown {
			kernels.Scale(p.Scores, 1-knownScore)
			p.Scores[class] += knownScore
		}
	}
}

func (s *student) Unadapted(p *learn.Prediction) int {
	z := make([]float32, len(p.Scores))
	s.unadapted.Logits(z, p.Votes)
	class, _ := learn.Top(z)
	return class
}

func (s *student) Weigh(weights []float32, doc text.Doc, class int) {
	extractor := s.extractors.Get()
	defer s.extractors.Put(extractor)
	scale := s.blend.Sharpness * extractor.Extract(doc).Scale()
	for vote, v := range s.voters {
		scorers := []core.Scorer{v}
		if vote == core.AnchorVote {
			scorers = append(scorers, s.corrections...)
		}
		for _, r := range readersOf(scorers, len(doc)) {
			s.space.Weigh(weights, r.weights, scale*s.blend.Weights[vote], doc, class)
		}
	}
}
