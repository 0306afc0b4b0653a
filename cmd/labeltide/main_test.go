package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/daemon/offline"
	"labeltide/hub/llm"
	"labeltide/ingest/natstest"
	"labeltide/learn/learntest"
)

// With this variable set, the test binary is labeltide itself.
const asCommand = "LABELTIDE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	llm.BeChild()
	beServer()
	if os.Getenv(asCommand) != "" {
		dieAtCommit()
		main()
		return
	}
	os.Exit(m.Run())
}

var check = natstest.Check

func invoke(t *testing.T, stdin string, args ...string) (stdout string, err error) {
	t.Helper()
	var out, log bytes.Buffer
	err = run(t.Context(), args, strings.NewReader(stdin), &out, &log)
	return out.String(), err
}

func mustInvoke(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out, err := invoke(t, stdin, args...)
	check(t, err)
	return out
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// table is a labelled stream whose second half has drifted, in another domain and year.
func table(rows int) []string {
	stream := learntest.NewStream(3, 1)
	var lines []string
	for i, e := range append(stream.Take(rows/2), stream.Drifting(rows/2)...) {
		half := i / (rows / 2)
		lines = append(lines, fmt.Sprintf("r%d,%s,%s,site%d,%d-03-01\n", i, e.Text, stream.Labels()[e.Class], half, 2024+half))
	}
	return lines
}

func csvFile(t *testing.T, lines []string) string {
	t.Helper()
	return write(t, "rows.csv", "id,text,label,domain,time\n"+strings.Join(lines, ""))
}

func TestClassifyIsDeterministicAndLooksAtNoLaterRecordOrLabel(t *testing.T) {
	rows := table(3000)
	labelled := csvFile(t, rows[:100])
	whole := mustInvoke(t, "", "classify", "--labelled", labelled, csvFile(t, rows[100:]))
	if strings.Count(whole, "\n") != 2900 || !strings.HasPrefix(whole, `{"id":"r100","label":"class0`) {
		t.Fatalf("%.200s", whole)
	}
	relabelled := strings.NewReplacer("class00", "class01", "class01", "class00").Replace(strings.Join(rows[100:1234], ""))
	if part := mustInvoke(t, "id,text,label,domain,time\n"+relabelled, "classify", "--labelled", labelled, "-"); !strings.HasPrefix(whole, part) {
		t.Error("results changed with later rows or with labels")
	}
	if whole == mustInvoke(t, "", "classify", "--seed", "2", "--labelled", labelled, csvFile(t, rows[100:])) {
		t.Error("the seed has no effect")
	}
}

func TestClassifyKeepsGoingPastABadLine(t *testing.T) {
	out, err := invoke(t, "{\"body\":\"great\",\"user\":7}\n{\n{\"body\":\"awful\"}\n", "classify", "--text-field", "body", "--keep", "user", "-")
	lines := strings.Split(out, "\n")
	if err == nil || !strings.Contains(err.Error(), "line 2: invalid JSON") || len(lines) != 4 ||
		!strings.Contains(lines[0], `"fields":{"user":7}`) || !strings.Contains(lines[1], `"label":null`) ||
		!strings.HasPrefix(lines[2], `{"id":"3","label":"negative"`) {
		t.Error(out, err)
	}
}

func TestEvalAgreesWithClassify(t *testing.T) {
	rows := table(4000)
	var e offline.Evaluation
	check(t, json.Unmarshal([]byte(mustInvoke(t, "", "eval", "--json", "--first", "2.5%", csvFile(t, rows[:50]), csvFile(t, rows[50:]))), &e))
	for model, flags := range map[string][]string{e.Method: nil, "frozen": {"--frozen"}} {
		hits := 0
		out := mustInvoke(t, "", append([]string{"classify", "--labelled", csvFile(t, rows[:100]), csvFile(t, rows[100:])}, flags...)...)
		for i, line := range strings.Split(out, "\n")[:3900] {
			if strings.Contains(line, `"label":"`+strings.Split(rows[100+i], ",")[2]) {
				hits++
			}
		}
		if got := e.Overall.Scores[model].Accuracy; got != float64(hits)/3900 {
			t.Errorf("%s: eval gives %g, and classify has %d right", model, got, hits)
		}
	}
	if e.Labelled != 100 || len(e.Groups) != 2 || e.Groups[1].Name != "site1" || e.Groups[1].Rows != 2000 {
		t.Errorf("%+v", e)
	}
	out := mustInvoke(t, "", "eval", "--method", "sentistream", "--first", "100", "--by", "quarter", csvFile(t, rows))
	for _, want := range []string{"overall", "2024-Q1", "2025-Q1", "lexicon", "han", "frozen", "AUC"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %s in\n%s", want, out)
		}
	}
}

