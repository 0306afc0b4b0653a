package cuda

import (
	"math"

	"labeltide/kernels"
	"labeltide/native"
)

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
	op := uint64(native.Transposed)
	if f.op == op {
		op = native.Plain
	}
	return factor{f.values, f.cols, f.rows, f.stride, op}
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
	w = s.narrowedOnce(w)
	defer s.release(s.arena.Place) // after those narrowed copies, which stay
	s.multiply(factorOf(s.replaced(y), y), 0, left, s.weights(w))
	b.Must(1, y.Cols)
	if bufferOf(y).scratch && isWhole(y) {
		s.settled(b)
		bufferOf(y).bias = b
	} else {
		none := kernels.Drop{}.Mask()
		s.elementwise("dropout", y, s.raw(y), s.raw(y), s.settled(b), none.Seed, none.Threshold, none.Scale, y.Cols)
	}
}

// narrowedOnce returns weights that are being trained in the stream's precision, and any others as they are.
func (s *stream) narrowedOnce(w kernels.Tensor) kernels.Tensor {
	b := bufferOf(w)
	isTrained := !b.scratch && b.kind == kernels.F32
	isAligned := w.Offset()%packElements == 0
	if !isTrained || !isAligned || s.Precision == kernels.F32 {
		return w
	}
	narrowed := s.narrowedWeights[b]
	if narrowed == nil {
		narrowed = bufferOf(s.Narrow(b.rows, b.cols))
		s.convert(narrowed.tensor(), b.tensor())
		s.narrowedWeights[b] = narrowed
	}
	return kernels.TensorIn(narrowed, w.Offset(), w.Rows, w.Cols)
}

// weights narrows w for one product.
func (s *stream) weights(w kernels.Tensor) factor {
	isTransposed := bufferOf(w).isTransposed
	if bufferOf(w).kind != s.Precision {
		narrowed := s.Narrow(w.Rows, w.Cols)
		s.convert(narrowed, w)
		w = narrowed
	}
	if isTransposed {
		return factorOf(s.settled(w), kernels.Tensor{Rows: w.Cols, Cols: w.Rows}).transposed()
	}
	return factorOf(s.settled(w), w)
}

func (s *stream) LinearBackward(dx, dw, db, dy, x, w kernels.Tensor) {
	grad := s.operand(dy)
	s.multiply(factorOf(s.changed(dw), dw), 1, s.operand(x).transposed(), grad)
	s.addColumnSums(s.changed(db.Must(1, dy.Cols)), factorOf(s.settled(dy), dy))
	if !dx.IsZero() {
		w = s.narrowedOnce(w)
		defer s.release(s.arena.Place)
		dxs, keep := s.addedTo(dx)
		s.multiply(factorOf(dxs, dx), keep, grad, s.weights(w).transposed())
	}
}
