package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"

	"labeltide/ingest/parquetfile"
	"labeltide/ingest/record"
)

// fileOf writes rows in the format of a file's extension.
func fileOf(extension string, rows [][]string) string {
	var b bytes.Buffer
	objects := make([]map[string]string, len(rows)-1)
	for i, row := range rows[1:] {
		objects[i] = map[string]string{"id": row[0], "text": row[1]}
	}
	switch extension {
	case "csv", "tsv":
		table := csv.NewWriter(&b)
		if extension == "tsv" {
			table.Comma = '\t'
		}
		check(table.WriteAll(rows))
	case "parquet":
		table := parquetfile.NewWriter(&b, &record.Table{Names: rows[0], Kinds: make([]record.Kind, len(rows[0]))})
		for _, row := range rows[1:] {
			check(table.Write(row))
		}
		check(table.Close())
	case "fasttext":
		for _, row := range rows[1:] {
			fmt.Fprintln(&b, "__label__x", strings.Join(strings.Fields(row[1]), " "))
		}
	case "wrapped.json":
		check(json.NewEncoder(&b).Encode(map[string]any{"data": objects}))
	case "label-studio.json":
		var tasks []any
		annotations := json.RawMessage(`[{"result": [{"from_name": "topic", "type": "choices", "value": {"choices": ["x"]}}]}]`)
		for _, object := range objects {
			tasks = append(tasks, map[string]any{"annotations": annotations, "data": object})
		}
		check(json.NewEncoder(&b).Encode(tasks))
	case "json":
		check(json.NewEncoder(&b).Encode(objects))
	case "xlsx":
		book := excelize.NewFile()
		for i, row := range rows {
			check(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
		}
		check(book.Write(&b))
	case "jsonl.zst":
		b.Write(must(zstd.NewWriter(nil)).EncodeAll(must(os.ReadFile(fileOf("jsonl", rows))), nil))
	default:
		for _, object := range objects {
			check(json.NewEncoder(&b).Encode(object))
		}
	}
	return writeScratch("rows."+extension, b.Bytes())
}

// benchFiles runs classify on each kind of file, at two sizes. Start-up is included.
func benchFiles() {
	const usual = 30_000
	short := readStreams("climate")
	rows := [][]string{{"id", "text"}}
	for i := range 10 * usual {
		rows = append(rows, []string{fmt.Sprint(i), fmt.Sprint(short[i%len(short)].Text, " n", i)})
	}
	conversions := [][2]string{
		{"jsonl", "jsonl"}, {"jsonl.zst", "jsonl"}, {"json", "jsonl"}, {"wrapped.json", "jsonl"}, {"label-studio.json", "jsonl"},
		{"fasttext", "jsonl"}, {"csv", "jsonl"}, {"csv", "csv"}, {"tsv", "tsv"}, {"parquet", "jsonl"}, {"parquet", "parquet"}, {"xlsx", "csv"},
	}
	for _, c := range conversions {
		var rates []float64
		for _, n := range []int{10 * usual, usual} {
			cmd := exec.CommandContext(background, *binary, "classify", fileOf(c[0], rows[:n+1]), "-o", filepath.Join(scratch, "out."+c[1]))
			check(cmd.Run())
			rates = append(rates, float64(n)/(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds())
		}
		report(fmt.Sprintf("`classify`, 300,000 tweets, .%s to .%s", c[0], c[1]), "texts/CPU s", rates[0], "30,000", rates[1], "")
	}
}
