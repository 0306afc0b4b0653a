package cotrain

import (
	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/lexicon"
	"labeltide/learn/text"
)

// The modules' places among a prediction's votes.
const (
	LexiconVote = iota
	HANVote
	Votes
)

// Names returns the modules' names, in that order.
func Names() []string { return []string{"lexicon", "han"} }

// Voters is an immutable copy of the modules.
type Voters struct {
	lexicon *lexicon.Classifier
	han     *han.Reader // nil until the HAN has been trained
	dim     int
	damping learn.Damping
}

// Voters returns a copy of the modules as they are now.
func (m *Modules) Voters() *Voters {
	v := &Voters{lexicon: m.lexicon.Classifier(m.words.Vectors), dim: m.words.Vectors.Dim, damping: m.Damping()}
	if m.han.Steps() > 0 {
		v.han = m.words.Reader(m.han.Net())
	}
	return v
}

// Vote sets each prediction's votes, which must be zeros.
func (v *Voters) Vote(batch []learn.Prediction) {
	if len(batch) == 0 {
		return
	}
	if v.han != nil {
		v.han.Predict(batch, func(p *learn.Prediction) []float32 { return p.Vote(HANVote) })
	}
	scratch := make([]float32, v.dim+len(batch[0].Scores))
	for i := range batch {
		p := &batch[i]
		v.lexicon.Score(p.Vote(LexiconVote), p.Doc, scratch)
		if v.han == nil {
			kernels.Softmax(p.Vote(HANVote))
		}
		v.damping.Apply(p.Vote(LexiconVote))
		v.damping.Apply(p.Vote(HANVote))
	}
}

// Weigh speaks for the lexicon. The HAN's attention says where it looked, but not what it concluded there.
func (v *Voters) Weigh(weights []float32, doc text.Doc, class int) {
	v.lexicon.Weigh(weights, doc, class)
}
