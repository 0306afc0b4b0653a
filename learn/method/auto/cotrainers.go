package auto

import (
	"errors"
	"maps"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/method/cotrain"
	"labeltide/learn/text"
)

// coTrainers is SentiStream's lexicon and HAN as a component. They see the stream through word vectors, so their mistakes are
// not the student's. They are costly, so they vote and train in one step of a few, on a sample of its records.
type coTrainers struct {
	c        *core.Common
	settings base.Settings
	device   kernels.Device
	modules  *cotrain.Modules
	state    coTrainerState
	sample   []learn.Prediction // with their votes; nil unless they have voted in this step
}

const coTrainersPart = "panel"

type coTrainerState struct {
	Steps     int                    `cbor:"Steps"`
	Untaught  []learn.Example        `cbor:"Untaught"`  // true labels wait until they next train, so that teaching is quick
	Agreement [cotrain.Votes]float32 `cbor:"Agreement"` // of each with the student, beyond chance
}

func newCoTrainers(c *core.Common, settings base.Settings, env base.Env) *coTrainers {
	return &coTrainers{c: c, settings: settings, device: env.Device, modules: cotrain.New(settings, env.Device, c.Standing)}
}

// say is a module's weight: none up to a poor agreement, and rising from there.
func (ct *coTrainers) say(module int) float32 {
	p := &ct.c.Params.CoTrainers
	return p.SayPerKappa * max(0, ct.state.Agreement[module]-p.LeastKappa)
}

func (ct *coTrainers) isDue() bool {
	p := &ct.c.Params.CoTrainers
	every := p.Every
	if ct.state.Steps <= p.EarlySteps || len(ct.state.Untaught) > 0 {
		every = p.EarlyEvery
	}
	return ct.state.Steps%every == 0
}

func (ct *coTrainers) VoteOn(s *core.Step) {
	ct.sample = nil
	ct.state.Steps++
	if !ct.isDue() {
		return
	}
	if len(ct.state.Untaught) > 0 {
		ct.modules.Add(ct.state.Untaught)
		ct.modules.LearnFresh(false)
		ct.state.Untaught = nil
	}
	ct.sample = ct.sampleOf(s.Records)
	ct.modules.Voters().Vote(ct.sample)
	for module, before := range ct.state.Agreement {
		ct.state.Agreement[module] += (ct.kappa(module, s.Records) - before) / 2
		say := ct.say(module)
		for i := range ct.sample {
			for class, score := range ct.sample[i].Vote(module) {
				s.Guesses[i].Probs[class] += say * core.SoftLog(score)
			}
		}
	}
}

// sampleOf copies as many of the first records as the budget allows, with room for votes.
func (ct *coTrainers) sampleOf(records []learn.Prediction) (sample []learn.Prediction) {
	p := &ct.c.Params.CoTrainers
	classes := len(ct.c.Labels)
	for i, tokens := 0, 0; i < len(records) && tokens < p.Tokens; i++ {
		blank := learn.Answer{Scores: make([]float32, classes), Votes: make([]float32, cotrain.Votes*classes)}
		sample = append(sample, learn.Prediction{Input: records[i].Input, Answer: blank})
		tokens += len(records[i].Doc) + p.TokensPerText
	}
	return sample
}

// kappa is Cohen's, between a module and the student. A module that always says the same gets none.
func (ct *coTrainers) kappa(module int, records []learn.Prediction) float32 {
	moduleMix := make([]float32, len(ct.c.Labels))
	studentMix := make([]float32, len(ct.c.Labels))
	each := 1 / float32(len(ct.sample))
	var agreed float32
	for i := range ct.sample {
		class, _ := learn.Top(ct.sample[i].Vote(module))
		moduleMix[class] += each
		studentMix[records[i].Class] += each
		if class == records[i].Class {
			agreed += each
		}
	}
	chance := kernels.Dot(moduleMix, studentMix)
	return (agreed - chance) / max(0.01, 1-chance)
}

// Learn trains them on the sample that they voted on.
func (ct *coTrainers) Learn(s *core.Step) {
	if ct.sample == nil {
		return
	}
	classes := slices.Repeat([]int{learn.NoClass}, len(ct.sample))
	for i := range classes {
		if probs := s.Guesses[i].Probs; learn.Lead(probs) > ct.c.Params.Guesses.Sure {
			classes[i], _ = learn.Top(probs)
		}
	}
	confident := ct.modules.Adapt(ct.sample, classes, len(ct.sample)/2)
	ct.modules.UpdateLexicon(confident, ct.c.Params.CoTrainers.Similarity)
	ct.sample = nil
}

func (ct *coTrainers) Teach(l *core.Labels) { ct.await(l.Examples) }

func (ct *coTrainers) await(examples []learn.Example) {
	ct.state.Untaught = append(ct.state.Untaught, examples...)
	excess := len(ct.state.Untaught) - ct.c.Params.CoTrainers.MostWaiting
	ct.state.Untaught = ct.state.Untaught[max(0, excess):]
}

func (ct *coTrainers) Reteach(l *core.Labels) {
	_, missing := ct.modules.Retain(l.Examples)
	ct.state.Untaught = nil
	ct.await(missing)
}

func (ct *coTrainers) Age() { ct.modules.Age() }

func (ct *coTrainers) Forget(f *core.Forgetting) {
	f.OwnWords = ct.modules.Forget(f.Forms)
	fingerprint := text.Fingerprint(f.Forms[0].Text)
	ct.state.Untaught = slices.DeleteFunc(ct.state.Untaught, func(e learn.Example) bool {
		return text.Fingerprint(e.Text) == fingerprint
	})
}

func (ct *coTrainers) ListWords(words []learn.Word) []learn.Word {
	return append(words, ct.modules.ListWords()...)
}

func (ct *coTrainers) Describe(stats *learn.Stats) {
	own := ct.modules.Stats()
	stats.Vocabulary = own.Vocabulary
	stats.Lexicon = own.Lexicon
	maps.Copy(stats.Buffers, own.Buffers)
	for module, name := range cotrain.Names() {
		stats.Weights[name] = ct.say(module)
	}
}

func (ct *coTrainers) Save(parts map[string]any) {
	ct.modules.Save(parts)
	parts[coTrainersPart] = &ct.state
}

func (ct *coTrainers) Load(decode learn.Decoder) error {
	ct.state = coTrainerState{}
	return errors.Join(ct.modules.Load(decode), decode(coTrainersPart, &ct.state))
}

func (ct *coTrainers) Inherit(h *core.Heritage) error {
	if h.Has(coTrainersPart) {
		if err := h.Decode(coTrainersPart, &ct.state); err != nil {
			return err
		}
	}
	h.PseudoLabels = ct.modules
	return ct.modules.Inherit(h.Heritage)
}
