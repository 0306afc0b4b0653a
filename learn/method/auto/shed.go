package auto

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/cotrain"
	"labeltide/learn/subword"
)

// ShedTexts implements learn.TextShedder.
func (a *auto) ShedTexts() {
	for c := range each[learn.TextShedder](a.components) {
		c.ShedTexts()
	}
	a.words = nil
}

// ShedTexts starts them anew, since they have no say in answers.
func (ct *coTrainers) ShedTexts() {
	ct.modules = cotrain.New(ct.settings, ct.device, ct.c.Standing)
	ct.state = coTrainerState{}
}

// ShedTexts drops the tallies of single texts.
func (st *selfTrained) ShedTexts() { st.counts.Pack() }

func (l *lessons) ShedTexts() { l.state.Recent = nil }

// ShedTexts lays a foundation in their place.
func (a *anchor) ShedTexts() {
	t := &a.c.Truth
	a.c.State.Contrast = core.Contrast{}
	if len(t.Trainable()) == 0 {
		return
	}
	t.Anchor.Merge()
	words := t.Anchor.Whole(a.c.Space)
	kernels.AddScaled(words, -1, a.wordPrior(t.Sources != nil).Weights())
	f := &core.Foundation{Words: words.NonZero(len(a.c.Labels)), Weights: a.sources.Weights}
	if t.Foundation != nil {
		f.Subwords = t.Foundation.Subwords
	}
	if a.sources.Subword != nil && a.sources.Sizes != nil {
		f.Subwords = append(f.Subwords, core.EarlierSubword{Weights: a.sources.Subword, Sizes: a.sources.Sizes})
		t.Sources.Subword = nil
		t.Sources.Sizes = nil
	}
	t.Foundation = f
	t.Withhold()
	a.loadSources()
}

// A subwordVoter is a subword model with its share in that source.
type subwordVoter struct {
	model *subword.Model
	share float32
}

// subwordVoters returns the foundation's models, and last that of some sources. Each counts by its number of examples.
func (a *anchor) subwordVoters(s *core.Sources) (voters []subwordVoter) {
	var all []core.EarlierSubword
	if f := a.c.Truth.Foundation; f != nil {
		all = slices.Clone(f.Subwords)
	}
	if s.Subword != nil {
		all = append(all, core.EarlierSubword{Weights: s.Subword, Sizes: s.Sizes})
	}
	var total float32
	for _, earlier := range all {
		total += sum(earlier.Sizes)
	}
	for _, earlier := range all {
		voter := subwordVoter{model: subword.New(earlier.Weights, a.vectors), share: 1}
		if len(all) > 1 {
			voter.share = sum(earlier.Sizes) / max(1, total)
		}
		voters = append(voters, voter)
	}
	return voters
}

// isUnknownToFoundation reports whether the foundation's subword models have no example of a class, and outweigh a new one.
func (a *anchor) isUnknownToFoundation(class int) bool {
	f := a.c.Truth.Foundation
	if f == nil {
		return false
	}
	var all, ofClass float32
	for _, earlier := range f.Subwords {
		all += sum(earlier.Sizes)
		ofClass += earlier.Sizes[class]
	}
	return ofClass == 0 && all > float32(len(a.c.Truth.Trainable()))
}

func sum(values []float32) (total float32) {
	for _, value := range values {
		total += value
	}
	return total
}
