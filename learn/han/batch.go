package han

import (
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

// A longer sentence is cut into pieces. Of a longer text the network reads the start and the end, where people
// give their verdict.
const (
	sentenceWords = 15
	textWords     = 80
)

// A Batch is texts packed without padding. Its zero value is empty.
type Batch struct {
	words     []int32
	sentences []int32 // where each starts in words, and the end
	texts     []int32 // where each starts in sentences, and the end
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.words = b.words[:0]
	b.sentences = b.sentences[:0]
	b.texts = b.texts[:0]
}

// Len is the number of texts.
func (b *Batch) Len() int { return max(0, len(b.texts)-1) }

// Words is the number of words in them.
func (b *Batch) Words() int { return len(b.words) }

// Sentences returns the word ids of each sentence.
func (b *Batch) Sentences() (sentences [][]int32) {
	for i := 1; i < len(b.sentences); i++ {
		sentences = append(sentences, b.words[b.sentences[i-1]:b.sentences[i]])
	}
	return sentences
}

// AddSentences adds a text as the word ids of its sentences, none of them empty.
func (b *Batch) AddSentences(sentences [][]int32) {
	for _, sentence := range sentences {
		b.words = append(b.words, sentence...)
		b.endSentence()
	}
	b.endText()
}

// Add adds a text that Excerpt returned.
func (b *Batch) Add(excerpt text.Doc, vocabulary *word2vec.Vectors) {
	first := len(b.words)
	from := first
	for _, token := range excerpt {
		if n := len(b.words) - from; n == sentenceWords || n > 0 && token.Is(text.Opens) {
			b.endSentence()
			from = len(b.words)
		}
		if id := vocabulary.ID(token); id != word2vec.Unknown {
			b.words = append(b.words, id)
		}
	}
	if len(b.words) == first {
		b.words = append(b.words, word2vec.Unknown)
	}
	if len(b.words) > from {
		b.endSentence()
	}
	b.endText()
}

// slice makes b a copy of some of another batch's texts.
func (b *Batch) slice(whole *Batch, from, to int) {
	b.Reset()
	for text := from; text < to; text++ {
		for i := whole.texts[text]; i < whole.texts[text+1]; i++ {
			b.words = append(b.words, whole.words[whole.sentences[i]:whole.sentences[i+1]]...)
			b.endSentence()
		}
		b.endText()
	}
}

func (b *Batch) endSentence() { b.sentences = end(b.sentences, len(b.words)) }

func (b *Batch) endText() { b.texts = end(b.texts, len(b.sentences)-1) }

func end(starts []int32, at int) []int32 {
	if len(starts) == 0 {
		starts = append(starts, 0)
	}
	return append(starts, int32(at))
}

// Excerpt appends to dst the words of a text that the network reads.
func Excerpt(dst, doc text.Doc) text.Doc {
	first := len(dst)
	opens := text.Token(0)
	for _, token := range doc {
		opens |= token & text.Opens
		if !token.Is(text.Stop) {
			dst = append(dst, token|opens)
			opens = 0
		}
	}
	if len(dst)-first > textWords {
		middle := first + textWords/2
		dst = append(dst[:middle], dst[len(dst)-textWords/2:]...)
		dst[middle] |= text.Opens
	}
	return dst
}
