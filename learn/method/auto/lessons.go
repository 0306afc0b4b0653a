package auto

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
)

// lessons is the component through which the student learns the answers that teachers had a hand in.
type lessons struct {
	idle
	c     *common
	state ngram.Lessons
}

const lessonsPart = "lessons"

func newLessons(c *common) *lessons {
	l := &lessons{c: c}
	l.clear()
	return l
}

func (l *lessons) clear() { l.state = ngram.Lessons{Space: l.c.space} }

func (l *lessons) correction() (scorer, bool) {
	weights := l.state.Share()
	return scorer{weights: &weights}, len(weights) > 0
}

func (l *lessons) learn(s *step) {
	p := &l.c.params.Lessons
	classes := len(l.c.labels)
	var fresh []ngram.Lesson
	for i := range s.records {
		record := &s.records[i]
		if s.teachers.haveSay(record) && len(s.guesses[i].Rows) <= p.MostRows {
			probs := make([]float32, classes)
			addLogs(probs, p.Sharpness, record.Scores)
			kernels.Softmax(probs)
			fresh = append(fresh, ngram.Lesson{Features: s.guesses[i].Clone(), Probs: probs, Anchor: slices.Clone(record.Vote(anchorVote))})
		}
	}

	b := s.student.clone()
	b.Weights[selfVote] *= p.SelfShare
	inputs := make([]float32, len(l.c.voters)*classes)
	withoutLessons := func(z []float32, lesson *ngram.Lesson) {
		for i, v := range l.c.voters {
			v.logits(inputs[i*classes:][:classes], lesson.Features)
		}
		copy(inputs, lesson.Anchor)
		b.logits(z, inputs)
		kernels.Scale(z, b.Sharpness)
	}
	l.state.Learn(fresh, withoutLessons, rand.New(l.c.state.Random))
}

func (l *lessons) save(parts map[string]any) { parts[lessonsPart] = &l.state }

func (l *lessons) load(decode learn.Decoder) error {
	l.clear()
	return decode(lessonsPart, &l.state)
}

func (l *lessons) inherit(h *heritage) error {
	if !h.Has(lessonsPart) {
		return nil
	}
	if err := l.load(h.Decode); err != nil {
		return err
	}
	l.state = l.state.Inherit(h.Classes)
	return nil
}
