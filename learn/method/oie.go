package method

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/prompt"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

// prompting is algorithm 2 of Chuang et al. (2023), and its baselines. An LLM answers, shown the examples of each class that
// lie nearest to that class's mean in a buffer.
type prompting struct {
	Settings
	env                    Env
	examples, pseudoLabels bool
	words                  *word2vec.Model // without an encoder
	model                  *prompted
	standing               *standing
	state                  struct {
		Buffer   fifo            `cbor:"Buffer"`
		Shown    []learn.Example `cbor:"Shown"`
		Typical  []learn.Example `cbor:"Typical"`
		Unchosen int             `cbor:"Unchosen"` // true labels since they were chosen
		Random   *rand.PCG       `cbor:"Random"`
	}
}

func newPrompting(examples, pseudoLabels bool) func(Settings, Env) (learn.Method, error) {
	return func(settings Settings, env Env) (learn.Method, error) {
		p := &prompting{Settings: settings, env: env, examples: examples, pseudoLabels: pseudoLabels, words: word2vec.New(word2vec.Defaults)}
		p.state.Random = rand.NewPCG(settings.Seed, 2)
		p.standing = newStanding(settings.worded(false), true)
		p.state.Buffer.index(len(settings.Labels))
		p.show(nil, nil)
		return p, nil
	}
}

func (s *Settings) prompter(llm prompt.LLM, examples []learn.Example) *prompt.Prompter {
	var labels []prompt.Label
	for _, name := range s.Labels {
		labels = append(labels, prompt.Label{Name: name, Description: s.Descriptions[name]})
	}
	return prompt.New(llm, s.Prompt, labels, examples)
}

// show keeps the model while its examples are the same, since a new one has to measure its leaning again.
func (p *prompting) show(examples, typical []learn.Example) {
	if p.model == nil || !slices.Equal(examples, p.state.Shown) || len(p.state.Typical) < len(typical) {
		prompter := p.prompter(p.env.LLM, examples)
		p.state.Shown, p.state.Typical, prompter.Typical = examples, typical, typical
		p.model = &prompted{teacher: learn.Teacher{Name: learn.ByLLM, Share: 1, Required: true, Consult: prompter.Advise}}
	}
}

// typicalTexts is how many show the LLM's leaning.
const typicalTexts = 24

// notice makes the first texts the typical ones, without their labels, where no buffer gives better.
func (p *prompting) notice(n int, text func(i int) learn.Example) {
	if len(p.state.Typical) == 0 && n >= typicalTexts {
		var texts fifo
		for i := range typicalTexts {
			e := text(i * n / typicalTexts)
			texts.add(learn.Example{Text: e.Text, Target: e.Target}, false)
		}
		p.show(p.state.Shown, examplesOf(texts.Entries))
	}
}

func (p *prompting) Model() learn.Model { return p.model }

func (p *prompting) NextStep() learn.StepLimits {
	limits := p.Steps.limits()
	if len(p.state.Typical) == 0 && p.Steps.Records > 0 {
		limits.Records = min(limits.Records, 2*typicalTexts)
	}
	return limits
}

func (p *prompting) Teach(examples []learn.Example) {
	if !p.examples {
		p.notice(len(examples), func(i int) learn.Example { return examples[i] })
		return
	}
	p.state.Buffer.teach(examples)
	p.standing.setExamples(p.state.Buffer.evidence())
	p.state.Unchosen += len(examples)
	const messageOneIn = 10
	if isTrainingDue(len(examples), p.state.Unchosen, p.state.Buffer.Taught, messageOneIn) {
		p.choose()
	}
}

// Damping is none without examples, since a name is then all the evidence that any label has.
func (p *prompting) Damping() learn.Damping {
	if !p.examples {
		return nil
	}
	return p.standing.damping()
}

func (p *prompting) Reteach(truth []learn.Example) {
	if !p.examples {
		p.Teach(truth)
		return
	}
	added, dropped := p.state.Buffer.reteach(truth)
	p.standing.setExamples(p.state.Buffer.evidence())
	p.trim()
	if added+dropped > 0 {
		p.chooseAnew()
	}
}

func (p *prompting) Inherit(h *learn.Heritage, truth []learn.Example) (err error) {
	if h.Has("word2vec") {
		p.words.State = word2vec.State{}
		if err := h.Decode("word2vec", &p.words.State); err != nil {
			return err
		}
		p.words.Restored()
	}
	if err := p.standing.inherit(h, truth); err != nil {
		return err
	}
	if !p.examples {
		return p.inheritTypical(h, truth)
	}
	if p.state.Buffer, err = inheritFIFO(h); err != nil {
		return err
	}
	if !p.pseudoLabels {
		p.state.Buffer.dropPseudo()
	}
	p.state.Buffer.reteach(truth)
	p.chooseAnew()
	if len(p.state.Typical) == 0 {
		return p.inheritTypical(h, truth)
	}
	return nil
}

