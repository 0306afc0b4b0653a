package method

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
)

// An advisor is auto's LLM. It is believed as far as it agrees with the rest of the model on texts that it was given by
// chance and that the rest is sure of. Where nothing else knows what the labels mean, it is believed outright.
type advisor struct {
	teacher *learn.Teacher
	usual   blend
	state   struct {
		Heard   []heard   `cbor:"Heard"`
		Leaning []float32 `cbor:"Leaning"` // the mean of the logs of its recent scores
		Fitted  blend     `cbor:"Fitted"`  // Self is its weight
	}
}

type heard struct {
	Logs   []float32 `cbor:"Logs"`
	Class  int       `cbor:"Class"`
	Weight float32   `cbor:"Weight"`
}

func newAdvisor(settings Settings, env Env) *advisor {
	k := len(settings.Labels)
	a := &advisor{
		teacher: &learn.Teacher{
			Name: learn.ByLLM, Share: settings.LLMShare, MaxBytes: settings.Prompt.MaxBytes, Consult: settings.prompter(env.LLM, nil).Advise,
		},
		usual: blend{Anchor: 1, Bias: make([]float32, k), Sharpness: 1},
	}
	a.state.Leaning, a.state.Fitted = make([]float32, k), a.usual.toward(&a.usual, 0)
	return a
}

// learn takes a step's records. others gives a record's scores without the LLM and its lessons.
func (a *advisor) learn(records []learn.Prediction, others func(*learn.Prediction) []float32, mix []float32) {
	const kept, leaning = 500, 10 // The leaning starts as if this many texts had shown none.
	s, k, before := &a.state, len(mix), len(a.state.Heard)
	for i := range records {
		if p := &records[i]; p.Sampled && len(p.Advice) == k {
			scores, logs := others(p), make([]float32, k)
			class, _ := learn.Top(scores)
			addLogs(logs, 1, p.Advice)
			s.Heard = append(s.Heard, heard{logs, class, learn.Lead(scores)})
		}
	}
	if len(s.Heard) == before {
		return
	}
	s.Heard = slices.Delete(s.Heard, 0, max(0, len(s.Heard)-kept))
	clear(s.Leaning)
	for _, h := range s.Heard {
		kernels.AddScaled(s.Leaning, 1/float32(len(s.Heard)+leaning), h.Logs)
	}
	trials := make([]trial, len(s.Heard))
	for i, h := range s.Heard {
		trials[i] = trial{h.Class, h.Weight, make([]float32, k), make([]float32, k)}
		kernels.AddScaled(trials[i].self, studentScale, h.Logs)
		kernels.AddScaled(trials[i].self, -studentScale, s.Leaning)
	}
	s.Fitted.fit(trials, mix, &a.usual, 0, 30)
}

// An advisorView is an immutable copy of what is known of an LLM.
type advisorView struct {
	weight  float32
	leaning []float32
}

func (a *advisor) proved() float32 { return min(2, studentScale*a.state.Fitted.Self) }

// view takes how much the rest of the model knows, from 0 to 1. Without that, a lean cannot be told from a label's being
// common, so only half of it is taken away.
func (a *advisor) view(others float32) *advisorView {
	const outright = 1.5
	leaning := slices.Clone(a.state.Leaning)
	kernels.Scale(leaning, (1+others)/2)
	return &advisorView{others*a.proved() + (1-others)*outright, leaning}
}

// mix is that of its answers to the texts that it was given by chance.
func (a *advisor) mix(view *advisorView) []float32 {
	const sharper, even = 2, 10 // It starts as if this many texts had been of all labels alike.
	k, texts := len(view.leaning), float32(even+len(a.state.Heard))
	mix, z := slices.Repeat([]float32{even / texts / float32(k)}, k), make([]float32, k)
	for _, h := range a.state.Heard {
		for c := range z {
			z[c] = sharper * (h.Logs[c] - view.leaning[c])
		}
		kernels.Softmax(z)
		kernels.AddScaled(mix, 1/texts, z)
	}
	return mix
}

// heeds reports whether the LLM has a say in a prediction.
func (v *advisorView) heeds(p *learn.Prediction) bool {
	const least = 0.1
	return v != nil && len(p.Advice) == len(p.Scores) && v.weight > least
}

// addTo adds the LLM's say in a prediction to logits.
func (v *advisorView) addTo(z []float32, scale float32, p *learn.Prediction) {
	addLogs(z, scale*v.weight, p.Advice)
	kernels.AddScaled(z, -scale*v.weight, v.leaning)
}

func (v *advisorView) revise(p *learn.Prediction) {
	if v.heeds(p) {
		z := make([]float32, len(p.Scores))
		addLogs(z, 1, p.Scores)
		v.addTo(z, 1, p)
		kernels.Softmax(z)
		copy(p.Scores, z)
	}
}

func (a *advisor) inherit(h *learn.Heritage) error {
	s := &a.state
	if err := h.Decode("advisor", s); err != nil {
		return err
	}
	s.Heard = inheritClasses(s.Heard, h.Classes, func(h *heard) *int { return &h.Class })
	for i := range s.Heard {
		s.Heard[i].Logs = h.Classes.Mean(s.Heard[i].Logs)
	}
	s.Leaning = h.Classes.Mean(s.Leaning)
	s.Fitted.inherit(h.Classes)
	return nil
}
