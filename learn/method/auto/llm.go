package auto

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/base"
)

// An llmTeacher is believed as far as it agrees with the rest of the model on texts that it was given by chance and that the
// rest is sure of. Where nothing else knows what the labels mean, it is believed outright.
type llmTeacher struct {
	idle
	c          *common
	teacher    *learn.Teacher
	usual      blend
	unaided    bool // for some label, only teachers and true labels say what it means
	hasEncoder bool
	state      llmState
}

const llmPart = "advisor"

type llmState struct {
	Heard   []heard   `cbor:"Heard"`
	Leaning []float32 `cbor:"Leaning"` // the mean of the logs of its recent scores
	Fitted  blend     `cbor:"Fitted"`  // Its first input is always zero, and the second is the LLM's.
}

// heard is its answer to one text, and what the rest of the model made of that text.
type heard struct {
	Logs   []float32 `cbor:"Logs"`
	Class  int       `cbor:"Class"`
	Weight float32   `cbor:"Weight"`
}

func newLLMTeacher(c *common, settings base.Settings, env base.Env) *llmTeacher {
	classes := len(settings.Labels)
	alone := settings
	alone.LLM = ""
	alone.Encoder = ""
	t := &llmTeacher{c: c, unaided: slices.Contains(worded(&alone), false), hasEncoder: settings.Encoder != ""}
	t.teacher = &learn.Teacher{
		Name: learn.ByLLM, Share: settings.LLMShare, MaxBytes: settings.Prompt.MaxBytes, Consult: settings.Prompter(env.LLM, nil).Advise,
	}
	t.usual = blend{Weights: []float32{1, 0}, Bias: make([]float32, classes), Sharpness: 1}
	t.state = llmState{Leaning: make([]float32, classes), Fitted: t.usual.clone()}
	return t
}

func (t *llmTeacher) consultant() *learn.Teacher { return t.teacher }

// learn judges it on the step's random texts.
func (t *llmTeacher) learn(s *step) {
	p := &t.c.params.LLM
	before := len(t.state.Heard)
	for i := range s.records {
		if record := &s.records[i]; record.Sampled && len(record.Advice) == len(s.mix) {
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
	trials := make([]trial, len(t.state.Heard))
	for i, h := range t.state.Heard {
		inputs := make([]float32, 2*len(s.mix))
		own := inputs[len(s.mix):]
		kernels.AddScaled(own, p.Scale, h.Logs)
		kernels.AddScaled(own, -p.Scale, t.state.Leaning)
		trials[i] = trial{h.Class, h.Weight, inputs}
	}
	t.state.Fitted.fit(&t.c.params.Fit, fitting{trials: trials, mix: s.mix, usual: &t.usual, steps: t.c.params.Fit.LongSteps})
}

// hear sets the LLM's answer beside the scores that a record has without it and without its lessons.
func hear(record *learn.Prediction, s *step) heard {
	unadvised := learn.Prediction{Evidence: record.Evidence}
	unadvised.Advice = nil
	unadvised.Scores = make([]float32, len(record.Scores))
	s.student.scores(unadvised.Scores, record.Votes)
	s.teachers.revise(&unadvised)

	h := heard{Logs: make([]float32, len(record.Scores)), Weight: learn.Lead(unadvised.Scores)}
	h.Class, _ = learn.Top(unadvised.Scores)
	addLogs(h.Logs, 1, record.Advice)
	return h
}

// proved is the weight that it has earned.
func (t *llmTeacher) proved() float32 {
	p := &t.c.params.LLM
	return min(p.MostWeight, p.Scale*t.state.Fitted.Weights[1])
}

// knowledge is how much the model knows without the LLM, from 0 to 1. The encoder's reading of the labels' names is weak, and
// serves only to tell whether the LLM knows anything at all.
func (t *llmTeacher) knowledge() float32 {
	if !t.unaided {
		return 1
	}
	p := &t.c.params.LLM
	known := min(1, float32(len(t.c.truth.Examples))/float32(p.KnownLabels*len(t.c.labels)))
	if t.hasEncoder {
		return max(known, 1-t.proved()/p.UsefulWeight)
	}
	return known
}

func (t *llmTeacher) weight() float32 {
	knowledge := t.knowledge()
	return knowledge*t.proved() + (1-knowledge)*t.c.params.LLM.OutrightWeight
}

// leaning is what is taken off its logs. Where the model knows nothing, a leaning cannot be told from a label's being common,
// so it is only half of that.
func (t *llmTeacher) leaning() []float32 {
	leaning := slices.Clone(t.state.Leaning)
	kernels.Scale(leaning, (1+t.knowledge())/2)
	return leaning
}

// mix is that of its answers to the texts that it was given by chance, where the model does not know enough without it.
func (t *llmTeacher) mix() []float32 {
	if t.knowledge() >= 1 {
		return nil
	}
	p := &t.c.params.LLM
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
func (*llmTeacher) refit([]*taught, []trial, int) {}

func (*llmTeacher) settle([]float32) {}

func (t *llmTeacher) describe(stats *learn.Stats) { stats.Weights[learn.ByLLM] = t.weight() }

func (t *llmTeacher) save(parts map[string]any) { parts[llmPart] = &t.state }

func (t *llmTeacher) load(decode learn.Decoder) error {
	var loaded llmState
	if err := decode(llmPart, &loaded); err != nil {
		return err
	}
	t.state = loaded
	return nil
}

func (t *llmTeacher) inherit(h *heritage) error {
	if !h.SameLLM || !h.Has(llmPart) {
		return nil
	}
	if err := t.load(h.Decode); err != nil {
		return err
	}
	s := &t.state
	s.Heard = learn.Reclass(s.Heard, h.Classes, func(answer *heard) *int { return &answer.Class })
	for i := range s.Heard {
		s.Heard[i].Logs = h.Classes.Mean(s.Heard[i].Logs)
	}
	s.Leaning = h.Classes.Mean(s.Leaning)
	s.Fitted.inherit(h.Classes)
	return nil
}

func (t *llmTeacher) view() teacherView {
	weight := t.weight()
	return &llmView{weight: weight, counts: weight > t.c.params.LLM.LeastWeight, leaning: t.leaning()}
}

type llmView struct {
	weight  float32
	counts  bool
	leaning []float32
}

func (v *llmView) hasSay(p *learn.Prediction) bool { return v.counts && len(p.Advice) == len(p.Scores) }

func (v *llmView) advise(z []float32, scale float32, p *learn.Prediction) {
	if v.hasSay(p) {
		addLogs(z, scale*v.weight, p.Advice)
		kernels.AddScaled(z, -scale*v.weight, v.leaning)
	}
}

func (v *llmView) revise(p *learn.Prediction) {
	if !v.hasSay(p) {
		return
	}
	z := make([]float32, len(p.Scores))
	addLogs(z, 1, p.Scores)
	v.advise(z, 1, p)
	kernels.Softmax(z)
	copy(p.Scores, z)
}
