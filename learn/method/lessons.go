package method

import (
	"math"
	"math/rand/v2"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
)

// isTaught reports whether either teacher has a hand in a prediction.
func (v *advisorView) isTaught(p *learn.Prediction) bool { return len(p.Embedding) > 0 || v.heeds(p) }

// advice is nil without an LLM.
func (a *auto) advice() *advisorView {
	if a.advisor == nil {
		return nil
	}
	return a.advisor.view(a.knowledge())
}

// knowledge is how much the model knows without the LLM, from 0 to 1. The encoder's reading of the labels' names is weak, and
// serves only to tell whether the LLM knows anything at all.
func (a *auto) knowledge() float32 {
	const useful = 0.3
	if !a.unaided {
		return 1
	}
	known := min(1, float32(len(a.truth.Examples))/float32(5*len(a.labels)))
	if a.tutor != nil {
		return max(known, 1-a.advisor.proved()/useful)
	}
	return known
}

// learnFromTeachers comes after a step's guesses.
func (a *auto) learnFromTeachers(records []learn.Prediction, guesses []ngram.Guess, mix []float32) {
	a.takeLessons(records, guesses)
	student := a.blend()
	var tutor *tutorView
	if a.tutor != nil {
		tutor = a.tutor.view(a.reliance())
		a.tutor.catchUp()
		a.tutor.learn(records, &student, a.advice(), mix, a.reliance())
	}
	if a.advisor != nil {
		a.advisor.learn(records, func(p *learn.Prediction) []float32 {
			unadvised := learn.Prediction{Scores: make([]float32, len(mix)), Embedding: p.Embedding}
			student.scores(unadvised.Scores, p.Vote(0), p.Vote(1))
			tutor.revise(&unadvised)
			return unadvised.Scores
		}, mix)
	}
}

// addLogs adds weight times the log of each score to z.
func addLogs(z []float32, weight float32, scores []float32) {
	for c, score := range scores {
		z[c] += weight * float32(math.Log(float64(score)+1e-4))
	}
}

// takeLessons teaches the student the answers that teachers had a hand in.
//
// They are mostly its closest calls, where the self-trained weights are least right. Lessons that were measured against
// those in full would learn to cancel them everywhere.
func (a *auto) takeLessons(records []learn.Prediction, guesses []ngram.Guess) {
	const sharper, selfShare = 1.5, 0.5
	const mostRows = 8192 // A teacher has read little of a longer text.
	var fresh []ngram.Lesson
	advice := a.advice()
	for i := range records {
		if p := &records[i]; advice.isTaught(p) && len(guesses[i].Rows) <= mostRows {
			probs := make([]float32, len(p.Scores))
			addLogs(probs, sharper, p.Scores)
			kernels.Softmax(probs)
			fresh = append(fresh, ngram.Lesson{Features: guesses[i].Clone(), Probs: probs})
		}
	}
	b, self := a.blend(), make([]float32, len(a.labels))
	b.Self *= selfShare
	a.lessons.Learn(fresh, func(z []float32, f ngram.Features) {
		a.truth.Anchor.Weights.Sum(z, f.Rows, f.Scale())
		a.counts.Weights.Sum(self, f.Rows[:f.Content], f.Scale())
		b.logits(z, z, self)
		kernels.Scale(z, b.Sharpness)
	}, rand.New(a.state.Random))
}
