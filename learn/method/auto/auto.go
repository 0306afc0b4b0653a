// Package auto is the default method. A linear student over hashed words and pairs of words answers. Its logits are a blend of
// voters: an anchor, from true labels and a prior, and weights that are self-trained on the stream. Costlier components shape
// the pseudo-labels, and teachers revise some of the answers.
//
// Read core/component.go for what a component and a teacher are, and then step.go. core/params.go has every tuned number.
package auto

import (
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/classmix"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/auto/teacher"
	"labeltide/learn/method/base"
	"labeltide/learn/ngram"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

type auto struct {
	c          *core.Common
	teachers   []core.Teacher   // the cheapest first
	components []core.Component // the teachers and then the others, in the order in which they learn
	// These are among the components. The guard needs them by name.
	anchor  *anchor
	self    *selfTrained
	lessons *lessons

	hasFairStart bool
	extractors   *ngram.Extractors
	words        []learn.Word // for Stats; nil when they may have changed
}

// New returns the method with its default parameters.
func New(settings base.Settings, env base.Env) (learn.Method, error) {
	return NewWith(settings, env, core.DefaultParams()), nil
}

// NewWith returns it with others.
func NewWith(settings base.Settings, env base.Env, params core.Params) learn.Method {
	c := core.NewCommon(settings, params)
	if settings.Encoder == "" {
		env.Vectors = nil
	}
	a := &auto{
		c: c, hasFairStart: hasFairStart(&settings), extractors: ngram.NewExtractors(c.Space),
		anchor: newAnchor(c, settings, env.Vectors), self: newSelfTrained(c, settings, env.Cores), lessons: newLessons(c, env.Vectors),
	}
	if settings.Encoder != "" && settings.BERT.MaxTokens > 0 {
		a.teachers = append(a.teachers, teacher.NewEncoder(c, settings, env))
	}
	if settings.LLM != "" {
		a.teachers = append(a.teachers, teacher.NewLLM(c, settings, env))
	}
	for _, t := range a.teachers {
		a.components = append(a.components, t)
	}
	a.components = append(a.components, newCoTrainers(c, settings, env), a.self, a.lessons, a.anchor)
	c.Voters = []core.Voter{core.AnchorVote: a.anchor, core.SelfVote: a.self}

	c.Usual = core.Blend{Bias: make([]float32, len(c.Labels)), Sharpness: params.Answers.Sharpness}
	a.setUsualWeights()
	if neutral := settings.Neutral(); neutral != learn.NoClass {
		c.Usual.Bias[neutral] = params.Answers.NeutralBias
	}
	a.startBlendAnew()
	return a
}

func (a *auto) setUsualWeights() {
	a.c.Usual.Weights = make([]float32, len(a.c.Voters))
	for i, v := range a.c.Voters {
		a.c.Usual.Weights[i] = v.UsualWeight()
	}
}

// startBlendAnew forgets what was fitted to the self-trained weights.
func (a *auto) startBlendAnew() {
	a.c.State.Fitted = a.c.Usual.Clone()
	a.refit(a.c.Held(), a.c.Params.Fit.LongSteps)
}

// refit fits the blends to true labels, and returns those as trials.
func (a *auto) refit(held []*core.Taught, steps int) []core.Trial {
	if a.c.RestsOnWithheld() {
		return a.c.TrialsOf(held)
	}
	trials := a.c.TrialsOf(held)
	p := &a.c.Params.Fit
	a.c.State.Fitted.Fit(p, core.Fitting{Trials: trials, Mix: a.c.TrueMix(), Usual: &a.c.Usual, Commonness: p.Commonness, Steps: steps})
	for _, t := range a.teachers {
		t.Refit(held, trials, steps)
	}
	return trials
}

// followAnchor fits the blends again if the anchor has been trained from scratch.
func (a *auto) followAnchor() {
	if a.anchor.isNew {
		a.anchor.isNew = false
		a.setUsualWeights()
		a.refit(a.c.Held(), a.c.Params.Fit.LongSteps)
	}
}

func (a *auto) teacherViews() (views core.TeacherViews) {
	for _, t := range a.teachers {
		views = append(views, t.View())
	}
	return views
}

func (a *auto) Model() learn.Model {
	unadapted := a.c.Usual.Toward(&a.c.State.Fitted, a.c.Enough(a.c.Params.Truth.HalfTrusted))
	s := &student{
		space: a.c.Space, extractors: a.extractors, sources: a.anchor.serving(), blend: a.c.Blend(), unadapted: unadapted.AnchorOnly(),
		correction: a.lessons.correction(), views: a.teacherViews(), damping: a.c.Standing.Damping(), known: a.c.Truth.Known,
	}
	s.restrained = s.blend
	s.restrained.Sharpness *= 1 - a.c.State.Restraint
	for _, v := range a.c.Voters {
		s.voters = append(s.voters, v.Share())
	}
	for _, t := range a.teachers {
		s.teachers = append(s.teachers, t.Consultant())
	}
	return s
}

// Damping is nil, since the student damps its scores before a true label overrides them.
func (*auto) Damping() learn.Damping { return nil }

// Sharpness is 1, since the blend has its own.
func (*auto) Sharpness() float32 { return 1 }

// read leaves out blank texts, and all but the last example of a text.
func (a *auto) read(examples []learn.Example) *core.Labels {
	isBlank := func(e learn.Example) bool { return strings.TrimSpace(e.Text) == "" }
	examples, keys := learn.Distinct(slices.DeleteFunc(slices.Clone(examples), isBlank), (*learn.Example).Key)
	l := &core.Labels{Examples: examples, Taught: make([]*core.Taught, len(examples))}
	var doc text.Doc
	for i, e := range examples {
		doc = text.Append(doc[:0], e.Whole())
		l.Taught[i] = &core.Taught{
			Example:  ngram.Example{Features: a.c.FeaturesOf(doc), Class: e.Class},
			TextKeys: core.TextKeys{Exact: keys[i], Loose: doc.Key()},
			At:       a.c.State.Offered,
			Text:     strings.Clone(subword.Clip(e.Whole())),
		}
	}
	return l
}

func (a *auto) Teach(examples []learn.Example) {
	l := a.read(examples)
	before := slices.Clone(a.c.Truth.Sizes)
	a.c.Truth.Add(l.Taught)
	a.c.Standing.SetExamples(a.c.Truth.Sizes)
	l.NewcomerHasGrown = a.c.Standing.NewcomerHasGrown(before)
	for _, c := range a.components {
		c.Teach(l)
	}
	a.followAnchor()
}

func (a *auto) Reteach(truth []learn.Example) { a.reteach(a.read(truth)) }

func (a *auto) reteach(l *core.Labels) {
	l.Differ = a.c.Truth.Replace(l.Taught) || l.IsInherited
	a.c.Standing.SetExamples(a.c.Truth.Sizes)
	for _, c := range a.components {
		c.Reteach(l)
	}
	a.followAnchor()
	if l.Differ {
		for _, t := range a.teachers {
			t.Settle(a.expectedMix(nil))
		}
	}
	a.words = nil
}

func (a *auto) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if err := a.c.Standing.Inherit(h, truth); err != nil {
		return err
	}
	if h.Has(core.StatePart) {
		if err := errors.Join(h.Decode(core.StatePart, &a.c.State), a.c.Truth.Inherit(h)); err != nil {
			return err
		}
		a.c.State.Fitted.Inherit(h.Classes)
		a.c.State.Mix = classmix.Estimate{}
	}
	copy(a.c.Truth.Sizes, a.c.Standing.Examples) // The mix of classes goes by the true labels that are about to be taught.
	own := &core.Heritage{Heritage: h, LongRun: func() []float32 { return a.expectedMix(nil) }}
	for _, c := range a.components {
		if err := c.Inherit(own); err != nil {
			return err
		}
	}
	l := a.read(truth)
	l.IsInherited = true
	a.reteach(l)
	return nil
}

