package kernels

import (
	"math"
	"slices"

	"labeltide/native"
)

// Each operation launches the kernel of its name, in the folder cuda.

// MaxGPUHead is the largest head of attention that a GPU takes, and maxGPUState the largest state of a GRU.
const MaxGPUHead, maxGPUState = 64, 128

// gpuSequences is what a stream has uploaded of a batch.
type gpuSequences struct {
	starts, blocks array
	nBlocks        int
}

func (s *gpuStream) Sequences(starts []int32) Sequences {
	const blockRows = 64 // of attention
	seqs, numbers := newSequences(starts), slices.Clone(starts)
	for i := range seqs.Len() {
		for first := int32(0); first < starts[i+1]-starts[i]; first += blockRows {
			numbers = append(numbers, int32(i), first)
		}
	}
	at := s.upload(numbers)
	seqs.uploaded = &gpuSequences{at, at + array(f32*len(starts)), (len(numbers) - len(starts)) / 2}
	return seqs
}

func (s *gpuStream) Blend(y Tensor, keep float32, x Tensor, scale float32) {
	s.elementwise("blend", y, s.changed(y), s.settled(x.must(y.Rows, y.Cols)), keep, scale)
}

func (s *gpuStream) Gather(y, table Tensor, ids []int32) {
	mustIndex(ids, table.Rows)
	at := s.upload(ids)
	s.elementwise("gather", y.must(len(ids), table.Cols), s.replaced(y), s.settled(table), at, y.Cols)
}

func (s *gpuStream) GatherBackward(dtable, dy Tensor, ids []int32) {
	mustIndex(ids, dtable.Rows)
	order, runs := make([]int32, len(ids)), []int32{}
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return int(ids[a] - ids[b]) })
	for i, row := range order {
		if i == 0 || ids[row] != ids[order[i-1]] {
			runs = append(runs, int32(i))
		}
	}
	at, size := s.upload(slices.Concat(ids, order, runs, []int32{int32(len(ids))})), array(f32*len(ids))
	s.elementwise("gather_backward", Tensor{Rows: len(runs), Cols: dy.Cols},
		s.changed(dtable), s.settled(dy.must(len(ids), dtable.Cols)), at, at+size, at+2*size, dy.Cols)
}

// A factor is an operand of a product: some columns of a tensor, perhaps transposed.
type factor struct {
	values             array
	rows, cols, stride int
	op                 uint64
}

func factorOf(values array, t Tensor) factor {
	return factor{values, t.Rows, t.Cols, t.Cols, native.Plain}
}

func (f factor) transposed() factor {
	return factor{f.values, f.cols, f.rows, f.stride, native.Transposed}
}

func (f factor) colRange(from, to int) factor {
	return factor{f.values + array(f32*from), f.rows, to - from, f.stride, f.op}
}

// multiply computes c = keep·c + a·b. cuBLAS sees each matrix transposed, so it is asked for bᵀ·aᵀ.
func (s *gpuStream) multiply(c factor, keep float32, a, b factor) {
	if a.rows != c.rows || b.cols != c.cols || a.cols != b.rows {
		panic("kernels: the shapes of a product do not fit")
	}
	types := [...]uint64{native.TypeF32, native.TypeBF16, native.TypeF16}
	s.commands = append(s.commands, command{action: multiplying, args: [maxArgs]uint64{
		b.op, a.op, uint64(c.cols), uint64(c.rows), uint64(a.cols),
		b.values.address(), types[b.values&3], uint64(b.stride), a.values.address(), types[a.values&3], uint64(a.stride),
		uint64(math.Float32bits(keep)), c.values.address(), types[c.values&3], uint64(c.stride),
	}})
}

func (s *gpuStream) operand(t Tensor) factor { return factorOf(s.raw(s.as(t, s.Precision)), t) }

func (s *gpuStream) Linear(y, x, w, b Tensor) {
	left := s.operand(x)
	defer s.release(s.arena.place) // after x's narrowed copy, which stays
	s.multiply(factorOf(s.replaced(y), y), 0, left, s.weights(w))
	if b.must(1, y.Cols); y.buffer().scratch && y.isWhole() {
		s.settled(b)
		y.buffer().bias = b
	} else {
		s.elementwise("convert", y, s.raw(y), s.raw(y), s.settled(b), y.Cols)
	}
}

// weights narrows w for one product.
func (s *gpuStream) weights(w Tensor) factor {
	if w.buffer().kind != s.Precision {
		narrowed := s.Narrow(w.Rows, w.Cols)
		s.convert(narrowed, w)
		w = narrowed
	}
	return factorOf(s.settled(w), w)
}

