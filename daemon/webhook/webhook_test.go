package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"labeltide/daemon/config"
	"labeltide/ingest/natstest"
	"labeltide/state"
)

var (
	check      = natstest.Check
	eventually = natstest.Eventually
)

// A bench is a feed's journal, and a receiver of its events.
type bench struct {
	*testing.T
	feed   *config.Feed
	events Journal
	answer atomic.Pointer[http.HandlerFunc] // in place of accepting

	mu       sync.Mutex
	accepted []string // messages
	headers  []http.Header
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	store, err := state.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	b := &bench{T: t, feed: config.NewFeed("reviews"), events: Journal{Feed: store.Feed("reviews"), Name: "events", Keep: 24 * time.Hour}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.feed.Webhook.URL = config.SecretURL(server.URL + "/hooks/hunter2?token=hunter2")
	return b
}

func (b *bench) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	b.headers = append(b.headers, r.Header)
	b.mu.Unlock()
	if answer := b.answer.Load(); answer != nil {
		(*answer)(w, r)
		return
	}
	got, _ := headOf(event{Entry: body})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accepted = append(b.accepted, got.Message)
}

func (b *bench) answerWith(answer http.HandlerFunc) { b.answer.Store(&answer) }

func (b *bench) happen(at time.Time, kind, message string) {
	check(b, b.events.Append(at, fmt.Appendf(nil, `{"event":%q,"message":%q}`, kind, message)))
}

func (b *bench) start() (hook *Hook, stop func()) {
	hook, err := Open(b.feed, b.events, slog.New(slog.DiscardHandler))
	check(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { hook.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	b.Cleanup(stop)
	return hook, stop
}

func (b *bench) expect(hook *Hook, want string) {
	b.Helper()
	eventually(b, "no event waits", func() bool { return hook.Status().Waiting == 0 })
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.Join(b.accepted, " "); got != want {
		b.Errorf("the receiver has %q, want %q", got, want)
	}
}

func (b *bench) awaitProblem(hook *Hook, part string) {
	b.Helper()
	eventually(b, "the hook says "+part, func() bool { return strings.Contains(hook.Status().Problem, part) })
	if status := fmt.Sprint(hook.Status()); strings.Contains(status, "hunter2") {
		b.Errorf("a secret is in %s", status)
	}
}

func TestEventsOutliveAFailingReceiverAndARestart(t *testing.T) {
	b := newBench(t)
	b.happen(time.Now(), "drift", "old")
	b.answerWith(func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusBadGateway) })
	hook, stop := b.start()
	b.happen(time.Now(), "drift", "first")
	b.happen(time.Now().Add(-time.Hour), "surge", "second") // The clock has been set back.
	b.awaitProblem(hook, "502")
	stop()

	b.happen(time.Now(), "gap", "third")
	b.answer.Store(nil)
	hook, stop = b.start()
	b.expect(hook, "first second third")
	stop()
	failed, accepted := b.headers[0].Get("Webhook-Id"), b.headers[len(b.headers)-3].Get("Webhook-Id")
	if failed != accepted || failed == b.headers[len(b.headers)-1].Get("Webhook-Id") {
		t.Errorf("the ids do not tell events apart: %v", b.headers)
	}

	hook, _ = b.start()
	b.happen(time.Now(), "gap", "fourth")
	b.expect(hook, "first second third fourth")
}

func TestWhatHappensWithoutAHookIsNotSent(t *testing.T) {
	b := newBench(t)
	b.feed.Webhook.Events = []string{"surge"}
	settings := b.feed.Webhook
	_, stop := b.start()
	stop()
	b.feed.Webhook = config.Webhook{}
	_, stop = b.start()
	b.happen(time.Now(), "surge", "unheard")
	stop()

	b.feed.Webhook = settings
	hook, _ := b.start()
	b.happen(time.Now(), "drift", "unwanted")
	b.happen(time.Now(), "surge", "wanted")
	b.expect(hook, "wanted")
}

func TestFailuresAreNamedAndTriedAgain(t *testing.T) {
	answers := map[string]http.HandlerFunc{
		"no answer within": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"redirects are not followed": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/elsewhere" {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			}
		},
		"not HTTP": func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", r.URL)
			conn.Close()
		},
	}
	for problem, answer := range answers {
		t.Run(problem, func(t *testing.T) {
			b := newBench(t)
			b.feed.Webhook.Timeout.Duration = time.Second
			b.answerWith(answer)
			hook, _ := b.start()
			b.happen(time.Now(), "drift", "first")
			b.awaitProblem(hook, problem)
			b.answer.Store(nil)
			b.expect(hook, "first")
			eventually(t, "the problem has gone", func() bool { return hook.Status().Problem == "" })
		})
	}
}

func TestNothingIsSentUntilTheSecretIsThere(t *testing.T) {
	b := newBench(t)
	dir := t.TempDir()
	address := b.feed.Webhook.URL
	b.feed.Webhook.URL = ""
	b.feed.Webhook.URLFile = filepath.Join(dir, "url")
	b.feed.Webhook.SecretFile = filepath.Join(dir, "secret")
	check(t, os.WriteFile(b.feed.Webhook.URLFile, []byte(address+"\n"), 0o600))
	hook, stop := b.start()
	b.happen(time.Now(), "drift", "first")
	b.awaitProblem(hook, "secret_file")
	check(t, os.WriteFile(b.feed.Webhook.SecretFile, []byte("hunter2\n"), 0o600))
	b.expect(hook, "first")
	stop()
	if len(b.headers) != 1 || !strings.HasPrefix(b.headers[0].Get("Webhook-Signature"), "v1,") {
		t.Errorf("the requests had %v", b.headers)
	}
}

// The figures are those that the libraries of Standard Webhooks test with.
func TestTheSignatureIsThatOfStandardWebhooks(t *testing.T) {
	t.Setenv("HOOK_SECRET", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	to, err := findReceiver(&config.Webhook{SecretEnv: "HOOK_SECRET"})
	check(t, err)
	m := message{id: "msg_p5jXN8AQM9LWM0D4loKWxJek", body: []byte(`{"test": 2432232314}`)}
	if got := signature(to.key, m, "1614265330"); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Error(got)
	}
}

func TestAUsersWordsStayText(t *testing.T) {
	const words = "<!channel> @here #general [a](http://example.org) www.example.org 192.0.2.1 & 0.25"
	m, err := newMessage("reviews", event{Time: time.Unix(1, 0), Entry: fmt.Appendf(nil, `{"event":"surge","message":%q}`, words)})
	check(t, err)
	var body struct{ ID, Text, Message string }
	check(t, json.Unmarshal(m.body, &body))
	const want = "labeltide, feed reviews, surge: &lt;!channel&gt; @|here #|general [a]|(http:|//example.|org) www.|example.|org 192|.0.2.1 &amp; 0.25"
	if got := strings.ReplaceAll(body.Text, zeroWidthSpace, "|"); got != want || body.Message != words || body.ID != "reviews-1000000000" {
		t.Errorf("got %s in %+v", got, body)
	}
}
