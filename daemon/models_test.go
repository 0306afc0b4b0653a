package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/daemon/api/wire"
	"labeltide/hub"
	"labeltide/hub/hubtest"
	"labeltide/ingest/record"
	"labeltide/internal/slow"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/state"
)

func lines(stream *learntest.Stream, n int, labelled bool, at string) string {
	var data []byte
	for _, e := range stream.Take(n) {
		r := record.Record{Text: e.Text, HasText: true, Time: at}
		if labelled {
			r.Label = stream.Labels()[e.Class]
		}
		data = record.AppendRecord(data, &r)
	}
	return string(data)
}

func (h *harness) withEncoder(stream *learntest.Stream, words ...string) string {
	return fmt.Sprintf("[feeds.default]\nlabelled = %q\nencoder = %q\n",
		h.file("labelled.jsonl", lines(stream, 60, true, "")), hubtest.Folder(h, append(learntest.Pieces(), words...)...))
}

func TestTheEncoderAnswersUntilItsDeadline(t *testing.T) {
	h, _, client := withServer(t, "")
	stream := learntest.NewStream(2, 1)
	toml := h.withEncoder(stream) + "teacher_share = 1\n"
	h.start(toml + `teacher_deadline = "10s"`)
	client.Send(in, stream.Text(0))
	h.equal(client.Lines(results, 1)[0].Get("by"), learn.ByEncoder)
	_, reply := h.http("POST", "/v1/feeds/default/classify", h.api.Token, stream.Text(1))
	h.contains(reply, `"by":"encoder"`, "class01")
	_, metrics := h.http("GET", "/metrics", "", "")
	h.contains(metrics, `labeltide_teacher_texts_total{feed="default",teacher="encoder"} 2`)

	check(t, h.stop())
	client.Send(in, lines(stream, 100, false, ""))
	h.start(toml + `teacher_deadline = "1ms"`)
	h.equal(strings.Count(column(client.Lines(results, 101), "by"), learn.ByStudent), 100)
}

func TestBERTSelfTrainsByTimeResumesAndIsExported(t *testing.T) {
	h, _, client := withServer(t, "")
	stream := learntest.NewStream(2, 1)
	method := "method = \"bst\"\nmodel = \"bert\"\nstep = \"24h\"\nepochs = 1\nbert.layers = 1\n"
	toml := h.withEncoder(stream) + method
	h.start(toml)
	first := h.status().Snapshot
	client.Send(in, lines(stream, 20, false, "2024-01-01T10:00:00Z"), lines(stream, 20, false, "2024-01-01T23:00:00Z"))
	h.awaitLearned(40, 0)
	h.equal(h.status().Snapshot, first)
	client.Send(in, lines(stream, 5, false, "2024-01-02T00:00:00Z"))
	h.awaitLearned(45, 0)
	h.equal(h.status().Snapshot, first+1)

	probe := stream.Text(0)
	_, before := h.http("POST", "/v1/feeds/default/classify", h.api.Token, probe)
	h.restart(toml)
	_, after := h.http("POST", "/v1/feeds/default/classify", h.api.Token, probe)
	h.equal(after, before)
	h.contains(after, `"by":"encoder"`)

	dir := filepath.Join(h.dir, "exported")
	check(t, h.api.Export(t.Context(), "default", dir))
	exported, err := hub.OpenEncoder(dir)
	check(t, err)
	check(t, exported.Close())

	h.restart(h.withEncoder(stream, "another") + method)
	h.contains(h.logged(), "needs another encoder")
	if s := h.status(); s.Learned != 45 || s.Snapshot <= first+1 {
		t.Errorf("after a change of encoder: %+v", s)
	}
}

func TestTheStateFileLevelsOffUnderFineTuning(t *testing.T) {
	slow.Test(t)
	h, _, client := withServer(t, "")
	stream := learntest.NewStream(2, 1)
	h.start(h.withEncoder(stream) + "method = \"bst\"\nmodel = \"bert\"\nstep = 10\nepochs = 1\n")
	var sizes []int64
	for step := range 16 {
		client.Send(in, lines(stream, 10, false, ""))
		h.awaitLearned(10*(step+1), 0)
		check(t, h.api.Post(t.Context(), "default", "freeze", wire.Freeze{}, nil)) // It takes a checkpoint.
		info, err := os.Stat(filepath.Join(h.state(), state.FileName))
		check(t, err)
		sizes = append(sizes, info.Size())
	}
	if sizes[15] > 16<<20 { // Each checkpoint has 1.4 MB of weights, and bbolt grows its file by doubling.
		t.Error("the sizes are", sizes)
	}
}

func TestMethodsForFilesAreRefused(t *testing.T) {
	newHarness(t, "").mustRefuse("[feeds.default]\nmethod = \"ast\"", "files only")
}

func TestAShareOfOneMeansEveryText(t *testing.T) {
	h, _, client := withServer(t, "")
	stream := learntest.NewStream(2, 1)
	h.start(h.withEncoder(stream) + "teacher_share = 1")
	client.Send(in, lines(stream, 1000, false, ""))
	h.equal(strings.Count(column(client.Lines(results, 1000), "by"), learn.ByEncoder), 1000)
	h.equal(strings.Count(h.classify(lines(stream, 1000, false, "")), `"by":"encoder"`), 1000)
}
