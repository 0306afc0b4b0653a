package cpu

import (
	"math"
	"sync/atomic"

	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
)

// Scores have a row for each key and a column for each query, so that softmax runs down whole vectors. They are made a
// strip of queries at a time, which stays in the cache, and the backward pass makes them again.
const stripQueries = 48

// An attentionHead is one head's part of one sequence, with room to work.
type attentionHead struct {
	*stream
	from, to, head, heads int
	drops                 bool
	mask                  simd.Mask
	q, k, v               simd.Matrix // (L, d)

	// Scratch memory: for a strip's transposed queries, its scores, their gradients, and copies of k and v.
	queryRoom, scoreRoom, gradientRoom, keyRoom, valueRoom []float32
}

// of returns the head's part of a matrix that is made of parts as wide as y.
func (h *attentionHead) of(m simd.Matrix, part int) simd.Matrix {
	left := (part*h.heads + h.head) * h.q.Cols
	return m.RowRange(h.from, h.to).ColRange(left, left+h.q.Cols)
}

// eachHead calls do for each head of each sequence, on as many cores as the work repays.
func (s *stream) eachHead(qkv kernels.Tensor, heads int, drop kernels.Drop, seqs kernels.Sequences, do func(*attentionHead)) {
	defer s.release(s.arena.Place)
	size := qkv.Cols / 3 / heads
	longest := seqs.Longest()
	all := onHost(qkv.Must(seqs.Rows(), 3*heads*size))
	workers := make([]attentionHead, s.parts(4*qkv.Rows*qkv.Cols*longest))
	room := func() []float32 { return flat(s.Scratch(max(size, longest), max(size, stripQueries))) }
	for i := range workers {
		workers[i] = attentionHead{
			stream: s, heads: heads, drops: drop.Rate > 0, mask: drop.Mask(), q: simd.Matrix{Cols: size},
			queryRoom: room(), scoreRoom: room(), gradientRoom: room(), keyRoom: room(), valueRoom: room(),
		}
	}
	var taken atomic.Int32
	kernels.Parallel(len(workers), func(part int) {
		h := &workers[part]
		for {
			job := int(taken.Add(1)) - 1
			if job >= seqs.Len()*heads {
				return
			}
			h.from, h.to = seqs.Span(job / heads)
			h.head = job % heads
			h.q = h.of(all, 0)
			h.k = h.of(all, 1)
			h.v = h.of(all, 2)
			if h.k.Rows > stripQueries { // Rows that lie far apart compete for the same few lines of the cache.
				h.k = copied(h.keyRoom, h.k)
				h.v = copied(h.valueRoom, h.v)
			}
			do(h)
		}
	})
}

func copied(room []float32, m simd.Matrix) simd.Matrix {
	c := simd.Dense(room, m.Rows, m.Cols)
	for i := range m.Rows {
		copy(c.Row(i), m.Row(i))
	}
	return c
}

func (h *attentionHead) scale() float32 { return float32(1 / math.Sqrt(float64(h.q.Cols))) }

// against returns keys·queriesᵀ in some room, with columns of zeros up to a whole line.
func (h *attentionHead) against(room []float32, keys, queries simd.Matrix) simd.Matrix {
	width := roundUp(queries.Rows, simd.LineWords)
	upright := simd.Dense(h.queryRoom, queries.Cols, width)
	scores := simd.Dense(room, keys.Rows, width)
	if width > queries.Rows {
		clear(upright.Data)
	}
	h.routines.Transpose(upright.ColRange(0, queries.Rows), queries)
	h.routines.Product(scores, simd.Matrix{}, keys, upright)
	return scores
}

// probabilities returns the attention that a strip of queries pays to each key.
func (h *attentionHead) probabilities(first, end int) simd.Matrix {
	p := h.against(h.scoreRoom, h.k, h.q.RowRange(first, end))
	h.routines.SoftmaxColumns(p, h.scale())
	return p
}

// dropFrom applies dropout to a strip that starts at the query first.
func (h *attentionHead) dropFrom(p simd.Matrix, first int) {
	if !h.drops {
		return
	}
	for key := range p.Rows {
		h.routines.Dropout(p.Row(key), p.Row(key), attentionIndex(h.from+key, h.head, h.heads)+uint32(first), h.mask)
	}
}

// attentionIndex is the index in a mask of the attention that a sequence's first query pays to the key in a row.
// The CUDA kernels count in the same way.
func attentionIndex(row, head, heads int) uint32 { return uint32(row*heads+head) << 12 }

func (s *stream) SelfAttention(y, qkv kernels.Tensor, heads int, drop kernels.Drop, seqs kernels.Sequences) {
	ys := onHost(y.Must(qkv.Rows, qkv.Cols/3))
	s.eachHead(qkv, heads, drop, seqs, func(h *attentionHead) {
		for first := 0; first < h.q.Rows; first += stripQueries {
			end := min(h.q.Rows, first+stripQueries)
			p := h.probabilities(first, end)
			h.dropFrom(p, first)
			s.routines.Product(h.of(ys, 0).RowRange(first, end), simd.Matrix{}, p.ColRange(0, end-first).Transposed(), h.v)
		}
	})
}

func (s *stream) SelfAttentionBackward(dqkv, dy, qkv kernels.Tensor, heads int, drop kernels.Drop, seqs kernels.Sequences) {
	dqkvs := onHost(dqkv.Must(qkv.Rows, qkv.Cols))
	dys := onHost(dy.Must(qkv.Rows, qkv.Cols/3))
	s.eachHead(qkv, heads, drop, seqs, func(h *attentionHead) {
		dq := h.of(dqkvs, 0)
		dk := h.of(dqkvs, 1)
		dv := h.of(dqkvs, 2)
		var dkSoFar, dvSoFar simd.Matrix
		for first := 0; first < h.q.Rows; first += stripQueries {
			end := min(h.q.Rows, first+stripQueries)
			p := h.probabilities(first, end)
			dy := h.of(dys, 0).RowRange(first, end)
			dscores := h.against(h.gradientRoom, h.v, dy)
			h.dropFrom(dscores, first)
			s.routines.SoftmaxColumnsBackward(dscores, p, h.scale())
			h.dropFrom(p, first)
			p = p.ColRange(0, end-first)
			dscores = dscores.ColRange(0, end-first)
			s.routines.Product(dv, dvSoFar, p, dy)
			s.routines.Product(dk, dkSoFar, dscores, h.q.RowRange(first, end))
			s.routines.Product(dq.RowRange(first, end), simd.Matrix{}, dscores.Transposed(), h.k)
			dkSoFar = dk
			dvSoFar = dv
		}
	})
}
