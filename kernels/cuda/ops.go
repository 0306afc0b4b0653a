package cuda

import (
	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
)

// Each operation launches the kernel of its name, from the .cuh files beside this one.

// maxGPUState is the largest state of a GRU that the kernels take.
const maxGPUState = 128

func (s *stream) Blend(y kernels.Tensor, keep float32, x kernels.Tensor, scale float32) {
	s.elementwise("blend", y, s.changed(y), s.settled(x.Must(y.Rows, y.Cols)), keep, scale)
}

func (s *stream) Tanh(x kernels.Tensor) {
	_, bias := s.unbiased(x)
	s.elementwise("tanh_forward", x, s.replaced(x), bias, x.Cols)
}

func (s *stream) TanhBackward(dy, y kernels.Tensor) {
	s.elementwise("tanh_backward", y, s.changed(dy.Must(y.Rows, y.Cols)), s.settled(y))
}

func (s *stream) ReLU(x kernels.Tensor) {
	_, bias := s.unbiased(x)
	s.elementwise("relu", x, s.replaced(x), bias, x.Cols)
}

func (s *stream) ReLUBackward(dy, y kernels.Tensor) {
	s.elementwise("relu_backward", y, s.changed(dy.Must(y.Rows, y.Cols)), s.settled(y))
}

func (s *stream) GatedGELUBackward(dx, dy, x kernels.Tensor) {
	values, bias := s.unbiased(x.Must(dy.Rows, 2*dy.Cols))
	s.elementwise("gated_gelu_backward", dy, s.replaced(dx.Must(x.Rows, x.Cols)), s.settled(dy), values, bias, dy.Cols)
}

func (s *stream) Rotate(qkv, turns kernels.Tensor, direction float32) {
	half := turns.Cols / 2
	heads := qkv.Cols / 3 / turns.Cols
	_, bias := s.unbiased(qkv.Must(turns.Rows, 3*heads*2*half))
	pairs := kernels.Tensor{Rows: qkv.Rows, Cols: qkv.Cols / 2}
	s.elementwise("rotate", pairs, s.replaced(qkv), bias, s.settled(turns), direction, half, qkv.Cols)
}

// stateOf returns the size of a GRU's state, given its recurrent weights.
func stateOf(w kernels.Tensor) int {
	size := w.Rows / 2
	w.Must(w.Rows, 3*size)
	if size > maxGPUState {
		panic("kernels: the GRU is too large for a GPU")
	}
	return size
}

func (s *stream) BiGRU(y, tape, x, w, b kernels.Tensor, seqs kernels.Sequences) {
	size := stateOf(w)
	rows := seqs.Rows()
	taped := array(0)
	if !tape.IsZero() {
		taped = s.replaced(tape.Must(rows, kernels.GRUTape*size))
	}
	values, bias := s.unbiased(x.Must(rows, 6*size))
	s.launch("gru", [2]int{seqs.Len(), 2}, 3*size,
		s.replaced(y.Must(rows, 2*size)), taped, values, bias, s.settled(w), s.settled(b.Must(2, 3*size)), uploaded(seqs).starts, size)
}

func (s *stream) BiGRUBackward(dx, dw, db, dy, tape, w kernels.Tensor, seqs kernels.Sequences) {
	size := stateOf(w)
	rows := seqs.Rows()
	tapes := factorOf(s.changed(tape.Must(rows, kernels.GRUTape*size)), tape)
	s.launch("gru_backward", [2]int{seqs.Len(), 2}, 3*size,
		s.replaced(dx.Must(rows, 6*size)), s.settled(dy.Must(rows, 2*size)), tapes.values, s.settled(w), uploaded(seqs).starts, size)
	s.Zero(db.Must(2, 3*size))
	for d := range 2 {
		first := d * simd.TapeSlots * size
		half := dw.Must(2*size, 3*size).View(d*size*3*size, size, 3*size)
		drecurrent := tapes.colRange(first, first+3*size)
		s.multiply(factorOf(s.replaced(half), half), 0, tapes.colRange(first+4*size, first+5*size).transposed(), drecurrent)
		s.addColumnSums(s.changed(db.View(d*3*size, 1, 3*size)), drecurrent)
	}
}

const attendThreads = 4 * warp

func (s *stream) Attend(y, alpha, x, keys, query kernels.Tensor, seqs kernels.Sequences) {
	rows := seqs.Rows()
	s.launch("attend", [2]int{seqs.Len(), 1}, attendThreads, s.replaced(y.Must(seqs.Len(), x.Cols)), s.replaced(alpha.Must(rows, 1)),
		s.settled(x.Must(rows, x.Cols)), s.settled(keys.Must(rows, query.Cols)), s.settled(query.Must(1, query.Cols)),
		uploaded(seqs).starts, x.Cols, query.Cols)
}

func (s *stream) AttendBackward(dx, dkeys, dquery, dy, alpha, x, keys, query kernels.Tensor, seqs kernels.Sequences) {
	defer s.release(s.arena.Place)
	rows := seqs.Rows()
	dscores := factorOf(s.raw(s.Scratch(rows, 1)), alpha.Must(rows, 1))
	s.launch("attend_backward", [2]int{seqs.Len(), 1}, attendThreads, s.replaced(dx.Must(rows, x.Cols)), dscores.values,
		s.settled(dy.Must(seqs.Len(), x.Cols)), s.settled(alpha), s.settled(x.Must(rows, x.Cols)), uploaded(seqs).starts, x.Cols)
	s.multiply(factorOf(s.replaced(dkeys), dkeys), 0, dscores, factorOf(s.settled(query), query))
	s.multiply(factorOf(s.replaced(dquery), dquery), 0, dscores.transposed(), factorOf(s.settled(keys), keys))
}

func (s *stream) Softmax(x kernels.Tensor) {
	_, bias := s.unbiased(x)
	s.rowwise("softmax", x, s.replaced(x), bias)
}

func (s *stream) CrossEntropyBackward(probs kernels.Tensor, classes []int32) {
	kernels.MustIndex(classes, probs.Cols)
	at := s.upload(classes)
	s.elementwise("cross_entropy_backward", probs, s.changed(probs.Must(len(classes), probs.Cols)), at, probs.Rows, probs.Cols)
}

// Clip never tells the host the norm, so a step does not wait for it.
func (s *stream) Clip(limit float32, gradients ...kernels.Tensor) {
	const mostBlocks = 1024
	defer s.release(s.arena.Place)
	sums := s.raw(s.Scratch(len(gradients), mostBlocks))
	factor := s.raw(s.Scratch(1, 1))
	n := 0
	for _, g := range gradients {
		blocks := min(mostBlocks, ceilDiv(g.Rows*g.Cols, 16*blockThreads))
		s.launch("squares", [2]int{blocks, 1}, blockThreads, sums+array(f32*n), s.settled(g), g.Rows*g.Cols)
		n += blocks
	}
	s.launch("clip_factor", [2]int{1, 1}, blockThreads, factor, sums, limit, n)
	for _, g := range gradients {
		s.elementwise("clip", g, s.changed(g), factor)
	}
}

func (s *stream) AdamW(w, dw, m, v kernels.Tensor, step kernels.AdamStep) {
	c := step.Factors()
	s.elementwise("adamw", w, s.changed(w), s.settled(dw.Must(w.Rows, w.Cols)), s.changed(m.Must(w.Rows, w.Cols)), s.changed(v.Must(w.Rows, w.Cols)),
		c.Beta1, c.Rest1, c.Beta2, c.Rest2, c.Keep, c.Rate, c.Epsilon, c.Floor)
}
