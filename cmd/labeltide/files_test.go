package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

// cells reads CSV output, and leaves out the confidence.
func cells(t *testing.T, out string, separator rune) string {
	t.Helper()
	text, hasMark := strings.CutPrefix(out, "\ufeff")
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	rows, err := reader.ReadAll()
	if err != nil || !hasMark {
		t.Fatalf("%v in %q", err, out)
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(append(row[:len(row)-2], row[len(row)-1]), "|"))
	}
	return strings.Join(lines, "\n")
}

func TestCSVOutputKeepsColumnsAndRunsNoFormula(t *testing.T) {
	for _, c := range []struct {
		name, in  string
		separator rune
		want      string
	}{
		{"a.csv", "Reviews\n\nText;=n;predicted_label\n\"=1+1 great\nday\";-3,5;old\n;@x\n", ';',
			"Text|'=n|predicted_label|predicted_label_new|reason\n'=1+1 great\nday|-3,5|old|positive|\n|'@x|||empty text"},
		{"a.jsonl", `{"text":"awful","n":{"a":1}}` + "\n" + `{"new":2,"text":" +great"}`, ',',
			"text|n|other_fields|predicted_label|reason\nawful|{\"a\":1}||negative|\n' +great||{\"new\":2}|positive|"},
		{"a.txt", "great, really\n", ',', "text|predicted_label|reason\ngreat, really|positive|"},
	} {
		if got := cells(t, mustInvoke(t, "", "classify", "--csv", write(t, c.name, c.in)), c.separator); got != c.want {
			t.Errorf("%s gave\n%s", c.name, got)
		}
	}
}

func TestOutputFileIsWholeOrUntouched(t *testing.T) {
	in, out := write(t, "in.csv", "text,n\ngreat,1\nawful,2,3\n"), write(t, "out.CSV", "old")
	for _, args := range [][]string{{"-o", in, in}, {"-o", out, "--text-field", "none", in}} {
		before, _ := os.ReadFile(args[1])
		_, err := invoke(t, "", append([]string{"classify"}, args...)...)
		if after, _ := os.ReadFile(args[1]); err == nil || string(after) != string(before) {
			t.Errorf("%v: %v, and the file has %q", args, err, after)
		}
	}
	_, err := invoke(t, "", "classify", "-o", out, in)
	if written, _ := os.ReadFile(out); err == nil || !strings.Contains(cells(t, string(written), ','), "great|1|positive|\nawful|2,3||line 3: 3 cells") {
		t.Errorf("%v: %s", err, written)
	}
}

func TestWorkbook(t *testing.T) {
	book, path := excelize.NewFile(), filepath.Join(t.TempDir(), "Book.XLSX")
	add := func(sheet string, rows ...[]any) {
		_, err := book.NewSheet(sheet)
		check(t, err)
		for i, row := range rows {
			check(t, book.SetSheetRow(sheet, fmt.Sprint("A", i+1), &row))
		}
		check(t, book.SaveAs(path))
	}
	add("Data", []any{"Reviews"}, nil, []any{"ID", "Time", "Text ", "Label"},
		[]any{1.23456789012e15, time.Date(2024, 2, 1, 9, 30, 0, 0, time.UTC), "a great\nday", "Positive ", nil, "a note"}, nil, []any{7, nil, "awful"})
	if got, want := cells(t, mustInvoke(t, "", "classify", "--csv", path), ','),
		"ID|Time|Text |Label|predicted_label|reason\n1234567890120000|2024-02-01 09:30:00|a great\nday|Positive |positive|\n7||awful||negative|"; got != want {
		t.Error(got)
	}
	add("More", []any{"text"}, []any{"fine"})
	if _, err := invoke(t, "", "classify", path); err == nil || !strings.Contains(err.Error(), `["Data" "More"]`) {
		t.Error(err)
	}
	if out := mustInvoke(t, "", "classify", "--sheet", "more", path); strings.Count(out, "\n") != 1 {
		t.Error(out)
	}
}

func TestDatesAndNumericLabels(t *testing.T) {
	for _, c := range [][3]string{
		{"01/02/2024", "day-first", "2024-02-01"}, {"1/2/24 9:30 PM", "month-first", "2024-01-02"}, {"01.02.2024 09:30", "", "2024-02-01"},
		{"45323.5", "", "2024-02-01"}, {"25/12/2024", "", "2024-12-25"}, {"12-25-2024", "", "2024-12-25"}, {"3/3/2024", "", "2024-03-03"}, {"2024/02/01", "day-first", "2024-02-01"},
	} {
		rows := fmt.Sprintf("text,label,time\ngood,1,%s\nbad,0,%[1]s\ngood,1.0,%[1]s\n", c[0])
		out := mustInvoke(t, "", "eval", "--json", "--first", "2", "--by", "day", "--dates", c[1], write(t, "t.csv", rows))
		if !strings.Contains(out, c[2]) || strings.Contains(out, `"1.0"`) {
			t.Errorf("%v: %s", c, out)
		}
	}
}
