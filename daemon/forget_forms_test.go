package daemon

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/streams"
	"labeltide/internal/slow"
	"labeltide/state"
)

// These tests forget a text that does not stand in its messages as the feed has read it, or that lies in an odd place.

const marker = "555 0100"

func (h *harness) mustHaveForgotten() {
	h.Helper()
	h.equal(fmt.Sprint(h.filesWith(marker), h.traces(marker)), "[] []")
}

func TestForgetFindsATextThatIsJoinedOrHTML(t *testing.T) {
	slow.Test(t)
	const (
		mail   = `{"id":"p","subject":"Hello","body":"my number is 555 0100"}`
		joined = "input.text = ['subject', 'body']\n"
		sent   = "<p>call <b>me</b> on 555 0100</p>"
		page   = `{"id":"p","text":"` + sent + `"}`
		html   = "input.html = ['text']\n"
		twin   = "[feeds.twin]\ninput = { subjects = ['labeltide.in.default'], text = ['body'] }"
	)
	byID := wire.Forget{ID: "p"}
	byJoinedText := wire.Forget{Text: "Hello my number is 555 0100"}
	for name, c := range map[string]struct {
		settings, record string
		request          wire.Forget
		isPurged         bool
	}{
		"joined":               {joined + "input.keep = ['subject', 'body']", mail, byID, false},
		"joined and purged":    {joined + "input.keep = ['subject', 'body']", mail, byJoinedText, true},
		"part kept":            {joined + "input.keep = ['body']", mail, byID, false},
		"part kept and purged": {joined + "input.keep = ['body']", mail, byJoinedText, true},
		"part read by a twin":  {joined + twin, mail, byID, false},
		"HTML by id":           {html + "input.keep = ['text']", page, byID, false},
		"HTML as sent":         {html + "input.keep = ['text']", page, wire.Forget{Text: sent}, false},
		"HTML not kept":        {html, page, wire.Forget{Text: sent}, false},
		"HTML as read, purged": {html + "input.keep = ['text']", page, wire.Forget{Text: "call me on 555 0100"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			h := withEmbedded(t, "[feeds.default]\nask_share = 1\n"+c.settings)
			client := h.client()
			client.Send(in, c.record, `{"id":"other","subject":"Hello","body":"innocent","text":"innocent"}`)
			h.awaitLearned(2, 0)
			h.equal(h.teach(h.api.Token, `{"id":"p","label":"negative"}`).Stored, 1)
			if c.isPurged {
				check(t, must(client.Stream(t.Context(), "LABELTIDE_IN_default")).Purge(t.Context(), natsjs.WithPurgeSequence(2)))
			}
			var done wire.Done
			check(t, h.api.Post(t.Context(), "default", "forget", c.request, &done))
			h.contains(done.Message, "1 true label for")
			h.equal(h.teach(h.api.Token, `{"id":"p","label":"negative"}`).Stored, 0)
			h.equal(strings.Contains(column(h.client().Lines(results, 2), "fields"), "innocent"), strings.Contains(c.settings, "keep"))
			if name == "part read by a twin" {
				h.equal(fmt.Sprint(h.filesWith(marker)), "[]")
				return
			}
			h.mustHaveForgotten()
		})
	}
}

func TestForgetTakesEveryTextWithAnID(t *testing.T) {
	h := withEmbedded(t, "[feeds.default]\ninput.keep = ['text']")
	h.client().Send(in, `{"id":"p","text":"first 555 0100"}`, `{"id":"p","text":"second 555 0100"}`+"\n"+`{"id":"p","text":"third 555 0100"}`)
	h.awaitLearned(3, 0)
	h.contains(h.submit(feedAPI+"forget", `{"id":"p"}`), "the 3 texts")
	h.mustHaveForgotten()
}

