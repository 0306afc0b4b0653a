package file

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"labeltide/ingest/record"
	"labeltide/ingest/record/recordtest"
)

func readAll(name string, r io.Reader) (all []record.Record, err error) {
	err = Read(context.Background(), name, r, Options{Shape: record.DefaultShape()}, func(records []record.Record) error {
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
		if records, err := readAll(name, strings.NewReader(content)); err != nil || recordtest.Brief(records) != want {
			t.Errorf("%s: %q, %v", name, recordtest.Brief(records), err)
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
		if recordtest.Brief(records) != c.want || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%s %.40q: %q, %v", c.name, c.content, recordtest.Brief(records), err)
		}
	}
}

func TestAPipeIsServedLineByLine(t *testing.T) {
	r, w := io.Pipe()
	go fmt.Fprintln(w, "first")
	var seen []record.Record
	err := Read(t.Context(), "-", r, Options{Shape: record.DefaultShape()}, func(records []record.Record) error {
		seen = append(seen, records...)
		return w.Close() // only now does the input end
	})
	if err != nil || recordtest.Brief(seen) != "|first" {
		t.Error(recordtest.Brief(seen), err)
	}
}

func FuzzFile(f *testing.F) {
	for _, seed := range []string{"id,text\n1,\"a\n\"\n", "t\ntext;x\n\"\"\";", "[\n{\"text\":1}]", "{\n}", "a\r\n", `{"a":{"data":["b"]}}`, "text\tb\n\"\tc\n",
		`[{"data":{"t":""},"annotations":[{"result":[{"value":{"choices":[]}}]}]}]`, "__label__a b"} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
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
