package file

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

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

func BenchmarkWorkbook(b *testing.B) {
	book := excelize.NewFile()
	for row := range 20_000 {
		cells := []string{fmt.Sprint(row), fmt.Sprint("The parcel came late again, and nobody answers my calls or any of my letters ", row)}
		if row == 0 {
			cells = []string{"id", "text"}
		}
		if err := book.SetSheetRow("Sheet1", fmt.Sprint("A", row+1), &cells); err != nil {
			b.Fatal(err)
		}
	}
	content, err := book.WriteToBuffer()
	if err != nil {
		b.Fatal(err)
	}
	discard := func([]record.Record) error { return nil }
	for b.Loop() {
		if err := Read(b.Context(), "a.xlsx", bytes.NewReader(content.Bytes()), Options{Shape: record.DefaultShape()}, discard); err != nil {
			b.Fatal(err)
		}
	}
}
