package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/daemon/api/wire"
)

func summaryOf(t *testing.T, args ...string) (s wire.Summary) {
	t.Helper()
	check(t, json.Unmarshal([]byte(mustInvoke(t, "", append([]string{"summary", "--json"}, args...)...)), &s))
	return s
}

func TestAKilledDaemonHasEachResultAndCountOnce(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 4, 700
	rows := table(rounds * perRound)
	p := serve(t, t.TempDir())
	for round := range rounds {
		mustInvoke(t, "", "send", "--state", p.state, csvFile(t, rows[round*perRound:][:perRound]))
		if round%2 == 0 { // Its results are then published, and not yet stored.
			p.awaitLearned((round+1)*perRound, 0)
		}
		p = p.again().ready()
		p.awaitLearned((round+1)*perRound, 0)
	}
	lines := strings.Split(strings.TrimSpace(mustInvoke(t, "", "results", "--state", p.state, "--json")), "\n")
	ids := map[string]bool{}
	for _, line := range lines {
		var r wire.Result
		check(t, json.Unmarshal([]byte(line), &r))
		ids[r.ID] = true
	}
	if counted := summaryOf(t, "--state", p.state).Records; len(lines) != len(rows) || len(ids) != len(rows) || counted != uint64(len(rows)) {
		t.Errorf("%d results with %d ids, and %d counted, of %d", len(lines), len(ids), counted, len(rows))
	}
}

const visits = `when;shop;text
2024-03-30 23:30;north;a wonderful crew, I love it
2024-03-31 21:30;south;awful delay, I hate it
2024-03-31 22:30; south ;terrible, horrible food` + "\x1b[2J\n"

func TestAFileAndAFeedGiveTheSameSummary(t *testing.T) {
	t.Parallel()
	file := write(t, "visits.csv", visits)
	options := []string{"summary", "--by", "day", "--zone", "Europe/Berlin", "--split", "shop"}
	ofFile := mustInvoke(t, "", append(options, "--time-field", "when", file)...)
	for _, want := range []string{"3 records from 2024-03-31 00:00 up to 2024-04-02 00:00", "negative 2 66.7%", "2024-03-31 2 50.0% 50.0%", "south 2 100.0% 0.0%", `food\x1b`} {
		if !strings.Contains(strings.Join(strings.Fields(ofFile), " "), want) {
			t.Errorf("no %q in %s", want, ofFile)
		}
	}

	p := serve(t, t.TempDir(), "--config", write(t, "c.toml", "[feeds.default]\ninput.keep = ['shop']"))
	mustInvoke(t, "", "send", "--state", p.state, "--time-field", "when", file)
	p.awaitLearned(3, 0)
	counts := func(summary string) string { return strings.Split(summary, "Typical")[0] }
	if ofFeed := mustInvoke(t, "", append(options, "--state", p.state)...); counts(ofFeed) != counts(ofFile) {
		t.Errorf("the feed has\n%s\nand the file\n%s", ofFeed, ofFile)
	}
	found := mustInvoke(t, "", "results", "--state", p.state, "--field", "shop=south", "--until", "2024-03-31 22:00", "--zone", "UTC", "delays")
	if !strings.Contains(found, "awful delay") || !strings.Contains(found, "1 of the 3") {
		t.Error(found)
	}
	exported := filepath.Join(t.TempDir(), "found.parquet")
	mustInvoke(t, "", "results", "--state", p.state, "--label", "negative", "-o", exported)
	if again := summaryOf(t, exported); again.Records != 2 || again.First.Year() != 2024 {
		t.Errorf("the export reads as %+v", again)
	}
}

func TestASummaryOfAFileNamesWhatItLacksAndLeavesNoCopy(t *testing.T) {
	file := write(t, "visits.csv", visits)
	ambiguous := write(t, "dates.csv", "time,text\n01/02/2024,good\n")
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for args, want := range map[string]string{
		"--by day " + file: "--time-field", "--split shpo " + file: "shpo", ambiguous: "--dates", "--since soon": "--since: ",
		"--labels a,b": "only to the summary of a file",
	} {
		if _, err := invoke(t, "", append([]string{"summary"}, strings.Fields(args)...)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", args, err)
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("it has left %v", left)
	}
}
