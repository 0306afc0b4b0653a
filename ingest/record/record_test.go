package record_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"labeltide/ingest/deadletter"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/ingest/record/recordtest"
)

func TestMessages(t *testing.T) {
	for message, want := range map[string]string{
		"":                    "7|",
		"plain\ntext":         "7|plain\ntext",
		"{{hugs}} to you":     "7|{{hugs}} to you",
		"{text: 1} ":          "!1",
		"[sic] a text":        "7|[sic] a text",
		"\x08\x96\xff":        "!1",
		`{"text": "a\u00e9"}`: "7|aé",
		`{"Text": "no", "text": "yes", "ID": 12345678901234567890}`:      "12345678901234567890|yes",
		"{\n \"id\": \"x\",\n \"text\": null\n}\n":                       "x|",
		"{\"text\":\"a\"}\r\n\r\n{oops\n{\"id\":1}\n3\n{\"text\":\"b\"}": "7.1|a ; !3 ; !4 ; !5 ; 7.6|b",
		"oops\n{\"text\":\"a\"}\n":                                       "!1 ; 7.2|a",
		"see this:\n{\"text\":\"a\"}\nthanks":                            "7|see this:\n{\"text\":\"a\"}\nthanks",
		`[{"text":"a"}, {"text":["b","c"]}, {"text":{}}]`:                "7.1|a ; 7.2|b\nc ; !3",
		`{"text":` + strings.Repeat("[", 1<<20):                          "!1",
		"{\"text\":\"caf\xe9\"}":                                         "!1",
		"{\"text\":\"a\"}\n{\"text\":\"b\",\"c\":\"\xe9\"}":              "7.1|a ; !2",
		"[{\"text\":\"\xff\"}, {\"text\":\"b\"}]":                        "!1 ; 7.2|b",
		strings.Repeat("{}\n", record.MostRecords(1)+1):                  "!1",
	} {
		if got := recordtest.Brief(record.NewParser(record.DefaultShape(), record.FormatAuto).Parse([]byte(message), "7")); got != want {
			t.Errorf("%.80q: got %.80q, want %q", message, got, want)
		}
	}
}

func TestShape(t *testing.T) {
	shape := record.Shape{
		Text: []string{"mail.subject", "mail.parts.1.body"}, HTML: []string{"mail.parts.1.body"},
		ID: "meta.key", Keep: []string{"customer", "mail.from", "absent"},
	}
	r := record.NewParser(shape, record.FormatAuto).Parse([]byte(`{"meta.key": "k1", "customer": {
		"tier": 2 }, "mail": {"from": "a\"b", "subject": "Late", "parts": [{}, {"body":
		"<style>p{}</style><p>Still <b>not</b>\nhere &amp; no word</p><script>x()</script>"}]}}`), "7")[0]
	if r.Err != nil || r.ID != "k1" || r.Text != "Late\nStill not here & no word" ||
		string(r.Fields) != `"customer":{"tier":2},"mail.from":"a\"b"` {
		t.Errorf("%+v, fields %s", r, r.Fields)
	}
}

func FuzzMessage(f *testing.F) {
	for _, seed := range []string{"text", `{"id":"\ud800","text":"<p>","a":{"b":[1]}}`, "[{}]", "x\n{\"text\":1,\"a\":\"\xff\"}"} {
		f.Add([]byte(seed))
	}
	shape, encoder := record.DefaultShape(), record.NewEncoder([]string{`"`, "\n"})
	shape.HTML, shape.Keep = shape.Text, []string{"a", "a.b.0"}
	f.Fuzz(func(t *testing.T, data []byte) {
		records := record.NewParser(shape, record.FormatAuto).Parse(data, "1")
		if len(records) == 0 {
			t.Fatal("the message vanished")
		}
		for _, r := range records {
			line := encoder.Append(nil, &record.Result{ID: r.ID, Scores: []float32{1, 0}, Fields: r.Fields})
			if r.Err != nil {
				line = append(deadletter.For(&jetstream.Message{}, []record.Record{r}, 300)[0].Encode(), '\n')
			}
			if !json.Valid(line) || bytes.Count(line, []byte("\n")) != 1 {
				t.Fatalf("not a line of JSON: %q", line)
			}
		}
	})
}
