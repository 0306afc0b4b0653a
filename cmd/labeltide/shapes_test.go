package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labeltide/daemon/offline"
	"labeltide/hub/hubtest"
	"labeltide/learn"
	"labeltide/learn/learntest"
)

// taggedTable writes a CSV file with the labels in one cell, and with a column for each.
func taggedTable(t *testing.T, rows int) string {
	stream := learntest.NewStream(3, 1)
	table := "text,tags,class00,class01,class02\n"
	for _, e := range stream.Tagged(rows) {
		names := []string{"nothing"}
		columns := []string{"0", "0", "0"}
		for _, class := range e.Verdict.Yes {
			names = append(names, stream.Labels()[class])
			columns[class] = "1"
		}
		table += fmt.Sprintf("%s,%s,%s\n", e.Text, strings.Join(names, "|"), strings.Join(columns, ","))
	}
	return write(t, "tagged.csv", table)
}

const (
	firstAndLast = "c0x1 c0x2 c0x3 w1 w2 c2x1 c2x2 c2x3\n"
	byColumns    = "--label-columns=class00,class01,class02"
)

func mustHaveFirstAndLast(t *testing.T, flags ...string) (result string) {
	t.Helper()
	result = mustInvoke(t, firstAndLast, append([]string{"classify", "-"}, flags...)...)
	if !strings.Contains(result, `["class00","class02"]`) && !strings.Contains(result, `["class02","class00"]`) {
		t.Errorf("%v: %s", flags, result)
	}
	return result
}

func evaluated(t *testing.T, args ...string) (e offline.Evaluation) {
	t.Helper()
	if err := json.Unmarshal([]byte(mustInvoke(t, "", append([]string{"eval", "--json"}, args...)...)), &e); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestSeveralLabelsComeFromCellsOrColumnsAndGoIntoAModelFile(t *testing.T) {
	table := taggedTable(t, 200)
	flags := []string{"--multi-label", "--allow-none", "--min-precision", "0.9", "--labelled", table, byColumns}
	result := mustHaveFirstAndLast(t, flags...)
	mustHaveFirstAndLast(t, "--multi-label", "--labelled", table, "--label-field", "tags", "--label-separator", "|", "--none-label", "nothing")

	model := trained(t, flags...)
	scores := func(result string) string { return strings.Split(result, `"snapshot"`)[0] }
	if saved := mustHaveFirstAndLast(t, "--from", model); scores(saved) != scores(result) {
		t.Errorf("the file answers %s, and the run %s", saved, result)
	}
	isShort := func(e learn.Example) bool { return e.Verdict.IsNone() }
	if holdsAny(t, model, slices.DeleteFunc(learntest.NewStream(3, 1).Tagged(200), isShort)) {
		t.Error("the file holds a text")
	}
	mustRefuse(t, "--with-texts", "classify", "-", "--from", model, "--labelled", table, byColumns)
	mustHaveFirstAndLast(t, "--from", trained(t, append(flags, "--with-texts")...), "--labelled", table, byColumns)
	mustRefuse(t, "--multi-label: sentistream gives a text one label", "classify", "-", "--multi-label", "--method", "sentistream")
	mustRefuse(t, "--min-precision: must be from 0.5 to below 1", "classify", "-", "--min-precision", "95")
}

func TestEvalScoresSeveralLabels(t *testing.T) {
	args := []string{"--multi-label", "--first", "100", "--ask", "5%", byColumns, taggedTable(t, 600)}
	e := evaluated(t, args...)
	if s := e.Overall.Scores["auto"]; s.MicroF1 < 0.95 || e.Reach[2].Answered < 0.9 || e.Asked != 25 {
		t.Errorf("%+v, with %+v and %d asked for", s, e.Reach, e.Asked)
	}
	mustContain(t, mustInvoke(t, "", append([]string{"eval"}, args...)...), "MICRO-F1", "AT A PRECISION OF", "labels found")
}

func TestEvalCountsAnUntaughtLabelAsNone(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	examples := stream.Take(400)
	for range 50 {
		examples = append(examples, learn.Example{Text: stream.Strange("zebra", 300), Class: 2})
	}
	e := evaluated(t, "--allow-none", "--first", "200", examplesFile(t, examples, append(stream.Labels(), "other")))
	if found := e.Confusion["(none)"]["(none)"]; found != 50 || len(e.Warnings) > 0 || e.Overall.Scores["auto"].Accuracy < 0.85 {
		t.Errorf("%d strangers were found, with %v and %+v", found, e.Warnings, e.Overall.Scores["auto"])
	}
}

func TestAnEncoderThatIsFineTunedOnSeveralLabelsTeachesThem(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "tuned")
	mustInvoke(t, "", "models", "export", folder, "--multi-label", "--method", "source-only", "--model", "bert", "--layers", "all", "--rate", "0.003",
		"--epochs", "8", "--encoder", hubtest.Folder(t, learntest.Pieces()...), "--labelled", taggedTable(t, 400), byColumns)
	config, _ := os.ReadFile(filepath.Join(folder, "config.json"))
	mustContain(t, string(config), "multi_label_classification")
	mustContain(t, mustHaveFirstAndLast(t, "--multi-label", "--encoder", folder, "--teacher-share", "1"), `"by":"encoder"`)
	mustRefuse(t, "give --multi-label", "classify", "-", "--encoder", folder)
}
