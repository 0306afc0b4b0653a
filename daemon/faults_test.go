package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/natstest"
	"labeltide/internal/slow"
	"labeltide/learn"
	"labeltide/learn/learntest"
)

// brittle is a method that panics over certain words: when it predicts, takes a step, or is taught.
type brittle struct{ learn.Method }

type brittleModel struct{ learn.Model }

func breakOn(word, text string) {
	if strings.Contains(text, word) {
		panic("brittle")
	}
}

func (b brittle) Model() learn.Model { return brittleModel{b.Method.Model()} }

func (m brittleModel) Predict(batch []learn.Prediction) {
	for i := range batch {
		breakOn("unpredictable", batch[i].Text)
	}
	m.Model.Predict(batch)
}

func (b brittle) Step(records []learn.Prediction) []learn.Event {
	for i := range records {
		breakOn("unlearnable", records[i].Text)
	}
	return b.Method.Step(records)
}

func (b brittle) Teach(examples []learn.Example) {
	for _, e := range examples {
		breakOn("unteachable", e.Text)
	}
	b.Method.Teach(examples)
}

func withBrittleMethod(t *testing.T) (*harness, *natstest.Client) {
	h, _, c := withServer(t, "")
	h.wrap = func(_ string, m learn.Method) learn.Method { return brittle{m} }
	h.start("[feeds.default]\n[feeds.other]")
	return h, c
}

func TestAPanicOverARecordMakesItADeadLetter(t *testing.T) {
	h, c := withBrittleMethod(t)
	c.Send(in, jsonLines([]string{"a fine day", "an unpredictable day", "an awful day"}, 0), "a lovely day")
	h.equal(column(c.Lines(results, 3), "id"), "0 2 2")
	dead := c.Lines(letters, 1)
	h.equal(column(dead, "line"), "2")
	h.contains(column(dead, "cause")+column(dead, "data"), "a fault in labeltide", "an unpredictable day")
	h.awaitLearned(3, 0)

	status, _ := h.http("POST", feedAPI+"classify", h.api.Token, "unpredictable")
	h.equal(status, 503)
	h.contains(string(must(c.Conn().Request("labeltide.classify.default", []byte("unpredictable"), time.Minute)).Data), "a fault in labeltide")
	h.equal(strings.Contains(h.logged(), "unpredictable day") || strings.Contains(h.logged(), "has failed"), false)
}

func TestAPanicOfTheLearnerCostsOneStepAndLeavesOtherFeedsServing(t *testing.T) {
	h, c := withBrittleMethod(t)
	texts := learntest.Texts(learntest.NewStream(2, 1).Take(300))
	texts[49] = "unlearnable" // It ends the first step.
	c.Send(in, jsonLines(texts[:150], 0), jsonLines(texts[150:], 150))
	eventually(t, "the feed fails", func() bool { return strings.Contains(h.logged(), "the feed has failed") })
	c.Send("labeltide.in.other", "great")
	h.equal(column(c.Lines("LABELTIDE_OUT_other", 1), "label"), "positive")

	h.contains(column(c.Lines(letters, 1), "data"), `"text":"unlearnable"`)
	h.awaitLearned(299, 0)
	h.restart("[feeds.default]\n[feeds.other]")
	h.equal(len(c.Lines(results, 300)), 300)
	h.equal(len(c.Lines(letters, 1)), 1)
	h.equal(h.readiness(), "ready\n")
}

func TestAPanicOverALabelMakesItADeadLetter(t *testing.T) {
	h, c := withBrittleMethod(t)
	c.Send(labelsIn, `{"text":"first","label":"positive"}`,
		`[{"text":"second","label":"positive"},{"text":"unteachable","label":"positive"},{"text":"third","label":"negative"}]`)
	h.contains(column(c.Lines(letters, 1), "data"), "unteachable")
	h.awaitLearned(0, 3)
	stored := strings.Fields(h.storedLabels())
	slices.Sort(stored)
	h.equal(fmt.Sprint(stored), "[first=positive second=positive third=negative]")
}

