package cuda

import "testing"

func TestBatchesGrowBackMoreSlowlyAfterEachSetback(t *testing.T) {
	var size batchSize
	passesToGrow := func() (passes int) {
		for passes = 1; !size.passed(); {
			passes++
		}
		return passes
	}
	for _, want := range []int{calmPasses, 2 * calmPasses, 4 * calmPasses} {
		size.shrink(0)
		size.shrink(0) // Another stream's pass of the same size fails too.
		if size.rows() != mostRows/2 {
			t.Fatal("a shortage left", size.rows())
		}
		if got := passesToGrow(); got != want || size.rows() != mostRows {
			t.Fatalf("%d rows after %d passes, want all after %d", size.rows(), got, want)
		}
	}
	for range 4 * calmPasses {
		size.passed()
	}
	size.shrink(0)
	if got := passesToGrow(); got != calmPasses {
		t.Error("old setbacks still count:", got)
	}
}
