package auto

import (
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/sentiment"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// The anchor's logits are a weighted sum of those of three sources.
const (
	wordSource      = iota // logistic regression on hashed words and pairs, from the seed words on. It learns each true label at once
	subwordSource          // the same on characters and static vectors too. It learns when the anchor is trained from scratch
	sentimentSource        // the built-in sentiment
	sourceCount
)

// storedSources is what a checkpoint holds of the sources, beside the word model.
type storedSources struct {
	Weights []float32        `cbor:"Weights"` // by source
	Subword *subword.Weights `cbor:"Subword,omitempty"`
	// Silent marks the classes that the subword model knows nothing about. It is empty if there are none.
	Silent []bool `cbor:"Silent,omitempty"`
}

// sources add to the word model's logits. They are immutable.
type sources struct {
	storedSources
	subword   *subword.Model    // or nil
	sentiment *sentimentClasses // or nil
}

// wordsAlone are the sources of an anchor whose true labels were stored without their texts.
func wordsAlone() *sources {
	return &sources{storedSources: storedSources{Weights: []float32{wordSource: 1, sourceCount - 1: 0}}}
}

// sentimentClasses says which classes the built-in sentiment speaks of.
type sentimentClasses struct {
	negative, positive int
	neutral            int // or learn.NoClass
}

// logits sets z, and reports whether the text has anything that leans either way.
func (c *sentimentClasses) logits(z []float32, raw string, doc text.Doc) bool {
	clear(z)
	reading := sentiment.Score(raw, doc)
	negative, neutral, positive := reading.Logits()
	z[c.negative] = negative
	z[c.positive] = positive
	if c.neutral == learn.NoClass {
		return reading.Evidence > 0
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
}

// addTo turns the word model's logits for a text into the anchor's. It reports whether another source knows anything of it.
func (s *sources) addTo(z []float32, r *sourceReader, raw string, doc text.Doc) (isKnown bool) {
	classes := len(z)
	r.inputs = slices.Grow(r.inputs[:0], sourceCount*classes)[:sourceCount*classes]
	clear(r.inputs)
	copy(r.inputs, z)
	if s.subword != nil {
		isKnown = s.subword.Logits(r.inputs[subwordSource*classes:][:classes], &r.Reader, raw, doc)
	}
	if s.sentiment != nil {
		isKnown = s.sentiment.logits(r.inputs[sentimentSource*classes:], raw, doc) || isKnown
	}
	s.combine(z, r.inputs)
	return isKnown
}

// combine sets z from the logits of each source.
func (s *sources) combine(z, inputs []float32) {
	classes := len(z)
	words := inputs[:classes]
	subwords := inputs[subwordSource*classes:][:classes]
	polarity := inputs[sentimentSource*classes:]
	for class := range z {
		z[class] = s.Weights[wordSource]*words[class] + s.Weights[subwordSource]*subwords[class] + s.Weights[sentimentSource]*polarity[class]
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
	if s.subword != nil {
		s.subword.Weigh(weights, scale*s.Weights[subwordSource], e)
	}
	if s.sentiment == nil {
		return
	}
	parts := make([]float32, len(e.Doc))
	sentiment.Weigh(parts, e.Text, e.Doc)
	switch e.Class {
	case s.sentiment.positive:
		kernels.AddScaled(weights, scale*s.Weights[sentimentSource], parts)
	case s.sentiment.negative:
		kernels.AddScaled(weights, -scale*s.Weights[sentimentSource], parts)
	}
}

// fitSources follows the training of the word model, which has left its held-out logits in the true labels. It trains the
// subword model, weighs the sources against each other, and leaves the held-out logits of their sum.
func (a *anchor) fitSources() {
	classes := len(a.c.labels)
	s := &sources{sentiment: a.sentiment}
	subwordLogits := a.fitSubword(s)

	var trials []trial
	inputsOf := map[*taught][]float32{}
	newcomers := a.c.standing.Newcomers()
	var doc text.Doc
	for _, e := range a.c.truth.Examples {
		if e.Text == "" || len(e.Held) == 0 {
			e.Held = nil
			continue
		}
		inputs := make([]float32, sourceCount*classes)
		copy(inputs, e.Held)
		copy(inputs[subwordSource*classes:], subwordLogits[e])
		if s.sentiment != nil {
			doc = text.Append(doc[:0], e.Text)
			s.sentiment.logits(inputs[sentimentSource*classes:], e.Text, doc)
		}
		inputsOf[e] = inputs
		if !newcomers[e.Class] && a.c.truth.sizes[e.Class] >= a.c.params.Sources.LeastExamples {
			trials = append(trials, trial{class: e.Class, weight: 1, inputs: inputs})
		}
	}
	s.Weights = a.weighSources(trials)
	for e, inputs := range inputsOf {
		s.combine(e.Held, inputs)
	}
	a.setSources(s)
}

// fitSubword gives some sources their subword model, if two classes have anything to train it on. It returns held-out logits.
func (a *anchor) fitSubword(s *sources) map[*taught][]float32 {
	t := &a.c.truth
	silent := a.c.standing.Newcomers()
	spoken := 0
	for class, size := range t.sizes {
		silent[class] = silent[class] || size == 0 && a.vectors == nil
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
	var used []*taught
	for _, e := range t.Examples {
		if e.Text != "" && !silent[e.Class] {
			task.Examples = append(task.Examples, subword.Example{Text: e.Text, Class: e.Class})
			used = append(used, e)
		}
	}
	model, held := subword.Fit(task, a.c.params.Sources.Subword, rand.New(a.c.state.Random))
	s.subword = model
	s.Subword = model.Weights
	logits := make(map[*taught][]float32, len(used))
	for i, e := range used {
		logits[e] = held[i]
	}
	return logits
}

// weighSources returns the weights that suit some trials best.
func (a *anchor) weighSources(trials []trial) []float32 {
	p := &a.c.params.Sources
	usual := blend{Weights: p.Usual[:], Bias: make([]float32, len(a.c.labels)), Sharpness: 1}
	fit := a.c.params.Fit
	fit.First = p.WordPull
	fit.Later = p.OtherPull
	b := usual.clone()
	b.fitWeights(&fit, fitting{trials: trials, mix: a.c.trueMix(), usual: &usual, steps: p.Steps})
	return b.Weights
}

// serving returns the sources with the weights that suit the stream as it is now. What true labels have taught holds less in
// another domain, and the built-in sentiment holds as well as ever.
func (a *anchor) serving() *sources {
	if a.sources.sentiment == nil {
		return a.sources
	}
	s := *a.sources
	s.Weights = slices.Clone(s.Weights)
	kernels.Scale(s.Weights, a.c.state.Familiar)
	kernels.AddScaled(s.Weights, 1-a.c.state.Familiar, a.c.params.Sources.Foreign[:])
	return &s
}

func (a *anchor) setSources(s *sources) {
	a.sources = s
	a.c.truth.Sources = &s.storedSources
}

// loadSources follows the loading of the truth.
func (a *anchor) loadSources() {
	stored := a.c.truth.Sources
	if stored == nil {
		a.sources = wordsAlone()
		return
	}
	s := &sources{storedSources: *stored, sentiment: a.sentiment}
	if stored.Subword != nil {
		s.subword = subword.New(stored.Subword, a.vectors)
	}
	a.setSources(s)
}
