// Package multilabel is the method auto where a text may have any number of labels. Each label has a logistic regression of its
// own on each source: words and runs of characters, static vectors, and the encoder's embedding. A stack, which is fitted to
// held-out true labels, turns their logits into calibrated scores and sets each label's threshold. The student also learns the
// answers that teachers had a hand in. It does not train on its own.
//
// Read model.go for how a text is scored, and then fit.go. params.go has every tuned number.
package multilabel

import (
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/prompt"
	"labeltide/learn/text"
)

type method struct {
	params    Params
	settings  base.Settings
	env       base.Env
	head      ownHead
	seeds     seeds
	teachers  []*learn.Teacher
	prompters []*prompt.Prompter // by class, if there is an LLM
	names     []*example         // each label's name, description and seed words, as an example of it

	truth base.Truth
	state state
	model *model // nil when it has changed
}

// The parts of a checkpoint.
const (
	truthPart = "verdicts"
	statePart = "multi-label"
)

type state struct {
	Fitted  *fitted `cbor:"Fitted"`
	Offered uint64  `cbor:"Offered"` // records
	Lessons lessons `cbor:"Lessons"`
}

// New returns the method with its default parameters.
func New(settings base.Settings, env base.Env) (learn.Method, error) {
	return NewWith(settings, env, DefaultParams()), nil
}

// NewWith returns it with others.
func NewWith(settings base.Settings, env base.Env, params Params) learn.Method {
	if settings.Encoder == "" {
		env.Vectors = nil
	}
	m := &method{params: params, settings: settings, env: env, seeds: newSeeds(settings.Seeds(), params.SeedLogit)}
	m.truth = base.NewTruth(&settings, env, min(params.MostLabels, params.MostVerdicts/len(settings.Labels)))
	m.head = newOwnHead(&settings, env)
	m.names = m.nameExamples()
	if settings.ReadsTexts() {
		m.teachers = append(m.teachers, env.EncoderTeacher(&settings, params.MostUnread))
	}
	if settings.LLM != "" {
		m.prompters = newPrompters(&settings, env.LLM)
	}
	m.fit()
	return m
}

func (m *method) classes() int { return len(m.settings.Labels) }

func (m *method) Model() learn.Model {
	if m.model == nil {
		m.model = m.state.Fitted.serving(m.env.Vectors)
		m.model.head = m.head
		m.model.seeds = m.seeds
		m.model.llm = m.params.LLM
		m.model.known = m.truth.Known()
		m.model.teachers = m.teachers
		if m.settings.LLM != "" {
			m.model.teachers = append(slices.Clone(m.teachers), llmTeacher(&m.settings, m.prompters, m.model))
		}
	}
	return m.model
}

// Damping is nil, since a label's own share of the examples is part of its score.
func (*method) Damping() learn.Damping { return nil }

// Sharpness is 1, since the stack is calibrated.
func (*method) Sharpness() float32 { return 1 }

func (m *method) Teach(examples []learn.Example) {
	m.truth.Add(examples)
	m.model = nil
	if m.truth.IsFitDue(m.params.FitOneIn, m.params.FitGrowth) {
		m.fit()
	}
}

func (m *method) Reteach(truth []learn.Example) {
	if m.truth.Replace(truth) {
		m.state.Lessons = lessons{} // The teachers had learned from what no longer holds.
		m.fit()
	}
}

func (m *method) Inherit(h *learn.Heritage, truth []learn.Example) error {
	if h.Has(statePart) {
		var old state
		if err := h.Decode(statePart, &old); err != nil {
			return err
		}
		m.state.Offered = old.Offered
		m.state.Lessons = old.Lessons.inherited(h.Classes)
	}
	if err := m.truth.Inherit(h, truthPart); err != nil {
		return err
	}
	m.truth.Replace(truth)
	m.fit()
	return nil
}

func (m *method) NextStep() learn.StepLimits { return m.params.Steps.After(m.state.Offered) }

func (m *method) Step(records []learn.Prediction) []learn.Event {
	m.state.Offered += uint64(len(records))
	m.noteLessons(records)
	if m.state.Lessons.isFitDue(&m.params.Lessons) {
		return m.fitGuarded()
	}
	return nil
}

// Age also learns the true labels that have trickled in, so that none waits for ever.
func (m *method) Age() {
	m.state.Lessons.age()
	if m.truth.Unfitted > 0 {
		m.fit()
	}
}

func (m *method) Forget(forms []learn.Example) {
	fingerprint := text.Fingerprint(forms[0].Text)
	hadLesson := m.state.Lessons.forget(fingerprint)
	if m.truth.Forget(fingerprint) || hadLesson {
		m.fit()
	}
}

// ShedTexts implements learn.TextShedder. The model can then only answer.
func (m *method) ShedTexts() {
	m.truth.Shed()
	m.state.Lessons = lessons{}
	m.model = nil
}

func (m *method) Stats() learn.Stats {
	f := m.state.Fitted
	stats := learn.Stats{
		Offered: m.state.Offered, Accepted: m.state.Lessons.Taken,
		Buffers: map[string]int{"true": len(m.truth.Examples), "lessons": len(m.state.Lessons.Texts)},
		Weights: map[string]float32{"words": f.Student.Weights[wordSource]},
	}
	if f.Vectors != nil {
		stats.Weights["vectors"] = f.Student.Weights[vectorSource]
	}
	if f.Encoder != nil {
		stats.Weights[learn.ByEncoder] = f.Taught.Weights[encoderSource]
	}
	return stats
}

// Trials implements learn.Validator.
func (m *method) Trials() ([]learn.Trial, int) { return m.state.Fitted.Trials, m.state.Fitted.Tried }

// AsTried implements learn.Validator.
func (*method) AsTried() func(*learn.Prediction, int) float32 { return learn.OwnConfidence }

func (m *method) Save() map[string]any {
	return map[string]any{statePart: &m.state, truthPart: &m.truth.Judged}
}

func (m *method) Load(decode learn.Decoder) error {
	m.state = state{}
	m.model = nil
	if err := decode(statePart, &m.state); err != nil {
		return err
	}
	return m.truth.Load(decode, truthPart)
}
