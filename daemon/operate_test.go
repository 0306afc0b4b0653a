package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/natstest"
	"labeltide/learn/learntest"
)

func (h *harness) post(operation string, request any) error {
	return h.api.Post(h.Context(), "default", operation, request, nil)
}

func (h *harness) classify(text string) string {
	_, reply := h.http("POST", "/v1/feeds/default/classify", h.api.Token, text)
	return reply
}

func (h *harness) labels() string { return strings.Join(h.status().Labels, " ") }

func TestLabelsAreAddedRenamedMergedAndDeleted(t *testing.T) {
	h, _, c := withServer(t, "")
	h.file("first.csv", "text,label\nfree coins,spam\nlovely,positive\nnasty,negative\n")
	const toml = "[feeds.default]\nlabelled = 'first.csv'"
	h.start(toml)
	c.Send(labelsIn, "{\"text\":\"where is my invoice\",\"label\":\"Billing\"}\n{\"text\":\"invoice twice\",\"label\":\"billing\"}",
		`{"text":"win a prize","label":"SPAM"}`, `{"text":"charge my card","label":"payment"}`)
	h.awaitLearned(0, 4)
	eventually(t, "the labels are added", func() bool { return h.labels() == "Billing negative payment positive spam" })
	h.contains(h.classify("an invoice"), `"label":"Billing"`)
	h.contains(column(c.Lines(events, 2), "event"), "promotion promotion")

	for _, wrong := range []wire.Relabel{{Action: "rename", From: "spam", To: "billing"}, {Action: "merge", From: "spam", To: "nothing"}, {Action: "delete", From: "nothing", To: ""}, {Action: "rename", From: "spam", To: " "}} {
		if h.post("relabel", wrong) == nil {
			t.Errorf("%v was carried out", wrong)
		}
	}
	for _, r := range []wire.Relabel{{Action: "rename", From: "positive", To: "happy"}, {Action: "merge", From: "payment", To: "billing"}, {Action: "delete", From: "spam", To: ""}} {
		check(t, h.post("relabel", r))
	}
	h.restart(toml)
	h.equal(h.labels(), "Billing happy negative")
	h.contains(h.classify("what a marvellous, delightful gift"), `"label":"happy"`)
	c.Send(labelsIn, `{"text":"by card","label":"payment"}`) // from a program that still uses the old name
	h.awaitLearned(0, 5)
	stored := strings.Fields(strings.ReplaceAll(h.storedLabels(), "=", " ="))
	h.equal(fmt.Sprint(slices.DeleteFunc(stored, func(s string) bool { return s[0] != '=' })), "[=Billing =Billing =Billing =Billing]")
}

func TestAFrozenFeedAddsALabelWhenItThaws(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("")
	check(t, h.post("freeze", wire.Freeze{Frozen: true}))
	c.Send(labelsIn, `{"text":"my invoice","label":"billing"}`)
	h.awaitLearned(0, 1)
	h.restart("")
	check(t, h.post("freeze", wire.Freeze{Frozen: true}))
	h.equal(h.labels(), "negative positive")
	check(t, h.post("freeze", wire.Freeze{Frozen: false}))
	h.contains(h.classify("my invoice"), `"label":"billing"`)
}

