package daemon

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"labeltide/daemon/access"
	"labeltide/daemon/config"
	"labeltide/ingest/embedded"
	"labeltide/ingest/natstest"
	"labeltide/ingest/record"
	"labeltide/internal/slow"
	"labeltide/learn/learntest"
)

func TestEmbeddedServerFromTextToResult(t *testing.T) {
	t.Parallel()
	h := newHarness(t, "")
	h.start("")
	addresses, err := access.ReadAddresses(h.state())
	check(t, err)
	if conn, err := nats.Connect(addresses.NATS); err == nil {
		conn.Close()
		t.Error("the embedded server let a client in without the token")
	}
	c := natstest.Connect(t, addresses.NATS, nats.Token(h.api.Token))

	c.Send(in, "a wonderful secret", `{"id": "x", "text": "terrible", "label": "positive"}`,
		"{\"text\": \"great\"}\n{broken\n{\"text\": \" \"}", `{"body": "?"}`)
	lines := c.Lines(results, 4)
	h.equal(column(lines, "id"), "1 x 3.1 3.3")
	h.equal(column(lines, "label"), "positive negative positive <nil>")
	h.equal(column(lines, "by"), "student student student student")
	h.equal(lines[3].Get("reason"), "empty text")
	h.equal(lines[2].MessageID, lines[3].MessageID)
	h.equal(lines[0].Fields["scores"].(map[string]any)["positive"], lines[0].Fields["confidence"])
	dead := c.Lines(letters, 2)
	h.equal(column(dead, "data"), `{broken {"body": "?"}`)
	h.contains(column(dead, "cause"), "invalid JSON", `no "text" field`)
	h.awaitLearned(4, 0)

	reply, err := c.Conn().Request("labeltide.classify.default", []byte("the worst"), time.Minute)
	check(t, err)
	h.contains(string(reply.Data), `"label":"negative"`)
	reply, err = c.Conn().Request("labeltide.classify.default", []byte("{"), time.Minute)
	check(t, err)
	h.equal(reply.Header.Get("Nats-Service-Error-Code"), "400")
	h.equal(c.Info("LABELTIDE_IN_default").State.Msgs, uint64(4))

	_, metrics := h.http("GET", "/metrics", "", "")
	h.contains(metrics, `labeltide_records_total{feed="default",label="positive",outcome="labelled"} 2`,
		`labeltide_records_total{feed="default",label="",outcome="dead"} 2`,
		`labeltide_message_latency_seconds_count{feed="default",path="stream"} 4`,
		"labeltide_consumer_lag_messages", "labeltide_checkpoint_age_seconds", `device="cpu/`, "labeltide_merge_weight_ratio")
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
	if info, _ := os.Stat(h.state()); info.Mode().Perm() != 0o700 {
		t.Errorf("the state folder has mode %v", info.Mode())
	}
	check(t, h.stop())
	if log := h.logged(); strings.Contains(log, h.api.Token) || strings.Contains(log, "secret") || strings.Contains(log, "WARN") {
		t.Error("the log has the token, a text or a warning")
	}
}

func TestHTTP(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("")
	token := h.api.Token
	for _, r := range []struct {
		method, path, token, body string
		status                    int
		reply                     string
	}{
		{"GET", "/healthz", "", "", 200, "ok"},
		{"GET", "/readyz", "", "", 200, "ready"},
		{"GET", "/v1/status", "", "", 401, "token"},
		{"GET", "/anything", "wrong", "", 401, "token"},
		{"POST", "/v1/feeds/default/texts", "", "x", 401, "token"},
		{"POST", "/v1/feeds/default/classify", token, "{\"text\":\"awful\"}\n{", 200, `"reason":"line 2: invalid JSON`},
		{"POST", "/v1/feeds/default/classify", token, "{", 400, "invalid JSON"},
		{"POST", "/v1/feeds/other/classify", token, "x", 404, "only default"},
		{"POST", "/v1/feeds/default/classify", token, strings.Repeat("x", embedded.MaxPayload+1), 413, "8 MiB"},
		{"POST", "/v1/feeds/default/texts?subject=elsewhere", token, "x", 400, "name one subject"},
		{"POST", "/v1/feeds/default/texts", token, "awesome", http.StatusAccepted, ""},
		{"POST", "/v1/feeds/default/labels", token, `{"id":1,"label":"positive"}`, http.StatusAccepted, ""},
	} {
		if status, reply := h.http(r.method, r.path, r.token, r.body); status != r.status || !strings.Contains(reply, r.reply) {
			t.Errorf("%s %s: %d %.200s", r.method, r.path, status, reply)
		}
	}
	h.equal(column(c.Lines(results, 1), "label"), "positive")
	h.awaitLearned(1, 1)
}