func TestAFeedThatCannotStartLeavesTheOthersServing(t *testing.T) {
	h, _, c := withServer(t, "")
	h.file("l.csv", "text,label\nonly,one\n")
	h.start("[feeds.default]\n[feeds.unloaded]\nlabelled = 'l.csv'\n[feeds.unattached]\ninput.stream = 'LATER'")
	c.Send(in, "great")
	c.Lines(results, 1)
	for feed, cause := range map[string]string{"unloaded": "this one has 1", "unattached": "no stream LATER"} {
		eventually(t, feed+" shows its failure between two tries", func() bool {
			return strings.Contains(h.readiness(), feed+": it has failed") && strings.Contains(fmt.Sprint(h.feed(feed).Problems), cause)
		})
	}
	h.contains(h.get("/metrics"), `labeltide_problems{feed="unloaded"} 1`)

	h.file("l.csv", "text,label\nonly,one\nand,two\n")
	c.Make(natsjs.StreamConfig{Name: "LATER", Subjects: []string{"later"}})
	eventually(t, "they start by themselves", func() bool { return h.readiness() == "ready\n" })
}

const twoFeeds = "[feeds.a]\ninput.subjects = ['texts']\n[feeds.b]\ninput.subjects = ['texts']\n"

func (h *harness) inputStreams(c *natstest.Client) (names []string) {
	for name := range c.StreamNames(h.Context()).Name() {
		if strings.HasPrefix(name, "LABELTIDE_IN_") {
			names = append(names, name)
		}
	}
	return names
}

func TestFeedsOnOverlappingSubjectsShareOneStream(t *testing.T) {
	h, _, c := withServer(t, "")
	const narrow = "[feeds.a]\ninput.subjects = ['mail.a']\n[feeds.b]\ninput.subjects = ['mail.a']\n"
	h.start(narrow + "[feeds.c]\ninput.subjects = ['mail.*']\n[feeds.d]\ninput.subjects = ['mail.d']")
	h.equal(len(h.inputStreams(c)), 1)
	c.Send("mail.a", "great")
	c.Send("mail.d", "awful")
	for feed, want := range map[string]string{"a": "positive", "b": "positive", "c": "positive negative", "d": "negative"} {
		h.equal(column(c.Lines("LABELTIDE_OUT_"+feed, len(strings.Fields(want))), "label"), want)
	}
	h.reload(narrow + "[feeds.c]\ninput.subjects = ['news']\n[feeds.d]\ninput.subjects = ['mail.d']")
	c.Send("mail.d", "lovely")
	c.Send("news", "horrible")
	h.equal(column(c.Lines("LABELTIDE_OUT_d", 2), "label"), "negative positive")
	h.equal(column(c.Lines("LABELTIDE_OUT_c", 3), "label"), "positive negative negative")
}

// Which of two streams on one subject a server recovers is a matter of chance, so this takes several turns.
func TestAFolderWithTwinStreamsStartsAndLosesNothing(t *testing.T) {
	slow.Test(t)
	t.Parallel()
	streamsOf := func(h *harness) string { return filepath.Join(h.state(), "nats/jetstream/$G/streams") }
	folders := map[string]*harness{}
	for _, feed := range []string{"a", "b"} {
		h := newHarness(t, "")
		h.start(fmt.Sprintf("[feeds.%s]\ninput.subjects = ['texts']", feed))
		h.client().Send("texts", `{"id":"answered","text":"great"}`)
		h.awaitLearned(1, 0)
		h.restart("[feeds.idle]")
		h.client().Send("texts", fmt.Sprintf(`{"id":"waits-%s","text":"great"}`, feed))
		check(t, h.stop())
		folders[feed] = h
	}
	for range 3 {
		h := newHarness(t, "")
		check(t, os.CopyFS(streamsOf(h), os.DirFS(streamsOf(folders["a"]))))
		for _, stream := range []string{"LABELTIDE_IN_b", "LABELTIDE_OUT_b"} {
			check(t, os.CopyFS(filepath.Join(streamsOf(h), stream), os.DirFS(filepath.Join(streamsOf(folders["b"]), stream))))
		}
		h.start(twoFeeds)
		c := h.client()
		c.Send("texts", `{"id":"new","text":"great"}`)
		for _, feed := range []string{"a", "b"} {
			eventually(t, "the new text is answered", func() bool { return strings.HasSuffix(column(c.Lines("LABELTIDE_OUT_"+feed, 3), "id"), "new") })
			h.contains(column(c.Lines("LABELTIDE_OUT_"+feed, 3), "id"), "answered waits-"+feed)
		}
		eventually(t, "one stream is left", func() bool { return len(must(filepath.Glob(streamsOf(h)+"/LABELTIDE_IN_[ab]"))) == 1 })
		h.restart(twoFeeds)
		check(t, h.stop())
	}
}