func TestEvalAsksAndShowsDrift(t *testing.T) {
	file := csvFile(t, table(6000))
	eval := func(flags ...string) (e offline.Evaluation) {
		check(t, json.Unmarshal([]byte(mustInvoke(t, "", append([]string{"eval", "--json", "--first", "20", file}, flags...)...)), &e))
		return e
	}
	plain, asking := eval(), eval("--ask", "2%", "--min-confidence", "0.8")
	with := asking.Overall.Scores["auto"]
	if asking.Asked < 118 || asking.Asked > 119 || with.Accuracy <= plain.Overall.Scores["auto"].Accuracy ||
		with.Answered == 1 || with.AnsweredAccuracy <= with.Accuracy {
		t.Errorf("%d asked: %+v, and without: %+v", asking.Asked, with, plain.Overall.Scores["auto"])
	}
	if plain.MMD[0][1] < 0.005 || plain.MMD[0][1] != plain.MMD[1][0] || plain.Events[0].Kind != "drift" || plain.Events[0].Row < 3000 {
		t.Error(plain.MMD, plain.Events)
	}
}

func TestMistakesGetAClearMessage(t *testing.T) {
	rows := csvFile(t, table(200))
	for want, args := range map[string][]string{
		"no such file":               {"classify", "missing.csv"},
		"unknown method":             {"classify", "--method", "magic", rows},
		"device cuda":                {"classify", "--device", "cuda:99", rows},
		"nothing says what the":      {"classify", "--labels", "a,b", rows},
		"is not one of the labels":   {"classify", "--labels", "a,b", "--labelled", rows, rows},
		"this one has 1":             {"classify", "--labelled", write(t, "one.csv", "text,label\nx,a\ny,A\n"), rows},
		"its lines have no labels":   {"classify", "--labelled", write(t, "bare.txt", "x\n"), rows},
		"label=word,word":            {"classify", "--seed-words", "good", rows},
		"give a number of rows":      {"eval", "--first", "many", rows},
		"nothing to score":           {"eval", "--first", "200", rows},
		"the day or the month first": {"eval", "--first", "0", "--by", "day", write(t, "t.csv", "text,label,time\nx,positive,01/02/2024\n")},
		"no daemon is running":       {"status", "--state", t.TempDir()},
		"choose one of the feeds":    {"classify", "--config", write(t, "c.toml", "[feeds.a]\n[feeds.b]"), rows},
	} {
		if _, err := invoke(t, "", args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}

func TestAFlagSuppliesWhatTheConfigLacks(t *testing.T) {
	file := write(t, "c.toml", "[feeds.default]\nteacher_share = 7")
	if _, err := invoke(t, "good", "classify", "--config", file, "-"); err == nil || !strings.Contains(err.Error(), "c.toml:2") {
		t.Error(err)
	}
	mustInvoke(t, "good", "classify", "--config", file, "--teacher-share", "0.5", "-")
	file = write(t, "c.toml", "[feeds.default]\nteacher_share = 1")
	if _, err := invoke(t, "good", "classify", "--config", file, "--teacher-share", "7", "-"); err == nil || strings.Contains(err.Error(), "c.toml") {
		t.Error(err)
	}
}
