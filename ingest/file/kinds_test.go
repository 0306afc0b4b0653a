package file

import (
	"context"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labeltide/ingest/record"
	"labeltide/ingest/record/recordtest"
)

// readWith returns a file's records, and its notes and its error in one string.
func readWith(name, content string, change func(*Options)) (all []record.Record, told string) {
	options := Options{Shape: record.DefaultShape(), Note: func(message string) { told += message }}
	if change != nil {
		change(&options)
	}
	err := Read(context.Background(), name, strings.NewReader(content), options, func(records []record.Record) error {
		all = append(all, records...)
		return nil
	})
	if err != nil {
		told += err.Error()
	}
	return all, told
}

// fields names the text's and the label's, as flags would.
func fields(text, label string) func(*Options) {
	return func(o *Options) {
		if text != "" {
			o.Shape.Text = []string{text}
			o.Required = append(o.Required, Field{"--text-field", text})
		}
		if label != "" {
			o.Shape.Label = label
			o.Required = append(o.Required, Field{"--label-field", label})
		}
	}
}

func task(id int, annotations ...string) string {
	return fmt.Sprintf(`{"id": %d, "annotations": [%s], "data": {"review": "t%[1]d"}}`, id, strings.Join(annotations, ","))
}

func annotation(more, question, choices string) string {
	return fmt.Sprintf(`{%s "result": [{"from_name": %q, "type": "choices", "value": {"choices": [%s]}}]}`, more, question, choices)
}

type kindCase struct {
	name, content string
	change        func(*Options)
	want, told    string
}

func checkKinds(t *testing.T, cases []kindCase) {
	t.Helper()
	for _, c := range cases {
		records, told := readWith(c.name, c.content, c.change)
		if got := recordtest.Brief(records); got != c.want || (told == "") != (c.told == "") || !strings.Contains(told, c.told) {
			t.Errorf("%s %.70q: got %.200q, and was told %q", c.name, c.content, got, told)
		}
	}
}

func TestTables(t *testing.T) {
	checkKinds(t, []kindCase{
		{"a.tsv", "text\tlabel\n\"so\ta\nmid\tb\n5\"\tc\n", nil, `|"so|a ; |mid|b ; |5"|c`, ""},
		{"a.tsv", "text\tlabel\n\"So\" they say\ta\n\"open\tb", nil, `|"So" they say|a ; |"open|b`, ""},
		{"a.tsv", "label\ttext\na\t\"two\nlines\"\n", nil, "|two\nlines|a", ""},
		{"a.tsv", "label\ttext\na\t\"open\nshort\nb\t5\"\n", nil, "", "line 2: a quote opens"},
		{"a.tsv", "text\nyes, this\n", nil, "|yes, this", ""},
		{"a.csv", "text,label\n\"So\" they say,a\n", nil, `|"So" they say|a`, ""},
		{"a.csv", "1,x\n2,y\nid,text\n3,z\n", nil, "3|z", "2 rows above the header"},
		{"a.csv", "id,text\n", nil, "", "no rows"},
		{"a.csv", "Export\nid,body\n1,a\n", nil, "", `among "id", "body": name the text's column with --text-field`},
		{"a.csv", "id,text\n1,a\n", fields("", "mood"), "", `--label-field names "mood", which is not among "id", "text"`},

		{"-", "ham\tsee you, at 5\nspam\twin\n", fields("2", "1"), "|see you, at 5|ham ; |win|spam", ""},
		{"a.csv", "\"a, b\",1\nc,0\n", fields("1", "2"), "|a, b|1 ; |c|0", ""},
		{"a.tsv", "x;a\ny;b\n", fields("2", ""), "|a ; |b", ""},
		{"a.csv", "Title\n1,a\n2,b\n", fields("2", ""), "", "the first row has no column 2"},
		{"a.csv", "id,body\n1,a\n", fields("2", ""), "|body ; |a", "looks like a header"},
		{"a.csv", ",0,1\n0,x,y\n", fields("1", "0"), "|y|x", ""},
		{"a.csv", "id,2024\n1,x\n", fields("2024", ""), "1|x", ""},

		{"a.dat", "id|review\n1|fine\n", nil, "", "looks like a table"},
		{"a.txt", "ham\tsee you\nspam\twin\n", nil, "", "by its number"},
		{"a.txt", "id,review\n1,fine\n", func(o *Options) { o.Format = record.FormatText }, "|id,review ; |1,fine", ""},
		{"a.txt", "Title\nid,review\n1,fine\n", fields("review", ""), "1|fine", ""},
		{"a.txt", "Call, text, or write\nNo\n", nil, "|Call, text, or write ; |No", ""},
		{"a.txt", "Good, thanks\nBad, sorry\n", nil, "|Good, thanks ; |Bad, sorry", ""},
		{"-", "id, text\n1, fine\n", nil, "1| fine", ""},
	})
}

