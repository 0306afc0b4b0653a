// Package lexicon is SentiStream's unsupervised module: lists of words that stand for each class, a classifier that
// compares a text's mean vector with theirs, and the update that grows the lists.
package lexicon

import (
	"cmp"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/text"
)

// An Origin says how a word came into the lexicon.
type Origin uint8

// From the most trusted to the least.
const (
	Seeded  Origin = iota // given by the user, or built in
	Taught                // stands out in the true labels
	Learned               // found by Update
)

func (o Origin) String() string { return [...]string{"seeded", "taught", "learned"}[o] }

// An Entry is a word of the lexicon.
type Entry struct {
	Word     text.Token `cbor:"Word"`
	Spelling string     `cbor:"Spelling"`
	Class    int        `cbor:"Class"`
	Origin   Origin     `cbor:"Origin"`
}

// A Lexicon is its own checkpoint.
type Lexicon struct {
	Classes int     `cbor:"Classes"`
	Entries []Entry `cbor:"Entries"` // a word stands once, with its most trusted origin
}

// A Labelled text is evidence for a class.
type Labelled struct {
	Text  string   `cbor:"Text"`
	Doc   text.Doc `cbor:"Doc"`
	Class int      `cbor:"Class"`
}

// New returns a lexicon of seed words, by class.
func New(seeds [][]string) *Lexicon {
	l := &Lexicon{Classes: len(seeds)}
	l.AddSeeds(seeds)
	return l
}

// AddSeeds adds more of them.
func (l *Lexicon) AddSeeds(seeds [][]string) {
	for class, phrases := range seeds {
		for _, phrase := range phrases {
			doc, spellings := text.Spell(phrase)
			for i, token := range doc {
				if !token.Is(text.Stop) {
					l.Entries = append(l.Entries, entry(token, spellings[i], class, Seeded))
				}
			}
		}
	}
	l.dropRepeats()
}

func entry(token text.Token, spelling string, class int, origin Origin) Entry {
	if token.Is(text.Negated) {
		spelling = "not " + spelling
	}
	return Entry{token.Word(), strings.Clone(spelling), class, origin}
}

func (l *Lexicon) dropRepeats() {
	slices.SortStableFunc(l.Entries, func(a, b Entry) int { return cmp.Compare(a.Origin, b.Origin) })
	seen := map[text.Token]bool{}
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool {
		repeated := seen[e.Word]
		seen[e.Word] = true
		return repeated
	})
}

// Inherit adds the taught and learned words of a lexicon for another label set.
func (l *Lexicon) Inherit(old *Lexicon, classes learn.ClassMap) {
	for _, e := range old.Entries {
		e.Class = classes.To[e.Class]
		if e.Class != learn.NoClass && e.Origin != Seeded {
			l.Entries = append(l.Entries, e)
		}
	}
	l.dropRepeats()
}

// Drop takes words out, unless they are seed words.
func (l *Lexicon) Drop(isDropped func(text.Token) bool) {
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Origin != Seeded && isDropped(e.Word) })
}

// Words returns the set of the lexicon's words.
func (l *Lexicon) Words() map[text.Token]bool {
	words := make(map[text.Token]bool, len(l.Entries))
	for _, e := range l.Entries {
		words[e.Word] = true
	}
	return words
}

// Sizes counts the words of each class.
func (l *Lexicon) Sizes() []int {
	sizes := make([]int, l.Classes)
	for _, e := range l.Entries {
		sizes[e.Class]++
	}
	return sizes
}

// A candidate is a word that may join the lexicon. It is spelled only if it does.
type candidate struct {
	Entry
	score float32
	text  string // where it was seen
}

func bestFirst(candidates []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
}

// replace makes the best candidates of each class the lexicon's words of their origin.
func (l *Lexicon) replace(origin Origin, candidates []candidate, perClass int) {
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Origin == origin })
	bestFirst(candidates)
	taken := make([]int, l.Classes)
	for _, c := range candidates {
		taken[c.Class]++
		if taken[c.Class] > perClass {
			continue
		}
		if c.Spelling == "" {
			doc, spellings := text.Spell(c.text)
			i := slices.IndexFunc(doc, func(t text.Token) bool { return t.Word() == c.Word })
			if i < 0 { // A checkpoint may have the tokens of more of a huge text than is spelled.
				continue
			}
			c.Entry = entry(doc[i], spellings[i], c.Class, origin)
		}
		c.Origin = origin
		l.Entries = append(l.Entries, c.Entry)
	}
	l.dropRepeats()
}
