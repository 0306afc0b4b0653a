package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"labeltide/ingest/natstest"
)

// logOf runs a command on the daemon, and returns what it writes to standard error.
func (p *process) logOf(t *testing.T, stdin string, args ...string) (string, error) {
	var log bytes.Buffer
	err := run(t.Context(), append(args, "--state", p.state), strings.NewReader(stdin), io.Discard, &log)
	return log.String(), err
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %s", part, text)
		}
	}
}

func TestSendKeepsFieldsAndNumbersRecords(t *testing.T) {
	p := serve(t, t.TempDir(), "--config", write(t, "c.toml", "[feeds.default]\ninput = { text = ['body'], keep = ['shop', 'user.name'] }"))
	rows := "text,shop\n" + strings.Repeat("great,north\n", 600)
	mustInvoke(t, rows, "send", "--state", p.state, "-")
	mustInvoke(t, `{"id":"x","text":"awful","user":{"name":"Kim"}}`, "send", "--state", p.state, "-")
	lines := p.client().Lines("LABELTIDE_OUT_default", 601)
	if got := natstest.Column(lines[599:], "id") + natstest.Column(lines[599:], "fields"); got != "600 xmap[shop:north] map[user.name:Kim]" {
		t.Error(got)
	}
}

func TestTeachSaysWhatWasStoredAndFailsOtherwise(t *testing.T) {
	p := serve(t, t.TempDir())
	teach := func(rows string, flags ...string) (string, error) {
		return p.logOf(t, rows, append([]string{"teach", "-"}, flags...)...)
	}
	rows := "text,label\n" + strings.Repeat("great,positive\n", 600) + strings.Repeat("awful,negatives\n", 200)
	log, err := teach(rows)
	if err == nil || err.Error() != "200 of 800 labels were refused" || !strings.Contains(log, "stored 600 labels") ||
		!strings.Contains(log, `line 602, 603, 604, 605, 606 and 195 more: "negatives" is not one of the labels: did you mean "negative"?`) {
		t.Error(log, err)
	}
	const receipt = "stored 800 labels in feed default\n799 of them replaced an earlier label of their text\nadded the new label \"negatives\""
	if log, err = teach(rows, "--new", "negatives"); err != nil || !strings.HasPrefix(log, receipt) {
		t.Error(log, err)
	}
}

func TestTeachSaysWhatItSkipsAndAddsAndGoesByTheCommonestSpelling(t *testing.T) {
	p := serve(t, t.TempDir())
	rows := "text,label\nnow,urgnet\nlater,\nodd,N/A\n" + strings.Repeat("great,positive\n", 600) + "a,URGENT\nb,urgent\nc,urgent\n"
	log, err := p.logOf(t, "", "teach", write(t, "l.csv", rows))
	mustContain(t, fmt.Sprint(log, err), "stored 603 labels", "1 row counts as having no label", "is one of N/A", `added the new label "urgent"`,
		"skipped 2 rows with no label, on line 3, 4", `line 2: "urgnet" is not one of the labels: did you mean "urgent"?`, "1 of 604")

	exported := mustInvoke(t, "", "labels", "export", "--csv", "--state", p.state)
	mustContain(t, exported, "text,label,target,time\n", "\na,urgent,,20")

	_, err = p.logOf(t, "text,sentiment\ngreat,positive\n", "teach", "-")
	mustContain(t, fmt.Sprint(err), "--label-field")
	log, err = p.logOf(t, "", "backup", write(t, "backup", ""))
	check(t, err)
	mustContain(t, log, "wrote the models")
}

func TestAFeedWithoutConfigSaysSoAndExportsItsLabels(t *testing.T) {
	dir := t.TempDir()
	p := serve(t, dir, "--config", write(t, "c.toml", "[feeds.old]"))
	mustInvoke(t, "text,label\nmy text,positive\n", "teach", "--state", p.state, "-")
	p.shutDown()
	config := write(t, "c.toml", "[feeds.new]")
	p = serve(t, dir, "--config", config)
	for _, flags := range [][]string{{"--feed", "old"}, {"--feed", "old", "--config", config}} {
		_, err := p.logOf(t, "", append([]string{"freeze"}, flags...)...)
		mustContain(t, fmt.Sprint(err), "the config does not name it", "feeds rename old NEW")
		mustContain(t, mustInvoke(t, "", append([]string{"labels", "export", "--state", p.state}, flags...)...), "my text")
	}
}
