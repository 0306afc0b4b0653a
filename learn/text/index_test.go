package text

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestIndexAgreesWithTheStandardLibrary(t *testing.T) {
	const letters = "aab`A \xe9"
	rng := rand.New(rand.NewPCG(1, 2))
	random := func(length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = letters[rng.IntN(len(letters))]
		}
		return string(text)
	}
	for range 20_000 {
		s := random(rng.IntN(200))
		word := random(1 + rng.IntN(5))
		index := func() int { return Index(s, word) }
		if want := strings.Index(s, word); index() != want || inPlainGo(index) != want {
			t.Fatalf("%q is at %d or %d of %q, want %d", word, index(), inPlainGo(index), s, want)
		}
	}
}
