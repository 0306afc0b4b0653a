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
	kernels.Attention
	sequence, from, to, head int
	mask                     simd.Mask
	q, k, v                  simd.Matrix // (L, d)
	offsets                  simd.Matrix // see distanceOffsets

	// Scratch memory: for a strip's transposed queries, its scores, their gradients, and copies of k and v.
	queryRoom, scoreRoom, gradientRoom, keyRoom, valueRoom []float32
}

// of returns the head's part of a matrix that is made of parts as wide as y.
func (h *attentionHead) of(m simd.Matrix, part int) simd.Matrix {
	left := (part*h.Heads + h.head) * h.q.Cols
	return m.RowRange(h.from, h.to).ColRange(left, left+h.q.Cols)
}

// eachHead calls do for each head of each sequence, on as many cores as the work repays.
func (s *stream) eachHead(qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences, do func(*attentionHead)) {
	defer s.release(s.arena.Place)
	heads := how.Heads
	size := qkv.Cols / 3 / heads
	longest := seqs.Longest()
	all := onHost(qkv.Must(seqs.Rows(), 3*heads*size))
	workers := make([]attentionHead, s.parts(4*qkv.Rows*qkv.Cols*longest))
	room := func() []float32 { return flat(s.Scratch(max(size, longest), max(size, stripQueries))) }
	offsets := s.distanceOffsets(how, longest, size)
	for i := range workers {
		workers[i] = attentionHead{
			stream: s, Attention: how, mask: how.Drop.Mask(), offsets: offsets, q: simd.Matrix{Cols: size},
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
			h.sequence = job / heads
			h.from, h.to = seqs.Span(h.sequence)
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

// distanceOffsets returns what is added to a head's unscaled scores, for the bias and the window. It has a row for each head, and in
// that a column for each distance from a key to a query, from -longest on. It is the zero Matrix if nothing is to be added.
func (s *stream) distanceOffsets(how kernels.Attention, longest, headSize int) simd.Matrix {
	const unseen = -1e30
	isWindowed := how.Window > 0 && longest > how.Window+1
	if how.Bias.IsZero() && !isWindowed {
		return simd.Matrix{}
	}
	offsets := s.temporary(how.Heads, 2*longest+simd.LineWords)
	unscale := float32(math.Sqrt(float64(headSize)))
	reach := how.Reach()
	bias := onHost(how.Bias)
	for head := range how.Heads {
		row := offsets.Row(head)
		for i := range row {
			ahead := longest - i // how far the key lies after the query
			switch {
			case isWindowed && max(ahead, -ahead) > how.Window:
				row[i] = unseen
			case reach > 0:
				row[i] = unscale * bias.Row(biasRow(ahead, reach))[head]
			default:
				row[i] = 0
			}
		}
	}
	return offsets
}

func biasRow(ahead, reach int) int { return reach + min(reach, max(-reach, ahead)) }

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

// A strip is some queries of a head, and the keys that any of them sees. Both count from the start of the sequence.
type strip struct{ first, end, firstKey, endKey int }

func (h *attentionHead) stripFrom(first int) strip {
	t := strip{first: first, end: min(h.q.Rows, first+stripQueries), endKey: h.k.Rows}
	if h.Window > 0 {
		t.firstKey = max(0, t.first-h.Window)
		t.endKey = min(h.k.Rows, t.end+h.Window)
	}
	return t
}

func (t strip) queries(m simd.Matrix) simd.Matrix { return m.RowRange(t.first, t.end) }

func (t strip) keys(m simd.Matrix) simd.Matrix { return m.RowRange(t.firstKey, t.endKey) }

// unpadded leaves out the columns of some scores that are beyond the last query.
func (t strip) unpadded(scores simd.Matrix) simd.Matrix { return scores.ColRange(0, t.end-t.first) }

// probabilities returns the attention that a strip's queries pay to each of its keys.
func (h *attentionHead) probabilities(t strip) simd.Matrix {
	p := h.against(h.scoreRoom, t.keys(h.k), t.queries(h.q))
	if h.offsets.Data != nil {
		offsets := h.offsets.Row(h.head)
		longest := (len(offsets) - simd.LineWords) / 2
		for i := range p.Rows {
			// The padding takes offsets too, so all rows are whole vectors.
			h.routines.Blend(p.Row(i), 1, offsets[longest+t.first-t.firstKey-i:][:p.Cols], 1)
		}
	}
	h.routines.SoftmaxColumns(p, h.scale())
	return p
}

// dropFrom applies dropout to a strip's scores.
func (h *attentionHead) dropFrom(p simd.Matrix, t strip) {
	if h.Drop.Rate == 0 {
		return
	}
	for i := range p.Rows {
		h.routines.Dropout(p.Row(i), p.Row(i), attentionIndex(h.from+t.firstKey+i, h.head, h.Heads)+uint32(t.first), h.mask)
	}
}

// attentionIndex is the index in a mask of the attention that a sequence's first query pays to the key in a row.
// The CUDA kernels count in the same way.
func attentionIndex(row, head, heads int) uint32 { return uint32(row*heads+head) << 12 }

func (s *stream) SelfAttention(y, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences) {
	ys := onHost(y.Must(qkv.Rows, qkv.Cols/3))
	s.eachHead(qkv, how, seqs, func(h *attentionHead) {
		for first := 0; first < h.q.Rows; first += stripQueries {
			t := h.stripFrom(first)
			p := h.probabilities(t)
			h.dropFrom(p, t)
			s.routines.Product(t.queries(h.of(ys, 0)), simd.Matrix{}, t.unpadded(p).Transposed(), t.keys(h.v))
		}
	})
}

func (s *stream) SelfAttentionBackward(dqkv, dbias, dy, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences) {
	defer s.release(s.arena.Place)
	dqkvs := onHost(dqkv.Must(qkv.Rows, qkv.Cols))
	dys := onHost(dy.Must(qkv.Rows, qkv.Cols/3))
	s.Zero(dqkv)
	var dbiases simd.Matrix // a row for each sequence, so that the sum is taken in one order
	if !dbias.IsZero() {
		dbiases = s.temporary(seqs.Len(), len(flat(dbias.Must(how.Bias.Rows, how.Heads))))
		clear(dbiases.Data[:dbiases.Rows*dbiases.Cols])
	}
	s.eachHead(qkv, how, seqs, func(h *attentionHead) {
		for first := 0; first < h.q.Rows; first += stripQueries {
			t := h.stripFrom(first)
			p := h.probabilities(t)
			dy := t.queries(h.of(dys, 0))
			dscores := h.against(h.gradientRoom, t.keys(h.v), dy)
			h.dropFrom(dscores, t)
			s.routines.SoftmaxColumnsBackward(dscores, p, h.scale())
			h.dropFrom(p, t)
			dscores = t.unpadded(dscores)
			dk := t.keys(h.of(dqkvs, 1))
			dv := t.keys(h.of(dqkvs, 2))
			s.routines.Product(dv, dv, t.unpadded(p), dy)
			s.routines.Product(dk, dk, dscores, t.queries(h.q))
			s.routines.Product(t.queries(h.of(dqkvs, 0)), simd.Matrix{}, dscores.Transposed(), t.keys(h.k))
			if dbiases.Data != nil {
				h.addBiasGradient(dbiases.Row(h.sequence), dscores, t)
			}
		}
	})
	for i := range dbiases.Rows {
		s.routines.Blend(flat(dbias), 1, dbiases.Row(i), 1)
	}
}

// addBiasGradient takes the gradient of a strip's unscaled scores.
func (h *attentionHead) addBiasGradient(dbias []float32, dscores simd.Matrix, t strip) {
	reach := h.Reach()
	unscale := 1 / h.scale()
	for key := range dscores.Rows {
		for query, d := range dscores.Row(key) {
			ahead := t.firstKey + key - t.first - query
			dbias[biasRow(ahead, reach)*h.Heads+h.head] += unscale * d
		}
	}
}
