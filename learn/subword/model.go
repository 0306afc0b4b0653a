// Package subword is logistic regression on all that can be read off a text cheaply: its words, its runs of characters, and
// the sum of its tokens' static vectors. Each of the three is weighted by inverse document frequency (IDF) and scaled to a
// fixed length. Characters and vectors carry a few true labels over to words that those never had.
package subword

import (
	"math"
	"slices"
	"sync"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/static"
	"labeltide/learn/text"
)

// Weights are what a checkpoint holds of a model.
type Weights struct {
	Slots []uint32 `cbor:"Slots"` // those that have a row, from row 1 on. Row 0 stands for all others
	// Rows is (1+slots, 1+classes): a feature's squared IDF, and then its IDF times its weight for each class.
	Rows ngram.Table `cbor:"Rows"`
	Bias []float32   `cbor:"Bias"`
	// The lengths that a text's words and its runs of characters are scaled to.
	WordLength   float32 `cbor:"WordLength"`
	GramLength   float32 `cbor:"GramLength"`
	SpelledWords int     `cbor:"SpelledWords"` // as in a Task

	// These are empty without static vectors.
	Head ngram.Table `cbor:"Head"` // (classes, dim)
	IDF  ngram.Table `cbor:"IDF"`  // by token
}

// A Model is immutable, and safe for concurrent use.
type Model struct {
	Weights *Weights

	rowOf      []uint16 // by slot
	vectors    *static.Vectors
	folded     *foldedTable // nil without them
	packedRows *packed      // Rows once more, or nil
}

// New makes weights ready to serve. vectors are those that they were fitted with, or nil.
func New(weights *Weights, vectors *static.Vectors) *Model {
	m := &Model{Weights: weights, rowOf: rowsBySlot(weights.Slots)}
	if vectors != nil && len(weights.IDF) == vectors.Tokens() && len(weights.Head) == len(weights.Bias)*vectors.Dim {
		m.vectors = vectors
		m.folded = newFoldedTable(weights, vectors)
	}
	return m
}

func rowsBySlot(slots []uint32) []uint16 {
	rows := make([]uint16, 1<<slotBits)
	for i, slot := range slots {
		rows[slot] = uint16(i + 1)
	}
	return rows
}

// Logits sets z for a text and its tokens. It reports whether the model knows anything of the text, and if not sets zeros.
func (m *Model) Logits(z []float32, r *Reader, raw string, doc text.Doc) (isKnown bool) {
	f := r.read(raw, doc, m.vectors, m.Weights.SpelledWords)
	isKnown = len(f.tokens) > 0
	isKnown = m.toRows(f.words) || isKnown
	isKnown = m.toRows(f.grams) || isKnown
	if !isKnown {
		clear(z)
		return false
	}
	r.sums = slices.Grow(r.sums[:0], 1+len(z))[:1+len(z)]
	copy(z, m.Weights.Bias)
	addGroup(z, r.sums, m.Weights.Rows, m.packedRows, f.words, m.Weights.WordLength)
	addGroup(z, r.sums, m.Weights.Rows, m.packedRows, f.grams, m.Weights.GramLength)
	addGroup(z, r.sums, m.folded.with(f.tokens), nil, f.tokens, 1)
	return true
}

// Warm makes the logits for so many tokens quicker, if they are many.
func (m *Model) Warm(tokens int) {
	if m.packedRows == nil {
		kernels.Warm(m.Weights.Rows, tokens)
	}
	kernels.Warm(m.rowOf, tokens)
}

// AddByTokens adds to z what the static vectors alone say of a text.
func (m *Model) AddByTokens(z []float32, r *Reader, raw string) {
	tokens := r.readTokens(raw, m.vectors)
	if len(tokens) == 0 {
		return
	}
	r.sums = slices.Grow(r.sums[:0], 1+len(z))[:1+len(z)]
	kernels.AddScaledShort(z, 1, m.Weights.Bias)
	addGroup(z, r.sums, m.folded.with(tokens), nil, tokens, 1)
}

// toRows turns slots into rows, in place, and reports whether any has a row of its own.
// Inlined, its loop would run out of registers.
//
//go:noinline
func (m *Model) toRows(slots []uint32) bool {
	var all uint32
	rowOf := (*[1 << slotBits]uint16)(m.rowOf)
	for i, slot := range slots {
		row := uint32(rowOf[slot%(1<<slotBits)])
		slots[i] = row
		all |= row
	}
	return all != 0
}

// addGroup adds to z the logits of some features, as a vector of a length. quick is the table packed, or nil, and sums is
// scratch memory for one row.
func addGroup(z, sums, table []float32, quick *packed, rows []uint32, length float32) {
	if len(rows) == 0 {
		return
	}
	if quick != nil {
		quick.sumRows(sums, rows)
	} else {
		kernels.SumRows(sums, table, rows)
	}
	scale := length / sqrt(sums[0])
	for class := range z {
		z[class] += scale * sums[1+class]
	}
}

var weighingReaders = sync.Pool{New: func() any { return new(Reader) }}

// Weigh adds scale times each token's part in a class's margin to weights. A word's part is
// that of its own features, at the scale that they have in the whole text.
func (m *Model) Weigh(weights []float32, scale float32, e learn.Explained) {
	r := weighingReaders.Get().(*Reader)
	defer weighingReaders.Put(r)
	sums := make([]float32, 1+len(m.Weights.Bias))
	tables := [][]float32{m.Weights.Rows, m.Weights.Rows, m.folded.with(nil)}
	rowsOf := func(raw string, doc text.Doc) [3][]uint32 {
		f := r.read(raw, doc, m.vectors, m.Weights.SpelledWords)
		m.toRows(f.words)
		m.toRows(f.grams)
		m.folded.with(f.tokens)
		return [3][]uint32{f.words, f.grams, f.tokens}
	}
	scales := []float32{m.Weights.WordLength, m.Weights.GramLength, 1}
	for group, rows := range rowsOf(e.Text, e.Doc) {
		kernels.SumRows(sums, tables[group], rows)
		scales[group] *= scale / sqrt(max(1, sums[0]))
		if len(rows) == 0 {
			scales[group] = 0
		}
	}
	met := make(map[text.Token]bool, len(e.Doc))
	for i, token := range e.Doc {
		if met[token.Word()] {
			continue
		}
		met[token.Word()] = true
		for group, rows := range rowsOf(e.Spellings[i], text.Doc{token | text.Opens}) {
			kernels.SumRows(sums, tables[group], rows)
			weights[i] += scales[group] * learn.Margin(sums[1:], e.Class)
		}
	}
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

func log(x float32) float32 { return float32(math.Log(float64(x))) }

// Inherit returns the weights for another label set. Those for static vectors go, unless the vectors are the same.
func (w *Weights) Inherit(classes learn.ClassMap, sameVectors bool) *Weights {
	next := *w
	next.Bias = classes.Mean(w.Bias)
	next.Rows = nil
	for row := range slices.Chunk(w.Rows, 1+len(w.Bias)) {
		next.Rows = append(next.Rows, row[0])
		next.Rows = append(next.Rows, classes.Mean(row[1:])...)
	}
	if sameVectors && len(w.Head) > 0 {
		next.Head = classes.MeanColumns(w.Head)
	} else {
		next.Head = nil
		next.IDF = nil
	}
	return &next
}
