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
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/client"
	"labeltide/daemon/config"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/natstest"
	"labeltide/learn"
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
	wrap   func(feed string, m learn.Method) learn.Method
	hangUp chan os.Signal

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

func (h *harness) writeConfig(toml string) {
	h.file("config.toml", strings.ReplaceAll(toml, "$URL", h.url))
}

func (h *harness) config() (*config.Config, error) {
	cfg, err := config.Load(filepath.Join(h.dir, "config.toml"))
	if err != nil {
		return nil, err
	}
	cfg.State = h.state()
	cfg.Listen = "127.0.0.1:0"
	cfg.NATS.Listen = "127.0.0.1:0"
	cfg.NATS.URL = h.url
	if h.adjust != nil {
		h.adjust(cfg)
	}
	return cfg, nil
}

// reload returns when the daemon has taken a config.
func (h *harness) reload(toml string) {
	h.Helper()
	before := strings.Count(h.logged(), "msg=reloaded")
	h.writeConfig(toml)
	h.hangUp <- syscall.SIGHUP
	eventually(h, "it has reloaded", func() bool { return strings.Count(h.logged(), "msg=reloaded") > before })
}

func (h *harness) feed(name string) wire.FeedStatus { return must(h.api.Feed(h.Context(), name)) }

// readiness is what /readyz says.
func (h *harness) readiness() string {
	_, reply := h.http("GET", "/readyz", "", "")
	return reply
}

// launch starts the daemon with a config file, and returns a channel that closes when it is ready.
func (h *harness) launch(toml string) chan struct{} {
	h.Helper()
	h.writeConfig(toml)
	cfg, err := h.config()
	check(h, err)
	hangUp := make(chan os.Signal)
	h.hangUp = hangUp
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- Serve(ctx, cfg, Options{
			Log:        slog.New(slog.NewTextHandler(h, nil)),
			Reload:     hangUp,
			Config:     h.config,
			WrapMethod: h.wrap,
			Beside:     func(context.Context, *jetstream.Conn) error { close(ready); return nil },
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
	case <-time.After(2 * time.Minute):
		h.Fatal("the daemon did not become ready")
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
