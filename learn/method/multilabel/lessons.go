package multilabel

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// lessons are the recent texts that a teacher had a hand in answering.
type lessons struct {
	Texts    []lesson `cbor:"Texts"`    // oldest first
	Taken    uint64   `cbor:"Taken"`    // ever
	Unfitted int      `cbor:"Unfitted"` // since the last fit
}

type lesson struct {
	Text        string    `cbor:"Text"`
	Fingerprint uint64    `cbor:"Fingerprint"`
	Scores      []float32 `cbor:"Scores"` // by class; below 0 for a label that did not exist yet
	Age         uint8     `cbor:"Age"`
}

func (m *method) noteLessons(records []learn.Prediction) {
	l := &m.state.Lessons
	for i := range records {
		p := &records[i]
		isEchoed := m.settings.TeacherShare >= 1 && len(p.Advice) == 0 // The encoder answers every text itself.
		if !p.HasTeacher() || isEchoed {
			continue
		}
		allowed := p.Allowed()
		l.Texts = append(l.Texts, lesson{
			Text: strings.Clone(subword.Clip(allowed.Whole())), Fingerprint: text.Fingerprint(p.Text), Scores: slices.Clone(p.Scores), Age: p.Age,
		})
		l.Taken++
		l.Unfitted++
	}
	l.Texts = slices.Delete(l.Texts, 0, max(0, len(l.Texts)-m.params.Lessons.Most))
}

func (l *lessons) isFitDue(p *LessonParams) bool {
	hasGrown := float32(len(l.Texts)) >= p.Growth*float32(len(l.Texts)-l.Unfitted)
	return l.Unfitted >= p.Least && (hasGrown || l.Unfitted >= p.Every)
}

func (l *lessons) noteFit() { l.Unfitted = 0 }

func (l *lessons) examples(weight float32) (examples []*example) {
	for _, lesson := range l.Texts {
		e := &example{text: lesson.Text, targets: make([]float32, len(lesson.Scores)), weights: make([]float32, len(lesson.Scores))}
		for class, score := range lesson.Scores {
			if score >= 0 {
				e.targets[class] = score
				e.weights[class] = weight
			}
		}
		examples = append(examples, e)
	}
	return examples
}

func (l *lessons) age() {
	for i := range l.Texts {
		l.Texts[i].Age++
	}
	l.Texts = slices.DeleteFunc(l.Texts, func(held lesson) bool { return held.Age >= learn.Ages })
}

func (l *lessons) forget(fingerprint uint64) (wasHeld bool) {
	before := len(l.Texts)
	l.Texts = slices.DeleteFunc(l.Texts, func(held lesson) bool { return held.Fingerprint == fingerprint })
	return len(l.Texts) < before
}

// inherited maps them to another label set. A merged class has the best score of those that it came from.
func (l lessons) inherited(classes learn.ClassMap) lessons {
	for i, held := range l.Texts {
		scores := slices.Repeat([]float32{-1}, classes.Classes)
		for from, to := range classes.To {
			if to != learn.NoClass {
				scores[to] = max(scores[to], held.Scores[from])
			}
		}
		l.Texts[i].Scores = scores
	}
	return l
}

// fitGuarded learns the lessons, unless they make the student worse on the held-out true labels than it is without them.
func (m *method) fitGuarded() []learn.Event {
	m.fit()
	if len(m.truth.Examples) == 0 {
		return nil
	}
	untaught := m.fitWith(nil)
	rise, deviation := meanRise(untaught.losses, m.state.Fitted.losses)
	if rise <= m.params.Lessons.Deviations*deviation {
		return nil
	}
	m.state.Fitted = untaught
	m.state.Lessons.Texts = nil
	cause := fmt.Sprintf("what its teachers said raises its loss on %d true labels by %.3f", len(untaught.losses), rise)
	return []learn.Event{{
		Kind: "rollback", Message: "the guard refused a new snapshot and went back to the true labels alone: " + cause,
		Details: map[string]any{"by": "guard", "cause": cause},
	}}
}

// meanRise returns the mean of after less before, and its standard error.
func meanRise(before, after []float64) (mean, deviation float64) {
	n := float64(len(before))
	var squares float64
	for i := range before {
		rise := after[i] - before[i]
		mean += rise / n
		squares += rise * rise / n
	}
	return mean, math.Sqrt(squares / n)
}
