package cuda

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
	"labeltide/native"
)

// Each operation launches the kernel of its name, from the .cuh files beside this one.

// maxGPUState is the largest state of a GRU that the kernels take.
const maxGPUState = 128

// sequences is what a stream has uploaded of a batch.
type sequences struct {
	starts  array
	blocks  array // for each block of attention, its sequence and its first row within that
	nBlocks int
	nPadded int // with the idle blocks that follow them, which only the forward pass launches
}

func (s *stream) Sequences(starts []int32) kernels.Sequences {
	const blockRows = 64 // of attention
	seqs := kernels.NewSequences(starts, nil)
	numbers := slices.Clone(starts)
	for i := range seqs.Len() {
		for first := int32(0); first < starts[i+1]-starts[i]; first += blockRows {
			numbers = append(numbers, int32(i), first)
		}
	}
	batch := &sequences{nBlocks: (len(numbers) - len(starts)) / 2}
	batch.nPadded = batch.nBlocks
	if !s.Training && seqs.Rows() <= mostBucketRows {
		// A graph fixes the grid, so that must not depend on where the sequences end.
		batch.nPadded = seqs.Len() + seqs.Rows()/blockRows
	}
	for range batch.nPadded - batch.nBlocks {
		numbers = append(numbers, 0, starts[1]) // It starts beyond the end of the first sequence.
	}
	batch.starts = s.upload(numbers)
	batch.blocks = batch.starts + array(f32*len(starts))
	return kernels.NewSequences(starts, batch)
}

func uploaded(seqs kernels.Sequences) *sequences { return seqs.Memory().(*sequences) }

func (s *stream) Blend(y kernels.Tensor, keep float32, x kernels.Tensor, scale float32) {
	s.elementwise("blend", y, s.changed(y), s.settled(x.Must(y.Rows, y.Cols)), keep, scale)
}

func (s *stream) Gather(y, table kernels.Tensor, ids []int32) {
	kernels.MustIndex(ids, table.Rows)
	at := s.upload(ids)
	s.elementwise("gather", y.Must(len(ids), table.Cols), s.replaced(y), s.settled(table), at, y.Cols)
}

// GatherBackward sorts the rows by id, so that one thread adds up each run of equal ids, always in the same order.
func (s *stream) GatherBackward(dtable, dy kernels.Tensor, ids []int32) {
	kernels.MustIndex(ids, dtable.Rows)
	order := make([]int32, len(ids))
	var runs []int32
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return int(ids[a] - ids[b]) })
	for i, row := range order {
		if i == 0 || ids[row] != ids[order[i-1]] {
			runs = append(runs, int32(i))
		}
	}
	at := s.upload(slices.Concat(ids, order, runs, []int32{int32(len(ids))}))
	size := array(f32 * len(ids))
	s.elementwise("gather_backward", kernels.Tensor{Rows: len(runs), Cols: dy.Cols},
		s.changed(dtable), s.settled(dy.Must(len(ids), dtable.Cols)), at, at+size, at+2*size, dy.Cols)
}

// A factor is an operand of a product: some columns of a tensor, perhaps transposed.
type factor struct {
	values             array
	rows, cols, stride int
	op                 uint64
}

func factorOf(values array, t kernels.Tensor) factor {
	return factor{values, t.Rows, t.Cols, t.Cols, native.Plain}
}

func (f factor) transposed() factor {
	return factor{f.values, f.cols, f.rows, f.stride, native.Transposed}
}

func (f factor) colRange(from, to int) factor {
	return factor{f.values + array(f32*from), f.rows, to - from, f.stride, f.op}
}

// multiply computes c = keep·c + a·b. cuBLAS sees each matrix transposed, so it is asked for bᵀ·aᵀ.
func (s *stream) multiply(c factor, keep float32, a, b factor) {
	if a.rows != c.rows || b.cols != c.cols || a.cols != b.rows {
		panic("kernels: the shapes of a product do not fit")
	}
	types := [...]uint64{native.TypeF32, native.TypeBF16, native.TypeF16}
	s.commands = append(s.commands, command{action: multiplying, args: [maxArgs]uint64{
		b.op, a.op, uint64(c.cols), uint64(c.rows), uint64(a.cols),
		b.values.address(), types[b.values&kindMask], uint64(b.stride), a.values.address(), types[a.values&kindMask], uint64(a.stride),
		uint64(math.Float32bits(keep)), c.values.address(), types[c.values&kindMask], uint64(c.stride),
	}})
}

func (s *stream) operand(t kernels.Tensor) factor { return factorOf(s.raw(s.as(t, s.Precision)), t) }

