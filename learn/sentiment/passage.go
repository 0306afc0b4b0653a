package sentiment

import (
	"unsafe"

	"labeltide/learn/text"
)

//go:generate go run -C ../../kernels/gen . -for sentiment -out ../../learn/sentiment/simd_amd64.s -stubs ../../learn/sentiment/simd_amd64.go -pkg sentiment

// mostInPassage is also the most words of a sentence. A longer one is read in pieces.
const mostInPassage = 64

// A word is one token of a passage, or the two tokens of a contraction.
type word struct {
	id    id
	flags uint8 // of its first token
	at    uint8 // the place of its first token in the passage
}

// A passage is some whole sentences, whose words are looked up together. Most words start no phrase, and the masks find the
// others without a branch for each word. The assembly relies on the order of the fields.
type passage struct {
	words [mostInPassage]word

	// These have a bit for each word,
	opening     uint64 // that opens a sentence
	counting    uint64 // that mayCount
	fillers     uint64
	following   uint64 // that may follow the word before it in a phrase
	skipping    uint64 // that may follow the word before that
	contracting uint64 // that may form a contraction with the word before it

	length int // in words
}

// firstPassage returns as many whole sentences as fit into one.
func firstPassage(doc text.Doc) text.Doc {
	if len(doc) <= mostInPassage {
		return doc
	}
	for end := mostInPassage; end > 0; end-- {
		if doc[end].Is(text.Opens) {
			return doc[:end]
		}
	}
	return doc[:mostInPassage]
}

// take looks up the words of a passage. It returns a bit for each that may start a phrase with a meaning, and one for each
// that may start a phrase of several words without a gap.
func (p *passage) take(l *lexicon, doc text.Doc) (starts, longStarts uint64) {
	p.length = len(doc)
	p.lookUp(l, doc)
	within := uint64(1)<<p.length - 1
	if p.contracting&within != 0 { // It is rare, so every word is simply tried.
		p.joinContractions(l)
		within = uint64(1)<<p.length - 1
		return within, within
	}
	beforeFiller := p.fillers >> 1
	beforeTwoFillers := beforeFiller & (p.fillers >> 2) // They are rare too.
	longStarts = p.following>>1 | beforeFiller&(p.skipping>>2) | beforeTwoFillers
	return (p.counting | longStarts) & within, longStarts
}

// lookUp sets the words and the masks. Beyond the passage's end they may hold anything.
func (p *passage) lookUp(l *lexicon, doc text.Doc) {
	if !text.IsWide() {
		p.lookUpEach(l, doc)
		return
	}
	lookUpWords((*uint32)(unsafe.Pointer(p)), (*uint64)(&doc[0]), len(doc), &l.byToken.factors[0], &l.byToken.slots[0], &l.someSteps[0])
}

func (p *passage) lookUpEach(l *lexicon, doc text.Doc) {
	var counting, fillers, opening uint64
	for at, token := range doc {
		found := l.byToken.lookUp(token)
		p.words[at] = word{id: id(found), flags: uint8(token), at: uint8(at)}
		opening |= number(token.Is(text.Opens)) << (at % 64)
		counting |= number(found&mayCount != 0) << (at % 64)
		fillers |= number(found&isFiller != 0) << (at % 64)
	}
	p.opening = opening
	p.counting = counting
	p.fillers = fillers

	var following, skipping, contracting uint64
	var last, lastButOne id
	for at, w := range p.words[:len(doc)] {
		following |= l.mayStep(last, w.id) << (at % 64)
		skipping |= l.mayStep(lastButOne, w.id) << (at % 64)
		if w.id == tail || w.id == not && last == can {
			contracting |= 1 << at
		}
		last, lastButOne = w.id, last
	}
	p.following = following
	p.skipping = skipping
	p.contracting = contracting
}

// joinContractions leaves no mask right but opening.
func (p *passage) joinContractions(l *lexicon) {
	words := p.words[:p.length]
	p.length = 0
	p.opening = 0
	for _, w := range words {
		opens := text.Token(w.flags).Is(text.Opens)
		if p.length > 0 && !opens {
			last := &p.words[p.length-1]
			if joined := l.contraction(last.id, w.id); joined != unknown {
				last.id = joined
				continue
			}
		}
		p.words[p.length] = w
		p.opening |= number(opens) << p.length
		p.length++
	}
}