func TestForgetFindsLatin1(t *testing.T) {
	const raw = "caf\xe9 555 0100"
	for _, named := range []string{"café 555 0100", raw} {
		t.Run("", func(t *testing.T) {
			h := withEmbedded(t, "[feeds.default]\ninput.keep = ['text']")
			c := h.client()
			c.Send(in, raw, `{"text":"`+raw+`"}`)
			dead := c.Lines(letters, 2)
			encoded := base64.StdEncoding.EncodeToString([]byte(raw))
			encodedJSON := base64.StdEncoding.EncodeToString([]byte(`{"text":"` + raw + `"}`))
			h.equal(column(dead, "data"), encoded+" "+encodedJSON)
			h.contains(dead[1].Get("cause"), "not UTF-8")
			check(t, h.post("forget", wire.Forget{Text: named}))
			h.equal(fmt.Sprint(h.filesWith(encoded), h.filesWith(encodedJSON)), "[] []")
			h.mustHaveForgotten()
		})
	}
}

func TestForgetReachesTheResultsUnderAFormerName(t *testing.T) {
	const settings = "\ninput.keep = ['text']"
	h := withEmbedded(t, "[feeds.old]"+settings)
	h.client().Send("labeltide.in.old", `{"text":"call 555 0100"}`+"\n"+`{"text":"innocent"}`+"\n"+`{"body":"call 555 0100"}`)
	h.awaitLearned(2, 0)
	h.reload("[feeds.default]" + settings)
	h.renameOld(wire.RenameFeed{To: "default"})
	check(t, h.post("forget", wire.Forget{Text: "call 555 0100"}))
	h.contains(column(h.client().Lines("LABELTIDE_OUT_old", 2), "fields"), "innocent")
	h.mustHaveForgotten()
}

func TestAForgettingThatWasCutShortIsFinishedAtTheNextStart(t *testing.T) {
	const toml = "[feeds.default]\ninput.keep = ['text']"
	h := withEmbedded(t, toml)
	h.client().Send(in, `{"id":"p","text":"call 555 0100"}`)
	h.awaitLearned(1, 0)
	check(t, h.stop())
	store := must(state.Open(h.state()))
	job := erasure.Job{ID: "p", Texts: streams.Texts{"call 555 0100"}}
	check(t, errors.Join(job.Begin(store.Feed("default")), store.Close()))

	h.start(toml)
	eventually(t, "it has gone", func() bool { return h.filesWith(marker) == nil })
	check(t, h.post("forget", wire.Forget{ID: "p"}))
	h.mustHaveForgotten()
}

func TestLabelsAreStoredAndTextsForgottenWhileAConsumerHoldsTheFeedBack(t *testing.T) {
	const messages = 40
	h := withEmbedded(t, "[feeds.default]\noutput.max_bytes = '1MiB'\ninput.keep = ['text', 'pad']")
	c := h.client()
	reader := must(c.CreateConsumer(t.Context(), results, natsjs.ConsumerConfig{Durable: "slow"}))
	neighbour := func(i int) string {
		return fmt.Sprintf(`{"id":"%d","text":"text %[1]d","pad":%q}`, i, strings.Repeat("x", 50<<10))
	}
	c.Send(in, `{"id":"p","text":"call 555 0100"}`+"\n"+neighbour(0), `{"id":"twice","text":"answered"}`)
	for i := 1; i < messages; i++ {
		c.Send(in, neighbour(i))
	}
	c.Send(in, `{"id":"twice","text":"waiting"}`)
	eventually(t, "it holds back", func() bool { return strings.Contains(h.readiness(), "slow has not read") })

	receipt := h.teach(h.api.Token, `[{"text":"new","label":"positive"},{"id":"0","label":"positive"},{"id":"twice","label":"negative"}]`)
	h.equal(receipt.Stored, 3)
	h.equal(h.taught("default"), "new=positive text 0=positive waiting=negative")
	check(t, h.post("forget", wire.Forget{ID: "p"}))
	h.equal(fmt.Sprint(h.filesWith(marker)), "[]")

	for lines := 0; lines < messages+3; {
		m := must(reader.Next())
		lines += strings.Count(string(m.Data()), "\n")
		check(t, m.DoubleAck(t.Context()))
	}
	h.awaitLearned(messages+3, 3)
}
