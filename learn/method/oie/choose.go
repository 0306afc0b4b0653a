package oie

import (
	"cmp"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

// typicalTexts is how many show the LLM's leaning.
const typicalTexts = 24

// offerTypical makes some of these texts the typical ones, without their labels, if there are none yet.
func (p *prompting) offerTypical(texts []learn.Example) {
	if len(p.state.Typical) > 0 || len(texts) < typicalTexts {
		return
	}
	typical := make([]learn.Example, typicalTexts)
	for i := range typical {
		e := texts[i*len(texts)/typicalTexts]
		typical[i] = fifo.Copy(learn.Example{Text: e.Text, Target: e.Target})
	}
	p.setPrompt(p.state.Shown, typical)
}

// chooseAnew leaves no text in the prompt, or among the typical ones, that has left the buffer.
func (p *prompting) chooseAnew() {
	p.setPrompt(nil, nil)
	if len(p.state.Buffer.Entries) > 0 {
		p.choose()
	}
}

// choose is equation 1. The classes take turns in the prompt.
func (p *prompting) choose() {
	p.trim()
	entries := p.state.Buffer.Entries
	if p.Encoder == "" {
		p.embedByWords(entries)
	} else if !p.embedByEncoder(entries) {
		return
	}
	byClass := make([][]*fifo.Entry, len(p.Labels))
	for _, e := range entries {
		byClass[e.Class] = append(byClass[e.Class], e)
	}
	for _, members := range byClass {
		sortNearestFirst(members)
	}
	var shown []learn.Example
	for rank := range p.Prompt.Examples {
		for _, members := range byClass {
			if rank < len(members) {
				shown = append(shown, members[rank].Example)
			}
		}
	}
	p.state.Unchosen = 0
	p.updatePrompt(shown, p.typicalOf(byClass))
}

// sortNearestFirst sorts entries by their cosine to their mean.
func sortNearestFirst(members []*fifo.Entry) {
	if len(members) == 0 {
		return
	}
	mean := make([]float32, len(members[0].Vector))
	for _, e := range members {
		kernels.AddScaled(mean, 1, e.Vector)
	}
	nearness := map[*fifo.Entry]float32{}
	for _, e := range members {
		nearness[e] = kernels.Dot(mean, e.Vector)
	}
	slices.SortStableFunc(members, func(a, b *fifo.Entry) int { return cmp.Compare(nearness[b], nearness[a]) })
}

// typicalOf takes as many texts of each class, at even steps from its middle to its edge. If a class has none beyond those that
// are shown, the present typical texts stay.
func (p *prompting) typicalOf(byClass [][]*fifo.Entry) (typical []learn.Example) {
	each := max(1, typicalTexts/len(byClass))
	for _, members := range byClass {
		if len(members) <= p.Prompt.Examples {
			return p.state.Typical
		}
		unshown := members[p.Prompt.Examples:]
		for i := range each {
			typical = append(typical, unshown[(2*i+1)*len(unshown)/(2*each)].Example)
		}
	}
	return typical
}

// embedByEncoder gives each entry a vector of length 1. It reports false if it was interrupted.
func (p *prompting) embedByEncoder(entries []*fifo.Entry) bool {
	unread := slices.DeleteFunc(slices.Clone(entries), func(e *fifo.Entry) bool { return e.Vector != nil })
	for chunk := range slices.Chunk(unread, base.EmbedChunk) {
		if p.env.Stopped() {
			return false
		}
		for i, x := range p.env.Embed(fifo.Examples(chunk), p.BERT.MaxTokens) {
			chunk[i].Vector = slices.Clone(x)
		}
	}
	return true
}

// embedByWords trains the word vectors on the entries, and gives each the direction of its words' mean.
func (p *prompting) embedByWords(entries []*fifo.Entry) {
	nonePinned := func(text.Token) bool { return false }
	p.words.Train(fifo.Docs(entries), p.words.Passes(len(entries)), nonePinned, p.state.Random)
	vectors := p.words.Vectors()
	for _, e := range entries {
		e.Vector = make([]float32, vectors.Dim)
		for _, token := range e.Tokens() {
			if id := vectors.ID(token); id != word2vec.Unknown && !token.Is(text.Stop) {
				kernels.AddScaled(e.Vector, 1, vectors.Row(id))
			}
		}
		word2vec.Normalise(e.Vector, 1)
	}
}
