package auto

import (
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/sentiment"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// sources add to the word model's logits. They are immutable.
type sources struct {
	core.Sources
	subwords  []subwordVoter    // mostly one, or none
	sentiment *sentimentClasses // or nil
}

// wordsAlone are the sources of an anchor whose true labels were stored without their texts.
func wordsAlone() *sources {
	return &sources{Sources: core.Sources{Weights: []float32{core.WordSource: 1, core.SourceCount - 1: 0}}}
}

// sentimentClasses says which classes the built-in sentiment speaks of.
type sentimentClasses struct {
	negative, positive int
	neutral            int // or learn.NoClass
}

// logits sets z, and reports whether the text has anything that leans either way.
func (c *sentimentClasses) logits(z []float32, in *learn.Input) bool {
	clear(z)
	reading := in.Sentiment()
	negative, neutral, positive := reading.Logits()
	z[c.negative] = negative
	z[c.positive] = positive
	if c.neutral == learn.NoClass {
		return reading.Evidence > 0
	}
	if reading.Evidence == 0 && !sentiment.MayBeEnglish(allowedText(in), in.Doc) {
		return false
	}
	// A plain statement speaks for neutral against the other two, but not against any further label.
	excess := max(0, neutral-max(negative, positive))
	z[c.negative] -= excess
	z[c.positive] -= excess
	z[c.neutral] = neutral - excess
	return true
}

// A sourceReader is scratch memory for one goroutine.
type sourceReader struct {
	subword.Reader
	inputs []float32 // (sources, classes)
	logits []float32
}

// addSubwords adds the logits of some subword models to z, and reports whether any knows anything of the text.
func (r *sourceReader) addSubwords(z []float32, voters []subwordVoter, raw string, doc text.Doc) (isKnown bool) {
	r.logits = slices.Grow(r.logits[:0], len(z))[:len(z)]
	for _, voter := range voters {
		isKnown = voter.model.Logits(r.logits, &r.Reader, raw, doc) || isKnown
		kernels.AddScaledShort(z, voter.share, r.logits)
	}
	return isKnown
}

// addTo turns the word model's logits for a text into the anchor's. It reports whether another source knows anything of it.
func (s *sources) addTo(z []float32, r *sourceReader, in *learn.Input) (isKnown bool) {
	classes := len(z)
	r.inputs = slices.Grow(r.inputs[:0], core.SourceCount*classes)[:core.SourceCount*classes]
	clear(r.inputs)
	copy(r.inputs, z)
	isKnown = r.addSubwords(r.inputs[core.SubwordSource*classes:][:classes], s.subwords, allowedText(in), in.Doc)
	if s.sentiment != nil {
		isKnown = s.sentiment.logits(r.inputs[core.SentimentSource*classes:], in) || isKnown
	}
	s.combine(z, r.inputs)
	return isKnown
}

// combine sets z from the logits of each source.
func (s *sources) combine(z, inputs []float32) {
	classes := len(z)
	words := inputs[:classes]
	subwords := inputs[core.SubwordSource*classes:][:classes]
	polarity := inputs[core.SentimentSource*classes:]
	for class := range z {
		z[class] = s.Weights[core.WordSource]*words[class] + s.Weights[core.SubwordSource]*subwords[class] + s.Weights[core.SentimentSource]*polarity[class]
	}
	if len(s.Silent) == 0 {
		return
	}

	// A silent class keeps the odds against all others that it has without the subword model.
	kernels.AddScaled(words, 1, polarity)
	shift := s.logSumOfSpoken(z) - s.logSumOfSpoken(words)
	for class, isSilent := range s.Silent {
		if isSilent {
			z[class] = words[class] + shift
		}
	}
}

// logSumOfSpoken is the logit of all classes that are not silent, taken as one.
func (s *sources) logSumOfSpoken(z []float32) float32 {
	top := float32(math.Inf(-1))
	for class, isSilent := range s.Silent {
		if !isSilent {
			top = max(top, z[class])
		}
	}
	var sum float64
	for class, isSilent := range s.Silent {
		if !isSilent {
			sum += math.Exp(float64(z[class] - top))
		}
	}
	return top + float32(math.Log(sum))
}

// weigh adds scale times each token's part in a class's margin to weights, for all sources but the word model.
func (s *sources) weigh(weights []float32, scale float32, e learn.Explained) {
	for _, voter := range s.subwords {
		voter.model.Weigh(weights, scale*voter.share*s.Weights[core.SubwordSource], e)
	}
	if s.sentiment == nil {
		return
	}
	parts := make([]float32, len(e.Doc))
	sentiment.Weigh(parts, e.Text, e.Doc)
	switch e.Class {
	case s.sentiment.positive:
		kernels.AddScaled(weights, scale*s.Weights[core.SentimentSource], parts)
	case s.sentiment.negative:
		kernels.AddScaled(weights, -scale*s.Weights[core.SentimentSource], parts)
	}
}

// fitSources follows the training of the word model, which has left its held-out logits in the true labels. It trains the
// subword model, weighs the sources against each other, and leaves the held-out logits of their sum.
func (a *anchor) fitSources() {
	classes := len(a.c.Labels)
	s := &sources{sentiment: a.sentiment}
	subwordLogits := a.fitSubword(s)
	s.subwords = a.subwordVoters(&s.Sources)
	earlier := s.subwords
	var ownShare float32
	if s.Subword != nil {
		earlier = s.subwords[:len(s.subwords)-1]
		ownShare = s.subwords[len(earlier)].share
	}
	s.Languages = a.taughtLanguages()
	if a.c.RestsOnWithheld() {
		s.Languages = a.sources.Languages
	}

	var trials []core.Trial
	inputsOf := map[*core.Taught][]float32{}
	newcomers := a.c.Standing.Newcomers()
	var doc text.Doc
	for _, e := range a.c.Truth.Examples {
		if e.Text == "" || len(e.Held) == 0 {
			e.Held = nil
			continue
		}
		inputs := make([]float32, core.SourceCount*classes)
		copy(inputs, e.Held)
		doc = text.Append(doc[:0], e.Text)
		bySubwords := inputs[core.SubwordSource*classes:][:classes]
		copy(bySubwords, subwordLogits[e])
		kernels.Scale(bySubwords, ownShare)
		a.reader.addSubwords(bySubwords, earlier, e.Text, doc)
		if s.sentiment != nil {
			s.sentiment.logits(inputs[core.SentimentSource*classes:], &learn.Input{Text: e.Text, Doc: doc})
		}
		inputsOf[e] = inputs
		if !newcomers[e.Class] && a.c.Truth.Sizes[e.Class] >= a.c.Params.Sources.LeastExamples {
			trials = append(trials, core.Trial{Class: e.Class, Weight: 1, Inputs: inputs})
		}
	}
	s.Weights = a.weighSources(trials)
	for e, inputs := range inputsOf {
		s.combine(e.Held, inputs)
	}
	a.setSources(s)
}

// fitSubword gives some sources their subword model, if two classes have anything to train it on. It returns held-out logits.
func (a *anchor) fitSubword(s *sources) map[*core.Taught][]float32 {
	t := &a.c.Truth
	silent := a.c.Standing.Newcomers()
	// In a classifier's vectors the names put one class ahead on every text. Beside the built-in sentiment, which is taken to favour
	// none, that would pass for a lopsided feed.
	namesMislead := len(a.settings.HeadLabels) > 0 && a.sentiment != nil
	namesTell := a.vectors != nil && !namesMislead
	spoken := 0
	for class, size := range t.Sizes {
		silent[class] = silent[class] || size == 0 && !namesTell || size > 0 && a.isUnknownToFoundation(class)
		if !silent[class] {
			spoken++
		}
	}
	if spoken < 2 {
		return nil
	}
	if spoken < len(silent) {
		s.Silent = silent
	}

	task := subword.Task{Names: a.names, Vectors: a.vectors}
	if a.sentiment != nil {
		task.SpelledWords = a.c.Params.Sources.SpelledWords
	}
	var used []*core.Taught
	for _, e := range t.Examples {
		if e.Text != "" && !silent[e.Class] {
			task.Examples = append(task.Examples, subword.Example{Text: e.Text, Class: e.Class})
			used = append(used, e)
		}
	}
	if t.Foundation != nil && len(used) == 0 {
		return nil
	}
	model, held := subword.Fit(task, a.c.Params.Sources.Subword, rand.New(a.c.State.Random))
	s.Subword = model.Weights
	s.Sizes = make([]float32, len(silent))
	logits := make(map[*core.Taught][]float32, len(used))
	for i, e := range used {
		logits[e] = held[i]
		s.Sizes[e.Class]++
	}
	return logits
}

// weighSources returns the weights that suit some trials best.
func (a *anchor) weighSources(trials []core.Trial) []float32 {
	if a.c.RestsOnWithheld() {
		return a.c.Truth.Foundation.Weights
	}
	p := &a.c.Params.Sources
	usual := core.Blend{Weights: p.Usual[:], Bias: make([]float32, len(a.c.Labels)), Sharpness: 1}
	fit := a.c.Params.Fit
	fit.First = p.WordPull
	fit.Later = p.OtherPull
	b := usual.Clone()
	b.FitWeights(&fit, core.Fitting{Trials: trials, Mix: a.c.TrueMix(), Usual: &usual, Steps: p.Steps})
	return b.Weights
}

// serving returns the sources with the weights that suit the stream as it is now. What true labels have taught holds less in
// another domain, and the built-in sentiment holds as well as ever.
func (a *anchor) serving() *sources {
	if a.c.Truth.Sources == nil {
		return a.sources
	}
	p := &a.c.Params.Sources
	fitted := a.c.SameDomain()
	foreign := p.Foreign
	if a.sentiment != nil {
		fitted = a.c.State.Familiar
		foreign = p.ForeignSentiment
	}
	s := *a.sources
	s.Weights = slices.Clone(s.Weights)
	kernels.Scale(s.Weights, fitted)
	kernels.AddScaled(s.Weights, 1-fitted, foreign[:])
	a.leanOnNames(&s)
	return &s
}

func (a *anchor) setSources(s *sources) {
	a.sources = s
	a.c.Truth.Sources = &s.Sources
}

// loadSources follows the loading of the truth.
func (a *anchor) loadSources() {
	stored := a.c.Truth.Sources
	if stored == nil {
		a.sources = wordsAlone()
		return
	}
	a.setSources(&sources{Sources: *stored, subwords: a.subwordVoters(stored), sentiment: a.sentiment})
}
