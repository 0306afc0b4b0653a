package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/learn/learntest"
)

func mustHave(t *testing.T, printed string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(printed), " "), want) {
			t.Errorf("no %q in\n%s", want, printed)
		}
	}
}

func TestLabellingInATerminalMeasuresTheFeed(t *testing.T) {
	p := serve(t, t.TempDir())
	do := func(stdin string, args ...string) string {
		return mustInvoke(t, stdin, append(args, "--state", p.state)...)
	}
	do("a wonderful day\na wonderful week\na wonderful year\na wonderful life\na wonderful time\n", "send", "-")
	p.awaitLearned(5, 0)
	mustHave(t, do("", "status"), "accuracy not known", "drift not known")
	mustHave(t, do("", "quality"), "5 records", "label --sample", "positive 100.0 -")

	mustHave(t, do("2\n\ntive\n7\npos\nNegative\nq\n", "label", "--sample"),
		"1 negative 2 positive", "that could be negative, positive", `no label has "7"`, "labelled 3 texts, 3 of them randomly drawn")
	mustHave(t, do("", "status"), "67% (", "on 3 randomly drawn texts")
	mustHave(t, do("", "quality", "--since", "1h"), "accuracy 66.7 (", "negative positive 1 a wonderful")
	mustHave(t, do("2\n2\n2\n", "label", "--sample"), "no more texts wait", "labelled 2 texts")
}

func TestEvalFindsAMistakenLabelInAnyFold(t *testing.T) {
	const obvious = "c0x1 c0x2 c0x3 c0x4 c0x5 c0x6 c0x7"
	stream := learntest.NewStream(3, 1)
	rows := "text,label\n"
	for _, e := range stream.Take(299) {
		rows += e.Text + "," + stream.Labels()[e.Class] + "\n"
	}
	file := write(t, "rows.csv", rows+obvious+",class01\n")

	e := evaluated(t, "--first", "200", file)
	if e.Marks.Accuracy.Value != e.Overall.Scores["auto"].Accuracy || e.Marks.Labels[1].Recall.Count != int(e.Overall.True["class01"]) {
		t.Errorf("the marks are not those of the scores: %+v", e.Marks)
	}
	if doubt := e.Doubts[0]; doubt.Text != obvious || doubt.Label != "class01" || doubt.Likelier != "class00" {
		t.Errorf("%+v", doubt)
	}

	report := filepath.Join(t.TempDir(), "report.html")
	mustHave(t, mustInvoke(t, "", "eval", "--folds", "3", "--report", report, file), "WEAKEST FIRST", "MISTAKEN FOR", "DOUBTFUL LABEL LIKELIER SCORE TEXT class01 class00")
	page, err := os.ReadFile(report)
	if err != nil {
		t.Fatal(err)
	}
	mustHave(t, string(page), "Precision and recall of auto", obvious)
}
