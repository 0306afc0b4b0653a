package cpu

import (
	"math"

	"labeltide/kernels"
)

func (s *stream) GELU(y, x kernels.Tensor) {
	ys := flat(y.Must(x.Rows, x.Cols))
	xs := flat(x)
	s.shareElements(len(xs), func(from, to int) { s.routines.GELU(ys[from:to], xs[from:to]) })
}

func (s *stream) GELUBackward(dy, x kernels.Tensor) {
	dys := flat(dy.Must(x.Rows, x.Cols))
	xs := flat(x)
	s.shareElements(len(xs), func(from, to int) { s.routines.GELUBackward(dys[from:to], xs[from:to]) })
}

func (s *stream) GatedGELU(y, x kernels.Tensor) {
	ys := onHost(y)
	xs := onHost(x.Must(y.Rows, 2*y.Cols))
	s.share(y.Rows, y.Rows*y.Cols*elementWork, func(from, to int) {
		for i := from; i < to; i++ {
			s.routines.GELU(ys.Row(i), xs.Row(i)[:y.Cols])
			s.routines.Multiply(ys.Row(i), xs.Row(i)[y.Cols:])
		}
	})
}

func (s *stream) GatedGELUBackward(dx, dy, x kernels.Tensor) {
	half := dy.Cols
	dys := onHost(dy)
	dxs := onHost(dx.Must(dy.Rows, 2*half))
	xs := onHost(x.Must(dy.Rows, 2*half))
	s.share(dy.Rows, x.Rows*x.Cols*elementWork, func(from, to int) {
		for i := from; i < to; i++ {
			input, gate := xs.Row(i)[:half], xs.Row(i)[half:]
			dinput, dgate := dxs.Row(i)[:half], dxs.Row(i)[half:]
			s.routines.GELU(dgate, input)
			s.routines.Multiply(dgate, dys.Row(i))
			copy(dinput, dys.Row(i))
			s.routines.Multiply(dinput, gate)
			s.routines.GELUBackward(dinput, input)
		}
	})
}

func (*stream) ReLU(x kernels.Tensor) {
	xs := flat(x)
	for i, v := range xs {
		xs[i] = max(0, v)
	}
}

func (*stream) ReLUBackward(dy, y kernels.Tensor) {
	dys := flat(dy.Must(y.Rows, y.Cols))
	for i, v := range flat(y) {
		if v <= 0 {
			dys[i] = 0
		}
	}
}

func (s *stream) Rotate(qkv, turns kernels.Tensor, direction float32) {
	half := turns.Cols / 2
	heads := qkv.Cols / 3 / turns.Cols
	rows := onHost(qkv.Must(turns.Rows, 3*heads*2*half))
	angles := onHost(turns)
	for i := range rows.Rows {
		queriesAndKeys := rows.Row(i)[:2*heads*turns.Cols]
		s.routines.Rotate(queriesAndKeys, angles.Row(i)[:half], angles.Row(i)[half:], direction)
	}
}

func (s *stream) Dropout(y, x kernels.Tensor, drop kernels.Drop) {
	ys := flat(y.Must(x.Rows, x.Cols))
	xs := flat(x)
	s.shareElements(len(xs), func(from, to int) { s.routines.Dropout(ys[from:to], xs[from:to], uint32(from), drop.Mask()) })
}

func (s *stream) AddNorm(y, x, residual kernels.Tensor, norm kernels.Norm) {
	ys := onHost(y.Must(x.Rows, x.Cols))
	xs := onHost(x)
	residuals := onHost(residual.Must(x.Rows, x.Cols))
	gain := flat(norm.Must(x.Cols).Gain)
	bias := flat(norm.Bias)
	s.share(x.Rows, x.Rows*x.Cols*elementWork, func(from, to int) {
		for i := from; i < to; i++ {
			s.routines.AddNorm(ys.Row(i), xs.Row(i), residuals.Row(i), gain, bias, norm.Epsilon)
		}
	})
}

func (s *stream) DropAddNorm(y, x, residual kernels.Tensor, norm kernels.Norm, drop kernels.Drop) {
	if drop.Rate > 0 {
		s.Dropout(x, x, drop)
	}
	s.AddNorm(y, x, residual, norm)
}

// With n the normalised x and g = gain·dy, dx is (g - mean(g) - n·mean(g·n)) over x's deviation.
func (s *stream) NormBackward(dy kernels.Tensor, dnorm kernels.Norm, x kernels.Tensor, norm kernels.Norm) {
	defer s.release(s.arena.Place)
	dys := onHost(dy.Must(x.Rows, x.Cols))
	xs := onHost(x)
	gain := flat(norm.Must(x.Cols).Gain)
	dgain := flat(dnorm.Must(x.Cols).Gain)
	dbias := flat(dnorm.Bias)
	n := flat(s.Scratch(1, x.Cols))
	ones := flat(s.Scratch(1, x.Cols))
	perColumn := 1 / float32(x.Cols)
	for j := range ones {
		ones[j] = 1
	}
	for i := range x.Rows {
		g := dys.Row(i)
		copy(n, xs.Row(i))
		s.routines.Blend(n, 1, ones, -s.routines.Dot(n, ones)*perColumn)
		inverse := float32(1 / math.Sqrt(float64(s.routines.Dot(n, n)*perColumn+norm.Epsilon)))
		s.routines.Blend(dbias, 1, g, 1)
		for j, d := range g {
			dgain[j] += d * n[j] * inverse
			g[j] = d * gain[j]
		}
		mean := s.routines.Dot(g, ones) * perColumn
		along := s.routines.Dot(g, n) * perColumn * inverse * inverse
		s.routines.Blend(g, inverse, n, -along*inverse)
		s.routines.Blend(g, 1, ones, -mean*inverse)
	}
}
