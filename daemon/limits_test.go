package daemon

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/access"
	"labeltide/daemon/config"
	"labeltide/daemon/feed/server"
	"labeltide/ingest/embedded"
	"labeltide/ingest/natstest"
	"labeltide/internal/slow"
	"labeltide/learn"
	"labeltide/learn/learntest"
	"labeltide/state"
)

func (h *harness) client() *natstest.Client {
	return natstest.Connect(h, must(access.ReadAddresses(h.state())).NATS, nats.Token(h.api.Token))
}

func TestTooManyScoresInOneMessageAreRefused(t *testing.T) {
	var labels []string
	for i := range 500 {
		labels = append(labels, fmt.Sprintf("'l%d'", i))
	}
	h := withEmbedded(t, "[feeds.default]\nlabels = ["+strings.Join(labels, ",")+"]")
	body, c := strings.Repeat(`{"text":"a"}`+"\n", 10_001), h.client()
	h.contains(h.classify(body), "more than 10000 records")
	c.Send(in, body)
	h.contains(column(c.Lines(letters, 1), "cause"), "more than 10000 records")
}

func TestAFloodedFeedRefusesAndLeavesTheOthersAlone(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]\n[feeds.other]")
	var (
		stalled sync.WaitGroup
		bodies  []*io.PipeWriter
	)
	for range server.MaxRequestBytes / embedded.MaxPayload {
		r, w := io.Pipe()
		bodies = append(bodies, w)
		stalled.Go(func() {
			request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, h.api.Base+feedAPI+"classify", r))
			request.Header.Set("Authorization", "Bearer "+h.api.Token)
			if response, err := h.api.HTTP.Do(request); err == nil {
				response.Body.Close()
			}
		})
	}
	c := h.client()
	eventually(t, "it refuses", func() bool { return strings.Contains(h.classify("great"), "in flight") })
	h.equal(must(c.Conn().Request("labeltide.classify.default", []byte("great"), time.Minute)).Header.Get("Nats-Service-Error-Code"), "429")
	h.contains(h.submit("/v1/feeds/other/classify", "great"), "positive")
	for _, w := range bodies {
		w.Close()
	}
	stalled.Wait()
	eventually(t, "it answers again", func() bool { return strings.Contains(h.classify("great"), "positive") })
	h.contains(string(must(c.Conn().Request("labeltide.classify.default", []byte(strings.Repeat("great ", 2000)), time.Minute)).Data), "positive")
}

// stuck is a method whose steps wait.
type stuck struct {
	learn.Method
	until chan struct{}
}

func (s stuck) Step(records []learn.Prediction) []learn.Event {
	<-s.until
	return s.Method.Step(records)
}

func TestABacklogOnOneFeedDoesNotHoldUpAnother(t *testing.T) {
	h, _, c := withServer(t, "")
	release := make(chan struct{})
	defer close(release)
	h.wrap = func(feed string, m learn.Method) learn.Method {
		if feed == "default" {
			return stuck{m, release}
		}
		return m
	}
	h.start("[feeds.default]\nlead = 100\n[feeds.other]")
	stream := learntest.NewStream(2, 1)
	for range 10 {
		c.Send(in, jsonLines(learntest.Texts(stream.Take(100)), 0))
	}
	c.Send("labeltide.in.other", jsonLines(learntest.Texts(stream.Take(100)), 0))
	eventually(t, "the other feed has learned", func() bool { return h.feed("other").Learned == 100 })
	if *h.status().Backlog == 0 {
		t.Error("the first feed has no backlog")
	}
}

func TestADiskBudgetBoundsTheFolder(t *testing.T) {
	slow.Test(t)
	h := withEmbedded(t, "disk_budget = '512MiB'\n[feeds.default]\nfrozen = true\ninput.keep = ['pad']")
	c, message := h.client(), `{"text":"great","pad":"`+strings.Repeat("x", 2<<20)+`"}`
	for range 160 { // Input and results together exceed the budget.
		eventually(t, "it is accepted", func() bool {
			_, err := c.Publish(t.Context(), in, []byte(message))
			return err == nil
		})
		var size int64
		_ = filepath.WalkDir(h.state(), func(_ string, entry fs.DirEntry, err error) error { // Files come and go.
			if err == nil {
				if info, err := entry.Info(); err == nil {
					size += info.Size()
				}
			}
			return nil
		})
		if size > 512<<20 {
			t.Fatal(size, "bytes")
		}
	}
	eventually(t, "all have results", func() bool { return c.Info(results).State.LastSeq == 160 })
}

func TestDaemonsShareAFeedOnlyWhenToldAndOnlyFromOneState(t *testing.T) {
	slow.Test(t)
	first, _, c := withServer(t, "")
	first.start("")
	c.Send(in, "great")
	c.Send(labelsIn, `{"text":"mine","label":"positive"}`)
	first.awaitLearned(1, 1)
	second := newHarness(t, first.url)
	second.launch("")
	eventually(t, "the second stands back", func() bool { return strings.Contains(second.logged(), "another daemon reads") })
	check(t, second.stop())

	const shared = "nats = { url = '$URL', replicas = 1 }"
	first.restart(shared)
	second = newHarness(t, "")
	second.start("")
	second.submit(feedAPI+"labels", `{"text":"theirs","label":"positive"}`)
	second.awaitLearned(0, 1)
	check(t, second.stop())
	second.url = first.url
	second.mustRefuse(shared, "1 true label that the shared feed did not come from")

	c.Send(in, "awful")
	first.awaitLearned(2, 1)
	first.restart("")
	c.Send(in, "lovely")
	first.awaitLearned(3, 1)
	first.equal(column(c.Lines(results, 3), "label"), "positive negative positive")
}

func TestAFullBudgetRefusesLabelsAndLosesNone(t *testing.T) {
	slow.Test(t)
	t.Parallel()
	h := newHarness(t, natstest.Start(t, "").URL)
	h.adjust = func(c *config.Config) { c.DiskBudget = &config.Bytes{N: 6 << 20} }
	h.start("[feeds.default]\nmethod = 'bst'\nfrozen = true")
	eventually(t, "true labels have filled the file", func() bool {
		status, reply := h.http("POST", feedAPI+"labels", h.api.Token, `{"label":"positive","text":"`+strings.Repeat(rand.Text(), 4000)+`"}`)
		return status == http.StatusInsufficientStorage && strings.Contains(reply, "disk_budget")
	})
	if size := must(os.Stat(filepath.Join(h.state(), state.FileName))).Size(); size > 6<<20 {
		t.Error(size, "bytes")
	}
	accepted := natstest.Connect(t, h.url).Info("LABELTIDE_LABELS_default").State.LastSeq
	_ = h.stop() // Its last checkpoint may not fit.
	h.adjust = nil
	h.start("[feeds.default]\nmethod = 'bst'\nfrozen = true")
	h.awaitLearned(0, int(accepted))
}
