package auto

import (
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/ngram"
	"labeltide/learn/static"
	"labeltide/learn/subword"
)

// lessons is the component through which the student learns the answers that teachers had a hand in. The static vectors carry
// a lesson furthest, and words and pairs make up what those lack.
type lessons struct {
	core.Idle
	c       *core.Common
	vectors *static.Vectors // or nil
	state   lessonState
}

const lessonsPart = "lessons"

type lessonState struct {
	ngram.Lessons
	Refiner subword.Refiner `cbor:"Refiner,omitzero"`
	Taught  int             `cbor:"Taught,omitempty"` // true labels, when the refiner last learned
}

func newLessons(c *core.Common, vectors *static.Vectors) *lessons {
	l := &lessons{c: c, vectors: vectors}
	l.clear()
	return l
}

func (l *lessons) clear() { l.state = lessonState{Lessons: ngram.Lessons{Space: l.c.Space}} }

// A correction is added to the anchor's logits, for the texts that no teacher has seen.
type correction struct {
	words   ngram.Table    // or empty
	refined *subword.Model // or nil
}

func (l *lessons) correction() correction {
	return correction{words: l.state.Share(), refined: l.state.Refiner.Model(l.vectors)}
}

func (l *lessons) Learn(s *core.Step) {
	p := &l.c.Params.Lessons
	var taught []int
	for i := range s.Records {
		if s.Teachers.HaveSay(&s.Records[i]) && len(s.Guesses[i].Rows) <= p.MostRows {
			taught = append(taught, i)
		}
	}
	if len(taught) == 0 {
		return
	}
	b := s.Student.Clone()
	b.Weights[core.SelfVote] *= p.SelfShare
	l.teachWords(s, taught, &b)
	if l.vectors != nil {
		l.refine(s, taught, &b)
	}
}

// refine has the static vectors learn what a blend lacks of the teachers' logits, for some of a step's records.
func (l *lessons) refine(s *core.Step, taught []int, b *core.Blend) {
	p := &l.c.Params.Lessons
	examples := len(l.c.Truth.Examples)
	if examples > l.state.Taught { // The anchor has since learned some of what it lacked.
		l.state.Refiner.Fade(float32(1+l.state.Taught) / float32(1+examples))
	}
	l.state.Taught = examples

	lacks := make([]subword.Lack, len(taught))
	for n, i := range taught {
		record := &s.Records[i]
		z := make([]float32, len(record.Scores))
		b.Scores(z, record.Votes)
		var mean float32
		for class, score := range record.Scores {
			z[class] = float32(math.Log(float64((score + p.LeastScore) / (z[class] + p.LeastScore))))
			mean += z[class] / float32(len(z))
		}
		for class := range z {
			z[class] = (z[class] - mean) / (b.Sharpness * b.Weights[core.AnchorVote])
		}
		lacks[n] = subword.Lack{Text: allowedText(&record.Input), Logits: z}
	}
	l.state.Refiner.Learn(&p.Refine, l.vectors, lacks)
}

// teachWords has words and pairs learn what a blend and the refined vectors lack of the teachers' scores.
func (l *lessons) teachWords(s *core.Step, taught []int, b *core.Blend) {
	classes := len(l.c.Labels)
	refined := l.state.Refiner.Model(l.vectors)
	var reader subword.Reader
	fresh := make([]ngram.Lesson, len(taught))
	for n, i := range taught {
		record := &s.Records[i]
		anchor := slices.Clone(record.Vote(core.AnchorVote))
		if refined != nil {
			refined.AddByTokens(anchor, &reader, allowedText(&record.Input))
		}
		fresh[n] = ngram.Lesson{Features: s.Guesses[i].Clone(), Probs: slices.Clone(record.Scores), Anchor: anchor}
	}

	inputs := make([]float32, len(l.c.Voters)*classes)
	withoutWords := func(z []float32, lesson *ngram.Lesson) {
		for i, v := range l.c.Voters {
			v.Logits(inputs[i*classes:][:classes], lesson.Features)
		}
		copy(inputs, lesson.Anchor)
		b.Logits(z, inputs)
		kernels.Scale(z, b.Sharpness)
	}
	l.state.Learn(fresh, withoutWords, rand.New(l.c.State.Random))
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
	l.state.Lessons = l.state.Inherit(h.Classes)
	if !h.SameVectors {
		l.state.Refiner = subword.Refiner{}
	}
	l.state.Refiner.Inherit(h.Classes)
	return nil
}
