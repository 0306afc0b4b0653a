package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
)

// brief writes each record as id|text|label, or !line for one that could not be read.
func brief(records []Record) string {
	var parts []string
	for _, r := range records {
		if r.Err != nil {
			parts = append(parts, fmt.Sprint("!", r.Line))
		} else {
			parts = append(parts, strings.TrimSuffix(r.ID+"|"+r.Text+"|"+r.Label, "|"))
		}
	}
	return strings.Join(parts, " ; ")
}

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
		strings.Repeat("{}\n", MostRecords(1)+1):                         "!1",
	} {
		if got := brief(NewParser(DefaultShape(), FormatAuto).Parse([]byte(message), "7")); got != want {
			t.Errorf("%.80q: got %.80q, want %q", message, got, want)
		}
	}
}

func TestShape(t *testing.T) {
	shape := Shape{
		Text: []string{"mail.subject", "mail.parts.1.body"}, HTML: []string{"mail.parts.1.body"},
		ID: "meta.key", Keep: []string{"customer", "mail.from", "absent"},
	}
	r := NewParser(shape, FormatAuto).Parse([]byte(`{"meta.key": "k1", "customer": {
		"tier": 2 }, "mail": {"from": "a\"b", "subject": "Late", "parts": [{}, {"body":
		"<style>p{}</style><p>Still <b>not</b>\nhere &amp; no word</p><script>x()</script>"}]}}`), "7")[0]
	if r.Err != nil || r.ID != "k1" || r.Text != "Late\nStill not here & no word" ||
		string(r.Fields) != `"customer":{"tier":2},"mail.from":"a\"b"` {
		t.Errorf("%+v, fields %s", r, r.Fields)
	}
}

func readAll(name string, r io.Reader) (all []Record, err error) {
	err = ReadFile(context.Background(), name, r, FileOptions{Shape: DefaultShape()}, func(records []Record) error {
		all = append(all, records...)
		return nil
	})
	return all, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		table = "id,text,label\n1,\"Good, very\",pos\n2,a 5\" nail,neg\n"
		want  = `1|Good, very|pos ; 2|a 5" nail|neg`
	)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(table))
	zipper.Close()
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(table)
	for name, content := range map[string]string{
		"clean.csv":  table,
		"-":          table,
		"a.csv.gz":   zipped.String(),
		"a.csv.zst":  string(zstd.EncodeTo(nil, []byte(table))),
		"mac.csv":    strings.ReplaceAll(table, "\n", "\r"),
		"utf16.csv":  utf16,
		"excel.csv":  "\ufeffsep=;\r\nExport of March;;\r\n;;\r\nID; Text ;LABEL\r\n1;Good, very;pos\r\n;;\r\n\r\n2;\"a 5\"\" nail\";neg;;",
		"tabs.txt":   "label\tid\ttext\npos\t1\tGood, very\nneg\t2\ta 5\" nail\n",
		"joined.csv": "id,text,label\n1,\"Good, very\",pos\nid,text,label\n2,a 5\" nail,neg\n",
		"a.jsonl":    "\n" + `{"id":1,"text":"Good, very","label":"pos"}` + "\r\n\n" + `{"id":"2","Text":"a 5\" nail","label":"neg "}`,
		"array.json": "[\n" + `{"id":1,"text":"Good, very",` + "\n" + `"label":"pos"},{"id":2,"text":"a 5\" nail","label":"neg"}]`,
	} {
		if records, err := readAll(name, strings.NewReader(content)); err != nil || brief(records) != want {
			t.Errorf("%s: %q, %v", name, brief(records), err)
		}
	}
}