func TestTheLimitsOfTheServerTheAccountAndTheStreamAreFitted(t *testing.T) {
	const account = "no_auth_user: u\naccounts { A { users: [{user: u, password: p}], jetstream: {%s} } }"
	for name, limits := range map[string]string{
		"server":  "jetstream { limits { max_ack_pending: 100, max_request_batch: 16, duplicate_window: 10s } }",
		"account": fmt.Sprintf(account, "max_ack_pending: 50, max_file: 300M, max_bytes_required: true"),
		"size":    fmt.Sprintf(account, "disk_max_stream_bytes: 20M"),
		"stream":  "",
	} {
		for _, sharing := range []string{"", "nats = { url = '$URL', replicas = 1 }\n"} {
			t.Run(name, func(t *testing.T) {
				h, _, c := withServer(t, limits)
				if name == "stream" {
					limits := natsjs.StreamConsumerLimits{MaxAckPending: 20, InactiveThreshold: 30 * time.Second}
					c.Make(natsjs.StreamConfig{Name: "THEIRS", Subjects: []string{in}, ConsumerLimits: limits})
				}
				toml := sharing + "[feeds.default]\nmethod = 'bst'\n[feeds.other]\nmethod = 'bst'"
				h.start(toml)
				c.Send(in, learntest.Texts(learntest.NewStream(2, 1).Take(150))...)
				h.awaitLearned(150, 0)
				h.restart(toml)
				c.Send(in, "one more")
				h.awaitLearned(151, 0)
				h.submit(feedAPI+"forget", `{"text":"one more"}`) // It reads through a consumer of its own.
				h.equal(h.readiness(), "ready\n")
			})
		}
	}
}

func TestFeedsWhoseLearnersAreOnDifferentDaemonsPurgeTheirInput(t *testing.T) {
	slow.Test(t)
	first, _, c := withServer(t, "")
	second := newHarness(t, first.url)
	const shared, settings = "nats = { url = '$URL', replicas = 1 }\n", "input.subjects = ['texts']\nmethod = 'bst'\nlabel_window = 0\ncheckpoint_every = '20ms'\n"
	first.start(shared + "[feeds.a]\n" + settings)
	second.start(shared + "[feeds.b]\n" + settings + "[feeds.a]\n" + settings)
	eventually(t, "the input is purged", func() bool {
		c.Send("texts", "great")
		return c.Info("LABELTIDE_IN_a").State.FirstSeq > 5
	})

	// A feed that is away loses nothing.
	check(t, second.stop())
	from := c.Info("LABELTIDE_IN_a").State.LastSeq + 1
	learned := first.status().Learned
	for range 10 {
		c.Send("texts", "great")
		learned++
		eventually(t, "it is learned", func() bool { return first.status().Learned >= learned })
	}
	if kept := c.Info("LABELTIDE_IN_a").State.FirstSeq; kept > from {
		t.Errorf("the stream starts at %d, and the other feed needs %d", kept, from)
	}
}

func TestManyBadLinesTakeFewDeadLettersAndNoneIsLost(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("")
	c.Send(in, strings.Repeat("{\"body\": \"x\"}\n", 30_000), "great")
	c.Lines(results, 1)
	dead, reported := c.Lines(letters, 1), 0
	for _, letter := range dead {
		more, _ := letter.Fields["more"].([]any)
		reported += 1 + len(more)
	}
	if reported != 30_000 || len(dead) > 30 {
		t.Errorf("%d letters report %d lines", len(dead), reported)
	}
}
