package daemon

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestAFeedOnTheUsersSubjectsAndShape(t *testing.T) {
	h, _, c := withServer(t, "jetstream { domain: hub }")
	theirs := c.Make(jetstream.StreamConfig{Name: "MAIL", Subjects: []string{"mail.>"}, MaxAge: time.Hour})
	h.start(`
nats = { url = "$URL", domain = "hub" }
[feeds.mail]
seed_words = { "very.good" = ["thanks"], "bad *" = ["refund"] }
label_window = 0
checkpoint_every = "10ms"
output.subject = "mood.{label}"
[feeds.mail.input]
subjects = ["mail.*.inbox", "mail.urgent"]
text = ["head.subject", "body"]
html = ["body"]
id_header = "message-id"
keep = ["head.from"]
[feeds.chat.input]
subjects = ["chat.>"]
format = "text"
`)
	_, err := c.PublishMsg(t.Context(), &nats.Msg{Subject: "mail.ann.inbox", Header: nats.Header{"Message-ID": {"m1"}},
		Data: []byte(`{"head": {"subject": "Hello", "from": "a@example.org"}, "body": "<a title='thanks'>refund</a>"}`)})
	check(t, err)
	c.Send("mail.ann.sent", "not for this feed")
	c.Send("mail.urgent", "{\"body\": \"thanks\"}\n{\"body\": \"\"}")
	c.Send("chat.room.1", "{ha} great")

	lines := c.Lines("LABELTIDE_OUT_mail", 3)
	h.equal(column(lines, "id"), "m1 3.1 3.2")
	h.equal(lines[0].Subject+" "+lines[1].Subject+" "+lines[2].Subject, "mood.bad%20%2A mood.very%2Egood mood.%none")
	h.equal(lines[0].Get("fields"), "map[head.from:a@example.org]")
	h.equal(column(c.Lines("LABELTIDE_OUT_chat", 1), "label"), "positive")

	check(t, h.stop())
	if info := c.Info("MAIL"); info.State.Msgs != 3 || !reflect.DeepEqual(info.Config, theirs.CachedInfo().Config) {
		t.Errorf("the user's stream was changed: %+v", info)
	}
	h.equal(c.Info("LABELTIDE_EVENTS_mail").State.Msgs, uint64(0))
}

func TestWhereAFeedStarts(t *testing.T) {
	h, _, c := withServer(t, "")
	c.Make(jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}})
	c.Send("s", "one")
	between := time.Now().UTC().Format(time.RFC3339Nano)
	c.Send("s", "two")
	toml := fmt.Sprintf(`[feeds]
all.input = { stream = "S" }
new.input = { stream = "S", start = "new" }
time.input = { subjects = ["s"], start = %s }`, between)
	h.start(toml)
	check(t, h.stop())
	c.Send("s", "three") // while the daemon is down: "new" holds only the first time
	h.start(toml)
	h.equal(column(c.Lines("LABELTIDE_OUT_all", 3), "id"), "1 2 3")
	h.equal(column(c.Lines("LABELTIDE_OUT_new", 1), "id"), "3")
	h.equal(column(c.Lines("LABELTIDE_OUT_time", 2), "id"), "2 3")
}

func TestStreamsThatAreRefused(t *testing.T) {
	h, _, c := withServer(t, "")
	c.Make(jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs"}, Retention: jetstream.WorkQueuePolicy})
	c.Make(jetstream.StreamConfig{Name: "A", Subjects: []string{"x.a", "y.a"}})
	c.Make(jetstream.StreamConfig{Name: "B", Subjects: []string{"x.b", "labeltide.out.*"}})
	for input, want := range map[string]string{
		"subjects = ['jobs']":            "work queue",
		"subjects = ['x.*']":             "spread over the streams",
		"subjects = ['y.*']":             "only part of y.*",
		"stream = 'NONE'":                "no stream NONE",
		"stream = 'A'\nsubjects = ['z']": "does not store z",
		"stream = 'B'":                   "the feed's own messages",
	} {
		h.mustRefuse("[feeds.default.input]\n"+input, want)
	}
}

func TestAGapIsCountedAndReported(t *testing.T) {
	h, _, c := withServer(t, "")
	c.Make(jetstream.StreamConfig{Name: "S", Subjects: []string{in}, MaxMsgs: 2})
	h.start("")
	c.Send(in, "one")
	h.awaitLearned(1, 0)
	check(t, h.stop())
	c.Send(in, "two", "three", "four", "five", "six")
	h.start("")
	h.equal(column(c.Lines(results, 3), "id"), "1 5 6")
	h.equal(column(c.Lines(events, 1), "messages"), "3")
	_, metrics := h.http("GET", "/metrics", "", "")
	h.contains(metrics, `labeltide_gap_messages_total{feed="default"} 3`)
}

func TestAStreamThatIsMadeAnew(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("")
	c.Send(in, "great", "great", "great")
	c.Send(labelsIn, `{"text":"a","label":"positive"}`, `{"text":"b","label":"positive"}`)
	h.awaitLearned(3, 2)
	for _, name := range []string{"LABELTIDE_IN_default", "LABELTIDE_LABELS_default"} {
		check(t, c.DeleteStream(t.Context(), name))
	}
	eventually(t, "the streams are back", func() bool {
		_, err := c.Stream(t.Context(), "LABELTIDE_LABELS_default")
		return err == nil
	})
	c.Send(in, "awful")
	c.Send(labelsIn, `{"id":"1","label":"negative"}`)
	h.equal(column(c.Lines(results, 4), "label"), "positive positive positive negative")
	h.awaitLearned(4, 3)
}

func TestNATSComesLateAndGoesAway(t *testing.T) {
	h, server, c := withServer(t, "")
	server.Stop()
	ready := h.launch("")
	eventually(t, "the daemon has tried", func() bool { return strings.Contains(h.logged(), "connecting to NATS") })
	server.Resume()
	h.await(ready)
	c.Send(in, "great")
	h.awaitLearned(1, 0)

	server.Stop()
	eventually(t, "readyz says so", func() bool {
		status, reply := h.http("GET", "/readyz", "", "")
		return status == 503 && strings.Contains(reply, "NATS is away")
	})
	_, reply := h.http("POST", "/v1/feeds/default/classify", h.api.Token, "awful")
	h.contains(reply, "negative")
	server.Resume()
	c.Send(in, "awful")
	h.equal(column(c.Lines(results, 2), "label"), "positive negative")
	h.awaitLearned(2, 0)
	eventually(t, "it is ready again", func() bool { return len(h.status().Problems) == 0 })
}
