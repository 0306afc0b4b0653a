// Package oie is algorithm 2 of Chuang et al. (2023), and its baselines. An LLM answers, shown the examples of each class that
// lie nearest to that class's mean in a buffer.
package oie

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/prompt"
	"labeltide/learn/word2vec"
)

// A Variant says what the prompt's examples are chosen from.
type Variant struct{ TrueLabels, PseudoLabels bool }

// The paper's variants.
var (
	Online         = Variant{TrueLabels: true, PseudoLabels: true}
	TrueLabelsOnly = Variant{TrueLabels: true}
	ZeroShot       = Variant{}
)

type prompting struct {
	base.Settings
	Variant
	env      base.Env
	words    *word2vec.Model // for embeddings, without an encoder
	standing *base.Standing
	state    state
	model    *model
}

type state struct {
	Buffer   fifo.Buffer     `cbor:"Buffer"`
	Shown    []learn.Example `cbor:"Shown"`    // in the prompt
	Typical  []learn.Example `cbor:"Typical"`  // the LLM's leaning is measured on them
	Unchosen int             `cbor:"Unchosen"` // true labels since those were chosen
	Random   *rand.PCG       `cbor:"Random"`
}

// New returns the method.
func (v Variant) New(settings base.Settings, env base.Env) (learn.Method, error) {
	p := &prompting{Settings: settings, Variant: v, env: env, words: word2vec.New(word2vec.Defaults)}
	p.standing = base.NewStanding(settings.Worded(), true)
	p.state.Random = rand.NewPCG(settings.Seed, 2)
	p.state.Buffer.Index(len(settings.Labels))
	p.setPrompt(nil, nil)
	return p, nil
}

// setPrompt makes a new model.
func (p *prompting) setPrompt(shown, typical []learn.Example) {
	p.state.Shown = shown
	p.state.Typical = typical
	prompter := p.Prompter(p.env.LLM, shown)
	prompter.Typical = typical
	p.model = &model{teacher: learn.Teacher{Name: learn.ByLLM, Share: 1, Required: true, Consult: prompter.Advise}}
}

// updatePrompt keeps the model while its examples are the same, since a new one has to measure its leaning again.
func (p *prompting) updatePrompt(shown, typical []learn.Example) {
	if !slices.Equal(shown, p.state.Shown) || len(p.state.Typical) < len(typical) {
		p.setPrompt(shown, typical)
	}
}

func (p *prompting) Model() learn.Model { return p.model }

// Damping is nil without examples, since a name is then all the evidence that any label has.
func (p *prompting) Damping() learn.Damping {
	if !p.TrueLabels {
		return nil
	}
	return p.standing.Damping()
}

func (p *prompting) NextStep() learn.StepLimits {
	limits := p.Steps.Limits()
	if len(p.state.Typical) == 0 && p.Steps.Records > 0 {
		limits.Records = min(limits.Records, 2*typicalTexts)
	}
	return limits
}

func (p *prompting) Step(records []learn.Prediction) []learn.Event {
	if p.PseudoLabels {
		showsNothing := func(r learn.Prediction) bool { return r.Undecided != "" || learn.Lead(r.Scores) == 0 }
		p.state.Buffer.Guess(slices.DeleteFunc(slices.Clone(records), showsNothing))
		p.standing.Observe(len(records))
	}
	if p.PseudoLabels || p.state.Unchosen > 0 {
		p.choose()
	}
	texts := make([]learn.Example, len(records))
	for i := range records {
		texts[i] = *records[i].Example()
	}
	p.offerTypical(texts)
	return nil
}

func (p *prompting) Teach(examples []learn.Example) {
	if !p.TrueLabels {
		p.offerTypical(examples)
		return
	}
	const messageOneIn = 10
	b := &p.state.Buffer
	b.Teach(examples)
	p.standing.SetExamples(b.Evidence())
	p.state.Unchosen += len(examples)
	if base.IsTrainingDue(len(examples), p.state.Unchosen, b.Taught, messageOneIn) {
		p.choose()
	}
}

func (p *prompting) Reteach(truth []learn.Example) {
	if !p.TrueLabels {
		p.offerTypical(truth)
		return
	}
	added, dropped := p.state.Buffer.Reteach(truth)
	p.standing.SetExamples(p.state.Buffer.Evidence())
	p.trim()
	if added+dropped > 0 {
		p.chooseAnew()
	}
}

func (p *prompting) trim() {
	const withoutLabels = 1000
	b := &p.state.Buffer
	b.Trim(p.Steps.BufferOr(cmp.Or(b.Taught, withoutLabels)))
}

func (p *prompting) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if err := p.standing.Inherit(h, truth); err != nil {
		return err
	}
	if h.Has(word2vec.Part) {
		if err := p.words.Load(h.Decode); err != nil {
			return err
		}
	}
	if p.TrueLabels {
		buffer, err := fifo.Inherit(h)
		if err != nil {
			return err
		}
		if !p.PseudoLabels {
			buffer.DropPseudo()
		}
		buffer.Reteach(truth)
		p.state.Buffer = buffer
		p.chooseAnew()
	}
	if h.Has(fifo.PromptingPart) {
		var old state
		if err := h.Decode(fifo.PromptingPart, &old); err != nil {
			return err
		}
		p.offerTypical(old.Typical)
	}
	p.offerTypical(truth)
	return nil
}

func (p *prompting) Age() {
	p.state.Buffer.Age()
	p.chooseAnew()
}

func (p *prompting) Forget(forms []learn.Example) {
	p.state.Buffer.Forget(forms)
	p.standing.SetExamples(p.state.Buffer.Evidence())
	p.chooseAnew()
}

func (p *prompting) Stats() learn.Stats {
	stats := p.state.Buffer.Stats()
	stats.Examples = p.state.Shown
	stats.Vocabulary = p.words.Len()
	return stats
}

func (p *prompting) Save() map[string]any {
	parts := map[string]any{fifo.PromptingPart: &p.state, base.StandingPart: p.standing}
	p.words.Save(parts)
	return parts
}

func (p *prompting) Load(decode learn.Decoder) error {
	var loaded state
	if err := errors.Join(decode(fifo.PromptingPart, &loaded), p.words.Load(decode)); err != nil {
		return err
	}
	p.state = loaded
	b := &p.state.Buffer
	b.Index(len(p.Labels))
	p.setPrompt(loaded.Shown, loaded.Typical)
	return p.standing.Load(decode, b.Evidence(), b.Guessed)
}

// A model says what its LLM does.
type model struct {
	base.Undecided
	teacher learn.Teacher
}

func (m *model) Teachers() []*learn.Teacher { return []*learn.Teacher{&m.teacher} }

func (m *model) Predict(batch []learn.Prediction) {
	m.Undecided.Predict(batch)
	for i := range batch {
		p := &batch[i]
		if len(p.Advice) == len(p.Scores) {
			copy(p.Scores, p.Advice)
		} else {
			p.Undecided = prompt.NoAnswer
		}
	}
}

// Sharpness leaves the LLM's scores as they are.
func (*prompting) Sharpness() float32 { return 1 }
