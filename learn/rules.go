package learn

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"labeltide/learn/text"
)

// Banned is the class of a rule that takes a word out of every text.
const Banned = -1

// pinOdds is what a pinned word multiplies the odds of its class by. After a negation it divides them.
const pinOdds = 50

// Rules are an operator's say on single words. They hold for any method, and no learning overrides them.
// The nil value has none.
type Rules struct {
	classes map[text.Token]int
}

// RuleWord returns the token that a rule about a word applies to.
func RuleWord(word string) (text.Token, error) {
	doc := text.Append(nil, word)
	// A word of two characters in a script without spaces gives each of them, and then itself.
	if _, spellings := text.Spell(word); len(doc) != 1 && (len(doc) != 3 || spellings[2] != spellings[0]+spellings[1]) {
		return 0, fmt.Errorf("%.60q is not a single word", word)
	}
	return doc[len(doc)-1].Bare(), nil
}

// NewRules takes each word's class, or Banned.
func NewRules(classes map[text.Token]int) *Rules {
	if len(classes) == 0 {
		return nil
	}
	return &Rules{classes}
}

func (r *Rules) bans(token text.Token) bool { return r != nil && r.classes[token.Bare()] == Banned }

// ban takes the banned words out of a text that has just got its tokens.
func (r *Rules) ban(p *Prediction) {
	p.allowed = nil
	if r == nil || !slices.ContainsFunc(p.Doc, r.bans) {
		return
	}
	p.Doc = slices.DeleteFunc(p.Doc, r.bans)
	p.allowed = &Example{Text: text.Without(p.Text, r.bans), Target: text.Without(p.Target, r.bans)}
}

// pin returns the class that a token is pinned to, and the factor for its odds.
func (r *Rules) pin(token text.Token) (class int, odds float32) {
	if r == nil {
		return 0, 1
	}
	switch class, ruled := r.classes[token.Bare()]; {
	case !ruled || class == Banned:
		return 0, 1
	case token.Is(text.Negated):
		return class, 1.0 / pinOdds
	default:
		return class, pinOdds
	}
}

func (r *Rules) tilt(p *Prediction) {
	for i := 0; r != nil && i < len(p.Doc); i++ {
		class, odds := r.pin(p.Doc[i])
		if odds == 1 {
			continue
		}
		p.Undecided = ""
		p.IsSettled = p.IsSettled || odds > 1
		before := max(p.Scores[class], 0.05) // However sure the model was, the pin has something to multiply.
		p.Scores[class] = before * odds
		if p.IsMulti {
			p.Scores[class] /= before*odds + 1 - before
			continue
		}
		var sum float32
		for _, score := range p.Scores {
			sum += score
		}
		for c := range p.Scores {
			p.Scores[c] /= sum
		}
	}
}

// A Reason is a word of a text, with how much it spoke for the text's class, in log-odds.
type Reason struct {
	Word   string
	Weight float32
}

// Explain returns up to n of the words that spoke most for a prediction of this snapshot's.
func (s *Snapshot) Explain(p *Prediction, n int) (reasons []Reason) {
	all, spellings := text.Spell(p.Text)
	doc := all[:0]
	words := spellings[:0]
	for i, token := range all {
		if !s.rules.bans(token) {
			doc = append(doc, token)
			words = append(words, spellings[i])
		}
	}
	weights := make([]float32, len(doc))
	if explainer, ok := s.model.(Explainer); ok {
		explainer.Weigh(weights, Explained{Text: p.Text, Doc: doc, Spellings: words, Class: p.Class})
	}
	at := map[text.Token]int{}
	for i, token := range doc {
		if class, odds := s.rules.pin(token); odds != 1 && (class == p.Class) == (odds > 1) {
			weights[i] += float32(math.Log(pinOdds))
		}
		if _, listed := at[token.Word()]; !listed {
			at[token.Word()] = len(reasons)
			if token.Is(text.Negated) {
				words[i] = "not " + words[i]
			}
			reasons = append(reasons, Reason{Word: words[i]})
		}
		reasons[at[token.Word()]].Weight += weights[i]
	}
	reasons = slices.DeleteFunc(reasons, func(r Reason) bool { return r.Weight < 0.01 })
	slices.SortStableFunc(reasons, func(a, b Reason) int { return cmp.Compare(b.Weight, a.Weight) })
	return reasons[:min(n, len(reasons))]
}
