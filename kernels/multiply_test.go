package kernels_test

import (
	"slices"
	"testing"

	"labeltide/kernels"
)

func TestMultiplyOverwritesWithTheProduct(t *testing.T) {
	const rows, inner = 7, 3
	for _, columns := range []int{1, 16, 21} {
		a, b := make([]float32, rows*inner), make([]float32, inner*columns)
		for i := range a {
			a[i] = float32(i%5 - 2)
		}
		for i := range b {
			b[i] = float32(i % 11)
		}
		want := make([]float32, rows*columns)
		for i := range want {
			for k := range inner {
				want[i] += a[i/columns*inner+k] * b[k*columns+i%columns]
			}
		}
		got := slices.Repeat([]float32{99}, len(want))
		kernels.Multiply(got, a, b, inner)
		if !slices.Equal(got, want) {
			t.Errorf("%d columns: got %v, want %v", columns, got, want)
		}
	}
}
