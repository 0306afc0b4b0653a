package kernels

import (
	"math"
	"sync/atomic"
)

// Scores have a row for each key and a column for each query, so that softmax runs down whole vectors. They are made a
// strip of queries at a time, which stays in the cache, and the backward pass makes them again.
const stripQueries = 48

// An attentionHead is one head's part of one sequence, with room to work.
type attentionHead struct {
	*cpuStream
	from, to, head, heads int
	drop                  Drop
	q, k, v               matrix // (L, d)
	room                  [5][]float32
}

// of returns the head's part of a matrix that is made of parts as wide as y.
func (h *attentionHead) of(m matrix, part int) matrix {
	left := (part*h.heads + h.head) * h.q.cols
	return m.rowRange(h.from, h.to).colRange(left, left+h.q.cols)
}

func (s *cpuStream) eachHead(qkv Tensor, heads int, drop Drop, seqs Sequences, do func(*attentionHead)) {
	defer s.release(s.arena.place)
	size, longest := qkv.Cols/3/heads, seqs.longest()
	all := onHost(qkv.must(seqs.Rows(), 3*heads*size))
	workers := make([]attentionHead, s.parts(4*qkv.Rows*qkv.Cols*longest))
	for i := range workers {
		workers[i] = attentionHead{cpuStream: s, heads: heads, drop: drop, q: matrix{cols: size}}
		for j := range workers[i].room {
			workers[i].room[j] = flat(s.Scratch(max(size, longest), max(size, stripQueries)))
		}
	}
	var taken atomic.Int32
	Parallel(len(workers), func(part int) {
		h := &workers[part]
		for job := int(taken.Add(1)) - 1; job < seqs.Len()*heads; job = int(taken.Add(1)) - 1 {
			h.from, h.to = seqs.span(job / heads)
			h.head = job % heads
			h.q, h.k, h.v = h.of(all, 0), h.of(all, 1), h.of(all, 2)
			if h.k.rows > stripQueries { // Rows that lie far apart compete for the same few lines of the cache.
				h.k, h.v = copied(h.room[3], h.k), copied(h.room[4], h.v)
			}
			do(h)
		}
	})
}

func copied(room []float32, m matrix) matrix {
	c := dense(room, m.rows, m.cols)
	for i := range m.rows {
		copy(c.row(i), m.row(i))
	}
	return c
}

func (h *attentionHead) scale() float32 { return float32(1 / math.Sqrt(float64(h.q.cols))) }

// against returns keys·queriesᵀ in some room, with columns of zeros up to a whole line.
func (h *attentionHead) against(room []float32, keys, queries matrix) matrix {
	width := roundUp(queries.rows, lineWords)
	upright, scores := dense(h.room[0], queries.cols, width), dense(room, keys.rows, width)
	if width > queries.rows {
		clear(upright.data)
	}
	h.transpose(upright.colRange(0, queries.rows), queries)
	h.product(scores, matrix{}, keys, upright)
	return scores
}

func (h *attentionHead) probabilities(first, end int) matrix {
	p := h.against(h.room[1], h.k, h.q.rowRange(first, end))
	h.softmaxColumns(p, h.scale())
	return p
}

func (h *attentionHead) dropFrom(p matrix, first int) {
	for key := 0; h.drop.Rate > 0 && key < p.rows; key++ {
		h.dropout(p.row(key), p.row(key), attentionIndex(h.from+key, h.head, h.heads)+uint32(first), h.drop)
	}
}

func (s *cpuStream) SelfAttention(y, qkv Tensor, heads int, drop Drop, seqs Sequences) {
	ys := onHost(y.must(qkv.Rows, qkv.Cols/3))
	s.eachHead(qkv, heads, drop, seqs, func(h *attentionHead) {
		for first := 0; first < h.q.rows; first += stripQueries {
			end := min(h.q.rows, first+stripQueries)
			p := h.probabilities(first, end)
			h.dropFrom(p, first)
			s.product(h.of(ys, 0).rowRange(first, end), matrix{}, p.colRange(0, end-first).transposed(), h.v)
		}
	})
}

func (s *cpuStream) SelfAttentionBackward(dqkv, dy, qkv Tensor, heads int, drop Drop, seqs Sequences) {
	dqkvs, dys := onHost(dqkv.must(qkv.Rows, qkv.Cols)), onHost(dy.must(qkv.Rows, qkv.Cols/3))
	s.eachHead(qkv, heads, drop, seqs, func(h *attentionHead) {
		dq, dk, dv := h.of(dqkvs, 0), h.of(dqkvs, 1), h.of(dqkvs, 2)
		var dkSoFar, dvSoFar matrix
		for first := 0; first < h.q.rows; first += stripQueries {
			end := min(h.q.rows, first+stripQueries)
			p, dy := h.probabilities(first, end), h.of(dys, 0).rowRange(first, end)
			dscores := h.against(h.room[2], h.v, dy)
			h.dropFrom(dscores, first)
			s.softmaxColumnsBackward(dscores, p, h.scale())
			h.dropFrom(p, first)
			p, dscores = p.colRange(0, end-first), dscores.colRange(0, end-first)
			s.product(dv, dvSoFar, p, dy)
			s.product(dk, dkSoFar, dscores, h.q.rowRange(first, end))
			s.product(dq.rowRange(first, end), matrix{}, dscores.transposed(), h.k)
			dkSoFar, dvSoFar = dk, dv
		}
	})
}