func TestResultsBeyondThePayloadLimitAreSplit(t *testing.T) {
	h, _, c := withServer(t, "max_payload: 8192")
	h.start("")
	c.Send(in, strings.Repeat("{\"text\":\"fun\"}\n", 500), `{"text":"fun","id":"`+strings.Repeat("x", 8000)+`"}`, "last")
	lines := c.Lines(results, 501)
	for i, line := range lines[:500] {
		h.equal(line.Get("id"), fmt.Sprint("1.", i+1))
	}
	h.equal(lines[500].Get("id"), "3")
	h.contains(column(c.Lines(letters, 1), "cause"), "exceeds")
}

func jsonLines(texts []string, firstID int) string {
	var body []byte
	for i, text := range texts {
		body = record.AppendRecord(body, &record.Record{ID: fmt.Sprint(firstID + i), Text: text, HasText: true})
	}
	return string(body)
}

// backlog publishes messages of ten records before the daemon has started.
func backlog(c *natstest.Client, messages int) {
	c.Make(natsjs.StreamConfig{Name: "THEIRS", Subjects: []string{in}})
	stream := learntest.NewStream(2, 1)
	for i := range messages {
		c.Send(in, jsonLines(learntest.Texts(stream.Take(10)), 10*i))
	}
}

const cueSeeds = "seed_words = { a = ['c0x1', 'c0x2'], b = ['c1x1', 'c1x2'] }\n"

func TestABacklogIsNotLabelledByAStaleModel(t *testing.T) {
	h, _, c := withServer(t, "")
	backlog(c, 100)
	h.start("[feeds.default]\nlead = 20\n" + cueSeeds)
	// Steps take at most 200 records here, so with this lead no snapshot can have served more than 230.
	served := map[string]int{}
	for _, line := range c.Lines(results, 1000) {
		served[line.Get("snapshot")]++
	}
	for snapshot, n := range served {
		if n > 230 {
			t.Errorf("snapshot %s served %d records", snapshot, n)
		}
	}
}

func TestAnOverloadedLearnerSamplesRecordsButNoLabel(t *testing.T) {
	slow.Test(t)
	h, _, c := withServer(t, "")
	backlog(c, 1000)
	c.Make(natsjs.StreamConfig{Name: "LABELS", Subjects: []string{labelsIn}})
	c.Send(labelsIn, `{"id":"5000","label":"a"}`, `{"id":"9999","label":"b"}`)
	h.start("[feeds.default]\nlead = 20\noverload = 5\n" + cueSeeds)
	h.equal(len(c.Lines(results, 10_000)), 10_000)
	eventually(t, "the labels are learned", func() bool { return h.status().TrueLabels == 2 })
	_, metrics := h.http("GET", "/metrics", "", "")
	learned := h.status().Learned
	h.contains(metrics, fmt.Sprintf("labeltide_learner_skipped_records_total{feed=\"default\"} %d\n", 10_000-learned))
	if learned == 0 || learned == 10_000 {
		t.Errorf("learned from %d records", learned)
	}
}

func TestAFullInputRefusesThenFlowsAgain(t *testing.T) {
	slow.Test(t)
	h, _, c := withServer(t, "")
	h.adjust = func(c *config.Config) { c.Feeds["default"].Input.MaxBytes.N = 1 << 20 }
	h.start("")
	records := make([]record.Record, 2000)
	for i := range records {
		records[i] = record.Record{Text: strings.Repeat("a great day ", 200), HasText: true}
	}
	n, err := h.api.Send(t.Context(), "default", "", records) // four times what the stream holds
	check(t, err)
	h.equal(len(c.Lines(results, n)), len(records))
	h.awaitLearned(n, 0)
	h.equal(c.Info("LABELTIDE_IN_default").Config.Discard, natsjs.DiscardNew)
	h.equal(c.Info(events).State.Msgs, uint64(0))
}

func TestABacklogGetsTheModelOfEachStep(t *testing.T) {
	h, _, c := withServer(t, "")
	backlog(c, 300)
	h.start("[feeds.default]\n" + cueSeeds)
	// A step is a quarter of the records before it, and at least 50.
	served := map[string]int{}
	for i, line := range c.Lines(results, 3000)[:2900] {
		snapshot := line.Get("snapshot")
		served[snapshot]++
		if served[snapshot] > max(50, i/4)+50 {
			t.Fatalf("by record %d, snapshot %s has served %d", i, snapshot, served[snapshot])
		}
	}
}
