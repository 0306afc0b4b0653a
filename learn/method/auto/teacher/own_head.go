package teacher

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/probe"
)

// An ownHead is the classification head that an encoder came with. Its logits follow each embedding, and the teacher's heads learn
// only what they lack. The nil value is that of an encoder without one.
type ownHead struct {
	params  *core.OwnHeadParams
	classes []int  // the feed's class for each of its own, or learn.NoClass
	isKnown []bool // by the feed's class
}

func newOwnHead(settings *base.Settings, params *core.OwnHeadParams) *ownHead {
	if len(settings.HeadLabels) == 0 {
		return nil
	}
	h := &ownHead{params: params, isKnown: make([]bool, len(settings.Labels))}
	for _, label := range settings.HeadLabels {
		class := slices.Index(settings.Labels, label)
		h.classes = append(h.classes, class)
		if class != learn.NoClass {
			h.isKnown[class] = true
		}
	}
	return h
}

// width is the number of its logits.
func (h *ownHead) width() int {
	if h == nil {
		return 0
	}
	return len(h.classes)
}

// scores returns its probabilities for the feed's classes, given an embedding.
func (h *ownHead) scores(embedding []float32) []float32 {
	own := slices.Clone(embedding[len(embedding)-h.width():])
	for i, class := range h.classes {
		if class == learn.NoClass {
			own[i] = -1000
		}
	}
	kernels.Softmax(own)
	scores := make([]float32, len(h.isKnown))
	for i, class := range h.classes {
		if class != learn.NoClass {
			scores[class] += own[i]
		}
	}
	return scores
}

// logits returns what the teacher's heads start from, or nil. A class that it does not know lies a little below the others' mean.
func (h *ownHead) logits(embedding []float32) []float32 {
	if h == nil {
		return nil
	}
	z := h.scores(embedding)
	var sum, known float32
	for class, isKnown := range h.isKnown {
		if isKnown {
			z[class] = h.params.Sharpness * float32(math.Log(float64(z[class]+h.params.LeastScore)))
			sum += z[class]
			known++
		}
	}
	for class, isKnown := range h.isKnown {
		if !isKnown {
			z[class] = sum/max(1, known) - h.params.UnknownBelow
		}
	}
	return z
}

// sample returns an embedding as a probe takes it.
func (h *ownHead) sample(embedding, target []float32) probe.Sample {
	return probe.Sample{X: embedding[:len(embedding)-h.width()], Offset: h.logits(embedding), Target: target}
}

// judge sets z to the logits of one of the teacher's heads, with its own.
func (h *ownHead) judge(z []float32, head *probe.Head, embedding []float32) {
	s := h.sample(embedding, nil)
	head.Logits(z, s.X)
	if s.Offset != nil {
		kernels.AddScaled(z, 1, s.Offset)
	}
}

// countMix adds a text that was picked by chance to a fading count of its answers.
func (h *ownHead) countMix(counts, embedding []float32) []float32 {
	scores := h.scores(embedding)
	if len(counts) != len(scores) {
		counts = slices.Repeat([]float32{h.params.MixStart / float32(len(scores))}, len(scores))
	}
	kernels.Scale(counts, 1-1/h.params.MixMemory)
	kernels.AddScaled(counts, 1, scores)
	return counts
}