func TestRollbackRestoresAModelButNoCursorAndKeepsLabels(t *testing.T) {
	h, _, c := withServer(t, "")
	const toml = "[feeds.default]\n" + cueSeeds
	stream := learntest.NewStream(2, 1)
	labels, probe := []string{"a", "b"}, stream.Take(300)
	h.start(toml)
	before := h.accuracy(probe, labels)
	c.Send(in, jsonLines(learntest.Texts(stream.Take(5000)), 0))
	c.Send(labelsIn, `{"text":"an odd one","label":"b"}`)
	h.awaitLearned(5000, 1)
	learned, snapshot := h.accuracy(probe, labels), h.status().Snapshot
	check(t, h.post("freeze", wire.Freeze{Frozen: false})) // which takes a checkpoint
	var checkpoints []wire.Checkpoint
	check(t, h.api.Get(t.Context(), "default", "checkpoints", &checkpoints))

	check(t, h.post("rollback", wire.Rollback{Freeze: true}))
	h.restart(toml)
	if after := h.accuracy(probe, labels); learned < before+0.15 || after > before+0.05 || h.status().Snapshot <= snapshot {
		t.Errorf("accuracy went %.2f, %.2f, %.2f", before, learned, after)
	}
	h.contains(h.classify("an odd one"), `"label":"b","confidence":0.99`)
	c.Send(in, "not learned")
	h.equal(len(c.Lines(results, 5001)), 5001)
	h.equal(h.status().Frozen, true)
	h.contains(column(c.Lines(events, 1), "by"), "operator")

	check(t, h.post("rollback", wire.Rollback{To: checkpoints[0].ID}))
	h.equal(h.accuracy(probe, labels), learned)
	check(t, h.post("rollback", wire.Rollback{Start: true}))
	if h.accuracy(probe, labels) > before+0.05 || h.post("rollback", wire.Rollback{To: 999}) == nil {
		t.Error("the rollback to the start did nothing, or one to no checkpoint succeeded")
	}
	check(t, h.post("freeze", wire.Freeze{Frozen: false}))
	c.Send(in, "learned")
	eventually(t, "it learns again", func() bool { return h.status().Learned > 5000 })
}

func TestAsksAndEvents(t *testing.T) {
	h, _, c := withServer(t, "")
	stream := learntest.NewStream(2, 1)
	h.file("first.jsonl", labelLines(stream.Take(200), stream.Labels()))
	h.start("[feeds.default]\nlabelled = 'first.jsonl'")
	c.Send(in, jsonLines(learntest.Texts(stream.Take(2000)), 0))
	stream.Topic = "outage"
	var complaints []string
	for range 1000 {
		complaints = append(complaints, stream.Text(0))
	}
	c.Send(in, jsonLines(complaints, 2000))
	h.awaitLearned(3000, 0)
	happened := c.Lines(events, 2)
	h.equal(column(happened, "event"), "surge drift")
	h.contains(happened[0].Get("examples")+happened[1].Get("rose"), "[21", "outage")

	asks := slices.DeleteFunc(c.Lines("LABELTIDE_ASK_default", 22), func(ask natstest.Line) bool { return ask.Fields["sample"] != nil })
	c.Send(labelsIn, fmt.Sprintf(`{"id":%q,"label":"class00"}`, asks[0].Get("id")))
	h.awaitLearned(3000, 1)
	h.contains(h.classify(asks[0].Get("text")), `"label":"class00","confidence":0.99`)
	_, metrics := h.http("GET", "/metrics", "", "")
	h.contains(metrics, `labeltide_events_total{event="drift",feed="default"} 1`, "labeltide_drift_mmd")
}

func TestAbstainingExplainingAndRules(t *testing.T) {
	h, _, c := withServer(t, "")
	const toml = "[feeds.default]\nmin_confidence = 0.6"
	h.start(toml)
	c.Send(in, "Tuesday", `{"text":"a wonderful Tuesday","explain":true}`, "a wonderful Monday")
	lines := c.Lines(results, 3)
	h.equal(column(lines, "reason")+" "+column(lines, "confidence")[:3], "no evidence <nil> <nil> 0.5")
	h.contains(lines[1].Get("why"), "word:wonderful")
	h.equal(lines[2].Get("why"), "<nil>")

	check(t, h.post("lexicon", wire.Rule{Action: "pin", Word: "Tuesday", Label: "Negative"}))
	check(t, h.post("lexicon", wire.Rule{Action: "ban", Word: "wonderful", Label: ""}))
	if h.post("lexicon", wire.Rule{Action: "ban", Word: "two words", Label: ""}) == nil {
		t.Error("a phrase was banned")
	}
	h.restart(toml)
	h.contains(h.classify("tuesday"), `"label":"negative"`)
	h.contains(h.classify("wonderful"), `"label":null`)
	var words []wire.LexiconWord
	check(t, h.api.Get(t.Context(), "default", "lexicon", &words))
	h.contains(fmt.Sprint(words), "{wonderful  banned}", "{tuesday negative pinned}", "{awful negative seeded}")
	check(t, h.post("lexicon", wire.Rule{Action: "clear", Word: "WONDERFUL", Label: ""}))
	h.contains(h.classify("wonderful"), `"label":"positive"`)
}
