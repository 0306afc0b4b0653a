package subword

import (
	"sync"
	"sync/atomic"

	"labeltide/kernels"
	"labeltide/learn/static"
)

// A foldedTable is like a model's Rows, by token. A head over a sum of vectors is a sum of each vector's logits, so serving needs
// no vectors. A row is worked out when a text first has its token, since a feed uses little of a large vocabulary.
type foldedTable struct {
	weights *Weights
	vectors *static.Vectors
	rows    []float32
	isReady []atomic.Uint32 // a bit for each row

	mu     sync.Mutex // held while a row is made
	vector []float32
}

func newFoldedTable(weights *Weights, vectors *static.Vectors) *foldedTable {
	return &foldedTable{
		weights: weights, vectors: vectors, rows: make([]float32, vectors.Tokens()*(1+len(weights.Bias))),
		isReady: make([]atomic.Uint32, vectors.Tokens()/32+1), vector: make([]float32, vectors.Dim),
	}
}

// with returns the rows, of which those of some tokens can be read. A nil table has none.
func (t *foldedTable) with(tokens []uint32) []float32 {
	if t == nil {
		return nil
	}
	for _, token := range tokens {
		if !t.has(token) {
			t.fold(token)
		}
	}
	return t.rows
}

func (t *foldedTable) has(token uint32) bool { return t.isReady[token/32].Load()>>(token%32)&1 == 1 }

func (t *foldedTable) fold(token uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.has(token) {
		return
	}
	width := 1 + len(t.weights.Bias)
	row := t.rows[int(token)*width:][:width]
	idf := t.weights.IDF[token]
	t.vectors.Read(t.vector, int32(token))
	kernels.Dots(row[1:], t.weights.Head, t.vector)
	row[0] = idf
	kernels.Scale(row, idf)
	t.isReady[token/32].Or(1 << (token % 32))
}
