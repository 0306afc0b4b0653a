package subword

import (
	"math"
	"math/rand/v2"
	"testing"

	"labeltide/kernels"
)

func TestPackedRowsAddUpAsFloatsDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		width := 1 + rng.IntN(100)
		table := make([]float32, 3*width) // So few rows have many numbers at the ends of the range.
		for i := range table {
			table[i] = 2*rng.Float32() - 1
		}
		rows := make([]uint32, rng.IntN(400))
		for i := range rows {
			rows[i] = uint32(i / 150)
		}
		got, want := make([]float32, width), make([]float32, width)
		pack(table, width).sumRows(got, rows)
		kernels.SumRows(want, table, rows)
		for column := range want {
			if math.Abs(float64(got[column]-want[column])) > float64(len(rows))/1000 {
				t.Fatalf("column %d of %d, over %d rows: %v, want %v", column, width, len(rows), got[column], want[column])
			}
		}
	}
}
