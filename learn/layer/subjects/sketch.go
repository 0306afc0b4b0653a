package subjects

import (
	"cmp"
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn/static"
	"labeltide/learn/subword"
	"labeltide/learn/text"
)

const (
	dimBits = 8
	dim     = 1 << dimBits // of a sketch

	usageBits  = 15
	usageTexts = 20_000 // after which counts are halved
	mostWords  = 200    // of a text
)

// usage counts the recent texts that have each word.
type usage struct {
	Counts []uint16 `cbor:"Counts"` // by slot
	Texts  int      `cbor:"Texts"`
}

func (u *usage) add(words []text.Token) {
	if len(u.Counts) == 0 {
		u.Counts = make([]uint16, 1<<usageBits)
	}
	for _, word := range words {
		if count := &u.Counts[word.Slot(usageBits)]; *count < math.MaxUint16 {
			*count++
		}
	}
	u.Texts++
	if u.Texts == usageTexts {
		u.Texts /= 2
		for slot := range u.Counts {
			u.Counts[slot] /= 2
		}
	}
}

// rarity is a word's inverse document frequency. Words that are too rare for a subject all have the same.
func (u *usage) rarity(word text.Token) float32 {
	const leastShare = 0.01
	share := float64(u.Counts[word.Slot(usageBits)]) / float64(u.Texts+1)
	return float32(-math.Log(min(1, share+leastShare)))
}

// contentWords lists each word of a text once, without the stop words.
func contentWords(room []text.Token, doc text.Doc) []text.Token {
	words := room[:0]
	for _, token := range doc[:min(len(doc), mostWords)] {
		if !token.Is(text.Stop) {
			words = append(words, token.Bare())
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// A sketcher makes short vectors whose dot products say how alike their texts are.
type sketcher struct {
	embedder *subword.Embedder // or nil
	wordSay  float32
	words    []text.Token
}

func newSketcher(vectors *static.Vectors, wordSay float32) *sketcher {
	s := &sketcher{wordSay: wordSay}
	if vectors != nil {
		s.embedder = subword.NewEmbedder(vectors)
	}
	return s
}

// sketch returns a text's vector in eight bits, and counts its words.
func (s *sketcher) sketch(raw string, doc text.Doc, u *usage) []byte {
	const places = 4 // of a word, so that no two words are much alike by chance
	s.words = contentWords(s.words, doc)
	u.add(s.words)
	var x, meaning [dim]float32
	for _, word := range s.words {
		rarity := u.rarity(word)
		bits := word.Slot(64)
		for range places {
			sign := float32(bits>>63)*2 - 1
			x[bits>>(63-dimBits)%dim] += sign * rarity
			bits <<= dimBits + 1
		}
	}
	setLength(x[:], s.wordSay)
	if s.embedder != nil {
		for part := range slices.Chunk(s.embedder.Embed(raw), dim) {
			kernels.AddScaled(meaning[:len(part)], 1, part)
		}
		setLength(meaning[:], 1)
		kernels.AddScaled(x[:], 1, meaning[:])
	}
	sketch := make([]byte, dim)
	scale := math.MaxInt8 / max(1e-9, slices.Max(x[:]), -slices.Min(x[:]))
	for i, value := range x {
		sketch[i] = byte(int8(value * scale))
	}
	return sketch
}

// setLength leaves a vector of zeros as it is.
func setLength(x []float32, length float32) {
	kernels.Scale(x, length/float32(math.Sqrt(float64(kernels.Dot(x, x))+1e-12)))
}

// appendVector adds a sketch's vector, with a length of 1.
func appendVector(vectors []float32, sketch []byte) []float32 {
	for _, value := range sketch {
		vectors = append(vectors, float32(int8(value)))
	}
	setLength(vectors[len(vectors)-len(sketch):], 1)
	return vectors
}

// wordsOf lists the words that mark some of the texts off from the rest. A word of only a few of them is never listed.
func (l *Layer) wordsOf(texts []int) []string {
	const leastTexts = 3
	type word struct {
		spelling string
		texts    int
		weight   float32
	}
	var words []*word
	found := map[text.Token]*word{}
	for _, i := range texts {
		doc, spellings := text.Spell(l.state.Texts[i].Text)
		for _, token := range contentWords(nil, doc) {
			if found[token] == nil {
				at := slices.IndexFunc(doc, func(t text.Token) bool { return t.Bare() == token })
				found[token] = &word{spelling: spellings[at]}
				words = append(words, found[token])
			}
			found[token].texts++
			found[token].weight += l.state.Usage.rarity(token)
		}
	}
	words = slices.DeleteFunc(words, func(w *word) bool { return w.texts < leastTexts })
	slices.SortStableFunc(words, func(a, b *word) int { return cmp.Compare(b.weight, a.weight) })
	listed := []string{}
	for _, w := range words[:min(len(words), l.params.Words)] {
		listed = append(listed, w.spelling)
	}
	return listed
}
