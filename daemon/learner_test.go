package daemon

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/ingest/record"
	"labeltide/internal/slow"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/state"
)

func labelLines(examples []learn.Example, labels []string) string {
	var body []byte
	for _, example := range examples {
		body = record.AppendRecord(body, &record.Record{Text: example.Text, HasText: true, Label: labels[example.Class]})
	}
	return string(body)
}

// accuracy asks the serving snapshot.
func (h *harness) accuracy(examples []learn.Example, labels []string) float64 {
	return h.accuracyOf("default", examples, labels)
}

func (h *harness) accuracyOf(feed string, examples []learn.Example, labels []string) float64 {
	_, reply := h.http("POST", "/v1/feeds/"+feed+"/classify", h.api.Token, jsonLines(learntest.Texts(examples), 0))
	hits := 0
	for i, line := range strings.Split(reply, "\n")[:len(examples)] {
		if strings.Contains(line, fmt.Sprintf(`"label":%q`, labels[examples[i].Class])) {
			hits++
		}
	}
	return float64(hits) / float64(len(examples))
}

func (h *harness) storedLabels() string {
	check(h, h.stop())
	store := must(state.Open(h.state()))
	defer store.Close()
	var all []string
	for _, label := range must(store.Feed("default").Labels()) {
		all = append(all, label.Text+"="+label.Label)
	}
	return strings.Join(all, " ")
}

func TestTrueLabels(t *testing.T) {
	h, _, c := withServer(t, "")
	const toml = "[feeds.default]\nlabel_window = 3"
	h.start(toml)
	c.Send(in, `{"id":"old","text":"gone"}`, `{"id":"a","text":"first"}`, `{"id":"a","text":"second"}`, "plain")
	h.awaitLearned(4, 0)
	h.restart(toml) // The window of ids is part of the checkpoint.
	c.Send(labelsIn, `{"id":"a","label":"Positive"}`, `{"id":4,"label":"positive"}`, `{"text":"plain","label":"negative"}`,
		"{\"id\":\"old\",\"label\":\"positive\"}\n{\"text\":\"x\"}\n{\"text\":\"\",\"label\":\"positive\"}\nnonsense")
	c.Send(in, `{"id":"a","text":"after the label"}`)
	h.awaitLearned(5, 2) // One is a correction.
	h.contains(column(c.Lines(letters, 4), "cause"), `has the id "old"`, `no "label"`, "text is empty", "invalid JSON")
	h.equal(h.storedLabels(), "second=positive plain=negative")
}

func TestLabelsOutliveTheModel(t *testing.T) {
	slow.Test(t)
	h, _, c := withServer(t, "")
	stream := learntest.NewStream(2, 1)
	labels, probe := stream.Labels(), stream.Take(300)
	const two = "[feeds.default]\nlabels = ['class00', 'class01']\n"
	mustKnow := func(when string, want bool) {
		t.Helper()
		check(t, h.api.Backup(t.Context(), io.Discard)) // It waits for the learner, which first trains what it must.
		if accuracy := h.accuracy(probe, labels); accuracy > 0.8 != want {
			t.Errorf("%s: accuracy %.2f", when, accuracy)
		}
	}

	h.start(two + "frozen = true")
	c.Send(labelsIn, labelLines(stream.Take(200), labels))
	c.Send(in, "a text")
	h.awaitLearned(0, 200)
	mustKnow("frozen", false)
	h.restart(two)
	mustKnow("thawed", true)
	h.restart("") // Without labels in the config, a feed keeps those that it had.
	mustKnow("restarted", true)
	h.restart("[feeds.default]\nlabels = ['class00', 'class01', 'extra']")
	mustKnow("with another label set", true)
	h.equal(len(h.status().Labels), 3)
	h.restart(two + "method = 'sentistream'")
	mustKnow("with another method", true)
}

func TestADamagedCheckpointGivesWayToTheOneBefore(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("")
	c.Send(in, "great")
	h.awaitLearned(1, 0)
	h.restart("")
	c.Send(in, "awful")
	h.awaitLearned(2, 0)
	check(t, h.stop())

	store := must(state.Open(h.state()))
	newest := must(store.Feed("default").Manifests())[0].Header
	check(t, store.Close())
	path := filepath.Join(h.state(), state.FileName)
	damaged := bytes.Clone(newest)
	damaged[len(damaged)-1]++
	check(t, os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path)), newest, damaged), 0o600))

	h.start("")
	h.awaitLearned(2, 0)
	h.contains(h.logged(), "older checkpoint")
	h.equal(len(c.Lines(results, 2)), 2)
}

func TestAnEmptyTextWithATargetStopsNothing(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("")
	c.Send(in, `{"text":"","target":"x"}`, "a lovely day")
	h.awaitLearned(2, 0)
	h.equal(column(c.Lines(results, 2), "label"), "<nil> positive")
}
