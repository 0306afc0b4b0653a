package delta

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(source *rand.ChaCha8, n int) []byte {
	data := make([]byte, n)
	_, _ = source.Read(data) // It never fails.
	return data
}

func roundTrip(t *testing.T, before, after []byte) (delta []byte) {
	t.Helper()
	delta, _ = Make(before, after, math.MaxInt)
	if got, err := Apply(before, delta); err != nil || !bytes.Equal(got, after) {
		t.Fatalf("got %d other bytes and %v, want %d", len(got), err, len(after))
	}
	return delta
}

func TestADeltaGrowsWithTheChangeAndNotWithTheTable(t *testing.T) {
	const rows, rowSize, oneIn = 100_000, 12, 50
	source := rand.NewChaCha8([32]byte{})
	before := noise(source, rows*rowSize)
	edits := map[string]func(row []byte) []byte{
		"changed": func([]byte) []byte { return noise(source, rowSize) },
		"added":   func(row []byte) []byte { return slices.Concat(noise(source, rowSize), row) },
		"removed": func([]byte) []byte { return nil },
	}
	for name, edit := range edits {
		var after []byte
		for row := range slices.Chunk(before, rowSize) {
			if source.Uint64()%oneIn == 0 {
				row = edit(row)
			}
			after = append(after, row...)
		}
		if got, most := len(roundTrip(t, before, after)), rows/oneIn*(rowSize+6); got > most {
			t.Errorf("rows that are %s take %d bytes, want at most %d", name, got, most)
		}
	}
	slid := slices.Concat(before[50_001:], noise(source, 1000))
	if got := len(roundTrip(t, before, slid)); got > 1100 {
		t.Errorf("a window that slid by 1000 new bytes takes %d", got)
	}
}

func TestMakeKeepsToItsLimit(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	if _, fits := Make(noise(source, 5000), noise(source, 5000), 4000); fits {
		t.Error("5000 new bytes fit into 4000")
	}
}

func TestADeltaFitsOnlyItsOwnStart(t *testing.T) {
	before := noise(rand.NewChaCha8([32]byte{}), 1000)
	delta := roundTrip(t, before, append(before[:900:900], "the end"...))
	for size := range delta {
		if _, err := Apply(before, delta[:size]); !errors.Is(err, ErrMismatch) {
			t.Errorf("cut to %d bytes: %v", size, err)
		}
	}
	before[5]++
	if _, err := Apply(before, delta); !errors.Is(err, ErrMismatch) {
		t.Errorf("on other bytes: %v", err)
	}
}

func FuzzDelta(f *testing.F) {
	before := []byte("a table of rows, a table of rows, and a few rows more")
	delta, _ := Make(before, before[3:], math.MaxInt)
	f.Add(before, delta)
	f.Add(before, []byte("a table of some rows, a table of rows, and a few more"))
	f.Add([]byte{}, []byte{})
	f.Fuzz(func(t *testing.T, before, other []byte) {
		roundTrip(t, before, other)
		if after, err := Apply(before, other); err != nil && (after != nil || !errors.Is(err, ErrMismatch)) {
			t.Errorf("got %d bytes and %v", len(after), err)
		}
	})
}
