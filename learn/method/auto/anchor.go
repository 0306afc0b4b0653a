package auto

import (
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/cotrain"
	"labeltide/learn/ngram"
	"labeltide/learn/static"
	"labeltide/learn/text"
)

// The anchor is the voter that knows the true labels, the seed words and the built-in sentiment. No pseudo-label touches it.
// This file has its word model, and sources.go what is added to that.
type anchor struct {
	c         *common
	settings  base.Settings
	names     []string          // by class: its description or name
	vectors   *static.Vectors   // or nil
	sentiment *sentimentClasses // or nil
	sources   *sources
	reader    sourceReader
	isNew     bool // it has been trained from scratch since the blends were fitted
}

// The background is recent texts of established classes. A newcomer's true labels are contrasted with them.
type background struct {
	Background []cotrain.Excerpt `cbor:"Background,omitempty"`
	Contrasted int               `cbor:"Contrasted,omitempty"` // how many there were when the anchor was last trained
}

func newAnchor(c *common, settings base.Settings, env base.Env) *anchor {
	a := &anchor{c: c, settings: settings, names: settings.Names()}
	if settings.Encoder != "" {
		a.vectors = env.Vectors
	}
	if negative, positive, isSentiment := settings.Polar(); isSentiment {
		a.sentiment = &sentimentClasses{negative: negative, positive: positive, neutral: settings.Neutral()}
	}
	c.truth.Anchor = ngram.Fit(settings.SeedPrior(), nil, ngram.Contrast{}, nil)
	a.fitSources()
	return a
}

func (*anchor) name() string { return "anchor" }

func (*anchor) usualWeight() float32 { return 1 }

// logits are those of the word model alone. It is for use within a step, when that has no patch.
func (a *anchor) logits(z []float32, f ngram.Features) {
	a.c.truth.Anchor.Weights.Sum(z, f.Rows, f.Scale())
}

func (a *anchor) share() scorer { return scorer{weights: a.c.truth.Anchor.View()} }

func (a *anchor) teach(l *labels) {
	t := &a.c.truth
	p := &a.c.params.Truth
	isOverfull := t.rows > p.MostRows+p.MostRows/4
	if base.IsTrainingDue(len(l.taught), t.Unfitted, len(t.Examples), p.MessageOneIn) || l.newcomerHasGrown || isOverfull {
		a.fit()
		return
	}
	t.Anchor.Learn(plain(l.taught), len(t.Examples), a.c.state.Fitted.Bias)
	for i, e := range l.taught {
		whole := l.examples[i].Whole()
		a.sources.addTo(e.Held, &a.reader, whole, text.Append(nil, whole))
	}
}

func (a *anchor) reteach(l *labels) {
	a.c.truth.trimTexts(a.c.params.Sources.MostTexts)
	if l.differ {
		a.fit()
	}
}

// learn notes the background, and trains on the true labels that have trickled in.
func (a *anchor) learn(s *step) {
	a.noteBackground(s.records)
	t := &a.c.truth
	hasGrown := t.Unfitted > 0 && a.c.params.Truth.StepOneIn*t.Unfitted >= len(t.Examples)
	hasMoreContrast := a.needsContrast() && len(a.c.state.Background) > 2*a.c.state.Contrasted
	canGainSources := t.Sources == nil && t.hasTexts()
	if hasGrown || hasMoreContrast || canGainSources {
		a.fit()
	}
}

func (a *anchor) noteBackground(records []learn.Prediction) {
	p := &a.c.params.Truth
	newcomers := a.c.standing.Newcomers()
	texts := a.c.state.Background
	for _, record := range records[max(0, len(records)-p.BackgroundPerStep):] {
		if !newcomers[record.Class] {
			start := slices.Clone(record.Doc[:min(len(record.Doc), p.BackgroundTokens)])
			texts = append(texts, cotrain.Excerpt{Key: text.Fingerprint(record.Text), Doc: start, Age: record.Age})
		}
	}
	a.c.state.Background = slices.Delete(texts, 0, max(0, len(texts)-p.BackgroundTexts))
}

