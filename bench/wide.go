package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/daemon/api/wire"
	"labeltide/ingest/record"
	"labeltide/learn/learntest"
)

// A setup is a daemon and its input. Its zero value is auto with one feed, on tweets, from 100 labelled rows.
type setup struct {
	name, method    string
	flags           []string
	rows            []record.Record
	labelled, feeds int
}

// setups change one thing at a time. No timing was tuned on their texts.
func setups() []setup {
	short, long := readStreams("climate"), readStreams("yelp")
	var documents, foreign, unspaced, manyLabels []record.Record
	for i := range 400 {
		var text strings.Builder
		for j := 0; text.Len() < 100_000; j++ {
			text.WriteString(long[(i*97+j)%len(long)].Text + "\n")
		}
		documents = append(documents, record.Record{Text: text.String(), Label: long[i].Label})
	}
	// Other scripts, with the lengths and repetition of real words.
	rewrite := func(text string, first rune, space rune) string {
		return strings.Map(func(r rune) rune {
			if r >= 'a' && r <= 'z' {
				return first + r - 'a'
			} else if r == ' ' {
				return space
			}
			return r
		}, strings.ToLower(text))
	}
	for _, r := range short {
		foreign = append(foreign, record.Record{Text: rewrite(r.Text, 'а', ' '), Label: r.Label})
		unspaced = append(unspaced, record.Record{Text: rewrite(r.Text[:len(r.Text)/2], '一', -1), Label: r.Label})
	}
	invented := learntest.NewStream(100, 1)
	for _, e := range invented.Take(30_000) {
		manyLabels = append(manyLabels, record.Record{Text: e.Text, Label: fmt.Sprint(e.Class)})
	}
	encoder, llm := []string{"--encoder", *encoderName}, []string{"--llm", filepath.Join(*ggufs, "flan-t5-small-q8_0.gguf")}
	all := []setup{
		{name: "`auto`"}, {name: "`sentistream`", method: "sentistream"}, {name: "`bst`", method: "bst"},
		{name: "`auto`, encoder", flags: encoder}, {name: "`auto`, LLM", flags: llm}, {name: "`oie`", method: "oie", flags: llm},
		{name: "long reviews", rows: long}, {name: "100 KB documents", rows: documents},
		{name: "Cyrillic", rows: foreign}, {name: "Chinese characters", rows: unspaced},
		{name: "100 labels", rows: manyLabels, labelled: 2000}, {name: "50 feeds", feeds: 50},
		{name: "10,000 labelled rows", rows: tweets.read(), labelled: 10_000}, {name: "100,000 labelled rows", rows: tweets.read(), labelled: 100_000},
	}
	for i := range all {
		if all[i].rows == nil {
			all[i].rows = short
		}
	}
	return all
}

// A caller sends a setup's rows, each with a number so that none is a repeat.
type caller struct {
	*running
	setup
	address      string
	sent, stored int
	http         http.Client
}

func (c *caller) body(records int) (body []byte) {
	for ; records > 0 && len(body) < 4<<20; records-- {
		c.sent++
		body = record.AppendRecord(body, &record.Record{Text: fmt.Sprint(c.rows[c.sent%len(c.rows)].Text, " n", c.sent), HasText: true})
	}
	return body
}

func (c *caller) call(method, path string, body []byte) {
	request := must(http.NewRequestWithContext(background, method, "http://"+c.address+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := c.http.Do(request)
	check(err)
	defer response.Body.Close()
	if must(io.Copy(io.Discard, response.Body)); response.StatusCode >= http.StatusMultipleChoices {
		panic(path + ": " + response.Status)
	}
}

// rate sends ever more messages to the feeds in turn, until a round takes a second. It returns that round's records a second.
func (c *caller) rate(send func(feed string), wait func()) float64 {
	for messages := 1; ; messages *= 3 {
		began, from := time.Now(), c.sent
		for i := range messages {
			send(fmt.Sprint("f", i%c.feeds))
		}
		if wait(); time.Since(began) > time.Second {
			return float64(c.sent-from) / time.Since(began).Seconds()
		}
	}
}

func (c *caller) streamRate(records int) float64 {
	return c.rate(func(feed string) {
		from := c.sent
		must(c.PublishAsync("labeltide.in."+feed, c.body(records), natsjs.WithStallWait(time.Minute)))
		c.stored += c.sent - from
	}, func() {
		until(func() bool {
			learned := 0
			for _, feed := range must(c.api.Status(background)).Feeds {
				learned += int(feed.Learned)
			}
			return learned == c.stored
		})
	})
}

func milliseconds(do func()) float64 {
	began := time.Now()
	do()
	return 1000 * time.Since(began).Seconds()
}

func (s setup) measure() {
	c := &caller{running: &running{dir: must(os.MkdirTemp(scratch, ""))}, setup: s, http: http.Client{Transport: &http.Transport{MaxIdleConns: 1}}}
	c.feeds = max(1, s.feeds)
	labelled, toml := writeRecords("labelled.jsonl", s.rows[:cmp.Or(s.labelled, 100)], true), ""
	for i := range c.feeds {
		toml += fmt.Sprintf("feeds.f%d = { method = %q, labelled = %q }\n", i, cmp.Or(s.method, "auto"), labelled)
	}
	check(os.Setenv("LABELTIDE_TOKEN", token))
	c.cmd = exec.CommandContext(background, *binary, append([]string{
		"serve", "--state", c.dir, "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0", "--config", writeScratch("wide.toml", []byte(toml)),
	}, s.flags...)...)
	cells := []float64{milliseconds(func() {
		check(c.cmd.Start())
		c.address = c.connect().HTTP
		until(func() bool {
			return !strings.Contains(fmt.Sprint(must(c.api.Status(background)).Feeds), "starting")
		})
	})}
	defer c.stop()
	const feed = "/v1/feeds/f0/"
	many := 100
	if s.method == "oie" {
		many = 8
	}
	request := func(feed string) { must(c.Conn().Request("labeltide.classify."+feed, c.body(1), time.Minute)) }
	post := func(records int) func(string) {
		return func(feed string) { c.call(http.MethodPost, "/v1/feeds/"+feed+"/classify", c.body(records)) }
	}
	request("f0") // An LLM's first answer also measures its bias.
	cells = append(cells, c.streamRate(1), c.streamRate(many), c.rate(request, func() {}), c.rate(post(1), func() {}), c.rate(post(many), func() {}),
		milliseconds(func() { check(c.api.Post(background, "f0", "lexicon", wire.Rule{Action: "ban", Word: "x"}, nil)) }),
		milliseconds(func() { check(c.api.Backup(background, io.Discard)) }),
		milliseconds(func() {
			for _, path := range []string{"/", "/v1/feeds", "/v1/status", feed + "summary", feed + "history", feed + "events"} {
				c.call(http.MethodGet, path, nil)
			}
		}), c.memory("VmHWM"))
	fmt.Print("| ", s.name)
	for _, cell := range cells {
		fmt.Printf(" | %.0f", cell)
	}
	fmt.Println(" |")
}

func benchWide() {
	fmt.Println("\n| Setup | Start, ms | JetStream, 1 | JetStream, 100 | Request | HTTP, 1 | HTTP, 100 | Checkpoint, ms | Backup, ms | Dashboard, ms | Peak, MB |")
	fmt.Println("| --- |" + strings.Repeat(" ---: |", 10))
	for _, s := range setups() {
		if regexp.MustCompile(*setupPattern).MatchString(s.name) {
			s.measure()
		}
	}
}

var setupPattern = flag.String("setups", "", "a pattern for the rows of the wide table")
