package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"labeltide/daemon/offline"
	"labeltide/hub"
	"labeltide/hub/hubtest"
	"labeltide/learn/learntest"
)

// monthly is a drifting stream over eleven months, newest row first.
func monthly(t *testing.T) string {
	t.Helper()
	stream := learntest.NewStream(2, 1)
	var rows []string
	for i, e := range append(stream.Take(500), stream.Drifting(5000)...) {
		rows = append(rows, fmt.Sprintf("%s,%s,2024-%02d-15\n", e.Text, stream.Labels()[e.Class], 1+i/500))
	}
	slices.Reverse(rows)
	return write(t, "monthly.csv", "text,label,time\n"+strings.Join(rows, ""))
}

func TestThePapersProtocol(t *testing.T) {
	var all []offline.Comparison
	file, fAvg := monthly(t), map[string]float64{}
	check(t, json.Unmarshal([]byte(mustInvoke(t, "",
		"eval", "--protocol", "paper", "--first", "500", "--method", "source-only,bst,ast,supervised", "--seeds", "2", "--json", file)), &all))
	for _, c := range all {
		run, sum := c.Runs[1], 0.0
		for _, group := range run.Groups {
			sum += group.Scores[c.Method].MacroF1
		}
		if fAvg[c.Method] = run.FAvg; len(run.Groups) != 10 || run.Groups[0].Name != "2024-02" || run.Overall.Rows != 2000 ||
			math.Abs(run.FAvg-sum/10) > 1e-9 || run.FAvg == c.Runs[0].FAvg {
			t.Errorf("%s: %+v", c.Method, run)
		}
	}
	if all[0].Runs[0].Labelled != 300 || all[3].Runs[0].Labelled != 3300 || fAvg["bst"] < fAvg["source-only"]+0.05 || fAvg["supervised"] < fAvg["ast"] {
		t.Error(all[0].Runs[0].Labelled, all[3].Runs[0].Labelled, fAvg)
	}

	table := mustInvoke(t, "", "eval", "--domains", "2024-03-01,2024-10-01", "--method", "source-only,auto", file)
	if strings.Count(table, "macro-F1 in") != 2 || !strings.Contains(table, "macro-F1 in 2024-10-01") {
		t.Error(table)
	}
}

func TestOnlyASTLooksAhead(t *testing.T) {
	stream := learntest.NewStream(2, 1)
	labelled, texts := "text,label\n", learntest.Texts(stream.Take(100))
	for _, e := range stream.Take(50) {
		labelled += e.Text + "," + stream.Labels()[e.Class] + "\n"
	}
	for method, looks := range map[string]bool{"cst": false, "ast": true} {
		args := []string{"classify", "--method", method, "--step", "10", "--labelled", write(t, "labelled.csv", labelled), "--format", "text", "-"}
		whole, start := mustInvoke(t, strings.Join(texts, "\n"), args...), mustInvoke(t, strings.Join(texts[:35], "\n"), args...)
		if strings.HasPrefix(whole, start) == looks {
			t.Errorf("%s: later texts change earlier results: %t", method, !looks)
		}
	}
}

func TestExportFromFiles(t *testing.T) {
	dir, file := t.TempDir(), write(t, "labelled.csv", "text,label\ngood,yes\nbad,no\n")
	args := []string{"models", "export", dir, "--method", "source-only", "--model", "bert", "--encoder", hubtest.Folder(t), "--labelled", file}
	mustInvoke(t, "", args...)
	exported, err := hub.OpenEncoder(dir)
	check(t, err)
	check(t, exported.Close())
	if _, err := invoke(t, "", args...); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Error("a second export into the folder gives", err)
	}
}

func TestModelsThatDoNotGoTogether(t *testing.T) {
	for args, want := range map[string]string{
		"--model bert --method bst": "encoder: is needed", "--model han": "is chosen only for", "--method bst": "starts from examples",
		"--method supervised": "for eval only", "--method bst --step soon": "span of time", "--method sentistream --encoder x": "used only by",
		"--encoder ./missing": "no such folder",
	} {
		if _, err := invoke(t, "good", append([]string{"classify", "-"}, strings.Fields(args)...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
