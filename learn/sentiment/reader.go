package sentiment

import (
	"math"
	"math/bits"

	"labeltide/learn/text"
)

// How far the rules reach, in words.
const (
	negationReach  = 5
	unrealReach    = 7
	supposingReach = 6
	degreeReach    = 2
	mostFillers    = 2 // between two words of a phrase
	mostInGap      = 4
)

// What the rules multiply a term's weight by.
const (
	beforeContrast   = 0.4
	afterContrast    = 1.35
	unrealPraise     = -0.4 // "Could have been great" is a complaint,
	unrealBlame      = 0.5  // and "could have been worse" hardly is.
	relievedBlame    = -0.3
	questionedPraise = 0.25 // "Is it good?" says nearly nothing.
)

// A hit is a phrase that has a part in the polarity.
type hit struct {
	weight   float32
	from, to uint8 // its words in the passage
}

// A reader adds up the sentences of one text.
type reader struct {
	*lexicon
	raw      string
	searched [mostSpellings][2]int32 // for each form of each spelling, the bytes of raw that are used up

	sum, mass, squares float32 // of the weights of the hits, of their sizes, and of their squares

	passage
	// The sentence at hand.
	end      int // the place after its last word
	hits     [mostInPassage]hit
	hitCount int
}

// A scope is what earlier words of a sentence do to later ones. Each end is the place of the first word out of reach.
type scope struct {
	negationEnd, reliefEnd, unrealEnd, supposingEnd, degreeEnd int

	negationHit    int  // the hit of the negation itself
	followsClause  bool // The tokenizer knows the negation, and so has marked where its clause ends.
	supposingScale float32
	degreeScale    float32
	contrastScale  float32
	questionScale  float32 // for negative terms
	isQuestion     bool
}

// read adds up a text. Unless weights is nil, it gets each token's part in the sum.
func (r *reader) read(doc text.Doc, weights []float32) {
	gain := negativeGain(len(doc))
	for start := 0; start < len(doc); {
		tokens := firstPassage(doc[start:])
		starts, longStarts := r.take(r.lexicon, tokens)
		for starts != 0 {
			throughFirst := starts ^ (starts - 1)
			r.end = min(r.length, bits.TrailingZeros64(r.opening&^throughFirst))
			inSentence := uint64(1)<<r.end - 1
			r.findHits(starts&inSentence, longStarts, doc)
			r.addHits(gain, weights[min(start, len(weights)):])
			starts &^= inSentence
		}
		start += len(tokens)
	}
}

// addHits adds up the sentence. weights are those of the passage's tokens, or empty.
func (r *reader) addHits(negativeGain float32, weights []float32) {
	for _, h := range r.hits[:r.hitCount] {
		negativePart := (h.weight - abs(h.weight)) / 2
		weight := h.weight + (negativeGain-1)*negativePart
		r.sum += weight
		r.mass += abs(weight)
		r.squares += weight * weight
		if len(weights) > 0 {
			share := weight / float32(h.to-h.from)
			for _, w := range r.words[h.from:h.to] {
				weights[w.at] += share
			}
		}
	}
}

// findHits reads the sentence from left to right, and at each of its starts takes the longest phrase.
func (r *reader) findHits(starts, longStarts uint64, doc text.Doc) {
	r.hitCount = 0
	s := scope{contrastScale: 1}
	var falseFriends uint64
	for starts != 0 {
		from := bits.TrailingZeros64(starts)
		phrase, to := r.words[from].id, from+1
		first := &r.entries[phrase]
		falseFriends += number(first.isFalseFriend)
		if longStarts>>from&1|uint64(first.variant)|number(first.hasGap) != 0 {
			phrase, to = r.longest(phrase, to)
		}
		if to > from+1 && r.entries[phrase].role > term && r.isOverlapped(from, to) {
			starts &= starts - 1
			continue
		}
		r.apply(&s, &r.entries[phrase], from, to)
		starts &= math.MaxUint64 << to
	}
	if s.isQuestion {
		r.scaleHits(questionedPraise, s.questionScale)
	}
	if falseFriends > 0 {
		r.dropFalseFriends(doc)
	}
}

// isOverlapped reports whether another phrase starts within words[from:to] and ends beyond them. A phrase of grammar
// gives way to it, as "they could not" does to "could not have been nicer".
func (r *reader) isOverlapped(from, to int) bool {
	for at := from + 1; at < to; at++ {
		if _, end := r.longer(r.words[at].id, at+1); end > to {
			return true
		}
	}
	return false
}

