package learn

import (
	"bytes"
	"testing"
)

func TestSeenIsTheSameAsAMapAndAsATable(t *testing.T) {
	keyOf := func(text uint64) uint64 { return text * 0x9e3779b97f4a7c15 }
	for _, texts := range []uint64{100, 2 * fewSeen} {
		grown := newSeen()
		table := seen{table: make([]byte, seenBytes)}
		for text := range texts {
			grown.add(keyOf(text))
			table.add(keyOf(text))
		}
		if !bytes.Equal(grown.asTable(), table.table) {
			t.Errorf("after %d texts they would be stored differently", texts)
		}
		var loaded seen
		if err := loaded.UnmarshalBinary(table.table); err != nil {
			t.Fatal(err)
		}
		if hasTable := loaded.table != nil; hasTable != (texts > fewSeen) {
			t.Errorf("after %d texts, having a table is %v", texts, hasTable)
		}
		for text := range 2 * texts {
			if key := keyOf(text); loaded.has(key) != table.has(key) {
				t.Fatalf("they differ on text %d of %d", text, texts)
			}
		}
	}
}
