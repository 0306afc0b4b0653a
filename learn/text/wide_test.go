package text

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// inPlainGo returns what a function gives without the assembly.
func inPlainGo[T any](compute func() T) T {
	defer func(was bool) { isWide = was }(isWide)
	isWide = false
	return compute()
}

func randomTexts(count int) (texts []string) {
	parts := strings.Fields(stopWords[:200] + " " + contrasts + ` not don't themselves a s ss e ed es ly ing Q www http :// 7 00 's ’ é 好 😍
		wast WALK disappoint abcdefgh`)
	for c := range rune(128) {
		parts = append(parts, string(c))
	}
	parts = append(parts, slices.Repeat([]string{" "}, 80)...)
	parts = append(parts, strings.Repeat(" ", 70), strings.Repeat("ab", 40), strings.Repeat(",", 130))
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		var text strings.Builder
		for range random.IntN(1 << (i % 11)) {
			if part := parts[random.IntN(len(parts))]; part[0] < 0x80 || i%7 == 0 {
				text.WriteString(part)
			}
		}
		texts = append(texts, text.String())
	}
	return append(texts, strings.Repeat(" ", 3000)+"a", "a"+strings.Repeat("\n", 3000)+"b")
}

func mustAgreeWithPlainGo(t *testing.T, s string) {
	t.Helper()
	doc, key := AppendWithKey(nil, s)
	if want := inPlainGo(func() Doc { return Append(nil, s) }); !slices.Equal(doc, want) || key != want.Key() {
		t.Fatalf("%q gives\n%x, want\n%x", s, doc, want)
	}
	fingerprint := func() uint64 { return Fingerprint(s) }
	if fingerprint() != inPlainGo(fingerprint) {
		t.Fatalf("%q has another fingerprint", s)
	}
	grams := func() Grams {
		return Hashing{WordFlags: InNegation, StopWordFlags: Negated, Salt: Token(key)}.Grams(nil, doc)
	}
	if !slices.Equal(grams(), inPlainGo(grams)) {
		t.Fatalf("%q has other grams", s)
	}
	slots := func() []uint32 { return grams().AppendSlots([]uint32{7}, 18, Void|OfStops, OfStops) }
	if !slices.Equal(slots(), inPlainGo(slots)) {
		t.Fatalf("%q has other slots", s)
	}
}

func TestAssemblyAgreesWithPlainGo(t *testing.T) {
	for _, s := range randomTexts(10_000) {
		mustAgreeWithPlainGo(t, s)
	}
}

func FuzzAssemblyAgreesWithPlainGo(f *testing.F) {
	for _, s := range randomTexts(30) {
		f.Add(s)
	}
	f.Fuzz(mustAgreeWithPlainGo)
}