func TestFileEdges(t *testing.T) {
	for _, c := range []struct{ name, content, want, wantErr string }{
		{"a.txt", "one\n\n two \n", "|one ; |two", ""},
		{"a.csv", "", "", ""},
		{"a.csv", "text\n\"two\n\nlines\"\nnext\n", "|two\n\nlines ; |next", ""},
		{"a.csv", "id,text\n1,a,b\n2,c\n", "!2 ; 2|c", ""},
		{"a.jsonl", "{\"text\":\"a\"}\n{\"text\":\n{\"text\":\"b\"}\n", "|a ; !2 ; |b", ""},
		{"a.csv", "id,body\n1,a\n", "", `no "text" column`},
		{"a.csv", "text,text\n1,a\n", "", "two columns"},
		{"a.csv", "id,text\n1,ok\n2,\"open\n3,b\n", "1|ok", "line 3: the row does not end"},
		{"a.csv", "id,text\n2,\"open\n3,\"b\"\n4,\"c\n", "", "line 2: a quote opens"},
		{"a.json", `[{"text":"a"},`, "|a", "record 2"},
		{"a.txt.zst", string(zstd.EncodeTo(nil, []byte("some text\n"))[:12]), "", "unexpected EOF"},
		{"a.xlsx", "PK\x03\x04\x00\x00", "", "not an .xlsx workbook"},
		{"a.txt", "ok\n" + strings.Repeat("x", 2*MaxRecordBytes), "|ok", "line 2: a record is longer"},
	} {
		records, err := readAll(c.name, strings.NewReader(c.content))
		if brief(records) != c.want || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%s %.40q: %q, %v", c.name, c.content, brief(records), err)
		}
	}
}

func TestAPipeIsServedLineByLine(t *testing.T) {
	r, w := io.Pipe()
	go fmt.Fprintln(w, "first")
	var seen []Record
	err := ReadFile(t.Context(), "-", r, FileOptions{Shape: DefaultShape()}, func(records []Record) error {
		seen = append(seen, records...)
		return w.Close() // only now does the input end
	})
	if err != nil || brief(seen) != "|first" {
		t.Error(brief(seen), err)
	}
}

func TestTimes(t *testing.T) {
	for _, s := range []string{"2024-02-13T09:30:00+01:00", "2024-02-13", "2024/02/13 10:00", "13 Feb 2024", "Feb 13, 2024", "1707816600"} {
		if got, err := ParseTime(s); err != nil || got.Format("2006-01-02") != "2024-02-13" {
			t.Errorf("%s: %v, %v", s, got, err)
		}
	}
	for _, s := range []string{"01/02/2024", "", "soon", "453"} {
		if got, err := ParseTime(s); err == nil {
			t.Errorf("%s was taken for %v", s, got)
		}
	}
}

func FuzzMessage(f *testing.F) {
	for _, seed := range []string{"text", `{"id":"\ud800","text":"<p>","a":{"b":[1]}}`, "[{}]", "x\n{\"text\":1,\"a\":\"\xff\"}"} {
		f.Add([]byte(seed))
	}
	shape, encoder := DefaultShape(), NewEncoder([]string{`"`, "\n"})
	shape.HTML, shape.Keep = shape.Text, []string{"a", "a.b.0"}
	f.Fuzz(func(t *testing.T, data []byte) {
		records := NewParser(shape, FormatAuto).Parse(data, "1")
		if len(records) == 0 {
			t.Fatal("the message vanished")
		}
		for _, r := range records {
			line := encoder.Append(nil, &Result{ID: r.ID, Scores: []float32{1, 0}, Fields: r.Fields})
			if r.Err != nil {
				line = append(DeadLetter(&Message{}, &r, 300), '\n')
			}
			if !json.Valid(line) || bytes.Count(line, []byte("\n")) != 1 {
				t.Fatalf("not a line of JSON: %q", line)
			}
		}
	})
}

func FuzzFile(f *testing.F) {
	for _, seed := range []string{"id,text\n1,\"a\n\"\n", "t\ntext;x\n\"\"\";", "[\n{\"text\":1}]", "{\n}", "a\r\n"} {
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, isTable bool) {
		records, _ := readAll(map[bool]string{true: "a.csv"}[isTable], bytes.NewReader(data))
		for i := 1; i < len(records); i++ {
			if records[i].Line <= records[i-1].Line {
				t.Fatalf("line %d follows line %d", records[i].Line, records[i-1].Line)
			}
		}
	})
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"2024-02-01T09:30:00+01:00", "1.2.24 9:30", "13/02/2024", "45323.5", "Feb 1, 2024", "1706779800"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if parsed, err := ParseTime(s); err == nil && parsed.Location() != time.UTC {
			t.Error(parsed)
		}
	})
}

func TestAFileThatUnpacksBeyondReasonIsRefused(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	for range 100 {
		_, _ = io.WriteString(w, "a\n"+strings.Repeat(" ", 1<<20))
	}
	_ = w.Close()
	if _, err := readAll("a.gz", &packed); err == nil || !strings.Contains(err.Error(), "200 times its size") {
		t.Error(err)
	}
}
