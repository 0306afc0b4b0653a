package daemon

import (
	"fmt"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/natstest"
)

// sendPadded publishes messages whose results take 50 KiB each.
func sendPadded(c *natstest.Client, from, to int) {
	for i := from; i < to; i++ {
		c.Send(in, fmt.Sprintf(`{"id":"%d","text":"great","pad":%q}`, i, strings.Repeat("x", 50<<10)))
	}
}

const smallOutput = "[feeds.default]\ninput.keep = ['pad']\noutput.max_bytes = '1MiB'\n"

func TestAFullResultStreamHoldsBackForADurableConsumer(t *testing.T) {
	for _, subject := range []string{"out", "out.{label}"} {
		t.Run(subject, func(t *testing.T) {
			h, _, c := withServer(t, "")
			toml := smallOutput + fmt.Sprintf("output.subject = %q", subject)
			h.start(toml)
			reader := must(c.CreateConsumer(t.Context(), results, natsjs.ConsumerConfig{Durable: "billing"}))
			if subject != "out" { // One that has read all that it wants holds nothing back.
				must(c.CreateConsumer(t.Context(), results, natsjs.ConsumerConfig{Durable: "complaints", FilterSubject: "out.negative"}))
			}
			sendPadded(c, 0, 60)
			eventually(t, "it holds back", func() bool { return strings.Contains(h.readiness(), "the consumer billing has not read") })
			h.contains(fmt.Sprint(h.status().Problems), "billing")
			h.restart(toml)

			for want := 0; want < 60; {
				m := must(reader.Next(natsjs.FetchMaxWait(time.Minute)))
				h.contains(string(m.Data()[:20]), fmt.Sprintf(`"id":"%d"`, want))
				check(t, m.DoubleAck(t.Context()))
				want++
			}
			h.awaitLearned(60, 0)
			h.equal(h.readiness(), "ready\n")
		})
	}
}

func TestAFullResultStreamThatNobodyWaitsForDropsItsOldest(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start(smallOutput)
	sendPadded(c, 0, 60)
	h.awaitLearned(60, 0)
	if state := c.Info(results).State; state.LastSeq != 60 || state.Msgs < 15 {
		t.Errorf("%+v", state)
	}
}

func TestResultsThatExpireUnreadAreAGap(t *testing.T) {
	h, _, c := withServer(t, "")
	h.start("[feeds.default]\noutput.max_age = '2s'")
	must(c.CreateConsumer(t.Context(), results, natsjs.ConsumerConfig{Durable: "asleep"}))
	awake := must(c.CreateConsumer(t.Context(), results, natsjs.ConsumerConfig{Durable: "awake"}))
	defer must(awake.Consume(func(m natsjs.Msg) { _ = m.Ack() })).Stop()
	c.Send(in, "great", "awful", "fine")
	eventually(t, "all three are reported", func() bool { return strings.Contains(h.get(feedAPI+"events"), `"consumer":"asleep"`) })
	h.equal(strings.Contains(h.get(feedAPI+"events"), "awake"), false)
}
