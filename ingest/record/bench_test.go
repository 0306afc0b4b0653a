package record_test

import (
	"strings"
	"testing"

	"labeltide/ingest/record"
)

const benchLine = `{"id":"1467810369","time":"2024-02-13T09:30:00Z","user":{"name":"ann"},"text":"The parcel came late again, and nobody answers the phone"}` + "\n"

func BenchmarkParse(b *testing.B) {
	for _, c := range []struct{ name, message string }{
		{"text", "The parcel came late again, and nobody answers the phone"},
		{"object", benchLine},
		{"lines", strings.Repeat(benchLine, 100)},
	} {
		b.Run(c.name, func(b *testing.B) {
			parser := record.NewParser(record.DefaultShape(), record.FormatAuto)
			message := []byte(c.message)
			for b.Loop() {
				parser.Parse(message, "7")
			}
		})
	}
}

func BenchmarkAppendResult(b *testing.B) {
	encoder := record.NewEncoder([]string{"negative", "neutral", "positive"})
	result := &record.Result{ID: "1467810369", Scores: []float32{0.7, 0.2, 0.1}, Snapshot: 12, By: "student"}
	var line []byte
	for b.Loop() {
		line = encoder.Append(line[:0], result)
	}
}

func BenchmarkParseTime(b *testing.B) {
	for _, c := range []struct{ name, time string }{
		{"rfc3339", "2024-02-13T09:30:00Z"},
		{"sql", "2024-02-13 09:30:00"},
		{"date", "2024-02-13"},
		{"unix", "1707816600"},
		{"mail", "Tue, 13 Feb 2024 09:30:00 +0100"},
		{"slashes", "2/13/2024 9:30 AM"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := record.ParseTime(c.time); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
