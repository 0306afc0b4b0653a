package method

import (
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// A student is the model that answers for auto.
type student struct {
	space            ngram.Space
	anchor           *ngram.View
	self, lessons    ngram.Table
	blend, unadapted blend
	known            known
	damping          learn.Damping
	extractors       *sync.Pool
	tutor            *tutorView   // or nil
	advisor          *advisorView // or nil
	teachers         []*learn.Teacher
}

func (s *student) Teachers() []*learn.Teacher { return s.teachers }

// Its votes are logits, for the next step to learn from. Neither part is meant to stand alone.
func (*student) Voters() []string { return nil }

func (*student) Votes() int { return 2 }

// knownScore is the score of a text's own true label.
const knownScore = 0.99

func (s *student) Predict(batch []learn.Prediction) {
	extractor := s.extractors.Get().(*ngram.Extractor)
	defer s.extractors.Put(extractor)
	anchorWeights := s.anchor.For(tokensOf(batch))
	for i := range batch {
		p := &batch[i]
		f, anchor, self := extractor.Extract(p.Doc), p.Vote(0), p.Vote(1)
		anchorWeights.Sum(anchor, f.Rows, f.Scale())
		s.self.Sum(self, f.Rows[:f.Content], f.Scale())
		if len(s.lessons) > 0 && !s.advisor.isTaught(p) { // Beside a teacher, they would only be its echo.
			s.lessons.Sum(p.Scores, f.Rows, f.Scale())
			kernels.AddScaled(p.Scores, 1, anchor)
			anchor = p.Scores
		}
		s.blend.scores(p.Scores, anchor, self)
		s.tutor.revise(p)
		s.advisor.revise(p)
		s.damping.Apply(p.Scores)
		if class, known := s.known.lookUp(p); known {
			kernels.Scale(p.Scores, 1-knownScore)
			p.Scores[class] += knownScore
		}
	}
}

func (s *student) Unadapted(p *learn.Prediction) int {
	z := make([]float32, len(p.Scores))
	s.unadapted.logits(z, p.Vote(0), z)
	class, _ := learn.Top(z)
	return class
}

func (s *student) Weigh(weights []float32, doc text.Doc, class int) {
	extractor := s.extractors.Get().(*ngram.Extractor)
	defer s.extractors.Put(extractor)
	scale := s.blend.Sharpness * extractor.Extract(doc).Scale()
	s.space.Weigh(weights, s.anchor, scale*s.blend.Anchor, doc, class)
	s.space.Weigh(weights, s.lessons, scale*s.blend.Anchor, doc, class)
	s.space.Weigh(weights, s.self, scale*s.blend.Self, doc, class)
}
