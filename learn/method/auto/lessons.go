package auto

import (
	"math/rand/v2"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/ngram"
)

// lessons is the component through which the student learns the answers that teachers had a hand in.
type lessons struct {
	core.Idle
	c     *core.Common
	state ngram.Lessons
}

const lessonsPart = "lessons"

func newLessons(c *core.Common) *lessons {
	l := &lessons{c: c}
	l.clear()
	return l
}

func (l *lessons) clear() { l.state = ngram.Lessons{Space: l.c.Space} }

func (l *lessons) Correction() (core.Scorer, bool) {
	weights := l.state.Share()
	return core.Scorer{Weights: &weights}, len(weights) > 0
}

func (l *lessons) Learn(s *core.Step) {
	p := &l.c.Params.Lessons
	classes := len(l.c.Labels)
	var fresh []ngram.Lesson
	for i := range s.Records {
		record := &s.Records[i]
		if s.Teachers.HaveSay(record) && len(s.Guesses[i].Rows) <= p.MostRows {
			probs := make([]float32, classes)
			core.AddLogs(probs, p.Sharpness, record.Scores)
			kernels.Softmax(probs)
			fresh = append(fresh, ngram.Lesson{Features: s.Guesses[i].Clone(), Probs: probs})
		}
	}

	b := s.Student.Clone()
	b.Weights[core.SelfVote] *= p.SelfShare
	inputs := make([]float32, len(l.c.Voters)*classes)
	withoutLessons := func(z []float32, f ngram.Features) {
		for i, v := range l.c.Voters {
			v.Logits(inputs[i*classes:][:classes], f)
		}
		b.Logits(z, inputs)
		kernels.Scale(z, b.Sharpness)
	}
	l.state.Learn(fresh, withoutLessons, rand.New(l.c.State.Random))
}

func (l *lessons) Save(parts map[string]any) { parts[lessonsPart] = &l.state }

func (l *lessons) Load(decode learn.Decoder) error {
	l.clear()
	return decode(lessonsPart, &l.state)
}

func (l *lessons) Inherit(h *core.Heritage) error {
	if !h.Has(lessonsPart) {
		return nil
	}
	if err := l.Load(h.Decode); err != nil {
		return err
	}
	l.state = l.state.Inherit(h.Classes)
	return nil
}
