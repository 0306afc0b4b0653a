package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/bench/workload"
	"labeltide/daemon/api/wire"
	"labeltide/ingest/record"
)

var setupPattern = flag.String("setups", "", "a pattern for the rows of the wide table")

// benchWide runs each setup through every interface.
func benchWide() {
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer webhook.Close()
	columns := []string{
		"JetStream, 1", "JetStream, 100", "Request", "HTTP, 1", "HTTP, 100", "`send`", "`classify`",
		"Start, ms", "Checkpoint, ms", "Backup, ms", "Dashboard, ms", "`results`, ms", "Peak, MB",
	}
	fmt.Println("\n| Setup |", strings.Join(columns, " | "), "|")
	fmt.Println("| --- |" + strings.Repeat(" ---: |", len(columns)))
	for _, s := range setups(webhook.URL) {
		if regexp.MustCompile(*setupPattern).MatchString(s.name) {
			fmt.Println("|", s.name, "|", strings.Join(s.measure(), " | "), "|")
		}
	}
}

// measure returns the cells of a row. A failure ends only that row.
func (s setup) measure() (cells []string) {
	defer func() {
		if failure := recover(); failure != nil {
			cells = append(cells, fmt.Sprint("failed: ", failure))
		}
	}()
	add := func(value float64) { cells = append(cells, fmt.Sprintf("%.0f", value)) }
	c := &caller{running: &running{dir: must(os.MkdirTemp(scratch, ""))}, setup: s, config: s.writeConfig()}
	defer c.http.CloseIdleConnections()
	classified := c.classifyRate()
	start := milliseconds(c.start)
	defer c.stop()
	c.warmUp()

	add(c.streamRate(1))
	add(c.streamRate(s.perMessage))
	add(c.rate(c.request, nil))
	add(c.postRate(1))
	add(c.postRate(s.perMessage))
	add(c.sendRate())
	add(classified)
	add(start)
	add(milliseconds(func() { check(c.api.Post(background, "f0", "lexicon", wire.Rule{Action: "ban", Word: "x"}, nil)) }))
	add(milliseconds(func() { check(c.api.Backup(background, io.Discard)) }))
	add(milliseconds(c.openDashboard))
	if s.has("results.keep = false") {
		cells = append(cells, "")
	} else {
		add(milliseconds(func() { runQuietly("results", "--state", c.dir, "--feed", "f0", "people") }))
	}
	add(c.memory("VmHWM"))
	return cells
}

// writeConfig names the feeds f0, f1 and so on.
func (s setup) writeConfig() string {
	labelled := writeRecords("labelled.jsonl", s.labelled, true)
	var source string
	if s.fromModelFile {
		source = fmt.Sprintf("from = %q", train(labelled, writeRecords("texts.jsonl", s.rows, false)))
	} else if len(s.labelled) > 0 {
		source = fmt.Sprintf("labelled = %q", labelled)
	}
	var config []byte
	for i := range s.feeds {
		config = fmt.Appendf(config, "[feeds.f%d]\n%s\n%s\n", i, source, s.settings)
	}
	return writeScratch("wide.toml", config)
}

// A caller is the one client of a setup's daemon.
type caller struct {
	*running
	setup
	config, address string
	http            http.Client
	sent            int // records
	stored          int // those of them that went into a stream
}

func (c *caller) start() {
	check(os.Setenv("LABELTIDE_TOKEN", token))
	c.cmd = exec.CommandContext(background, *binary,
		"serve", "--state", c.dir, "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0", "--config", c.config)
	check(c.cmd.Start())
	c.address = c.connect().HTTP
	until(func() bool { return !strings.Contains(fmt.Sprint(must(c.api.Status(background)).Feeds), "starting") })
}

func (c *caller) warmUp() {
	c.request("f0") // An LLM's first answer also measures its bias.
	for c.stored < c.before {
		c.publish("f0", 1000)
	}
	c.awaitLearner()
}

func (c *caller) nextRecord(lines []byte) []byte {
	c.sent++
	return record.AppendRecord(lines, &record.Record{Text: workload.Endless(c.rows, c.sent), HasText: true})
}

// body has fewer records if they would not fit in a message.
func (c *caller) body(records int) (body []byte) {
	for ; records > 0 && len(body) < 4<<20; records-- {
		body = c.nextRecord(body)
	}
	return body
}

