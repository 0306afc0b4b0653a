package file

import (
	"strings"
	"testing"

	"labeltide/ingest/record"
)

func BenchmarkRead(b *testing.B) {
	const rows = 2000
	for _, c := range []struct{ name, header, row string }{
		{"lines.jsonl", "", `{"id":"17","text":"The parcel came late again and nobody answers","label":"negative"}` + "\n"},
		{"plain.csv", "id,text,label\n", "17,The parcel came late again and nobody answers,negative\n"},
		{"quoted.csv", "id,text,label\n", "17,\"The parcel came late again, and nobody answers\",negative\n"},
		{"lines.txt", "", "The parcel came late again and nobody answers\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			content := c.header + strings.Repeat(c.row, rows)
			options := Options{Shape: record.DefaultShape()}
			discard := func([]record.Record) error { return nil }
			for b.Loop() {
				if err := Read(b.Context(), c.name, strings.NewReader(content), options, discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