// fit trains it from scratch.
func (a *anchor) fit() {
	t := &a.c.truth
	contrast := a.contrast()
	a.c.state.Contrasted = len(a.c.state.Background)
	t.trim(a.c.params.Truth.MostRows)
	hasSources := t.Sources != nil || t.hasTexts()
	t.trimTexts(a.c.params.Sources.MostTexts)
	prior := a.settings.SeedPrior()
	if !hasSources { // The word model then has to know sentiment itself.
		prior = a.settings.Prior()
	}
	a.completePrior(prior, contrast.Excluded)
	t.Anchor = ngram.Fit(prior, plain(t.Examples), contrast, rand.New(a.c.state.Random))
	t.Unfitted = 0
	a.c.standing.SetExamples(t.sizes)
	if hasSources {
		a.fitSources()
	}
	a.isNew = true
}

// needsContrast reports whether a newcomer has true labels.
func (a *anchor) needsContrast() bool {
	_, examples := a.c.truth.established(a.c.standing.Newcomers())
	return examples < len(a.c.truth.Examples)
}

// contrast has as much of the background as the established classes' true labels do not stand in for. Those are the better
// contrast, since any text of the background may be a newcomer's.
func (a *anchor) contrast() ngram.Contrast {
	contrast := ngram.Contrast{Excluded: a.c.standing.Newcomers()}
	if a.needsContrast() {
		texts := a.c.state.Background
		for _, e := range texts[int(a.c.reliance()*float32(len(texts))):] {
			contrast.Texts = append(contrast.Texts, a.c.featuresOf(e.Doc))
		}
	}
	return contrast
}

// completePrior adds the seed words that are kept from earlier settings, and the first examples of each newcomer. Training makes
// next to nothing of those where there are few others to set them against.
func (a *anchor) completePrior(prior *ngram.Prior, newcomers []bool) {
	for class, seeds := range a.c.standing.KeptSeeds {
		prior.AddSeeds(class, seeds)
	}
	for _, e := range a.c.truth.Examples {
		if size := a.c.truth.sizes[e.Class]; newcomers[e.Class] && size < base.FullSupport {
			prior.AddExample(&e.Example, 1/float32(size))
		}
	}
}

func (a *anchor) age() {
	b := &a.c.state.background
	for i := range b.Background {
		b.Background[i].Age++
	}
	b.Background = slices.DeleteFunc(b.Background, cotrain.Excerpt.HasExpired)
}

func (a *anchor) forget(f *forgetting) {
	b := &a.c.state.background
	keys := cotrain.PseudoKeys(f.forms)
	b.Background = slices.DeleteFunc(b.Background, func(e cotrain.Excerpt) bool { return slices.Contains(keys, e.Key) })

	t := &a.c.truth
	before := len(t.Examples)
	t.remove(f.keys)
	if len(t.Examples) < before {
		t.index()
		a.c.standing.SetExamples(t.sizes)
		a.fit()
	}
}

func (a *anchor) describe(stats *learn.Stats) { stats.Buffers["true"] = len(a.c.truth.Examples) }

func (a *anchor) save(parts map[string]any) {
	a.c.truth.Anchor.Merge()
	parts[truthPart] = &a.c.truth
}

func (a *anchor) load(decode learn.Decoder) error {
	loaded := truth{sizes: a.c.truth.sizes}
	if err := decode(truthPart, &loaded); err != nil {
		return err
	}
	a.c.truth = loaded
	a.c.truth.index()
	a.loadSources()
	return nil
}

func (a *anchor) inherit(h *heritage) error {
	if len(a.c.state.Background) == 0 {
		a.c.state.Background = h.pseudoLabels.NewestPseudoLabels(a.c.params.Truth.BackgroundTexts)
	}
	return nil
}
