package daemon

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/client"
	"labeltide/daemon/config"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/natstest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

var (
	check      = natstest.Check
	eventually = natstest.Eventually
	column     = natstest.Column
)

const (
	in, labelsIn     = "labeltide.in.default", "labeltide.labels.default"
	results, letters = "LABELTIDE_OUT_default", "LABELTIDE_DEAD_default"
	events           = "LABELTIDE_EVENTS_default"
)

// A harness is a daemon on a state folder, which can be stopped and started again.
type harness struct {
	*testing.T
	dir    string
	url    string // of the user's server, or empty
	api    *client.Client
	stop   func() error
	done   chan error
	adjust func(*config.Config) // after it has been checked

	mu  sync.Mutex
	log strings.Builder
}

func newHarness(t *testing.T, url string) *harness {
	t.Helper()
	h := &harness{T: t, dir: t.TempDir(), url: url}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.logged())
		}
	})
	return h
}

// withServer also returns the user's server and a client of it.
func withServer(t *testing.T, serverConfig string) (*harness, *natstest.Server, *natstest.Client) {
	t.Helper()
	t.Parallel()
	server := natstest.Start(t, serverConfig)
	return newHarness(t, server.URL), server, natstest.Connect(t, server.URL)
}

func (h *harness) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(p)
}

func (h *harness) logged() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.String()
}

func (h *harness) file(name, content string) string {
	path := filepath.Join(h.dir, name)
	check(h, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (h *harness) state() string { return filepath.Join(h.dir, "state") }

// launch starts the daemon with a config file, and returns a channel that closes when it is ready.
func (h *harness) launch(toml string) chan struct{} {
	h.Helper()
	cfg, err := config.Load(h.file("config.toml", strings.ReplaceAll(toml, "$URL", h.url)))
	check(h, err)
	cfg.State, cfg.Listen, cfg.NATS.Listen, cfg.NATS.URL = h.state(), "127.0.0.1:0", "127.0.0.1:0", h.url
	if h.adjust != nil {
		h.adjust(cfg)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- Serve(ctx, cfg, Options{
			Log:    slog.New(slog.NewTextHandler(h, nil)),
			Beside: func(context.Context, *jetstream.Conn) error { close(ready); return nil },
		})
		close(done)
	}()
	stop := func() error {
		cancel()
		return <-done
	}
	h.done, h.stop = done, stop
	h.Cleanup(func() { check(h, stop()) })
	return ready
}

func (h *harness) start(toml string) {
	h.Helper()
	h.await(h.launch(toml))
}

func (h *harness) await(ready chan struct{}) {
	h.Helper()
	select {
	case err := <-h.done:
		h.Fatal("the daemon stopped: ", err)
	case <-ready:
	}
	var err error
	h.api, err = client.New(h.state(), "")
	check(h, err)
	h.Cleanup(h.api.Close)
}

func (h *harness) restart(toml string) {
	h.Helper()
	check(h, h.stop())
	h.start(toml)
}

// mustRefuse expects the daemon to stop by itself, with an error that has these words.
func (h *harness) mustRefuse(toml string, words ...string) {
	h.Helper()
	select {
	case <-h.launch(toml):
		h.Fatal("the daemon became ready")
	case err := <-h.done:
		for _, word := range words {
			if err == nil || !strings.Contains(err.Error(), word) {
				h.Fatalf("got %v, want %q in it", err, word)
			}
		}
	}
}

func (h *harness) status() wire.FeedStatus {
	h.Helper()
	status, err := h.api.Status(context.Background())
	check(h, err)
	return status.Feeds[0]
}

func (h *harness) awaitLearned(records, labels int) {
	h.Helper()
	eventually(h, "the learner has caught up", func() bool {
		s := h.status()
		return s.Learned >= uint64(records) && s.TrueLabels >= uint64(labels)
	})
	if s := h.status(); s.Learned != uint64(records) || s.TrueLabels != uint64(labels) {
		h.Fatalf("learned %d records and %d labels, want %d and %d", s.Learned, s.TrueLabels, records, labels)
	}
}

func (h *harness) http(method, path, token, body string) (int, string) {
	h.Helper()
	request, err := http.NewRequestWithContext(context.Background(), method, h.api.Base+path, strings.NewReader(body))
	check(h, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := h.api.HTTP.Do(request)
	check(h, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(h, err)
	return response.StatusCode, string(reply)
}

func (h *harness) equal(got, want any) {
	h.Helper()
	if got != want {
		h.Errorf("got %v, want %v", got, want)
	}
}

func (h *harness) contains(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Errorf("no %q in %.2000s", part, text)
		}
	}
}
