// Package guard tells whether the student that a step has made has collapsed, beside its anchor.
package guard

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/auto/core"
)

// A Comparison is what the guard knows of a Candidate: its scores and the anchor's on the same recent texts, and on recent
// true labels.
type Comparison struct {
	Params            *core.Params
	Labels            []string
	Anchor, Candidate [][]float32
	// Of the true labels, those that only the anchor gets right, and those that only the candidate does.
	losses, wins int
	// Their difference and its variance, with rare classes weighing more.
	netLoss, variance float64
}

// Count takes a true label.
func (c *Comparison) Count(anchorRight, candidateRight bool, weight float32) {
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

// Objection says how a candidate has collapsed, or returns "". The share of a class is no objection: in a real surge
// the anchor moves too.
func (c *Comparison) Objection() string {
	p := &c.Params.Guard
	if slices.ContainsFunc(c.Candidate, isBroken) {
		return "its scores are not numbers"
	}
	byAnchor := c.confident(c.Anchor)
	byCandidate := c.confident(c.Candidate)
	if byAnchor >= p.LeastConfident && byCandidate < byAnchor/p.ConfidentOneIn {
		return fmt.Sprintf("it is confident of %d texts, where the anchor is of %d", byCandidate, byAnchor)
	}
	for class, label := range c.Labels {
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

func (c *Comparison) isSure(scores []float32) bool { return learn.Lead(scores) > c.Params.Guesses.Sure }

func (c *Comparison) confident(all [][]float32) (n int) {
	for _, scores := range all {
		if c.isSure(scores) {
			n++
		}
	}
	return n
}

// surest counts the top quarter of the texts that the anchor confidently gives a class, and those of them that the
// candidate gives it too. On the anchor's other texts, a better model may well disagree.
func (c *Comparison) surest(class int) (surest, agreed int) {
	var texts []int
	for i, scores := range c.Anchor {
		if top, _ := learn.Top(scores); top == class && c.isSure(scores) {
			texts = append(texts, i)
		}
	}
	slices.SortStableFunc(texts, func(a, b int) int { return cmp.Compare(c.Anchor[b][class], c.Anchor[a][class]) })
	texts = texts[:len(texts)/4]
	for _, i := range texts {
		if top, _ := learn.Top(c.Candidate[i]); top == class {
			agreed++
		}
	}
	return len(texts), agreed
}