func (a *auto) Age() {
	for _, c := range a.components {
		c.Age()
	}
}

func (a *auto) Forget(forms []learn.Example) {
	f := &core.Forgetting{Forms: forms, Keys: core.KeysOf(a.read(forms).Taught)}
	for _, c := range a.components {
		c.Forget(f)
	}
	a.followAnchor()
	a.words = nil
}

func (a *auto) Stats() learn.Stats {
	stats := learn.Stats{
		Offered: a.c.State.Offered, Accepted: a.c.State.Accepted, Buffers: map[string]int{}, Weights: map[string]float32{},
		Thresholds: slices.Repeat([]float32{a.c.Params.Guesses.Sure}, len(a.c.Labels)),
	}
	for i, weight := range a.c.Blend().Weights {
		stats.Weights[a.c.Voters[i].Name()] = weight
	}
	for _, c := range a.components {
		c.Describe(&stats)
	}
	if a.words == nil {
		for c := range each[core.WordLister](a.components) {
			a.words = c.ListWords(a.words)
		}
	}
	stats.Words = a.words
	return stats
}

func (a *auto) Save() map[string]any {
	parts := map[string]any{core.StatePart: &a.c.State, base.StandingPart: a.c.Standing}
	for _, c := range a.components {
		c.Save(parts)
	}
	return parts
}

func (a *auto) Load(decode learn.Decoder) error {
	a.words = nil
	a.c.State = core.State{Random: new(rand.PCG)}
	if err := decode(core.StatePart, &a.c.State); err != nil {
		return err
	}
	for _, c := range a.components {
		if err := c.Load(decode); err != nil {
			return err
		}
	}
	a.setUsualWeights()
	return a.c.Standing.Load(decode, a.c.Truth.Sizes, a.c.State.Offered)
}

// each yields the components that have an ability.
func each[T any](components []core.Component) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, c := range components {
			if able, is := c.(T); is && !yield(able) {
				return
			}
		}
	}
}
