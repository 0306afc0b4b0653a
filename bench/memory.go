package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"labeltide/ingest/record"
	"labeltide/learn/method"
)

// readings is how often a run reads the resident memory.
const readings = 5

// memory returns a field of the process's status, in MB.
func (r *running) memory(field string) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", r.cmd.Process.Pid)))
	return must(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)) * 1024 / 1e6
}

func benchMemory() { measureMemory("a feed", tweets.read()[:firstLabels], 10_000_000) }

// benchMemoryOfFour fills the largest tables that there are, which are those of four labels.
func benchMemoryOfFour() {
	measureMemory("a feed with four labels", readStreams("climate")[:100], 2_000_000)
}

// newWords returns so many random words. Each comes twice, so that it enters the vocabulary.
func newWords(n int) string {
	var text strings.Builder
	for range n {
		word := strconv.FormatUint(rand.Uint64N(1<<40), 36)
		text.WriteString(word + " " + word + " ")
	}
	return text.String()
}

// measureMemory sends the daemon records of words that it has never seen, and reads its resident memory now and then.
// NATS runs in this process, so that the figure is the feed's.
func measureMemory(feed string, labelled []record.Record, records int) {
	const perMessage = 1000
	r := &running{dir: must(os.MkdirTemp(scratch, ""))}
	s, js := embed(r.dir, time.Second)
	defer s.Close()
	r.JetStream, r.cmd = js, serve(r.dir, method.Default, labelled,
		"--nats-url", strings.Replace(s.URL(), "//", "//"+token+"@", 1))
	check(r.cmd.Start())
	defer r.stop()
	r.await(true)
	var resident []string
	for sent := perMessage; sent <= records; sent += perMessage {
		var body []byte
		for range perMessage {
			body = append(body, `{"text":"`...)
			body = append(body, newWords(5)...)
			body = append(body, []string{"good\"}\n", "bad\"}\n"}[rand.IntN(2)]...)
		}
		must(r.Publish(background, inSubject, body))
		if sent%(50*perMessage) == 0 {
			until(func() bool { return must(r.api.Feed(background, "")).Learned >= uint64(sent-25*perMessage) })
		}
		if sent%(records/readings) == 0 {
			resident = append(resident, fmt.Sprintf("%.0f", r.memory("VmRSS")))
		}
	}
	measure := fmt.Sprintf("Resident memory of %s after %dM records of new words", feed, records/1_000_000)
	r.reportMemory(measure, resident)
}

// benchMemoryOfMany keeps 50 feeds of one default daemon busy, long enough for each to train its word vectors and write checkpoints.
func benchMemoryOfMany() {
	const feeds, rounds, perMessage = 50, 40, 1000
	many := setup{feeds: feeds}.on(readStreams("climate"), 100)
	c := &caller{running: &running{dir: must(os.MkdirTemp(scratch, ""))}, setup: many, config: many.writeConfig()}
	c.start()
	defer c.stop()
	var resident []string
	for round := 1; round <= rounds; round++ {
		for feed := range feeds {
			c.publish(fmt.Sprint("f", feed), perMessage)
		}
		c.awaitLearner()
		if round%(rounds/readings) == 0 {
			resident = append(resident, fmt.Sprintf("%.0f", c.memory("VmRSS")))
		}
	}
	measure := fmt.Sprintf("Resident memory of %d feeds with four labels after %s tweets each", feeds, humanize.Comma(rounds*perMessage))
	c.reportMemory(measure, resident)
}

func (r *running) reportMemory(measure string, resident []string) {
	note := fmt.Sprintf("after each fifth: %s; peak %.0f", strings.Join(resident, ", "), r.memory("VmHWM"))
	report(measure, "MB", r.memory("VmRSS"), "", 0, note)
}
