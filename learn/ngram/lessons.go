package ngram

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
)

// Lessons are weights that are added to an anchor's, and make up what it lacks of a teacher's answers.
type Lessons struct {
	Space   Space    `cbor:"Space"`
	Weights Table    `cbor:"Weights"`
	Texts   []uint8  `cbor:"Texts"` // by row: how many lessons have had it, up to 255
	Recent  []Lesson `cbor:"Recent"`

	shared bool // a snapshot has Weights
}

// A Lesson is a text with a teacher's scores.
type Lesson struct {
	Features
	Probs []float32 `cbor:"Probs"`
	// Anchor is the student's logits from all that it had not learned from the stream, if its features do not tell them.
	Anchor []float32 `cbor:"Anchor,omitempty"`
}

// Share returns the weights, which later learning leaves alone.
func (l *Lessons) Share() Table {
	l.shared = true
	return l.Weights
}

// Learn takes new lessons, and goes over them and some earlier ones. logits gives the student's without these weights.
func (l *Lessons) Learn(fresh []Lesson, logits func(z []float32, lesson *Lesson), rng *rand.Rand) {
	const kept, draws, rate = 5000, 4, 0.6
	if len(fresh) == 0 {
		return
	}
	if len(l.Weights) == 0 {
		l.Weights, l.Texts = l.Space.newWeights(), make([]uint8, l.Space.rows())
	} else if l.shared {
		l.Weights = slices.Clone(l.Weights)
	}
	l.Recent = append(l.Recent, fresh...)
	l.shared = false
	l.Recent = slices.Delete(l.Recent, 0, max(0, len(l.Recent)-kept))
	for _, lesson := range fresh {
		for _, row := range lesson.Rows {
			l.Texts[row] = min(l.Texts[row], 254) + 1
		}
	}
	z := make([]float32, l.Space.Classes)
	own := make([]float32, l.Space.Classes)
	for draw := range draws * len(fresh) {
		lesson := &l.Recent[rng.IntN(len(l.Recent))]
		if draw%2 == 0 {
			lesson = &fresh[rng.IntN(len(fresh))]
		}
		logits(z, lesson)
		l.Weights.Sum(own, lesson.Rows, lesson.Scale())
		kernels.AddScaledShort(z, 1, own)
		kernels.Softmax(z)
		kernels.AddScaledShort(z, -1, lesson.Probs)
		for _, row := range lesson.Rows {
			l.Weights.add(row, -rate*lesson.Scale()*rarity(float32(l.Texts[row]), max(255, float32(len(l.Recent)))), z)
		}
	}
}
