package daemon

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"labeltide/daemon/api/wire"
)

func TestAFailingWebhookShowsInStatusAndLosesNoEvent(t *testing.T) {
	var isUp atomic.Bool
	bodies := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isUp.Load() {
			http.Error(w, r.URL.Path, http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	t.Cleanup(receiver.Close)
	h := withEmbedded(t, "[feeds.default]")
	check(t, h.post("relabel", wire.Relabel{Action: "rename", From: "positive", To: "good"})) // an event before the hook
	toml := fmt.Sprintf("[feeds.default.webhook]\nurl = '%s/hunter2'", receiver.URL)
	h.reload(toml)
	check(t, h.post("rollback", wire.Rollback{Start: true}))
	eventually(t, "the hook has failed", func() bool { return h.status().Webhook.Problem != "" })
	h.equal(*h.status().Webhook, wire.WebhookStatus{Host: receiver.URL, Waiting: 2, Problem: "the receiver answered 503 Service Unavailable"})
	h.equal(h.readiness(), "ready\n")
	h.contains(h.get("/metrics"), `labeltide_webhook_waiting_events{feed="default"} 2`)
	h.contains(h.get(feedAPI+"log"), "webhook.url")
	if shown := h.logged() + h.get(feedAPI+"log") + h.get("/v1/status"); strings.Contains(shown, "hunter2") {
		t.Errorf("the URL's secret is in %s", shown)
	}

	check(t, h.stop())
	isUp.Store(true)
	h.start(toml)
	h.contains(<-bodies, `"event":"promotion"`, "0 true labels, has taken over\"")
	h.contains(<-bodies, `"event":"rollback"`, `"text":"labeltide, feed default, rollback: rolled back`, `"id":"default-`)
}