func (s *stream) Linear(y, x, w, b kernels.Tensor) {
	left := s.operand(x)
	defer s.release(s.arena.Place) // after x's narrowed copy, which stays
	s.multiply(factorOf(s.replaced(y), y), 0, left, s.weights(w))
	b.Must(1, y.Cols)
	if bufferOf(y).scratch && isWhole(y) {
		s.settled(b)
		bufferOf(y).bias = b
	} else {
		s.elementwise("convert", y, s.raw(y), s.raw(y), s.settled(b), y.Cols)
	}
}

// weights narrows w for one product.
func (s *stream) weights(w kernels.Tensor) factor {
	if bufferOf(w).kind != s.Precision {
		narrowed := s.Narrow(w.Rows, w.Cols)
		s.convert(narrowed, w)
		w = narrowed
	}
	return factorOf(s.settled(w), w)
}

func (s *stream) LinearBackward(dx, dw, db, dy, x, w kernels.Tensor) {
	grad := s.operand(dy)
	s.multiply(factorOf(s.changed(dw), dw), 1, s.operand(x).transposed(), grad)
	s.addColumnSums(s.changed(db.Must(1, dy.Cols)), factorOf(s.settled(dy), dy))
	if !dx.IsZero() {
		defer s.release(s.arena.Place)
		s.multiply(factorOf(s.changed(dx), dx), 1, grad, s.weights(w).transposed())
	}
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

func (s *stream) Dropout(y, x kernels.Tensor, drop kernels.Drop) {
	values, bias := s.unbiased(x)
	mask := drop.Mask()
	s.elementwise("dropout", x, s.replaced(y.Must(x.Rows, x.Cols)), values, bias, mask.Seed, mask.Threshold, mask.Scale, x.Cols)
}

func (s *stream) NormBackward(dy kernels.Tensor, dnorm kernels.Norm, x kernels.Tensor, norm kernels.Norm) {
	defer s.release(s.arena.Place)
	dgains := s.raw(s.Scratch(x.Rows, x.Cols))
	s.addColumnSums(s.changed(dnorm.Must(x.Cols).Bias), factorOf(s.settled(dy.Must(x.Rows, x.Cols)), dy))
	s.rowwise("norm_backward", x, s.changed(dy), dgains, s.settled(x), s.settled(norm.Must(x.Cols).Gain), norm.Epsilon)
	s.addColumnSums(s.changed(dnorm.Gain), factorOf(dgains, x))
}

func (s *stream) attention(name string, blocks int, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences, args ...any) {
	const threads = 4 * warp
	size := qkv.Cols / 3 / how.Heads
	batch := uploaded(seqs)
	if size > kernels.MaxGPUHead {
		panic("kernels: the heads are too large for a GPU")
	}
	values, bias := s.unbiased(qkv.Must(seqs.Rows(), 3*how.Heads*size))
	mask := how.Drop.Mask()
	var distanceBias array
	if !how.Bias.IsZero() {
		distanceBias = s.settled(how.Bias)
	}
	args = append(args, values, bias, batch.starts, batch.blocks, size, mask.Seed, mask.Threshold, mask.Scale, distanceBias, how.Reach(), how.Window)
	s.launch(named(name, s.Precision), [2]int{blocks, how.Heads}, threads, args...)
}

func (s *stream) SelfAttention(y, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences) {
	s.attention("attention", uploaded(seqs).nPadded, qkv, how, seqs, s.replaced(y.Must(qkv.Rows, qkv.Cols/3)))
}

func (s *stream) SelfAttentionBackward(dqkv, dbias, dy, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences) {
	dy = s.as(dy.Must(qkv.Rows, qkv.Cols/3), s.Precision) // so that it is read in packs
	defer s.release(s.arena.Place)
	stats := s.raw(s.Scratch(qkv.Rows, 2*how.Heads))
	var byQuery kernels.Tensor
	if !dbias.IsZero() {
		byQuery = s.Scratch(qkv.Rows, dbias.Must(how.Bias.Rows, how.Heads).Rows*how.Heads)
		s.Zero(byQuery)
	}
	dys := s.settled(dy)
	dqkvs := s.replaced(dqkv.Must(qkv.Rows, qkv.Cols))
	blocks := uploaded(seqs).nBlocks
	s.attention("attention_queries", blocks, qkv, how, seqs, s.raw(byQuery), dqkvs, stats, dys)
	s.attention("attention_keys", blocks, qkv, how, seqs, dqkvs, stats, dys)
	if !dbias.IsZero() {
		s.addColumnSums(s.changed(dbias), factorOf(s.raw(byQuery), byQuery))
	}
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