// inheritTypical keeps the texts that show the LLM's leaning.
func (p *prompting) inheritTypical(h *learn.Heritage, truth []learn.Example) error {
	var old struct {
		Typical []learn.Example `cbor:"Typical"`
	}
	if h.Has("prompting") {
		if err := h.Decode("prompting", &old); err != nil {
			return err
		}
	}
	p.notice(len(old.Typical), func(i int) learn.Example { return old.Typical[i] })
	p.notice(len(truth), func(i int) learn.Example { return truth[i] })
	return nil
}

func (p *prompting) Step(records []learn.Prediction) []learn.Event {
	if p.pseudoLabels { // A text that it could not decide on shows nothing.
		p.state.Buffer.guess(slices.DeleteFunc(slices.Clone(records), func(r learn.Prediction) bool { return learn.Lead(r.Scores) == 0 }))
		p.standing.observe(len(records))
	}
	if p.pseudoLabels || p.state.Unchosen > 0 {
		p.choose()
	}
	p.notice(len(records), func(i int) learn.Example { return *records[i].Example() })
	return nil
}

func (p *prompting) trim() {
	const withoutLabels = 1000
	b := &p.state.Buffer
	b.trim(p.Steps.bound(cmp.Or(b.Taught, withoutLabels)))
}

// choose is equation 1. The classes take turns in the prompt.
func (p *prompting) choose() {
	p.trim()
	b := &p.state.Buffer
	if !p.embed(b.Entries) {
		return
	}
	byClass := make([][]*entry, len(p.Labels))
	for _, e := range b.Entries {
		byClass[e.Class] = append(byClass[e.Class], e)
	}
	for _, members := range slices.DeleteFunc(slices.Clone(byClass), func(members []*entry) bool { return members == nil }) {
		mean, nearness := make([]float32, len(members[0].vector)), map[*entry]float32{}
		for _, e := range members {
			kernels.AddScaled(mean, 1, e.vector)
		}
		for _, e := range members {
			nearness[e] = kernels.Dot(mean, e.vector)
		}
		slices.SortStableFunc(members, func(a, b *entry) int { return cmp.Compare(nearness[b], nearness[a]) })
	}
	// The typical texts have as many of each class, at even steps from its middle to its edge.
	var shown, typical []learn.Example
	for rank := range p.Prompt.Examples {
		for _, members := range byClass {
			if rank < len(members) {
				shown = append(shown, members[rank].Example)
			}
		}
	}
	each := max(1, typicalTexts/len(byClass))
	for _, members := range byClass {
		if members = members[min(len(members), p.Prompt.Examples):]; len(members) == 0 {
			typical = p.state.Typical
			break
		}
		for i := range each {
			typical = append(typical, members[(2*i+1)*len(members)/(2*each)].Example)
		}
	}
	p.state.Unchosen = 0
	p.show(shown, typical)
}

// embed gives each entry a vector of length 1, unless it is interrupted.
func (p *prompting) embed(entries []*entry) bool {
	if p.Encoder != "" {
		for chunk := range slices.Chunk(slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.vector != nil }), 256) {
			if p.env.Stopped() {
				return false
			}
			for i, x := range embed(p.env.Encoder, examplesOf(chunk), p.BERT.MaxTokens) {
				chunk[i].vector = slices.Clone(x)
			}
		}
		return true
	}
	p.words.Train(docsOf(entries), passesOver(p.words, len(entries)), func(text.Token) bool { return false }, p.state.Random)
	vectors := p.words.Vectors()
	for _, e := range entries {
		e.vector = make([]float32, vectors.Dim)
		for _, token := range e.tokens() {
			if id := vectors.ID(token); id != word2vec.Unknown && !token.Is(text.Stop) {
				kernels.AddScaled(e.vector, 1, vectors.Row(id))
			}
		}
		word2vec.Normalise(e.vector, 1)
	}
	return true
}

func (p *prompting) Stats() learn.Stats {
	stats := p.state.Buffer.stats()
	stats.Examples, stats.Vocabulary = p.state.Shown, p.words.Len()
	return stats
}

func (p *prompting) Save() map[string]any {
	return map[string]any{"prompting": &p.state, "word2vec": &p.words.State, standingPart: p.standing}
}

func (p *prompting) Load(decode func(string, any) error) error {
	p.state.Buffer, p.state.Shown, p.state.Typical, p.words.State, p.model = fifo{}, nil, nil, word2vec.State{}, nil
	err := errors.Join(decode("prompting", &p.state), decode("word2vec", &p.words.State))
	if err != nil {
		return err
	}
	p.words.Restored()
	b := &p.state.Buffer
	b.index(len(p.Labels))
	p.show(p.state.Shown, p.state.Typical)
	return p.standing.load(decode, b.evidence(), b.Guessed)
}

// prompted says what its LLM does.
type prompted struct {
	undecided
	teacher learn.Teacher
}

func (m *prompted) Teachers() []*learn.Teacher { return []*learn.Teacher{&m.teacher} }

func (m *prompted) Predict(batch []learn.Prediction) {
	m.undecided.Predict(batch)
	for i := range batch {
		if p := &batch[i]; len(p.Advice) == len(p.Scores) {
			copy(p.Scores, p.Advice)
		}
	}
}
