// Package static distils an encoder into one vector for each token of its vocabulary. A weighted sum of those vectors knows
// much of what the encoder knows about a text, at the cost of tokenizing it.
package static

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"labeltide/kernels"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/language"
	"labeltide/learn/tokenizer"
)

// Vectors are immutable, and safe for concurrent use. Those of an encoder have two halves with a mean length of 1: what the encoder makes of
// the token alone, and the token's input embedding. The first knows more of tone, and the second more of topic.
type Vectors struct {
	Dim int

	tokenizer *tokenizer.Tokenizer
	languages language.Set
	once      sync.Once // for those
	values    []byte    // (tokens, Dim), each an int8
	scales    []float32 // by token; 0 for one that means nothing, such as [UNK]
}

// Tokens is the size of the vocabulary.
func (v *Vectors) Tokens() int { return len(v.scales) }

// Languages returns those that the vocabulary was made for.
func (v *Vectors) Languages() language.Set {
	v.once.Do(func() { v.languages = language.KnownTo(v.tokenizer) })
	return v.languages
}

// Append adds the tokens of a text that have a vector.
func (v *Vectors) Append(tokens []int32, text string) []int32 {
	from := len(tokens)
	tokens = v.tokenizer.Append(tokens, text)
	known := slices.DeleteFunc(tokens[from:], func(token int32) bool { return v.scales[token] == 0 })
	return tokens[:from+len(known)]
}

// Read sets x to a token's vector.
func (v *Vectors) Read(x []float32, token int32) {
	scale := v.scales[token]
	values := v.values[int(token)*v.Dim:][:v.Dim]
	x = x[:len(values)]
	for i, value := range values {
		x[i] = scale * float32(int8(value))
	}
}

// Commonness guesses the share of texts that have each token, by Zipf's law. A vocabulary lists its single characters, and
// then its other tokens from the commonest down.
func (v *Vectors) Commonness() []float32 {
	const inEveryText, ofACharacter = 3, 0.1
	shares := make([]float32, v.Tokens())
	rank := 0
	for token, piece := range v.tokenizer.Pieces {
		shares[token] = ofACharacter
		if v.scales[token] != 0 && utf8.RuneCountInString(piece) > 1 {
			shares[token] = inEveryText / float32(inEveryText+rank)
			rank++
		}
	}
	return shares
}

// ErrStopped is what Distil returns if it was told to stop.
var ErrStopped = errors.New("distilling the encoder was stopped")

// Distil has the encoder read each token of its vocabulary. It asks stopped between pieces of the work.
func Distil(encoder *bert.Encoder, stopped func() bool) (*Vectors, error) {
	tokens := meaningful(encoder.Tokenizer)
	outputs, err := readAlone(encoder, tokens, stopped)
	if err != nil {
		return nil, err
	}
	table, err := encoder.WordEmbeddings()
	if err != nil {
		return nil, fmt.Errorf("reading the input embeddings: %w", err)
	}
	inputs := make([][]float32, len(tokens))
	for i, token := range tokens {
		inputs[i] = table[int(token)*encoder.Hidden:][:encoder.Hidden]
	}
	centre(outputs)
	level(outputs)
	centre(inputs)

	// An input embedding keeps its length beside the others, since a word that says little has a short one.
	var inputLength float32
	for _, x := range inputs {
		inputLength += length(x) / float32(len(inputs))
	}
	v := newVectors(encoder.Tokenizer, 2*encoder.Hidden)
	for i, token := range tokens {
		kernels.Scale(outputs[i], 1/length(outputs[i]))
		kernels.Scale(inputs[i], 1/inputLength)
		v.set(token, slices.Concat(outputs[i], inputs[i]))
	}
	return v, nil
}

// FromTable takes the vectors of a static model, which read sets x to. They are scaled to the mean length of an encoder's.
func FromTable(cutter *tokenizer.Tokenizer, dim int, read func(x []float32, token int32)) *Vectors {
	v := newVectors(cutter, dim)
	tokens := meaningful(cutter)
	x := make([]float32, dim)
	var meanLength float32
	for _, token := range tokens {
		read(x, token)
		v.set(token, x)
		meanLength += length(x) / float32(len(tokens))
	}
	kernels.Scale(v.scales, math.Sqrt2/max(1e-9, meanLength))
	return v
}

func newVectors(cutter *tokenizer.Tokenizer, dim int) *Vectors {
	tokens := len(cutter.Pieces)
	return &Vectors{Dim: dim, tokenizer: cutter, values: make([]byte, tokens*dim), scales: make([]float32, tokens)}
}

// meaningful lists all tokens but those like [UNK] and [unused7].
func meaningful(cutter *tokenizer.Tokenizer) (tokens []int32) {
	for token := range int32(len(cutter.Pieces)) {
		if !cutter.IsSpecial(token) {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// readAlone embeds each token as a text of its own.
func readAlone(encoder *bert.Encoder, tokens []int32, stopped func() bool) (embeddings [][]float32, err error) {
	const chunkSize = 2048
	for chunk := range slices.Chunk(tokens, chunkSize) {
		if stopped() {
			return nil, ErrStopped
		}
		texts := make([]bert.Tokens, len(chunk))
		for i, token := range chunk {
			texts[i].IDs = []int32{encoder.Tokenizer.Opens, token, encoder.Tokenizer.Ends}
		}
		embeddings = append(embeddings, encoder.Embed(texts)...)
	}
	return embeddings, nil
}

// centre takes the mean of some vectors from each.
func centre(vectors [][]float32) {
	if len(vectors) == 0 {
		return
	}
	mean := make([]float32, len(vectors[0]))
	for _, x := range vectors {
		kernels.AddScaled(mean, 1/float32(len(vectors)), x)
	}
	for _, x := range vectors {
		kernels.AddScaled(x, -1, mean)
	}
}

// length is never zero.
func length(x []float32) float32 { return float32(math.Sqrt(float64(kernels.Dot(x, x)) + 1e-20)) }

// set rounds a token's vector to eight bits.
func (v *Vectors) set(token int32, x []float32) {
	scale := max(slices.Max(x), -slices.Min(x)) / math.MaxInt8
	if !(scale > 0) {
		return
	}
	v.scales[token] = scale
	for i, value := range x {
		v.values[int(token)*v.Dim+i] = byte(int8(math.Round(float64(value / scale))))
	}
}

// Format changes whenever Distil would give other vectors, or Bytes other bytes.
const Format = 2

// Bytes returns the values, the scales and a checksum of both.
func (v *Vectors) Bytes() []byte {
	data := slices.Concat(v.values, kernels.Bytes(v.scales))
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// FromBytes takes back what Bytes returned for the same encoder.
func FromBytes(encoder *bert.Encoder, data []byte) (*Vectors, error) {
	v := newVectors(encoder.Tokenizer, 2*encoder.Hidden)
	scales := kernels.Bytes(v.scales)
	size := len(v.values) + len(scales)
	if len(data) != size+crc32.Size || binary.LittleEndian.Uint32(data[size:]) != crc32.ChecksumIEEE(data[:size]) {
		return nil, errors.New("the static vectors are damaged")
	}
	copy(v.values, data)
	copy(scales, data[len(v.values):])
	return v, nil
}