func TestLinesAndEncodings(t *testing.T) {
	encoded := func(name string) func(*Options) { return func(o *Options) { o.Encoding = name } }
	checkKinds(t, []kindCase{
		{"a.train", "__label__a\tone two\nthree __label__b\nnone\n", nil, "|one two|a ; |three|b ; |none", ""},
		{"a.txt", "__label__a __label__b two\n", nil, "!1", ""},
		{"a.txt", "<3 you\n<b>so</b>\n", nil, "|<3 you ; |<b>so</b>", ""},
		{"a.txt", "PAR1 is a hole\n", nil, "|PAR1 is a hole", ""},
		{"a.csv", "<!DOCTYPE html>\n<p>Sign in</p>\n", nil, "", "markup"},
		{"feed", "<feed xmlns=\"x\">\n", nil, "", "markup"},
		{"a.txt", "fine\n", func(o *Options) { o.Sheet = "S" }, "", "--sheet cannot apply"},
		{"a.parquet", "fine\n", nil, "", "not parquet"},

		{"a.txt", "ok\n\ncaf\xe9\n", nil, "|ok", "line 3 is not UTF-8"},
		{"a.json", "[{\"text\":\"a\"},\n{\"text\":\"\xe9\"}]", nil, "|a", "line 2 is not UTF-8"},
		{"a.csv", "\ufefftext\nok\ncut \xc3", nil, "|ok", "line 3 is not UTF-8"},
		{"a.txt", "don\x92t\n", encoded("cp1252"), "|don’t", ""},
		{"a.txt", "\x93\xfa\x96\x7b\n", encoded("Shift_JIS"), "|日本", ""},
		{"a.txt", "\ufeffé\n", encoded("latin1"), "|é", ""},
		{"a.txt", "\xe9\n", encoded("utf8"), "", "line 1 is not UTF-8"},

		{"a.csv", "text,label\na,NA\nb,None\nc,nan\n", nil, "|a ; |b|None ; |c", `2 rows count as having no label`},
		{"a.csv", "text,label\na,NA\n", func(o *Options) { o.Labels = []string{"na"} }, "|a|NA", ""},
	})
}

func TestShapesOfJSON(t *testing.T) {
	long := strings.Repeat("x", 2*bufferBytes)
	checkKinds(t, []kindCase{
		{"a.json", `{"meta": {"n": [1]}, "tweets": [{"text": "a"}, {"text": "b"}], "next": null}`, nil, "|a ; |b", ""},
		{"-", "{\n \"hits\": {\"hits\": [\n {\"doc\": {\"body\": \"a\"}}]}}", fields("doc.body", ""), "|a", ""},
		{"a.jsonl", `{"data": [{"text": "a"}]}` + "\n" + `{"meta": 0}` + "\n" + `{"data": [{"text": "b"}]}`, nil, "|a ; |b", ""},
		{"a.json", `{"data": [{"text": "` + long + `"}, {"text": "b"}]}`, nil, "|" + long + " ; |b", ""},
		{"a.json", `{"train": [{"text": "a"}], "test": [{"text": "b"}]}`, nil, "|a", `under "test" were not read`},
		{"a.json", `{"data": [{"text": "a"}`, nil, "|a", "not closed"},
		{"a.jsonl", `{"replies": [{"text": "b"}], "text": "a"}`, nil, "|a", ""},
		{"-", `["a", "b"]`, nil, "|a ; |b", ""},
		{"a.json", `{"texts": ["a", "b"]}`, nil, "|a ; |b", ""},
		{"-", `["sic"] he said`, nil, `|["sic"] he said`, ""},
		{"a.jsonl", `["a text", "a label"]` + "\n" + `["b", "c"]`, nil, "|a text ; |a label", "more follows"},
		{"a.json", `{"text": ["a", "b"], "label": ["x", "y"]}`, nil, "", "is a list"},
		{"a.jsonl", `{"text": ["a", "b"]}` + "\n" + `{"text": "c"}`, nil, "|a\nb ; |c", ""},
		{"a.jsonl", `{"text": "a"}`, fields("", "mood"), "|a", `--label-field names "mood"`},
		{"a.jsonl", `{"text": "a"}` + "\n" + `{"text": "b", "mood": "x"}`, fields("", "mood"), "|a ; |b|x", ""},
	})
}

