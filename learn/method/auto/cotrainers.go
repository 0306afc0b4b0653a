package auto

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/cotrain"
	"labeltide/learn/text"
)

// coTrainers is SentiStream's lexicon and HAN as a component. They see the stream through word vectors, so their mistakes are
// not the student's. They are costly, so they vote and train in one step of a few, on a sample of its records.
type coTrainers struct {
	c       *common
	modules *cotrain.Modules
	state   coTrainerState
	sample  []learn.Prediction // with their votes; nil unless they have voted in this step
}

const coTrainersPart = "panel"

type coTrainerState struct {
	Steps     int                    `cbor:"Steps"`
	Untaught  []learn.Example        `cbor:"Untaught"`  // true labels wait until they next train, so that teaching is quick
	Agreement [cotrain.Votes]float32 `cbor:"Agreement"` // of each with the student, beyond chance
}

// pseudoLabels are the texts in the co-trainers' buffer.
type pseudoLabels interface {
	PseudoLabels() iter.Seq2[int, text.Doc]
	NewestPseudoLabels(n int) []cotrain.Excerpt
}

func newCoTrainers(c *common, settings base.Settings, env base.Env) *coTrainers {
	return &coTrainers{c: c, modules: cotrain.New(settings, env.Device, c.standing)}
}

// say is a module's weight: none up to a poor agreement, and rising from there.
func (ct *coTrainers) say(module int) float32 {
	p := &ct.c.params.CoTrainers
	return p.SayPerKappa * max(0, ct.state.Agreement[module]-p.LeastKappa)
}

func (ct *coTrainers) voteOn(s *step) {
	ct.sample = nil
	ct.state.Steps++
	if ct.state.Steps%ct.c.params.CoTrainers.Every != 0 {
		return
	}
	if len(ct.state.Untaught) > 0 {
		ct.modules.Add(ct.state.Untaught)
		ct.modules.LearnFresh(false)
		ct.state.Untaught = nil
	}
	ct.sample = ct.sampleOf(s.records)
	ct.modules.Voters().Vote(ct.sample)
	for module, before := range ct.state.Agreement {
		ct.state.Agreement[module] += (ct.kappa(module, s.records) - before) / 2
		say := ct.say(module)
		for i := range ct.sample {
			for class, score := range ct.sample[i].Vote(module) {
				s.guesses[i].Probs[class] += say * softLog(score)
			}
		}
	}
}

// sampleOf copies as many of the first records as the budget allows, with room for votes.
func (ct *coTrainers) sampleOf(records []learn.Prediction) (sample []learn.Prediction) {
	p := &ct.c.params.CoTrainers
	classes := len(ct.c.labels)
	for i, tokens := 0, 0; i < len(records) && tokens < p.Tokens; i++ {
		blank := learn.Answer{Scores: make([]float32, classes), Votes: make([]float32, cotrain.Votes*classes)}
		sample = append(sample, learn.Prediction{Input: records[i].Input, Answer: blank})
		tokens += len(records[i].Doc) + p.TokensPerText
	}
	return sample
}

// kappa is Cohen's, between a module and the student. A module that always says the same gets none.
func (ct *coTrainers) kappa(module int, records []learn.Prediction) float32 {
	moduleMix := make([]float32, len(ct.c.labels))
	studentMix := make([]float32, len(ct.c.labels))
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

// learn trains them on the sample that they voted on.
func (ct *coTrainers) learn(s *step) {
	if ct.sample == nil {
		return
	}
	classes := slices.Repeat([]int{learn.NoClass}, len(ct.sample))
	for i := range classes {
		if probs := s.guesses[i].Probs; learn.Lead(probs) > ct.c.params.Guesses.Sure {
			classes[i], _ = learn.Top(probs)
		}
	}
	confident := ct.modules.Adapt(ct.sample, classes, len(ct.sample)/2)
	ct.modules.UpdateLexicon(confident, ct.c.params.CoTrainers.Similarity)
	ct.sample = nil
}

func (ct *coTrainers) teach(l *labels) { ct.await(l.examples) }

func (ct *coTrainers) await(examples []learn.Example) {
	ct.state.Untaught = append(ct.state.Untaught, examples...)
	excess := len(ct.state.Untaught) - ct.c.params.CoTrainers.MostWaiting
	ct.state.Untaught = ct.state.Untaught[max(0, excess):]
}

func (ct *coTrainers) reteach(l *labels) {
	_, missing := ct.modules.Retain(l.examples)
	ct.state.Untaught = nil
	ct.await(missing)
}

func (ct *coTrainers) age() { ct.modules.Age() }

func (ct *coTrainers) forget(f *forgetting) {
	f.ownWords = ct.modules.Forget(f.forms)
	fingerprint := text.Fingerprint(f.forms[0].Text)
	ct.state.Untaught = slices.DeleteFunc(ct.state.Untaught, func(e learn.Example) bool {
		return text.Fingerprint(e.Text) == fingerprint
	})
}

func (ct *coTrainers) listWords(words []learn.Word) []learn.Word {
	return append(words, ct.modules.ListWords()...)
}

func (ct *coTrainers) describe(stats *learn.Stats) {
	own := ct.modules.Stats()
	stats.Vocabulary = own.Vocabulary
	stats.Lexicon = own.Lexicon
	maps.Copy(stats.Buffers, own.Buffers)
	for module, name := range cotrain.Names() {
		stats.Weights[name] = ct.say(module)
	}
}

func (ct *coTrainers) save(parts map[string]any) {
	ct.modules.Save(parts)
	parts[coTrainersPart] = &ct.state
}

func (ct *coTrainers) load(decode learn.Decoder) error {
	ct.state = coTrainerState{}
	return errors.Join(ct.modules.Load(decode), decode(coTrainersPart, &ct.state))
}

func (ct *coTrainers) inherit(h *heritage) error {
	if h.Has(coTrainersPart) {
		if err := h.Decode(coTrainersPart, &ct.state); err != nil {
			return err
		}
	}
	h.pseudoLabels = ct.modules
	return ct.modules.Inherit(h.Heritage)
}
