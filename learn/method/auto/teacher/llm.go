package teacher

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
)

// An llmTeacher is believed as far as it agrees with the rest of the model on texts that it was given by chance and that the
// rest is sure of. Where nothing else knows what the labels mean, it is believed outright.
type llmTeacher struct {
	core.Idle
	c          *core.Common
	teacher    *learn.Teacher
	usual      core.Blend
	unaided    bool // for some label, only teachers and true labels say what it means
	hasEncoder bool
	state      llmState
}

const llmPart = "advisor"

type llmState struct {
	Heard   []heard    `cbor:"Heard"`
	Leaning []float32  `cbor:"Leaning"` // the mean of the logs of its recent scores
	Fitted  core.Blend `cbor:"Fitted"`  // Its first input is always zero, and the second is the LLM's.
}

// heard is its answer to one text, and what the rest of the model made of that text.
type heard struct {
	Logs   []float32 `cbor:"Logs"`
	Class  int       `cbor:"Class"`
	Weight float32   `cbor:"Weight"`
}

// NewLLM returns a teacher that has proved nothing yet.
func NewLLM(c *core.Common, settings base.Settings, env base.Env) core.Teacher {
	classes := len(settings.Labels)
	alone := settings
	alone.LLM = ""
	alone.Encoder = ""
	t := &llmTeacher{c: c, unaided: slices.Contains(core.Worded(&alone), false), hasEncoder: settings.Encoder != ""}
	t.teacher = &learn.Teacher{
		Name: learn.ByLLM, Share: settings.LLMShare, MaxBytes: settings.Prompt.MaxBytes, Consult: settings.Prompter(env.LLM, nil).Advise,
	}
	t.usual = core.Blend{Weights: []float32{1, 0}, Bias: make([]float32, classes), Sharpness: 1}
	t.state = llmState{Leaning: make([]float32, classes), Fitted: t.usual.Clone()}
	return t
}

func (t *llmTeacher) Consultant() *learn.Teacher { return t.teacher }

// Learn judges it on the step's random texts.
func (t *llmTeacher) Learn(s *core.Step) {
	p := &t.c.Params.LLM
	before := len(t.state.Heard)
	for i := range s.Records {
		if record := &s.Records[i]; record.Sampled && len(record.Advice) == len(s.Mix) {
			t.state.Heard = append(t.state.Heard, hear(record, s))
		}
	}
	if len(t.state.Heard) == before {
		return
	}
	t.state.Heard = slices.Delete(t.state.Heard, 0, max(0, len(t.state.Heard)-p.MostHeard))

	clear(t.state.Leaning)
	for _, h := range t.state.Heard {
		kernels.AddScaled(t.state.Leaning, 1/float32(len(t.state.Heard)+p.LeaningStart), h.Logs)
	}
	trials := make([]core.Trial, len(t.state.Heard))
	for i, h := range t.state.Heard {
		inputs := make([]float32, 2*len(s.Mix))
		own := inputs[len(s.Mix):]
		kernels.AddScaled(own, p.Scale, h.Logs)
		kernels.AddScaled(own, -p.Scale, t.state.Leaning)
		trials[i] = core.Trial{Class: h.Class, Weight: h.Weight, Inputs: inputs}
	}
	t.state.Fitted.Fit(&t.c.Params.Fit, core.Fitting{Trials: trials, Mix: s.Mix, Usual: &t.usual, Steps: t.c.Params.Fit.LongSteps})
}

// hear sets the LLM's answer beside the scores that a record has without it and without its lessons.
func hear(record *learn.Prediction, s *core.Step) heard {
	unadvised := learn.Prediction{Evidence: record.Evidence}
	unadvised.Advice = nil
	unadvised.Scores = make([]float32, len(record.Scores))
	s.Student.Scores(unadvised.Scores, record.Votes)
	s.Teachers.Revise(&unadvised)

	h := heard{Logs: make([]float32, len(record.Scores)), Weight: learn.Lead(unadvised.Scores)}
	h.Class, _ = learn.Top(unadvised.Scores)
	core.AddLogs(h.Logs, 1, record.Advice)
	return h
}