func TestExportsOfLabellingTools(t *testing.T) {
	good := annotation("", "mood", `"good"`)
	bad := annotation("", "mood", `"bad"`)
	tasks := []string{
		task(1, good), task(2), task(3, annotation(`"was_cancelled": true,`, "mood", `"bad"`), good), task(4, good, bad, bad),
		task(5, bad, bad, annotation(`"ground_truth": true,`, "mood", `"good"`)), task(6, good, bad),
	}
	twoQuestions := "[" + task(1, good) + "," + task(2, annotation("", "topic", `"food"`)) + "]"
	checkKinds(t, []kindCase{
		{"a.json", "[" + strings.Join(tasks, ",") + "]", nil, "1|t1|good ; 2|t2 ; 3|t3|good ; 4|t4|bad ; 5|t5|good ; 6|t6", "1 tasks count as having no label"},
		{"a.json", twoQuestions, nil, "1|t1|good ; !2", ""},
		{"a.json", twoQuestions, fields("review", "topic"), "1|t1 ; 2|t2|food", ""},
		{"a.csv", "annotation_id,annotator,created_at,id,lead_time,topic,text\n9,1,,4,2.5,food,a\n", nil, "4|a|food", ""},
		{"a.json", `[{"text": "a", "id": 4, "topic": "food", "annotator": 1, "annotation_id": 9}]`, nil, "4|a|food", ""},
		{"a.jsonl", `{"id": 1, "text": "a", "label": ["x"], "Comments": []}`, nil, "1|a|x", ""},
		{"a.jsonl", `{"id": 1, "data": "a", "label": ["x"]}`, nil, "1|a|x", ""},
		{"a.csv", "id,text,label,Comments\n1,a,C#,\n", nil, "1|a|C#", ""},
		{"a.csv", "id,data,label\n1,a,x\n", nil, "1|a|x", ""},
	})
}

func TestSeveralLabelsInEveryFormat(t *testing.T) {
	for name, content := range map[string]string{
		"doccano.csv":   "id,text,Comments,label\n1,a,,x#y\n",
		"doccano.jsonl": `{"id": 1, "text": "a", "label": ["x", "y"]}`,
		"pandas.csv":    "text,label\na,\"['x', 'y']\"\n",
		"studio.json":   "[" + task(1, annotation("", "tags", `"y", "x"`)) + "]",
		"studio.csv":    "annotation_id,annotator,tags,text\n1,1,\"{\"\"choices\"\":[\"\"x\"\",\"\"y\"\"]}\",a\n",
		"fast.txt":      "__label__x __label__y a\n",
	} {
		records, told := readWith(name, content, func(o *Options) { o.Shape.MultiLabel = true })
		if len(records) != 1 || !slices.Equal(records[0].Labels, []string{"x", "y"}) || !records[0].IsJudged || told != "" {
			t.Errorf("%s: %+v, %s", name, records, told)
		}
		records, _ = readWith(name, content, nil)
		if !strings.Contains(fmt.Sprint(records[0].Err), "--multi-label") {
			t.Errorf("%s without the flag: %+v", name, records)
		}
	}
}

// Tabs are written by programs that quote as CSV does, and by those that quote nothing.
func TestNoQuoteSwallowsARowOfTabs(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{`"`, `"`, "a", " b", ",", `""`}
	for range 1000 {
		var plain, quoted strings.Builder
		writer := csv.NewWriter(&quoted)
		writer.Comma = '\t'
		rows := [][]string{{"text", "label"}}
		for i := range 4 {
			text := ""
			for range 1 + random.IntN(4) {
				text += pieces[random.IntN(len(pieces))]
			}
			rows = append(rows, []string{text, fmt.Sprint("l", i)})
		}
		for _, row := range rows {
			plain.WriteString(strings.Join(row, "\t") + "\n")
		}
		if err := writer.WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		for _, content := range []string{plain.String(), quoted.String()} {
			records, told := readWith("a.tsv", content, nil)
			isRight := len(records) == 4 && told == ""
			for i := 0; isRight && i < len(records); i++ {
				isRight = records[i].Label == rows[1+i][1] && (content == plain.String() || records[i].Text == rows[1+i][0])
			}
			if !isRight {
				t.Fatalf("%q gives %s, %s", content, recordtest.Brief(records), told)
			}
		}
	}
}
