package record_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labeltide/ingest/record"
)

func decode(shape record.Shape, members string) record.Record {
	return record.NewDecoder(shape, false).Object(`{"text": "a text", `+members+`}`, 1)
}

func multiLabel() record.Shape {
	shape := record.DefaultShape()
	shape.MultiLabel = true
	return shape
}

func verdicts(r *record.Record) string {
	if r.Err != nil {
		return "error"
	}
	return fmt.Sprintf("%s%q%q%t", r.Label, r.Labels, r.NotLabels, r.IsJudged)
}

func TestOneLabelHoweverItIsWrapped(t *testing.T) {
	for label, want := range map[string]string{
		`"bug"`: "bug", `["bug"]`: "bug", `[" bug", "bug"]`: "bug", `[3]`: "3", `"['bug']"`: "bug", `"[\"bug\"]"`: "bug",
		`{"bug": 1.0, "billing": 0.0}`: "bug", `{"bug": false, "billing": true}`: "billing", `{"choices": ["bug"]}`: "bug",
		`[]`: "", `null`: "", `{"bug": 0}`: "", `"[urgent]"`: "[urgent]", `"a#b"`: "a#b",
	} {
		if r := decode(record.DefaultShape(), `"label": `+label); r.Label != want || r.Err != nil {
			t.Errorf("%s gives %q, %v", label, r.Label, r.Err)
		}
	}
	for label, want := range map[string]string{
		`["a", "b"]`: "--multi-label", `"['a' 'b']"`: "--multi-label", `{"a": 1, "b": 1}`: "--multi-label",
		`{"name": "a"}`: "holds no names", `[[0, 4, "PERSON"]]`: "holds no names", `{"id": 7}`: "holds no names",
	} {
		if r := decode(record.DefaultShape(), `"label": `+label); r.Err == nil || !strings.Contains(r.Err.Error(), want) {
			t.Errorf("%s gives %q, %v", label, r.Label, r.Err)
		}
		message := []byte(`{"text": "a", "label": ` + label + `}`)
		if r := record.NewParser(record.DefaultShape(), record.FormatAuto).Parse(message, "1")[0]; r.Err != nil {
			t.Errorf("%s keeps a text from its result: %v", label, r.Err)
		}
	}
}

func TestSeveralLabels(t *testing.T) {
	shape := multiLabel()
	shape.LabelSeparator = "|"
	for members, want := range map[string]string{
		`"label": ["a", "b|c"]`:              `["a" "b|c"][]true`,
		`"label": "a"`:                       `["a"][]true`,
		`"label": "a | b|"`:                  `["a" "b"][]true`,
		`"label": "['a', \"b's\", 'c\\'s']"`: `["a" "b's" "c's"][]true`,
		`"label": "[3 12]"`:                  `["3" "12"][]true`,
		`"label": []`:                        `[][]true`,
		`"label": "[]"`:                      `[][]true`,
		`"label": ""`:                        `[][]false`,
		`"not": "a"`:                         `[]["a"]false`,
		`"also": ["a", "b"], "not": ["c"]`:   `["a" "b"]["c"]false`,
		`"label": ["a"], "also": "b"`:        `["a" "b"][]true`,
		`"also": "a", "not": "A"`:            "error",
	} {
		if r := decode(shape, members); verdicts(&r) != want {
			t.Errorf("%s gives %s", members, verdicts(&r))
		}
	}
}

func TestLabelColumns(t *testing.T) {
	shape := multiLabel()
	shape.LabelColumns = []string{"a", "target"}
	shape.Keep = []string{"n"}
	for members, want := range map[string]string{
		`"a": 1, "target": true`: `["a" "target"][]true`, `"a": "X", "target": ""`: `["a"][]true`, `"a": "No", "target": 0.0`: `[][]true`,
		`"label": "a"`: `[][]false`, `"a": 2`: "error",
	} {
		if r := decode(shape, members); verdicts(&r) != want || r.Target != "" || r.Fields != nil {
			t.Errorf("%s gives %s, %+v", members, verdicts(&r), r)
		}
	}
}

func TestAFieldServesOnePurpose(t *testing.T) {
	const members = `"target": "t", "label": "l"`
	shape := record.DefaultShape()
	shape.Label = "Target"
	if r := decode(shape, members); r.Label != "t" || r.Target != "" {
		t.Errorf("%+v", r)
	}
	shape = record.DefaultShape()
	shape.Text = []string{"label", "target"}
	if r := decode(shape, members); r.Text != "l\nt" || r.Label != "" || r.Target != "" {
		t.Errorf("%+v", r)
	}
	shape = record.DefaultShape()
	shape.Label = "TEXT"
	if name, found := shape.Leak(); !found || name != "TEXT" {
		t.Error(name, found)
	}
}

func TestLabelsSurviveBeingSent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		names := []string{"a", `b"`, "['c']", "d,e", "語", "{}"}
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		sent := record.Record{HasText: true, Labels: names[:random.IntN(4)], NotLabels: names[4 : 4+random.IntN(3)], IsJudged: random.IntN(2) == 0}
		got := record.NewDecoder(multiLabel(), false).Object(string(record.AppendRecord(nil, &sent)), 1)
		if verdicts(&got) != verdicts(&sent) {
			t.Fatalf("%s became %s", verdicts(&sent), verdicts(&got))
		}
	}
}

func FuzzLabelCell(f *testing.F) {
	for _, seed := range []string{`['a', "b\"" 3]`, `{"choices": [null]}`, "a| |b", `['']`} {
		f.Add(seed)
	}
	shape := multiLabel()
	shape.LabelSeparator = "|"
	f.Fuzz(func(t *testing.T, cell string) {
		r := decode(shape, `"label": `+string(record.AppendString(nil, cell)))
		isUntidy := func(label string) bool { return label == "" || label != strings.TrimSpace(label) }
		if slices.ContainsFunc(r.Labels, isUntidy) || len(r.Labels) > 0 && !r.IsJudged {
			t.Error(verdicts(&r))
		}
	})
}