func (s *gpuStream) LinearBackward(dx, dw, db, dy, x, w Tensor) {
	grad := s.operand(dy)
	s.multiply(factorOf(s.changed(dw), dw), 1, s.operand(x).transposed(), grad)
	s.addColumnSums(s.changed(db.must(1, dy.Cols)), factorOf(s.settled(dy), dy))
	if !dx.IsZero() {
		defer s.release(s.arena.place)
		s.multiply(factorOf(s.changed(dx), dx), 1, grad, s.weights(w).transposed())
	}
}

func (s *gpuStream) addColumnSums(sums array, x factor) {
	const mostWarps = 32
	s.launch("add_column_sums", [2]int{ceilDiv(x.cols, warp), 1}, warp*min(mostWarps, ceilDiv(x.rows, 8)), sums, x.values, x.stride, x.rows, x.cols)
}

func (s *gpuStream) Tanh(x Tensor) {
	_, bias := s.unbiased(x)
	s.elementwise("tanh_forward", x, s.replaced(x), bias, x.Cols)
}

func (s *gpuStream) TanhBackward(dy, y Tensor) {
	s.elementwise("tanh_backward", y, s.changed(dy.must(y.Rows, y.Cols)), s.settled(y))
}

func (s *gpuStream) GELU(y, x Tensor) {
	values, bias := s.unbiased(x)
	s.elementwise("gelu", x, s.replaced(y.must(x.Rows, x.Cols)), values, bias, x.Cols)
}

func (s *gpuStream) GELUBackward(dy, x Tensor) {
	values, bias := s.unbiased(x)
	s.elementwise("gelu_backward", x, s.changed(dy.must(x.Rows, x.Cols)), values, bias, x.Cols)
}

func (s *gpuStream) Dropout(y, x Tensor, drop Drop) {
	values, bias := s.unbiased(x)
	s.elementwise("dropout", x, s.replaced(y.must(x.Rows, x.Cols)), values, bias, drop.Seed, drop.threshold(), drop.scale(), x.Cols)
}

func (s *gpuStream) AddNorm(y, x, residual Tensor, norm Norm) {
	_, bias := s.unbiased(x)
	added, narrowed := s.settled(residual.must(x.Rows, x.Cols)), s.narrowedCopy(y.must(x.Rows, x.Cols))
	s.rowwise("add_norm", x, s.replaced(y), s.raw(narrowed), s.replaced(x), bias, added,
		s.settled(norm.must(x.Cols).Gain), s.settled(norm.Bias), norm.Epsilon)
	if !narrowed.IsZero() {
		y.buffer().isFresh = true
	}
}

func (s *gpuStream) NormBackward(dy Tensor, dnorm Norm, x Tensor, norm Norm) {
	defer s.release(s.arena.place)
	dgains := s.raw(s.Scratch(x.Rows, x.Cols))
	s.addColumnSums(s.changed(dnorm.must(x.Cols).Bias), factorOf(s.settled(dy.must(x.Rows, x.Cols)), dy))
	s.rowwise("norm_backward", x, s.changed(dy), dgains, s.settled(x), s.settled(norm.must(x.Cols).Gain), norm.Epsilon)
	s.addColumnSums(s.changed(dnorm.Gain), factorOf(dgains, x))
}

func (s *gpuStream) attention(name string, qkv Tensor, heads int, drop Drop, seqs Sequences, args ...any) {
	const threads = 4 * warp
	size, batch := qkv.Cols/3/heads, seqs.uploaded
	if size > MaxGPUHead {
		panic("kernels: the heads are too large for a GPU")
	}
	values, bias := s.unbiased(qkv.must(seqs.Rows(), 3*heads*size))
	s.launch(name+"_"+s.Precision.String(), [2]int{batch.nBlocks, heads}, threads,
		append(args, values, bias, batch.starts, batch.blocks, size, drop.Seed, drop.threshold(), drop.scale())...)
}

func (s *gpuStream) SelfAttention(y, qkv Tensor, heads int, drop Drop, seqs Sequences) {
	s.attention("attention", qkv, heads, drop, seqs, s.replaced(y.must(qkv.Rows, qkv.Cols/3)))
}

func (s *gpuStream) SelfAttentionBackward(dqkv, dy, qkv Tensor, heads int, drop Drop, seqs Sequences) {
	defer s.release(s.arena.place)
	stats := s.raw(s.Scratch(qkv.Rows, 2*heads))
	for _, name := range []string{"attention_queries", "attention_keys"} {
		s.attention(name, qkv, heads, drop, seqs, s.replaced(dqkv.must(qkv.Rows, qkv.Cols)), stats, s.settled(dy.must(qkv.Rows, qkv.Cols/3)))
	}
}

