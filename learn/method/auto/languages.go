package auto

import (
	"math/rand/v2"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/language"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// On a stream in another language than the true labels, only a multilingual encoder's vectors carry anything over. What they have
// learned from the examples carries over about as well as the labels' names do, so the two then share the say.

func (a *anchor) newestWithTexts() []*core.Taught {
	examples := a.c.Truth.Trainable()
	return examples[max(0, len(examples)-a.c.Params.Truth.FamiliarSample):]
}

func (a *anchor) taughtLanguages() (mix language.Mix) {
	var doc text.Doc
	for _, e := range a.newestWithTexts() {
		doc = text.Append(doc[:0], e.Text)
		mix.Add(e.Text, doc)
	}
	return mix
}

// noteLanguages sets the share of the stream that is in a language which the vectors know, and the true labels are not in.
func (a *anchor) noteLanguages(records []learn.Prediction) {
	sources := a.c.Truth.Sources
	if a.vectors == nil || sources == nil || len(a.c.Truth.Examples) == 0 {
		a.c.State.OtherLanguage = 0
		return
	}
	var stream language.Mix
	for i := range records[:min(len(records), a.c.Params.Truth.FamiliarSample)] {
		stream.Add(records[i].Text, records[i].Doc)
	}
	if !stream.IsTelling() {
		return
	}
	untaught, _ := stream.Beyond(sources.Languages.Main())
	var share float32
	for _, other := range untaught {
		if a.vectors.Languages()[other.Language] {
			share += float32(other.Share)
		}
	}
	a.c.State.OtherLanguage = share
	if share < a.c.Params.Sources.LeastOtherLanguage {
		a.c.State.OtherLanguage = 0
		return
	}
	a.c.State.NamesDoubt = 1 - min(1, a.kappaOfNames()/a.c.Params.Sources.TellingNames)
}

// kappaOfNames is how far above guessing the labels' names alone are on the newest true labels, from 0 to 1. Without any it is 1.
func (a *anchor) kappaOfNames() float32 {
	classes := len(a.c.Labels)
	z := make([]float32, classes)
	right := make([]float32, classes)
	sizes := make([]float32, classes)
	for _, e := range a.newestWithTexts() {
		a.namesModel().Logits(z, &a.reader.Reader, e.Text, nil)
		sizes[e.Class]++
		if class, _ := learn.Top(z); class == e.Class {
			right[class]++
		}
	}
	var recalls, present float32
	for class, size := range sizes {
		if size > 0 {
			recalls += right[class] / size
			present++
		}
	}
	if present == 0 {
		return 1
	}
	chance := 1 / float32(classes)
	return max(0, (recalls/present-chance)/(1-chance))
}

func (a *anchor) namesModel() *subword.Model {
	if a.byNames == nil {
		unused := rand.New(rand.NewPCG(0, 0))
		a.byNames, _ = subword.Fit(subword.Task{Names: a.names, Vectors: a.vectors}, a.c.Params.Sources.Subword, unused)
	}
	return a.byNames
}

// leanOnNames moves some sources toward those that suit another language.
func (a *anchor) leanOnNames(s *sources) {
	p := &a.c.Params.Sources
	share := a.c.State.OtherLanguage
	if share == 0 || a.vectors == nil {
		return
	}
	kernels.Scale(s.Weights, 1-share)
	kernels.AddScaled(s.Weights, share, p.OtherLanguage[:])
	namesShare := share * p.OtherLanguageNames * (1 - a.c.State.NamesDoubt)
	voters := []subwordVoter{{model: a.namesModel(), share: namesShare}}
	for _, voter := range s.subwords {
		voters = append(voters, subwordVoter{model: voter.model, share: voter.share * (1 - namesShare)})
	}
	s.subwords = voters
}
