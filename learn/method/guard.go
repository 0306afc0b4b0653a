package method

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"labeltide/learn"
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