func stateOf(w Tensor) int {
	if w.must(w.Rows, w.Rows/2*3).Rows/2 > maxGPUState {
		panic("kernels: the GRU is too large for a GPU")
	}
	return w.Rows / 2
}

func (s *gpuStream) BiGRU(y, tape, x, w, b Tensor, seqs Sequences) {
	size, rows, taped := stateOf(w), seqs.Rows(), array(0)
	if !tape.IsZero() {
		taped = s.replaced(tape.must(rows, GRUTape*size))
	}
	values, bias := s.unbiased(x.must(rows, 6*size))
	s.launch("gru", [2]int{seqs.Len(), 2}, 3*size,
		s.replaced(y.must(rows, 2*size)), taped, values, bias, s.settled(w), s.settled(b.must(2, 3*size)), seqs.uploaded.starts, size)
}

func (s *gpuStream) BiGRUBackward(dx, dw, db, dy, tape, w Tensor, seqs Sequences) {
	size, rows := stateOf(w), seqs.Rows()
	tapes := factorOf(s.changed(tape.must(rows, GRUTape*size)), tape)
	s.launch("gru_backward", [2]int{seqs.Len(), 2}, 3*size,
		s.replaced(dx.must(rows, 6*size)), s.settled(dy.must(rows, 2*size)), tapes.values, s.settled(w), seqs.uploaded.starts, size)
	s.Zero(db.must(2, 3*size))
	for d := range 2 {
		first, half := d*tapeSlots*size, dw.must(2*size, 3*size).View(d*size*3*size, size, 3*size)
		drecurrent := tapes.colRange(first, first+3*size)
		s.multiply(factorOf(s.replaced(half), half), 0, tapes.colRange(first+4*size, first+5*size).transposed(), drecurrent)
		s.addColumnSums(s.changed(db.View(d*3*size, 1, 3*size)), drecurrent)
	}
}

const attendThreads = 4 * warp

func (s *gpuStream) Attend(y, alpha, x, keys, query Tensor, seqs Sequences) {
	rows := seqs.Rows()
	s.launch("attend", [2]int{seqs.Len(), 1}, attendThreads, s.replaced(y.must(seqs.Len(), x.Cols)), s.replaced(alpha.must(rows, 1)),
		s.settled(x.must(rows, x.Cols)), s.settled(keys.must(rows, query.Cols)), s.settled(query.must(1, query.Cols)),
		seqs.uploaded.starts, x.Cols, query.Cols)
}

func (s *gpuStream) AttendBackward(dx, dkeys, dquery, dy, alpha, x, keys, query Tensor, seqs Sequences) {
	defer s.release(s.arena.place)
	rows := seqs.Rows()
	dscores := factorOf(s.raw(s.Scratch(rows, 1)), alpha.must(rows, 1))
	s.launch("attend_backward", [2]int{seqs.Len(), 1}, attendThreads, s.replaced(dx.must(rows, x.Cols)), dscores.values,
		s.settled(dy.must(seqs.Len(), x.Cols)), s.settled(alpha), s.settled(x.must(rows, x.Cols)), seqs.uploaded.starts, x.Cols)
	s.multiply(factorOf(s.replaced(dkeys), dkeys), 0, dscores, factorOf(s.settled(query), query))
	s.multiply(factorOf(s.replaced(dquery), dquery), 0, dscores.transposed(), factorOf(s.settled(keys), keys))
}

func (s *gpuStream) Softmax(x Tensor) {
	_, bias := s.unbiased(x)
	s.rowwise("softmax", x, s.replaced(x), bias)
}

func (s *gpuStream) CrossEntropyBackward(probs Tensor, classes []int32) {
	mustIndex(classes, probs.Cols)
	at := s.upload(classes)
	s.elementwise("cross_entropy_backward", probs, s.changed(probs.must(len(classes), probs.Cols)), at, probs.Rows, probs.Cols)
}

// Clip never tells the host the norm, so a step does not wait for it.
func (s *gpuStream) Clip(limit float32, gradients ...Tensor) {
	const mostBlocks = 1024
	defer s.release(s.arena.place)
	sums, factor, n := s.raw(s.Scratch(len(gradients), mostBlocks)), s.raw(s.Scratch(1, 1)), 0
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

func (s *gpuStream) AdamW(w, dw, m, v Tensor, step AdamStep) {
	c := step.factors()
	s.elementwise("adamw", w, s.changed(w), s.settled(dw.must(w.Rows, w.Cols)), s.changed(m.must(w.Rows, w.Cols)), s.changed(v.must(w.Rows, w.Cols)),
		c.beta1, c.rest1, c.beta2, c.rest2, c.keep, c.rate, c.epsilon, c.floor)
}
