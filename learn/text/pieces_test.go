package text

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Spell reads one piece at a time, and Append several if the processor can.
func TestAppendAgreesWithSpellOnRandomTexts(t *testing.T) {
	parts := strings.Fields(stopWords[:200] + " " + contrasts + ` not don't themselves a s ss e ed es ly ing Q www http :// 7 00 's ’ é 好 😍
		wast WALK disappoint abcdefgh`)
	for c := range rune(128) {
		parts = append(parts, string(c))
	}
	parts = append(parts, slices.Repeat([]string{" "}, 80)...)
	parts = append(parts, strings.Repeat(" ", 70), strings.Repeat("ab", 40), strings.Repeat(",", 130))
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 20_000 {
		var text strings.Builder
		for range random.IntN(1 << (i % 10)) {
			if part := parts[random.IntN(len(parts))]; part[0] < 0x80 || i%7 == 0 {
				text.WriteString(part)
			}
		}
		want, _ := Spell(text.String())
		if got := Append(nil, text.String()); !slices.Equal(got, want) {
			t.Fatalf("%q gives\n%x, want\n%x", text.String(), got, want)
		}
	}
}
