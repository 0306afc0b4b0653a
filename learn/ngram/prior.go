package ngram

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jonreiter/govader/data"

	"labeltide/learn/text"
)

// A Prior is what is known of words before any label.
type Prior struct {
	Base Table // the weights that the rest is added to, or nil

	space Space
	terms []term
}

type term struct {
	row    uint32
	class  int
	weight float32
}

// NewPrior returns one that knows nothing.
func NewPrior(space Space) *Prior { return &Prior{space: space} }

// Clone returns a copy that can be added to.
func (p *Prior) Clone() *Prior {
	return &Prior{Base: p.Base, space: p.space, terms: slices.Clip(p.terms)}
}

func (p *Prior) add(token text.Token, class int, weight, negated float32) {
	p.terms = append(p.terms,
		term{p.space.unigram(token.Bare()), class, weight}, term{p.space.unigram(token.Bare() | text.InNegation), class, negated})
}

// AddSeeds makes words, or phrases, strong signs of a class.
func (p *Prior) AddSeeds(class int, phrases []string) {
	const weight = 10
	for _, phrase := range phrases {
		doc := text.Append(nil, phrase)
		if len(doc) == 1 {
			p.add(doc[0], class, weight, -weight/2)
		}
		for i := 1; i < len(doc); i++ {
			p.terms = append(p.terms, term{p.space.bigram(doc[i-1], doc[i]), class, weight / float32(len(doc)-1)})
		}
	}
}

// AddExample makes the content of a text a sign of a class, as if it were a phrase of seed words. share scales it down.
func (p *Prior) AddExample(e *Example, share float32) {
	const mostEach, inAll = 10, 30
	for _, row := range e.Rows[:e.Content] {
		p.terms = append(p.terms, term{row, e.Class, share * min(mostEach, inAll/float32(e.Content))})
	}
}

// AddPolarity adds the VADER lexicon of Hutto and Gilbert (2014), in which people rated some 7,500 words.
func (p *Prior) AddPolarity(positive, negative int) {
	ratings := polarity()
	for _, token := range slices.Sorted(maps.Keys(ratings)) {
		// "Not good" is nearly bad, but "not bad" is less than good.
		weight := 1.25 * ratings[token]
		flip := float32(-0.7)
		if weight < 0 {
			flip /= 2
		}
		p.add(token, positive, weight, flip*weight)
		p.add(token, negative, -weight, -flip*weight)
	}
}

// polarity is each token's mean rating, from -4 to 4. An emoji is rated by the words of its name.
var polarity = sync.OnceValue(func() map[text.Token]float32 {
	ratings := map[text.Token]float32{}
	counts := map[text.Token]float32{}
	each := func(asset string, rate func(value string) float32) {
		for line := range strings.Lines(string(data.MustAsset(asset))) {
			word, rest, _ := strings.Cut(line, "\t")
			value, _, _ := strings.Cut(rest, "\t")
			// An emoticon that the tokenizer does not know would leave a stray letter or digit.
			if doc, spelled := text.Spell(word); len(doc) == 1 && !doc[0].Is(text.Stop) && len(spelled[0]) >= len(word) {
				if token, rating := doc[0].Bare(), rate(value); rating != 0 {
					counts[token]++
					ratings[token] += (rating - ratings[token]) / counts[token]
				}
			}
		}
	}
	each("rawdata/vaderLexicon.txt", func(value string) float32 {
		rating, _ := strconv.ParseFloat(value, 32)
		return float32(rating)
	})
	each("rawdata/emojiUTF8Lexicon.txt", func(name string) (sum float32) {
		for _, token := range text.Append(nil, name) {
			sum += ratings[token.Bare()]
		}
		return min(3, max(-3, sum))
	})
	return ratings
})

// Weights returns the prior as a new table.
func (p *Prior) Weights() Table {
	weights := p.space.newWeights()
	copy(weights, p.Base)
	p.addTerms(Indexed{Weights: weights})
	return weights
}

// indexed returns the same with only the rows that the prior knows, and those in a set, to which it adds its own.
func (p *Prior) indexed(rows rowSet) Indexed {
	width := p.space.Classes - 1
	rows.addNonZero(p.Base, width)
	for _, t := range p.terms {
		rows.add(t.row)
	}
	w := Indexed{Index: emptyIndex(p.space).with(rows)}
	if p.Base == nil {
		w.Weights = make(Table, w.Index.places(p.space)*width)
	} else {
		w.Weights = w.Index.pick(slices.Clone(p.Base), width)
	}
	p.addTerms(w)
	return w
}

func (p *Prior) addTerms(to Indexed) {
	byClass := make([]float32, p.space.Classes)
	for _, t := range p.terms {
		byClass[t.class] = t.weight
		to.Weights.add(to.Index.place(t.row), 1, byClass)
		byClass[t.class] = 0
	}
}
