package daemon

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/natstest"
	"labeltide/learn/learntest"
)

func (h *harness) savedModel(name string, withTexts bool) string {
	var file bytes.Buffer
	check(h, h.api.SaveModel(h.Context(), "default", withTexts, &file))
	return fmt.Sprintf("[feeds.default]\nfrom = %q\n", h.file(name, file.String()))
}

// scoresOf leaves out what differs between two feeds with one model.
func (h *harness) scoresOf(text string) string {
	_, reply := h.http("POST", "/v1/feeds/default/classify", h.api.Token, text)
	h.contains(reply, `"scores"`)
	return reply[strings.Index(reply, `"label"`):strings.Index(reply, `"snapshot"`)]
}

func TestAFeedStartsFromAnothersModel(t *testing.T) {
	source, _, client := withServer(t, "")
	stream := learntest.NewStream(3, 1)
	source.start(fmt.Sprintf("[feeds.default]\nlabelled = %q\n", source.file("labelled.jsonl", lines(stream, 90, true, ""))))
	client.Send(in, lines(stream, 300, false, ""))
	source.awaitLearned(300, 0)
	check(t, source.api.Post(t.Context(), "default", "relabel", wire.Relabel{Action: "rename", From: "class00", To: "first"}, nil))
	check(t, source.api.Post(t.Context(), "default", "lexicon", wire.Rule{Action: "pin", Word: "pinned", Label: "first"}, nil))
	probe := stream.Text(1) + " pinned"
	bare := source.savedModel("bare.model", false)
	want := source.scoresOf(probe)

	server := natstest.Start(t, "")
	h := newHarness(t, server.URL)
	client = natstest.Connect(t, server.URL)
	h.start(bare)
	h.equal(h.scoresOf(probe), want)
	h.equal(strings.Join(h.status().Labels, " "), "class01 class02 first")

	// What it learns then outlives a restart with the same file.
	client.Send(in, lines(stream, 300, false, ""))
	h.awaitLearned(300, 0)
	adapted := h.scoresOf("w1 w2")
	h.restart(bare)
	h.equal(h.scoresOf("w1 w2"), adapted)
	if adapted == source.scoresOf("w1 w2") {
		t.Error("it has learned nothing")
	}

	// Another file takes over, with its true labels.
	before := h.status().Snapshot
	h.restart(source.savedModel("whole.model", true))
	h.equal(h.scoresOf(probe), want)
	var labels []wire.TrueLabel
	check(t, h.api.Get(t.Context(), "default", "labels", &labels))
	if len(labels) != 90 || h.status().Snapshot <= before {
		t.Errorf("it has %d true labels, and snapshot %d after %d", len(labels), h.status().Snapshot, before)
	}
}

func TestStatusSaysWhenTheFeedIsInALanguageThatTheModelDoesNotKnow(t *testing.T) {
	h, _, client := withServer(t, "")
	h.start("")
	stream := learntest.NewStream(2, 1)
	var texts, examples []string
	for range 30 {
		texts = append(texts, "Das ist nicht gut und "+stream.Text(0))
		examples = append(examples, fmt.Sprintf(`{"text": "Ich habe auch %s", "label": "positive"}`, stream.Text(1)))
	}
	client.Send(in, texts...)
	h.awaitLearned(30, 0)
	h.equal(fmt.Sprint(h.status().UnknownLanguages), "[{German 1}]")

	h.http("POST", "/v1/feeds/default/labels", h.api.Token, strings.Join(examples, "\n"))
	h.awaitLearned(30, 30)
	h.equal(len(h.status().UnknownLanguages), 0)
}
