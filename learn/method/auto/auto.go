// Package auto is the default method. A linear student over hashed words and pairs of words answers. Its logits are a blend of
// voters: an anchor, from true labels and a prior, and weights that are self-trained on the stream. Costlier components shape
// the pseudo-labels, and teachers revise some of the answers.
//
// Read component.go for what a component and a teacher are, and then step.go. params.go has every tuned number.
package auto

import (
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/ngram"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

type auto struct {
	*common
	teachers   []teacher   // the cheapest first
	components []component // the teachers and then the others, in the order in which they learn
	// These are among the components. The guard needs them by name.
	anchor  *anchor
	self    *selfTrained
	lessons *lessons

	extractors *ngram.Extractors
	words      []learn.Word // for Stats; nil when they may have changed
}

// New returns the method with its default parameters.
func New(settings base.Settings, env base.Env) (learn.Method, error) {
	return NewWith(settings, env, DefaultParams()), nil
}

// NewWith returns it with others.
func NewWith(settings base.Settings, env base.Env, params Params) learn.Method {
	c := newCommon(settings, params)
	a := &auto{
		common: c, extractors: ngram.NewExtractors(c.space),
		anchor: newAnchor(c, settings, env), self: newSelfTrained(c, settings), lessons: newLessons(c),
	}
	if settings.Encoder != "" && settings.BERT.MaxTokens > 0 {
		a.teachers = append(a.teachers, newEncoderTeacher(c, settings, env))
	}
	if settings.LLM != "" {
		a.teachers = append(a.teachers, newLLMTeacher(c, settings, env))
	}
	for _, t := range a.teachers {
		a.components = append(a.components, t)
	}
	a.components = append(a.components, newCoTrainers(c, settings, env), a.self, a.lessons, a.anchor)
	c.voters = []voter{anchorVote: a.anchor, selfVote: a.self}

	c.usual = blend{Bias: make([]float32, len(c.labels)), Sharpness: params.Answers.Sharpness}
	a.setUsualWeights()
	if neutral := settings.Neutral(); neutral != learn.NoClass {
		c.usual.Bias[neutral] = params.Answers.NeutralBias
	}
	a.startBlendAnew()
	return a
}

func (a *auto) setUsualWeights() {
	a.usual.Weights = make([]float32, len(a.voters))
	for i, v := range a.voters {
		a.usual.Weights[i] = v.usualWeight()
	}
}

// startBlendAnew forgets what was fitted to the self-trained weights.
func (a *auto) startBlendAnew() {
	a.state.Fitted = a.usual.clone()
	a.state.ClassMix = classMix{Recent: a.trueMix(), Usual: a.trueMix(), Estimate: a.state.ClassMix.Estimate}
	a.refit(a.held(), a.params.Fit.LongSteps)
}

// refit fits the blends to true labels, and returns those as trials.
func (a *auto) refit(held []*taught, steps int) []trial {
	trials := a.trialsOf(held)
	a.state.Fitted.fit(&a.params.Fit, fitting{trials, a.trueMix(), &a.usual, a.params.Fit.Commonness, steps})
	for _, t := range a.teachers {
		t.refit(held, trials, steps)
	}
	return trials
}

// followAnchor fits the blends again if the anchor has been trained from scratch.
func (a *auto) followAnchor() {
	if a.anchor.isNew {
		a.anchor.isNew = false
		a.setUsualWeights()
		a.refit(a.held(), a.params.Fit.LongSteps)
	}
}

func (a *auto) teacherViews() (views teacherViews) {
	for _, t := range a.teachers {
		views = append(views, t.view())
	}
	return views
}

func (a *auto) Model() learn.Model {
	unadapted := a.usual.toward(&a.state.Fitted, a.enough(a.params.Truth.HalfTrusted))
	s := &student{
		space: a.space, extractors: a.extractors, sources: a.anchor.serving(), blend: a.blend(), unadapted: unadapted.anchorOnly(),
		views: a.teacherViews(), damping: a.standing.Damping(), known: a.truth.known,
	}
	for _, v := range a.voters {
		s.voters = append(s.voters, v.share())
	}
	for c := range each[corrector](a.components) {
		if correction, hasLearned := c.correction(); hasLearned {
			s.corrections = append(s.corrections, correction)
		}
	}
	for _, t := range a.teachers {
		s.teachers = append(s.teachers, t.consultant())
	}
	return s
}

// Damping is nil, since the student damps its scores before a true label overrides them.
func (*auto) Damping() learn.Damping { return nil }

// Sharpness is 1, since the blend has its own.
func (*auto) Sharpness() float32 { return 1 }

// read leaves out blank texts, and all but the last example of a text.
func (a *auto) read(examples []learn.Example) *labels {
	isBlank := func(e learn.Example) bool { return strings.TrimSpace(e.Text) == "" }
	examples, keys := learn.Distinct(slices.DeleteFunc(slices.Clone(examples), isBlank), (*learn.Example).Key)
	l := &labels{examples: examples, taught: make([]*taught, len(examples))}
	var doc text.Doc
	for i, e := range examples {
		doc = text.Append(doc[:0], e.Whole())
		l.taught[i] = &taught{
			Example:  ngram.Example{Features: a.featuresOf(doc), Class: e.Class},
			textKeys: textKeys{Exact: keys[i], Loose: doc.Key()},
			At:       a.state.Offered,
			Text:     strings.Clone(subword.Clip(e.Whole())),
		}
	}
	return l
}

func (a *auto) Teach(examples []learn.Example) {
	l := a.read(examples)
	before := slices.Clone(a.truth.sizes)
	a.truth.add(l.taught)
	a.standing.SetExamples(a.truth.sizes)
	l.newcomerHasGrown = a.standing.NewcomerHasGrown(before)
	for _, c := range a.components {
		c.teach(l)
	}
	a.followAnchor()
}

func (a *auto) Reteach(truth []learn.Example) { a.reteach(a.read(truth)) }

func (a *auto) reteach(l *labels) {
	l.differ = a.truth.replace(l.taught) || l.isInherited
	a.standing.SetExamples(a.truth.sizes)
	for _, c := range a.components {
		c.reteach(l)
	}
	a.followAnchor()
	if l.differ {
		for _, t := range a.teachers {
			t.settle(a.expectedMix(nil))
		}
	}
	a.words = nil
}

func (a *auto) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if err := a.standing.Inherit(h, truth); err != nil {
		return err
	}
	if h.Has(statePart) {
		if err := errors.Join(h.Decode(statePart, &a.state), a.truth.inherit(h)); err != nil {
			return err
		}
		a.state.Fitted.inherit(h.Classes)
		a.state.ClassMix.inherit(h.Classes)
	}
	copy(a.truth.sizes, a.standing.Examples) // The mix of classes goes by the true labels that are about to be taught.
	own := &heritage{Heritage: h, longRun: func() []float32 { return a.expectedMix(nil) }}
	for _, c := range a.components {
		if err := c.inherit(own); err != nil {
			return err
		}
	}
	l := a.read(truth)
	l.isInherited = true
	a.reteach(l)
	return nil
}

