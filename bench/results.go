package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/record"
	"labeltide/learn/method"
)

// benchResults measures what storing results costs.
func benchResults() {
	for _, c := range []corpus{tweets, reviews} {
		records := c.read()
		for _, syncEvery := range []time.Duration{0, time.Second} {
			backlog := records[firstLabels:]
			if syncEvery == 0 {
				backlog = backlog[:8000]
			}
			compareStoring(c.name, syncEvery, records[:firstLabels], backlog)
		}
		compareStoring(c.name+", 100 a message", time.Second, records[:firstLabels], inMessages(records[firstLabels:], 100))
	}
}

// benchSearch goes through a million stored results.
func benchSearch() {
	searchMillion("tweets", tweets.read())
	searchMillion("Yelp reviews", readStreams("yelp"))
}

// inMessages returns records whose texts are the JSON Lines of several.
func inMessages(records []record.Record, each int) (messages []record.Record) {
	for some := range slices.Chunk(records, each) {
		var lines []byte
		for _, r := range some {
			lines = record.AppendRecord(lines, &record.Record{Text: r.Text, HasText: true, Time: r.Time})
		}
		messages = append(messages, record.Record{Text: string(lines)})
	}
	return messages
}

// compareStoring runs the two in turn, so that a busy spell of the machine falls on both.
func compareStoring(name string, syncEvery time.Duration, labelled, backlog []record.Record) {
	const rounds = 5
	rates := map[bool][]float64{}
	for range rounds {
		for _, keeps := range []bool{true, false} {
			feedSettings = fmt.Sprint("results.keep = ", keeps)
			rates[keeps] = append(rates[keeps], drain(method.Default, syncEvery, labelled, backlog))
		}
	}
	feedSettings = ""
	slices.Sort(rates[true])
	slices.Sort(rates[false])
	report("JetStream with results kept, "+name, "messages/s", rates[true][rounds/2], "none kept", rates[false][rounds/2], syncName(syncEvery))
}

func searchMillion(name string, records []record.Record) {
	const million = 1_000_000
	feedSettings = "results.max_bytes = '4GiB'\nfrozen = true"
	r := launch(method.Default, time.Second, records[:firstLabels], nil)
	defer r.stop()
	feedSettings = ""
	sent := make([]record.Record, len(records))
	for from := 0; from < million; from += len(records) {
		for i, own := range records {
			sent[i] = record.Record{ID: fmt.Sprint("r", from+i), Text: own.Text, HasText: true, Fields: fmt.Appendf(nil, `"shop":"s%d"`, i%50)}
		}
		must(r.api.Send(background, "default", "", sent[:min(len(sent), million-from)]))
	}
	var page wire.Results
	search := func(parameters string) { check(r.api.Get(background, "default", "results?"+parameters, &page)) }
	for counted := new(wire.Summary); counted.Records < million; time.Sleep(time.Second) {
		check(r.api.Get(background, "default", "summary", counted))
	}
	for _, parameters := range []string{
		"limit=50", "words=birthday", "words=the", `words="not+good"`, "words=2009", "label=negative&max_confidence=0.6", "id=r123456",
		"field=shop=s7",
	} {
		took := best(func() { search(parameters) })
		note := fmt.Sprintf("%d of %d match", page.Total, page.Stored)
		report(fmt.Sprintf("Search of stored %s over HTTP, `%s`", name, parameters), "ms", 1000*took.Wall, "", 0, note)
	}
	took := best(func() { check(r.api.Get(background, "default", "summary?split=shop&typical=3", new(wire.Summary))) })
	report(fmt.Sprintf("Summary of the %s, split and with typical texts", name), "ms", 1000*took.Wall, "", 0, "")
	began := time.Now()
	check(r.api.Download(background, "default", "results?format=csv", io.Discard))
	report(fmt.Sprintf("Export of the %s as CSV", name), "results/s", million/time.Since(began).Seconds(), "", 0, "")
}