// proved is the weight that it has earned.
func (t *llmTeacher) proved() float32 {
	p := &t.c.Params.LLM
	return min(p.MostWeight, p.Scale*t.state.Fitted.Weights[1])
}

// knowledge is how much the model knows without the LLM, from 0 to 1. The encoder's reading of the labels' names is weak, and
// serves only to tell whether the LLM knows anything at all.
func (t *llmTeacher) knowledge() float32 {
	if !t.unaided {
		return 1
	}
	p := &t.c.Params.LLM
	known := min(1, float32(len(t.c.Truth.Examples))/float32(p.KnownLabels*len(t.c.Labels)))
	if t.hasEncoder {
		return max(known, 1-t.proved()/p.UsefulWeight)
	}
	return known
}

func (t *llmTeacher) weight() float32 {
	knowledge := t.knowledge()
	return knowledge*t.proved() + (1-knowledge)*t.c.Params.LLM.OutrightWeight
}

// leaning is what is taken off its logs. Where the model knows nothing, a leaning cannot be told from a label's being common,
// so it is only half of that.
func (t *llmTeacher) leaning() []float32 {
	leaning := slices.Clone(t.state.Leaning)
	kernels.Scale(leaning, (1+t.knowledge())/2)
	return leaning
}

// Mix is that of its answers to the texts that it was given by chance, where the model does not know enough without it.
func (t *llmTeacher) Mix() []float32 {
	if t.knowledge() >= 1 {
		return nil
	}
	p := &t.c.Params.LLM
	leaning := t.leaning()
	classes := len(leaning)
	texts := float32(p.MixStart + len(t.state.Heard))
	mix := slices.Repeat([]float32{float32(p.MixStart) / texts / float32(classes)}, classes)
	z := make([]float32, classes)
	for _, h := range t.state.Heard {
		for class := range z {
			z[class] = p.MixSharpness * (h.Logs[class] - leaning[class])
		}
		kernels.Softmax(z)
		kernels.AddScaled(mix, 1/texts, z)
	}
	return mix
}

// It is not judged on true labels, which it has not been asked about.
func (*llmTeacher) Refit([]*core.Taught, []core.Trial, int) {}

func (*llmTeacher) Settle([]float32) {}

func (t *llmTeacher) Describe(stats *learn.Stats) { stats.Weights[learn.ByLLM] = t.weight() }

func (t *llmTeacher) Save(parts map[string]any) { parts[llmPart] = &t.state }

func (t *llmTeacher) Load(decode learn.Decoder) error {
	var loaded llmState
	if err := decode(llmPart, &loaded); err != nil {
		return err
	}
	t.state = loaded
	return nil
}

func (t *llmTeacher) Inherit(h *core.Heritage) error {
	if !h.SameLLM || !h.Has(llmPart) {
		return nil
	}
	if err := t.Load(h.Decode); err != nil {
		return err
	}
	s := &t.state
	s.Heard = learn.Reclass(s.Heard, h.Classes, func(answer *heard) *int { return &answer.Class })
	for i := range s.Heard {
		s.Heard[i].Logs = h.Classes.Mean(s.Heard[i].Logs)
	}
	s.Leaning = h.Classes.Mean(s.Leaning)
	s.Fitted.Inherit(h.Classes)
	return nil
}

func (t *llmTeacher) View() core.TeacherView {
	weight := t.weight()
	return &llmView{weight: weight, counts: weight > t.c.Params.LLM.LeastWeight, leaning: t.leaning()}
}

type llmView struct {
	weight  float32
	counts  bool
	leaning []float32
}

func (v *llmView) HasSay(p *learn.Prediction) bool { return v.counts && len(p.Advice) == len(p.Scores) }

func (v *llmView) Advise(z []float32, scale float32, p *learn.Prediction) {
	if v.HasSay(p) {
		core.AddLogs(z, scale*v.weight, p.Advice)
		kernels.AddScaled(z, -scale*v.weight, v.leaning)
	}
}

func (v *llmView) Revise(p *learn.Prediction) {
	if !v.HasSay(p) {
		return
	}
	z := make([]float32, len(p.Scores))
	core.AddLogs(z, 1, p.Scores)
	v.Advise(z, 1, p)
	kernels.Softmax(z)
	copy(p.Scores, z)
}
