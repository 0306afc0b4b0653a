package method

import (
	"errors"
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
)

// A panel is auto's costly voters, the lexicon and the HAN. They see the stream through word vectors, so their mistakes
// are not the student's. They sit for one step in a few, on as many of its records as a budget of tokens allows.
type panel struct {
	*modules
	state struct {
		Steps     int             `cbor:"Steps"`
		Untaught  []learn.Example `cbor:"Untaught"`  // true labels wait for the next sitting, so that teaching is quick
		Agreement [2]float32      `cbor:"Agreement"` // of each voter with the student, beyond chance
	}
	sample []learn.Prediction
}

const sitEvery, sittingTokens = 4, 50_000

func newPanel(settings Settings, device kernels.Device, standing *standing) *panel {
	return &panel{modules: newModules(settings, device, standing)}
}

func (p *panel) teach(examples []learn.Example) {
	const most = 5000
	all := p.state.Untaught
	all = append(all, examples...)
	p.state.Untaught = all[max(0, len(all)-most):]
}

func (p *panel) reteach(truth []learn.Example) {
	_, missing := p.retain(truth)
	p.state.Untaught = nil
	p.teach(missing)
}

func (p *panel) inherit(h *learn.Heritage, keptSeeds [][]string) error {
	if h.Has("panel") {
		if err := h.Decode("panel", &p.state); err != nil {
			return err
		}
	}
	return p.modules.inherit(h, keptSeeds)
}

// weight is a voter's say: none up to a poor agreement, and rising from there.
func (p *panel) weight(voter int) float32 {
	return 3 * max(0, p.state.Agreement[voter]-0.3)
}

// vote adds the voters' say to the logits of a sample of the guesses.
func (p *panel) vote(records []learn.Prediction, guesses []ngram.Guess) {
	p.sample = nil
	if p.state.Steps++; p.state.Steps%sitEvery != 0 {
		return
	}
	if len(p.state.Untaught) > 0 {
		p.add(p.state.Untaught)
		p.learnFresh(false)
		p.state.Untaught = nil
	}
	k := p.classes
	for i, tokens := 0, 0; i < len(records) && tokens < sittingTokens; i++ {
		p.sample = append(p.sample, learn.Prediction{
			Text: records[i].Text, Target: records[i].Target, Doc: records[i].Doc, Age: records[i].Age, Scores: make([]float32, k), Votes: make([]float32, 2*k),
		})
		tokens += len(records[i].Doc) + 20 // what a text costs the HAN, however short
	}
	voters := p.voters()
	voters.vote(p.sample)
	for voter := range p.state.Agreement {
		p.state.Agreement[voter] += (p.kappa(voter, records) - p.state.Agreement[voter]) / 2
		weight := p.weight(voter)
		for i := range p.sample {
			for c, score := range p.sample[i].Vote(voter) {
				guesses[i].Probs[c] += weight * float32(math.Log(float64(score)+0.01))
			}
		}
	}
}

// kappa is Cohen's, between a voter and the student. A voter that always says the same gets none.
func (p *panel) kappa(voter int, records []learn.Prediction) float32 {
	theirs, ours, agreed, n := make([]float32, p.classes), make([]float32, p.classes), float32(0), float32(len(p.sample))
	for i := range p.sample {
		class, _ := learn.Top(p.sample[i].Vote(voter))
		theirs[class] += 1 / n
		if ours[records[i].Class] += 1 / n; class == records[i].Class {
			agreed += 1 / n
		}
	}
	chance := kernels.Dot(theirs, ours)
	return (agreed - chance) / max(0.01, 1-chance)
}

// learn trains the voters on the sample that they voted on.
func (p *panel) learn(guesses []ngram.Guess) {
	if p.sample == nil {
		return
	}
	classes := slices.Repeat([]int{learn.NoClass}, len(p.sample))
	for i := range p.sample {
		if v := voteOf(guesses[i].Probs); v.confidence > sure {
			classes[i] = v.class
		}
	}
	confident := p.adapt(p.sample, classes, len(p.sample)/2)
	p.lexicon.Update(confident, p.vectors, SentiStreamDefaults.Similarity)
	p.sample = nil
}

func (p *panel) stats() learn.Stats {
	stats := p.modules.stats()
	stats.Weights = map[string]float32{"lexicon": p.weight(0), "han": p.weight(1)}
	return stats
}

func (p *panel) save() map[string]any {
	parts := p.modules.save()
	parts["panel"] = &p.state
	return parts
}

func (p *panel) load(decode func(string, any) error) error {
	p.state.Untaught = nil
	return errors.Join(p.modules.load(decode), decode("panel", &p.state))
}
