package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"labeltide/daemon/client"
	"labeltide/ingest/embedded"
	"labeltide/ingest/record"
	"labeltide/learn/method"
)

// A team is daemons on one NATS server, which runs in this process.
type team struct {
	natsjs.JetStream
	server  *embedded.Server
	members []*running
}

// newTeam gives member i the core i alone, if pinned.
func newTeam(n int, pinned bool, name string, labelled []record.Record, flags ...string) *team {
	t := &team{}
	t.server, t.JetStream = embed(must(os.MkdirTemp(scratch, "")), time.Second)
	for i := range n {
		r := &running{JetStream: t.JetStream, dir: must(os.MkdirTemp(scratch, ""))}
		r.cmd = serve(r.dir, name, labelled, append(flags, "--nats-url", strings.Replace(t.server.URL(), "//", "//"+token+"@", 1))...)
		if n > 1 {
			r.cmd.Args = append(r.cmd.Args, "--nats-replicas", "1")
		}
		if pinned {
			r.cmd = exec.CommandContext(background, "taskset", append([]string{"-c", fmt.Sprint(i)}, r.cmd.Args...)...)
		}
		check(r.cmd.Start())
		until(func() (ready bool) {
			if r.api, _ = client.New(r.dir, ""); r.api != nil {
				s, err := r.api.Feed(background, "")
				ready = err == nil && len(s.Problems) == 0
			}
			return ready
		})
		t.members = append(t.members, r)
	}
	return t
}

func (t *team) stop() {
	for _, r := range t.members {
		r.stop()
	}
	t.server.Close()
}

// label publishes rows as fast as it can, and returns the share that get their true label, and the records a second.
func (t *team) label(rows []record.Record, perMessage int) (accuracy, rate float64) {
	results := must(t.Conn().SubscribeSync(outSubject))
	check(results.SetPendingLimits(-1, -1))
	began, answered := time.Now(), map[int64]bool{}
	for from := 0; from < len(rows); from += perMessage {
		var body []byte
		for i := from; i < min(len(rows), from+perMessage); i++ {
			body = record.AppendRecord(body, &record.Record{ID: fmt.Sprint(i), Text: rows[i].Text, HasText: true})
		}
		must(t.Publish(background, inSubject, body))
	}
	for len(answered) < len(rows) {
		for line := range strings.Lines(string(must(results.NextMsg(time.Minute)).Data)) {
			if i := gjson.Get(line, "id").Int(); !answered[i] {
				if answered[i] = true; gjson.Get(line, "label").Str == rows[i].Label {
					accuracy += 100 / float64(len(rows))
				}
			}
		}
	}
	return accuracy, float64(len(rows)) / time.Since(began).Seconds()
}

// failover kills the learner, and returns the seconds until another daemon has its place.
func (t *team) failover() float64 {
	learns := func(r *running) bool {
		s, err := r.api.Feed(background, "")
		return err == nil && s.Learner == "" && len(s.Problems) == 0
	}
	check(t.members[slices.IndexFunc(t.members, learns)].cmd.Process.Kill())
	began := time.Now()
	time.Sleep(100 * time.Millisecond)
	until(func() bool { return slices.ContainsFunc(t.members, learns) })
	return time.Since(began).Seconds()
}

func benchSharedAccuracy() {
	const labelled = 700
	rows, accuracy, rates := readStreams("yelp", "imdb", "sst2"), map[int]float64{}, map[int]float64{}
	for _, n := range []int{1, 3} {
		t := newTeam(n, false, method.Default, rows[:labelled])
		if accuracy[n], rates[n] = t.label(rows[labelled:], 20); n > 1 {
			report("Learner failover", "ms", 1000*t.failover(), "", 0, "")
		}
		t.stop()
	}
	fmt.Printf("| Three daemons, yelp imdb sst2 as a backlog | accuracy | %.2f | one | %.2f | %+.2f | %.0f and %.0f records/s |\n",
		accuracy[3], accuracy[1], accuracy[3]-accuracy[1], rates[3], rates[1])
}

func benchSharedSpeed() {
	rows, rates := tweets.read(), map[int]float64{}
	for _, n := range []int{1, 2} {
		t := newTeam(n, true, "source-only", rows[:100], "--model", "bert", "--layers", "0", "--encoder", *encoderName, "--frozen")
		_, rates[n] = t.label(rows[100:][:5000], 10)
		t.stop()
	}
	report("Two daemons with a core each, a frozen BERT", "texts/s", rates[2], "one", rates[1], "")
}

// An uploadMeter counts the bytes that a team's learner publishes.
type uploadMeter struct{ uploaded atomic.Int64 }

func newUploadMeter(t *team) *uploadMeter {
	m := &uploadMeter{}
	must(t.Conn().Subscribe("$O.*.C.*", func(chunk *nats.Msg) { m.uploaded.Add(int64(len(chunk.Data))) }))
	return m
}

// kilobytesAfter counts from a change on, until nothing has been uploaded for a while.
func (m *uploadMeter) kilobytesAfter(change func(), quiet time.Duration) float64 {
	m.uploaded.Store(0)
	change()
	until(func() bool { return m.uploaded.Load() > 0 })
	for before := int64(0); before != m.uploaded.Load(); time.Sleep(quiet) {
		before = m.uploaded.Load()
	}
	return float64(m.uploaded.Load()) / 1000
}

const longQuiet, shortQuiet = 8 * time.Second, time.Second

// benchSharedBytes counts what the learner of a feed with four labels uploads after a change, once it has learned from a stream.
func benchSharedBytes() {
	const labelled, spare = 100, 1001
	rows := readStreams("climate")
	later := rows[len(rows)-spare:]
	t := newTeam(2, false, method.Default, rows[:labelled])
	defer t.stop()
	meter := newUploadMeter(t)
	meter.kilobytesAfter(func() { t.label(rows[labelled:len(rows)-spare], 100) }, longQuiet)
	label := record.AppendRecord(nil, &record.Record{Text: later[0].Text, HasText: true, Label: later[0].Label})
	teach := func() { must(t.Publish(background, "labeltide.labels.default", label)) }
	report("Published after one true label", "kB", meter.kilobytesAfter(teach, longQuiet), "", 0, "")
	report("Published after 1,000 records", "kB", meter.kilobytesAfter(func() { t.label(later[1:], 1000) }, longQuiet), "", 0, "")
}

// benchSharedFullTables does so after new words have filled the tables. It takes as many steps as the co-trainers need for a turn.
func benchSharedFullTables() {
	const labelled, invented, steps, perStep = 100, 50_000, 24, 1000
	rows := readStreams("climate")
	t := newTeam(2, false, method.Default, rows[:labelled])
	defer t.stop()
	filling := make([]record.Record, invented)
	for i := range filling {
		filling[i].Text = newWords(25)
	}
	t.label(filling, perStep)
	for _, r := range t.members { // A follower counts what it has taken up, so nothing of the filling is left to publish.
		until(func() bool { return must(r.api.Feed(background, "")).Learned >= invented })
	}
	meter := newUploadMeter(t)
	var sizes []float64
	var total float64
	for step := range slices.Chunk(rows[labelled:][:steps*perStep], perStep) {
		size := meter.kilobytesAfter(func() { t.label(step, perStep) }, shortQuiet)
		sizes = append(sizes, size)
		total += size
	}
	slices.Sort(sizes)
	report("Published after 1,000 records, with full tables", "kB", total/steps, "", 0,
		fmt.Sprintf("the mean of %d; median %.0f, largest %.0f", steps, sizes[steps/2], sizes[steps-1]))
}
