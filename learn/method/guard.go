package method

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"labeltide/learn"
	"labeltide/learn/ngram"
)

// A hearing is what the guard knows of a candidate: its scores and the anchor's on the same recent texts, and on recent
// true labels.
type hearing struct {
	labels            []string
	anchor, candidate [][]float32
	// Of the true labels, those that only the anchor gets right, and those that only the candidate does.
	losses, wins   int
	lost, variance float64 // the same, with rare classes weighing more
}

// compare counts a true label.
func (h *hearing) compare(anchorRight, candidateRight bool, weight float32) {
	w := float64(weight)
	if anchorRight && !candidateRight {
		h.losses, h.lost, h.variance = h.losses+1, h.lost+w, h.variance+w*w
	} else if candidateRight && !anchorRight {
		h.wins, h.lost, h.variance = h.wins+1, h.lost-w, h.variance+w*w
	}
}

// objection says how a candidate has collapsed, or returns "". The share of a class is no objection: in a real surge
// the anchor moves too.
func (h *hearing) objection() string {
	for _, scores := range h.candidate {
		if _, top := learn.Top(scores); !(top > 0 && top <= 1) || math.IsNaN(float64(scores[len(scores)-1])) {
			return "its scores are not numbers"
		}
	}
	if theirs, ours := confident(h.anchor), confident(h.candidate); theirs >= 30 && ours < theirs/20 {
		return fmt.Sprintf("it is confident of %d texts, where the anchor is of %d", ours, theirs)
	}
	for class, label := range h.labels {
		if surest, kept := h.surest(class); surest >= 25 && kept < surest/5 {
			return fmt.Sprintf("it agrees on %d of the %d texts that the anchor most surely takes for %q", kept, surest, label)
		}
	}
	// McNemar's test, at three standard deviations since it is made after every step.
	if h.lost > 3*math.Sqrt(h.variance) {
		return fmt.Sprintf("against the anchor it loses %d true labels and wins %d", h.losses, h.wins)
	}
	return ""
}

// sure is the lead above which a pseudo-label counts as accepted.
const sure = 0.5

func confident(all [][]float32) (n int) {
	for _, scores := range all {
		if learn.Lead(scores) > sure {
			n++
		}
	}
	return n
}

// surest counts the top quarter of the texts that the anchor confidently gives a class, and those of them that the
// candidate gives it too. On the anchor's other texts, a better model may well disagree.
func (h *hearing) surest(class int) (surest, kept int) {
	var texts []int
	for i, scores := range h.anchor {
		if top, _ := learn.Top(scores); top == class && learn.Lead(scores) > sure {
			texts = append(texts, i)
		}
	}
	slices.SortStableFunc(texts, func(a, b int) int { return cmp.Compare(h.anchor[b][class], h.anchor[a][class]) })
	for _, i := range texts[:len(texts)/4] {
		if top, _ := learn.Top(h.candidate[i]); top == class {
			kept++
		}
	}
	return len(texts) / 4, kept
}

// trustSteps is how often the guard takes a copy of counts that have passed.
const trustSteps = 20

// guard lets a step's result serve, or else goes back: to the trusted counts, and if they fail too, to the anchor alone.
func (a *auto) guard(records []learn.Prediction, guesses []ngram.Guess, held []*taught, trials []trial) []learn.Event {
	objection := a.hear(records, guesses, held, trials).objection()
	if objection == "" {
		if a.state.Steps%trustSteps == 0 {
			a.trusted = a.counts.Clone()
		}
		return nil
	}
	to := "an earlier model"
	if a.counts = a.trusted; len(a.counts.Weights) == 0 ||
		a.hear(records, guesses, held, trialsOf(held, a.counts.Weights)).objection() != "" {
		a.counts, to = ngram.NewCounts(a.space), "the anchor"
	}
	a.goBackTo(a.counts)
	return []learn.Event{{
		Kind: "rollback", Message: "the guard refused a new snapshot and went back to " + to + ": " + objection,
		Details: map[string]any{"by": "guard", "cause": objection},
	}}
}

// goBackTo takes over other counts, and forgets what was fitted to the old ones.
func (a *auto) goBackTo(counts *ngram.Counts) {
	a.counts, a.trusted, a.lessons = counts, ngram.NewCounts(a.space), ngram.Lessons{Space: a.space}
	a.state.Fitted, a.state.Tide = a.usual.toward(&a.usual, 0), tide{Recent: a.trueMix(), Usual: a.trueMix()}
	a.refit(a.held(), 30)
}

func (a *auto) hear(records []learn.Prediction, guesses []ngram.Guess, held []*taught, trials []trial) *hearing {
	const sample = 400
	k, candidate, mix := len(a.labels), a.blend(), a.trueMix()
	for class, isNew := range a.standing.newcomers() {
		if isNew { // The self-trained weights have had no time to learn it.
			candidate.Bias[class] = -1000
		}
	}
	anchor, h, self := candidate, &hearing{labels: a.labels}, make([]float32, k)
	anchor.Self = 0
	both := func(anchorLogits, self []float32) (theirs, ours []float32) {
		z := make([]float32, 2*k)
		anchor.scores(z[:k], anchorLogits, make([]float32, k))
		candidate.scores(z[k:], anchorLogits, self)
		return z[:k], z[k:]
	}
	for i, g := range guesses[:min(sample, len(guesses))] {
		a.counts.Weights.Sum(self, g.Rows[:g.Content], g.Scale())
		theirs, ours := both(records[i].Vote(0), self)
		h.anchor, h.candidate = append(h.anchor, theirs), append(h.candidate, ours)
	}
	for i, t := range trials {
		if a.state.Familiar < 0.9 && recency(held[i], a.state.Offered) < 0.5 { // It says nothing about this stream.
			continue
		}
		theirs, ours := both(t.anchor, t.self)
		before, _ := learn.Top(theirs)
		after, _ := learn.Top(ours)
		h.compare(before == t.class, after == t.class, classWeight(mix, t.class))
	}
	return h
}
