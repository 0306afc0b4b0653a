package cuda

import (
	"slices"

	"labeltide/kernels"
)

// The kernels of norms.cuh take aligned rows that fit in a warp's registers. Their twins in rows.cuh take anything.

const mostHeldCols = 4 * warp * packElements

func canHold(cols int, arrays ...array) bool { return cols <= mostHeldCols && inPacks(cols, arrays...) }

func (s *stream) AddNorm(y, x, residual kernels.Tensor, norm kernels.Norm) {
	s.addNorm(y, x, residual, norm, nil)
}

func (s *stream) DropAddNorm(y, x, residual kernels.Tensor, norm kernels.Norm, drop kernels.Drop) {
	s.addNorm(y, x, residual, norm, &drop)
}

// addNorm has no drop in inference.
func (s *stream) addNorm(y, x, residual kernels.Tensor, norm kernels.Norm, drop *kernels.Drop) {
	added := s.raw(s.as(residual.Must(x.Rows, x.Cols), bufferOf(x).kind))
	_, xBias := s.unbiased(x)
	gain := s.settled(norm.Must(x.Cols).Gain)
	bias := s.settled(norm.Bias)
	sum := s.replaced(x)
	normed := s.replaced(y.Must(x.Rows, x.Cols))
	mask := kernels.Drop{}.Mask()
	if drop != nil {
		mask = drop.Mask()
	}
	weights := []any{xBias, gain, bias, norm.Epsilon}
	dropout := []any{mask.Seed, mask.Threshold, mask.Scale}
	held := append([]any{normed.bare(), sum.bare(), added.bare()}, weights...)

	kind := normed.kind()
	switch {
	case kind == kernels.F32 || !canHold(x.Cols, normed, sum, added, xBias, gain, bias):
		s.rowwise("add_norm", x, slices.Concat([]any{normed, sum, added}, weights, dropout)...)
	case sum.kind() == kernels.F32:
		s.rowwise(named("wide_add_norm", kind), x, append(held, dropout...)...)
	case drop != nil:
		s.rowwise(named("drop_add_norm", kind), x, append(held, dropout...)...)
	default:
		s.rowwise(named("add_norm", kind), x, held...)
	}
}

func (s *stream) NormBackward(dy kernels.Tensor, dnorm kernels.Norm, x kernels.Tensor, norm kernels.Norm) {
	defer s.release(s.arena.Place)
	dys := s.changed(dy.Must(x.Rows, x.Cols))
	sum := s.settled(x)
	gain := s.settled(norm.Must(x.Cols).Gain)
	dgain := s.changed(dnorm.Must(x.Cols).Gain)
	dbias := s.changed(dnorm.Bias)
	if !canHold(x.Cols, dys, sum, gain) {
		byRow := s.raw(s.Scratch(x.Rows, x.Cols))
		s.addColumnSums(dbias, factorOf(dys, dy))
		s.rowwise("norm_backward", x, dys, byRow, sum, gain, norm.Epsilon)
		s.addColumnSums(dgain, factorOf(byRow, x))
		return
	}
	byBlock := s.Scratch(ceilDiv(x.Rows, blockThreads/warp), 2*x.Cols)
	parts := factorOf(s.raw(byBlock), byBlock)
	s.rowwise(named("norm_backward", sum.kind()), x, dys, parts.values, sum.bare(), gain, norm.Epsilon)
	s.addColumnSums(dgain, parts.colRange(0, x.Cols))
	s.addColumnSums(dbias, parts.colRange(x.Cols, 2*x.Cols))
}
