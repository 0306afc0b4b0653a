package ngram

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestEveryPackedCountKeepsItsBits(t *testing.T) {
	for packed := range uint32(1 << 16) {
		observed, expected := unpackTally(packTally(unpackCount(packed), unpackCount(math.MaxUint16-packed)))
		if packCount(observed) != packed || packCount(expected) != math.MaxUint16-packed {
			t.Fatalf("%#x came back as %g and %g", packed, observed, expected)
		}
	}
	if zero, most := unpackCount(0), unpackCount(packCount(1e30)); zero != 0 || most < 16e6 {
		t.Errorf("counts reach from %g to %g", zero, most)
	}
}

func TestAPackedCountFollowsTheExactOneOverALongStream(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, perStep := range []float32{0.001, 0.1, 10, 1000} {
		var exact, rounded float32
		for step := 1; step <= 5000; step++ {
			fresh := 2 * perStep * rng.Float32()
			exact += fresh
			rounded = unpackCount(packCount(rounded + fresh))
			if step%50 == 0 {
				exact *= 0.84
				rounded = unpackCount(packCount(rounded * 0.84))
			}
			if abs(rounded-exact) > exact/100 {
				t.Fatalf("with %g a step, step %d has %g, want %g", perStep, step, rounded, exact)
			}
		}
	}
}
