package ngram

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSumGivesTheBitsOfTheWholeTable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	space := Space{Classes: 2, Bits: 12}
	whole := space.newWeights()
	held := newRowSet(space.rows())
	var rows []uint32
	for range 1000 {
		row := random.Uint32N(uint32(space.rows()))
		whole[row] = random.Float32()
		held.add(row)
		rows = append(rows, row, row^1)
	}
	index := indexOf(held)
	indexed := &Indexed{Index: index, Weights: index.pick(whole, 1)}
	for count := range 300 {
		got := []float32{1, 1}
		want := []float32{1, 1}
		indexed.Sum(got, rows[:count], 0.3)
		whole.Sum(want, rows[:count], 0.3)
		if !slices.Equal(got, want) {
			t.Fatalf("%d rows give %v, want %v", count, got, want)
		}
	}
}