func (c *caller) file(records int) string {
	var lines []byte
	for range records {
		lines = c.nextRecord(lines)
	}
	return writeScratch("texts.jsonl", lines)
}

func (c *caller) request(feed string) {
	must(c.Conn().Request("labeltide.classify."+feed, c.body(1), time.Minute))
}

func (c *caller) publish(feed string, records int) {
	from := c.sent
	must(c.PublishAsync("labeltide.in."+feed, c.body(records), natsjs.WithStallWait(time.Minute)))
	c.stored += c.sent - from
}

func (c *caller) awaitLearner() {
	until(func() bool {
		learned := 0
		for _, feed := range must(c.api.Status(background)).Feeds {
			learned += int(feed.Learned)
		}
		return learned == c.stored
	})
}

func (c *caller) call(method, resource string, body []byte) []byte {
	request := must(http.NewRequestWithContext(background, method, "http://"+c.address+resource, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := c.http.Do(request)
	check(err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		panic(resource + ": " + response.Status)
	}
	return must(io.ReadAll(response.Body))
}

// rate sends ever more messages to the feeds in turn, until a round takes a second. It returns that round's records a second.
// If there is a finish, it is part of each round.
func (c *caller) rate(send func(feed string), finish func()) float64 {
	const aimSeconds, mostGrowth = 1.3, 5
	for messages := 1; ; {
		began, from := time.Now(), c.sent
		for i := range messages {
			send(fmt.Sprint("f", i%c.feeds))
		}
		if finish != nil {
			finish()
		}
		seconds := time.Since(began).Seconds()
		if seconds > 1 {
			return float64(c.sent-from) / seconds
		}
		messages = 1 + int(float64(messages)*min(aimSeconds/seconds, mostGrowth))
	}
}

func (c *caller) streamRate(records int) float64 {
	return c.rate(func(feed string) { c.publish(feed, records) }, c.awaitLearner)
}

func (c *caller) postRate(records int) float64 {
	return c.rate(func(feed string) { c.call(http.MethodPost, "/v1/feeds/"+feed+"/classify", c.body(records)) }, nil)
}

// sendRate times the command until the feed has learned from its file.
func (c *caller) sendRate() float64 {
	file := c.file(c.fileRows)
	c.stored += c.fileRows
	took := milliseconds(func() {
		runQuietly("send", "--state", c.dir, "--feed", "f0", file)
		c.awaitLearner()
	})
	return 1000 * float64(c.fileRows) / took
}

// classifyRate times the whole command, with its start.
func (c *caller) classifyRate() float64 {
	if c.has("encoder") { // Its static vectors are distilled only once on a machine.
		runQuietly("classify", "--config", c.config, "--feed", "f0", c.file(1))
	}
	file := c.file(c.fileRows)
	took := milliseconds(func() { runQuietly("classify", "--config", c.config, "--feed", "f0", file) })
	c.sent = 0
	return 1000 * float64(c.fileRows) / took
}

// assetLink finds what a page or a module loads.
var assetLink = regexp.MustCompile(`(?:href="|src="|from ?")((?:assets|\.\.?)/[\w./]+)"`)

// openDashboard asks, one after another, for all that a browser with an empty cache loads until it shows a feed's overview.
func (c *caller) openDashboard() {
	assets := []string{"/"}
	for i := 0; i < len(assets); i++ {
		for _, link := range assetLink.FindAllSubmatch(c.call(http.MethodGet, assets[i], nil), -1) {
			if asset := path.Join(path.Dir(assets[i]), string(link[1])); !slices.Contains(assets, asset) {
				assets = append(assets, asset)
			}
		}
	}
	resources := []string{"/v1/feeds", "/v1/status"}
	if c.feeds > 1 { // It opens on the list of feeds.
		for i := range c.feeds {
			resources = append(resources, fmt.Sprintf("/v1/feeds/f%d/summary?by=month", i))
		}
	}
	overview := []string{"summary?zone=UTC", "events?last=200", "subjects", "history?span=1h"}
	if !c.has("results.keep = false") {
		overview = append(overview, "summary?zone=UTC&typical=4")
	}
	for _, resource := range overview {
		resources = append(resources, "/v1/feeds/f0/"+resource)
	}
	for _, resource := range resources {
		c.call(http.MethodGet, resource, nil)
	}
}

func milliseconds(do func()) float64 {
	began := time.Now()
	do()
	return 1000 * time.Since(began).Seconds()
}