func (a *auto) Age() {
	for _, c := range a.components {
		c.age()
	}
}

func (a *auto) Forget(forms []learn.Example) {
	f := &forgetting{forms: forms, keys: keysOf(a.read(forms).taught)}
	for _, c := range a.components {
		c.forget(f)
	}
	a.followAnchor()
	a.words = nil
}

func (a *auto) Stats() learn.Stats {
	stats := learn.Stats{
		Offered: a.state.Offered, Accepted: a.state.Accepted, Buffers: map[string]int{}, Weights: map[string]float32{},
		Thresholds: slices.Repeat([]float32{a.params.Guesses.Sure}, len(a.labels)),
	}
	for i, weight := range a.blend().Weights {
		stats.Weights[a.voters[i].name()] = weight
	}
	for _, c := range a.components {
		c.describe(&stats)
	}
	if a.words == nil {
		for c := range each[wordLister](a.components) {
			a.words = c.listWords(a.words)
		}
	}
	stats.Words = a.words
	return stats
}

func (a *auto) Save() map[string]any {
	parts := map[string]any{statePart: &a.state, base.StandingPart: a.standing}
	for _, c := range a.components {
		c.save(parts)
	}
	return parts
}

func (a *auto) Load(decode learn.Decoder) error {
	a.words = nil
	a.state = state{Random: new(rand.PCG)}
	if err := decode(statePart, &a.state); err != nil {
		return err
	}
	for _, c := range a.components {
		if err := c.load(decode); err != nil {
			return err
		}
	}
	a.setUsualWeights()
	return a.standing.Load(decode, a.truth.sizes, a.state.Offered)
}

// each yields the components that have an ability.
func each[T any](components []component) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, c := range components {
			if able, is := c.(T); is && !yield(able) {
				return
			}
		}
	}
}
