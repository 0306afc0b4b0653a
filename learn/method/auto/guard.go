package auto

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/auto/core"
)

// guard lets a step's result serve, or else goes back: to the trusted counts, and if they fail too, to the anchor alone.
// trials are those of some true labels.
func (a *auto) guard(s *core.Step, held []*core.Taught, trials []core.Trial) []learn.Event {
	objection := a.compare(s, held, trials).objection()
	if objection == "" {
		if a.c.State.Steps%a.c.Params.Guard.TrustSteps == 0 {
			a.self.counts.Trust()
		}
		return nil
	}
	to := "an earlier model"
	hasEarlier := a.self.counts.GoBack(s.LongRun)
	if !hasEarlier || a.compare(s, held, a.c.TrialsOf(held)).objection() != "" {
		a.self.counts.StartAnew(s.LongRun)
		to = "the anchor"
	}
	a.lessons.clear()
	a.startBlendAnew()
	return []learn.Event{{
		Kind: "rollback", Message: "the guard refused a new snapshot and went back to " + to + ": " + objection,
		Details: map[string]any{"by": "guard", "cause": objection},
	}}
}

// compare scores the step's texts and the true labels with the anchor alone, and with the whole student.
func (a *auto) compare(s *core.Step, held []*core.Taught, trials []core.Trial) *comparison {
	p := &a.c.Params.Guard
	candidate := a.c.Blend()
	for class, isNewcomer := range a.c.Standing.Newcomers() {
		if isNewcomer { // The self-trained weights have had no time to learn it, so it is left out.
			candidate.Bias[class] = -1000
		}
	}
	anchor := candidate.AnchorOnly()
	scores := func(b *core.Blend, inputs []float32) []float32 {
		z := make([]float32, len(a.c.Labels))
		b.Scores(z, inputs)
		return z
	}

	c := &comparison{params: &a.c.Params, labels: a.c.Labels}
	for i, g := range s.Guesses[:min(p.Sample, len(s.Guesses))] {
		inputs := a.c.InputsBeside(s.Records[i].Vote(core.AnchorVote), g.Features)
		c.anchor = append(c.anchor, scores(&anchor, inputs))
		c.candidate = append(c.candidate, scores(&candidate, inputs))
	}
	mix := a.c.TrueMix()
	for i, t := range trials {
		if a.c.State.Familiar < p.LeastFamiliar && a.c.Recency(held[i], a.c.State.Offered) < p.LeastRecency {
			continue // It says nothing about this stream.
		}
		anchorClass, _ := learn.Top(scores(&anchor, t.Inputs))
		candidateClass, _ := learn.Top(scores(&candidate, t.Inputs))
		c.count(anchorClass == t.Class, candidateClass == t.Class, core.ClassWeight(mix, t.Class))
	}
	return c
}

// A comparison is what the guard knows of a candidate: its scores and the anchor's on the same recent texts, and on recent
// true labels.
type comparison struct {
	params            *core.Params
	labels            []string
	anchor, candidate [][]float32
	// Of the true labels, those that only the anchor gets right, and those that only the candidate does.
	losses, wins int
	// Their difference and its variance, with rare classes weighing more.
	netLoss, variance float64
}

// count takes a true label.
func (c *comparison) count(anchorRight, candidateRight bool, weight float32) {
	if anchorRight == candidateRight {
		return
	}
	w := float64(weight)
	c.variance += w * w
	if anchorRight {
		c.losses++
		c.netLoss += w
	} else {
		c.wins++
		c.netLoss -= w
	}
}

// objection says how a candidate has collapsed, or returns "". The share of a class is no objection: in a real surge
// the anchor moves too.
func (c *comparison) objection() string {
	p := &c.params.Guard
	if slices.ContainsFunc(c.candidate, isBroken) {
		return "its scores are not numbers"
	}
	byAnchor := c.confident(c.anchor)
	byCandidate := c.confident(c.candidate)
	if byAnchor >= p.LeastConfident && byCandidate < byAnchor/p.ConfidentOneIn {
		return fmt.Sprintf("it is confident of %d texts, where the anchor is of %d", byCandidate, byAnchor)
	}
	for class, label := range c.labels {
		if surest, agreed := c.surest(class); surest >= p.LeastSurest && agreed < surest/p.SurestOneIn {
			return fmt.Sprintf("it agrees on %d of the %d texts that the anchor most surely takes for %q", agreed, surest, label)
		}
	}
	if c.netLoss > p.Deviations*math.Sqrt(c.variance) { // McNemar's test
		return fmt.Sprintf("against the anchor it loses %d true labels and wins %d", c.losses, c.wins)
	}
	return ""
}

func isBroken(scores []float32) bool {
	_, top := learn.Top(scores)
	return !(top > 0 && top <= 1) || math.IsNaN(float64(scores[len(scores)-1]))
}

func (c *comparison) isSure(scores []float32) bool { return learn.Lead(scores) > c.params.Guesses.Sure }

func (c *comparison) confident(all [][]float32) (n int) {
	for _, scores := range all {
		if c.isSure(scores) {
			n++
		}
	}
	return n
}

// surest counts the top quarter of the texts that the anchor confidently gives a class, and those of them that the
// candidate gives it too. On the anchor's other texts, a better model may well disagree.
func (c *comparison) surest(class int) (surest, agreed int) {
	var texts []int
	for i, scores := range c.anchor {
		if top, _ := learn.Top(scores); top == class && c.isSure(scores) {
			texts = append(texts, i)
		}
	}
	slices.SortStableFunc(texts, func(a, b int) int { return cmp.Compare(c.anchor[b][class], c.anchor[a][class]) })
	texts = texts[:len(texts)/4]
	for _, i := range texts {
		if top, _ := learn.Top(c.candidate[i]); top == class {
			agreed++
		}
	}
	return len(texts), agreed
}