// number compiles to no branch.
func number(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// longest returns the longest phrase that has a meaning and starts with a given one, which ends before the word at. It
// returns unknown and at if there is none.
func (r *reader) longest(phrase id, at int) (best id, end int) {
	e := &r.entries[phrase]
	if e.hasNext {
		if best, end = r.longer(phrase, at); best != unknown {
			return best, end
		}
	}
	for v := e.variant; v != unknown; v = r.entries[v].variant {
		if r.takeSpelling(r.entries[v].spelling) {
			return v, at
		}
	}
	if e.role == none {
		return unknown, at
	}
	return phrase, at
}

// longer is like longest, but leaves out the given phrase itself.
func (r *reader) longer(phrase id, at int) (best id, end int) {
	end = at
	try := func(from id, next int) {
		if joined := r.step(from, r.words[next].id); joined != unknown {
			if found, to := r.longest(joined, next+1); found != unknown && to > end {
				best, end = found, to
			}
		}
	}
	for next := at; next < min(r.end, at+mostFillers+1); next++ {
		try(phrase, next)
		if !r.entries[r.words[next].id].isFiller {
			break
		}
	}
	if r.entries[phrase].hasGap {
		afterGap := r.step(phrase, gap)
		for next := at; next < min(r.end, at+mostInGap+1); next++ {
			try(afterGap, next)
			if r.entries[r.words[next].id].role == contrast {
				break
			}
		}
	}
	return best, end
}

// takeSpelling reports whether the raw text holds a spelling once more than it has been asked. Tokens do not say where
// they stand in the text, so in one that has both "like" and "liked" the first of them is taken for "liked".
func (r *reader) takeSpelling(number uint8) bool {
	for i, form := range r.spellings[number] {
		searched := &r.searched[number][i]
		if at := text.Index(r.raw[*searched:], form); at >= 0 {
			*searched += int32(at + len(form))
			return true
		}
		*searched = int32(len(r.raw))
	}
	return false
}

// apply lets the phrase in words[from:to] play its role.
func (r *reader) apply(s *scope, e *entry, from, to int) {
	switch e.role {
	case term:
		r.addHit(s.contrastScale*r.weightOf(s, e, from, to), from, to)
	case negation:
		s.negationEnd = to + negationReach
		s.negationHit = r.hitCount
		s.followsClause = r.words[to-1].id == no || to < r.end && r.isInNegation(to)
		r.addHit(s.contrastScale*s.supposed(e.weight, from), from, to)
	case relief:
		if !r.isNegated(s, from) && from >= s.unrealEnd && from >= s.supposingEnd {
			s.reliefEnd = to + negationReach
		}
		r.addHit(s.contrastScale*r.weightOf(s, &entry{weight: e.weight, negated: -e.weight}, from, from), from, to)
	case unreal:
		s.unrealEnd = to + unrealReach
		s.negationEnd = 0
		r.addHit(s.contrastScale*e.weight, from, to)
	case supposing:
		s.supposingEnd = to + supposingReach
		s.supposingScale = e.weight
		s.negationEnd = 0
	case contrast:
		r.scaleHits(beforeContrast, beforeContrast)
		*s = scope{contrastScale: afterContrast, isQuestion: s.isQuestion, questionScale: s.questionScale}
		r.addHit(e.weight, from, to)
	case degree:
		s.degreeEnd = to + degreeReach
		s.degreeScale = e.weight
	case boundary:
		s.negationEnd = 0
		s.reliefEnd = 0
		s.degreeEnd = 0
	case questioned:
		if !s.isQuestion {
			s.isQuestion = true
			s.questionScale = e.weight
		}
	}
}

// weightOf returns the weight of a term in words[from:to], given the words before it.
func (r *reader) weightOf(s *scope, e *entry, from, to int) float32 {
	weight := e.weight
	switch {
	case r.isNegated(s, from):
		weight = e.negated
		if abs(weight) >= 1 { // The negation has found its object, and so says nothing by itself.
			r.hits[s.negationHit].weight = 0
			s.negationEnd = min(s.negationEnd, to+2) // It still reaches over "or".
		}
	case from < s.reliefEnd && weight < 0:
		weight *= relievedBlame
	case from < s.unrealEnd && weight > 0:
		weight *= unrealPraise
	case from < s.unrealEnd:
		weight *= unrealBlame
	case from < s.degreeEnd:
		weight *= s.degreeScale
	}
	return s.supposed(weight, from)
}

// supposed scales the weight of a word that is within reach of an "if".
func (s *scope) supposed(weight float32, at int) float32 {
	if at < s.supposingEnd {
		return weight * s.supposingScale
	}
	return weight
}

func (r *reader) isNegated(s *scope, at int) bool {
	return at < s.negationEnd && (!s.followsClause || r.isInNegation(at))
}

func (r *reader) isInNegation(at int) bool { return text.Token(r.words[at].flags).Is(text.InNegation) }

func (r *reader) addHit(weight float32, from, to int) {
	r.hits[r.hitCount] = hit{weight: weight, from: uint8(from), to: uint8(to)}
	r.hitCount++
}

// scaleHits scales the positive and the negative hits that the sentence has so far.
func (r *reader) scaleHits(praise, blame float32) {
	for i := range r.hits[:r.hitCount] {
		h := &r.hits[i]
		if h.weight > 0 {
			h.weight *= praise
		} else {
			h.weight *= blame
		}
	}
}
