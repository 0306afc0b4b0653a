package file

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"labeltide/ingest/record"
)

// fromArrow returns the file that testdata/arrow.py wrote.
func fromArrow(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile("testdata/arrow.parquet")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func withRows(o *Options) { o.Rows = true }

func cellsOf(records []record.Record) string {
	lines := []string{strings.Join(records[0].Row.Names, "|")}
	for _, r := range records {
		lines = append(lines, strings.Join(r.Row.Cells, "|"))
	}
	return strings.Join(lines, "\n")
}

func TestParquetFromArrowAndBack(t *testing.T) {
	const want = `id|text|label|tags|time|day|price|score|seen|user.name|blob
9007199254740993|Très "bon"|good|["a","b"]|2024-02-01T09:30:00.25Z|2024-02-01|-12.50|0.1|true|Ann|/w==
2|awful|bad|[]|||0.05||false||x
3||||1969-12-31T23:59:59Z|||2.5|||`
	records, told := readWith("-", fromArrow(t), withRows)
	if told != "" || cellsOf(records) != want || records[0].Label != "good" || records[0].ID != "9007199254740993" {
		t.Fatalf("%s\n%s", told, cellsOf(records))
	}

	var out bytes.Buffer
	writer := NewWriter(&out, FormatParquet, record.Table{})
	for _, r := range records {
		if err := writer.Add(r.Row); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	again, told := readWith("-", out.String(), withRows)
	if told != "" || cellsOf(again) != want || fmt.Sprint(again[0].Row.Kinds) != fmt.Sprint(records[0].Row.Kinds) {
		t.Errorf("%s\n%s", told, cellsOf(again))
	}
}

func TestParquetLists(t *testing.T) {
	records, told := readWith("a.parquet", fromArrow(t), func(o *Options) {
		o.Shape.Label = "tags"
		o.Shape.MultiLabel = true
	})
	var got string
	for _, r := range records {
		got += fmt.Sprint(r.Labels, r.IsJudged)
	}
	if got != "[a b] true[] true[] false" || told != "" {
		t.Error(got, told)
	}
}

func TestParquetThatIsRefused(t *testing.T) {
	whole := fromArrow(t)
	checkKinds(t, []kindCase{
		{"a.parquet", whole, fields("body", ""), "", `no "body" column among "id", "text"`},
		{"a.parquet", whole, fields("blob", ""), "", `row 1: the column "blob" is not UTF-8`},
		{"a.parquet", whole[:len(whole)/2], nil, "", "not a whole Parquet file"},
	})
}

func TestDamagedParquetLosesNoRowInSilence(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	whole := fromArrow(t)
	for range 300 {
		damaged := []byte(whole)
		at := 8 + random.IntN(len(damaged)/3) // among the pages
		damaged[at] ^= 1 << random.IntN(8)
		records, told := readWith("a.parquet", string(damaged), withRows)
		if len(records) != 3 && told == "" {
			t.Errorf("damage at %d gives %d rows", at, len(records))
		}
	}
}
