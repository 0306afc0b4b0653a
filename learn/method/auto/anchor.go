package auto

import (
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/method/cotrain"
	"labeltide/learn/ngram"
	"labeltide/learn/static"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

// The anchor is the voter that knows the true labels, the seed words and the built-in sentiment. No pseudo-label touches it.
// This file has its word model, and sources.go what is added to that.
type anchor struct {
	c         *core.Common
	settings  base.Settings
	names     []string          // by class: its description or name
	vectors   *static.Vectors   // or nil
	sentiment *sentimentClasses // or nil
	sources   *sources
	byNames   *subword.Model // knows only the labels' names; nil until it is needed
	reader    sourceReader
	isNew     bool // it has been trained from scratch since the blends were fitted
}

func newAnchor(c *core.Common, settings base.Settings, vectors *static.Vectors) *anchor {
	a := &anchor{c: c, settings: settings, names: settings.Names(), vectors: vectors}
	if negative, positive, isSentiment := settings.Polar(); isSentiment {
		a.sentiment = &sentimentClasses{negative: negative, positive: positive, neutral: settings.Neutral()}
	}
	c.Truth.Anchor = ngram.Fit(settings.SeedPrior(), nil, ngram.Contrast{}, nil)
	a.fitSources()
	return a
}

func (*anchor) Name() string { return "anchor" }

func (*anchor) UsualWeight() float32 { return 1 }

// logits are those of the word model alone. It is for use within a step, when that has no patch.
func (a *anchor) Logits(z []float32, f ngram.Features) {
	a.c.Truth.Anchor.Sum(z, f.Rows, f.Scale())
}

func (a *anchor) Share() core.Scorer { return core.Scorer{Weights: a.c.Truth.Anchor.View()} }

func (a *anchor) Teach(l *core.Labels) {
	t := &a.c.Truth
	p := &a.c.Params.Truth
	isOverfull := t.Rows > p.MostRows+p.MostRows/4
	if base.IsTrainingDue(len(l.Taught), t.Unfitted, len(t.Examples), p.MessageOneIn) || l.NewcomerHasGrown || isOverfull {
		a.fit()
		return
	}
	t.Anchor.Learn(core.Plain(l.Taught), len(t.Examples), a.c.State.Fitted.Bias)
	for i, e := range l.Taught {
		whole := l.Examples[i].Whole()
		a.sources.addTo(e.Held, &a.reader, &learn.Input{Text: whole, Doc: text.Append(nil, whole)})
	}
}

func (a *anchor) Reteach(l *core.Labels) {
	a.c.Truth.TrimTexts(a.c.Params.Sources.MostTexts)
	if l.Differ {
		a.fit()
	}
}

// learn notes the background, and trains on the true labels that have trickled in.
func (a *anchor) Learn(s *core.Step) {
	a.noteBackground(s.Records)
	a.noteLanguages(s.Records)
	t := &a.c.Truth
	hasGrown := t.Unfitted > 0 && a.c.Params.Truth.StepOneIn*t.Unfitted >= len(t.Examples)
	hasMoreContrast := a.needsContrast() && len(a.c.State.Background) > 2*a.c.State.Contrasted
	canGainSources := t.Sources == nil && t.HasTexts()
	if hasGrown || hasMoreContrast || canGainSources {
		a.fit()
	}
}

func (a *anchor) noteBackground(records []learn.Prediction) {
	p := &a.c.Params.Truth
	newcomers := a.c.Standing.Newcomers()
	texts := a.c.State.Background
	for _, record := range records[max(0, len(records)-p.BackgroundPerStep):] {
		if !newcomers[record.Class] {
			start := slices.Clone(record.Doc[:min(len(record.Doc), p.BackgroundTokens)])
			texts = append(texts, cotrain.Excerpt{Key: text.Fingerprint(record.Text), Doc: start, Age: record.Age})
		}
	}
	a.c.State.Background = slices.Delete(texts, 0, max(0, len(texts)-p.BackgroundTexts))
}

// fit trains it from scratch.
func (a *anchor) fit() {
	t := &a.c.Truth
	contrast := a.contrast()
	a.c.State.Contrasted = len(a.c.State.Background)
	t.Trim(a.c.Params.Truth.MostRows)
	hasSources := t.Sources != nil || t.HasTexts()
	t.TrimTexts(a.c.Params.Sources.MostTexts)
	prior := a.wordPrior(hasSources)
	if t.Foundation != nil {
		prior.Base = t.Foundation.Words.Dense()
	}
	a.completePrior(prior, contrast.Excluded)
	t.Anchor = ngram.Fit(prior, core.Plain(t.Trainable()), contrast, rand.New(a.c.State.Random))
	t.Unfitted = 0
	a.c.Standing.SetExamples(t.Sizes)
	if hasSources {
		a.fitSources()
	}
	a.isNew = true
}

func (a *anchor) wordPrior(hasSources bool) *ngram.Prior {
	if !hasSources { // The word model then has to know sentiment itself.
		return a.settings.Prior()
	}
	return a.settings.SeedPrior()
}

// needsContrast reports whether a newcomer has true labels.
func (a *anchor) needsContrast() bool {
	_, examples := a.c.Truth.Established(a.c.Standing.Newcomers())
	return examples < len(a.c.Truth.Examples)
}

// contrast has as much of the background as the established classes' true labels do not stand in for. Those are the better
// contrast, since any text of the background may be a newcomer's.
func (a *anchor) contrast() ngram.Contrast {
	contrast := ngram.Contrast{Excluded: a.c.Standing.Newcomers()}
	if a.needsContrast() {
		texts := a.c.State.Background
		for _, e := range texts[int(a.c.Reliance()*float32(len(texts))):] {
			contrast.Texts = append(contrast.Texts, a.c.FeaturesOf(e.Doc))
		}
	}
	return contrast
}

// completePrior adds the seed words that are kept from earlier settings, and the first examples of each newcomer. Training makes
// next to nothing of those where there are few others to set them against.
func (a *anchor) completePrior(prior *ngram.Prior, newcomers []bool) {
	for class, seeds := range a.c.Standing.KeptSeeds {
		prior.AddSeeds(class, seeds)
	}
	for _, e := range a.c.Truth.Examples {
		if size := a.c.Truth.Sizes[e.Class]; newcomers[e.Class] && size < base.FullSupport {
			prior.AddExample(&e.Example, 1/float32(size))
		}
	}
}

func (a *anchor) Age() {
	b := &a.c.State.Contrast
	for i := range b.Background {
		b.Background[i].Age++
	}
	b.Background = slices.DeleteFunc(b.Background, cotrain.Excerpt.HasExpired)
}

func (a *anchor) Forget(f *core.Forgetting) {
	b := &a.c.State.Contrast
	keys := cotrain.PseudoKeys(f.Forms)
	b.Background = slices.DeleteFunc(b.Background, func(e cotrain.Excerpt) bool { return slices.Contains(keys, e.Key) })

	t := &a.c.Truth
	before := len(t.Examples)
	t.Remove(f.Keys)
	if len(t.Examples) < before {
		t.Index()
		a.c.Standing.SetExamples(t.Sizes)
		a.fit()
	}
}

func (a *anchor) Describe(stats *learn.Stats) { stats.Buffers["true"] = len(a.c.Truth.Examples) }

func (a *anchor) Save(parts map[string]any) {
	a.c.Truth.Anchor.Merge()
	parts[core.TruthPart] = &a.c.Truth
}

func (a *anchor) Load(decode learn.Decoder) error {
	loaded := core.Truth{Sizes: a.c.Truth.Sizes}
	if err := decode(core.TruthPart, &loaded); err != nil {
		return err
	}
	a.c.Truth = loaded
	a.c.Truth.Index()
	a.loadSources()
	return nil
}

func (a *anchor) Inherit(h *core.Heritage) error {
	if len(a.c.State.Background) == 0 {
		a.c.State.Background = h.PseudoLabels.NewestPseudoLabels(a.c.Params.Truth.BackgroundTexts)
	}
	return nil
}
