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

	"labeltide/daemon/access"
	"labeltide/daemon/client"
	"labeltide/ingest/record"
)

// bare stands for the bare loop in place of a method.
const bare = "bare loop"

// A running process is the daemon or the bare loop, with its embedded server.
type running struct {
	natsjs.JetStream
	cmd *exec.Cmd
	dir string
	api *client.Client // nil for the bare loop
}

func until(condition func() bool) {
	for began := time.Now(); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			panic("the process under test has stalled")
		}
	}
}

// feedSettings are lines of TOML for the feed that launch starts.
var feedSettings string

// launch starts a process on an input stream that already holds a backlog.
func launch(name string, syncEvery time.Duration, labelled, backlog []record.Record) *running {
	r := &running{dir: must(os.MkdirTemp(scratch, ""))}
	s, js := embed(r.dir, time.Minute)
	must(js.CreateStream(background, natsjs.StreamConfig{Name: inStream, Subjects: []string{inSubject}}))
	for _, record := range backlog {
		must(js.PublishAsync(inSubject, []byte(record.Text), natsjs.WithStallWait(time.Minute)))
	}
	<-js.PublishAsyncComplete()
	js.Conn().Close()
	s.Close()

	if r.cmd = exec.CommandContext(background, os.Args[0], "-bare", r.dir, "-bare-sync", syncEvery.String()); name != bare {
		r.cmd = serve(r.dir, name, labelled, "--nats-listen", "127.0.0.1:0",
			"--config", writeScratch("config.toml", fmt.Appendf(nil, "nats.sync_every = %q\n[feeds.default]\n%s", syncEvery, feedSettings)))
	}
	check(r.cmd.Start())
	var addresses access.Addresses
	until(func() bool {
		addresses, _ = access.ReadAddresses(r.dir)
		return addresses.NATS != ""
	})
	r.JetStream = must(natsjs.New(must(nats.Connect(addresses.NATS, nats.Token(token)))))
	r.await(name != bare)
	return r
}

func serve(dir, name string, labelled []record.Record, flags ...string) *exec.Cmd {
	check(os.Setenv("LABELTIDE_TOKEN", token))
	return exec.CommandContext(background, *binary, append([]string{
		"serve", "--state", dir, "--method", name, "--listen", "127.0.0.1:0", "--labelled", writeRecords("labelled.jsonl", labelled, true),
	}, flags...)...)
}

// await returns when the process is consuming.
func (r *running) await(isDaemon bool) {
	until(func() bool {
		_, err := r.Consumer(background, inStream, reader)
		return err == nil
	})
	if isDaemon {
		r.api = must(client.New(r.dir, ""))
	}
}

func (r *running) stop() {
	r.Conn().Close()
	check(r.cmd.Process.Kill())
	_ = r.cmd.Wait()
	check(os.RemoveAll(r.dir))
}

func syncName(syncEvery time.Duration) string {
	if syncEvery == 0 {
		return "every write synced"
	}
	return "synced every " + syncEvery.String()
}

// drain returns the messages a second, from the first result until all have one and have been learned from.
func drain(name string, syncEvery time.Duration, labelled, backlog []record.Record) float64 {
	r := launch(name, syncEvery, labelled, backlog)
	defer r.stop()
	out, n := must(r.Stream(background, outStream)), uint64(len(backlog))
	until(func() bool { return must(out.Info(background)).State.Msgs == n })
	results := out.CachedInfo().State
	end := results.LastTime
	if r.api != nil {
		var records uint64
		for _, message := range backlog {
			records += uint64(max(1, strings.Count(message.Text, `"text":`)))
		}
		until(func() bool { return must(r.api.Feed(background, "")).Learned == records })
		end = time.Now()
	}
	return float64(n) / end.Sub(results.FirstTime).Seconds()
}

func benchThroughput() {
	for _, c := range []corpus{tweets, reviews} {
		records := c.read()
		for _, syncEvery := range []time.Duration{0, time.Second} {
			labelled, backlog := records[:firstLabels], records[firstLabels:]
			if syncEvery == 0 {
				backlog = backlog[:8000]
			}
			theirs := median(func() float64 { return drain(bare, syncEvery, labelled, backlog) })
			for _, name := range plainMethods {
				ours := median(func() float64 { return drain(name, syncEvery, labelled, backlog) })
				report(fmt.Sprintf("JetStream, `%s`, %s", name, c.name), "messages/s", ours, bare, theirs, syncName(syncEvery))
			}
		}
	}
}

// p99 publishes on a fixed schedule, whether or not results keep up, and returns milliseconds.
func p99(name string, labelled, records []record.Record) float64 {
	const interval = time.Millisecond
	r := launch(name, 0, labelled, nil)
	defer r.stop()
	sent, took := make([]atomic.Int64, len(records)), make(chan float64, len(records))
	began := time.Now()
	must(r.Conn().Subscribe(outSubject, func(m *nats.Msg) {
		took <- float64(int64(time.Since(began))-sent[gjson.GetBytes(m.Data, "id").Int()-1].Load()) / 1e6
	}))
	for i, record := range records {
		time.Sleep(time.Until(began.Add(time.Duration(i) * interval)))
		sent[i].Store(int64(time.Since(began)))
		must(r.PublishAsync(inSubject, []byte(record.Text), natsjs.WithStallWait(time.Minute)))
	}
	until(func() bool { return len(took) == len(records) })
	all := make([]float64, len(records))
	for i := range all {
		all[i] = <-took
	}
	slices.Sort(all)
	return all[len(all)*99/100]
}

func benchLatency() {
	for _, c := range []corpus{tweets, reviews} {
		records := c.read()
		labelled, texts := records[:firstLabels], records[firstLabels:][:6000]
		theirs := median(func() float64 { return p99(bare, labelled, texts) })
		for _, name := range plainMethods {
			ours := median(func() float64 { return p99(name, labelled, texts) })
			fmt.Printf("| Publish to result at 1,000/s, `%s`, %s | p99, ms | %.1f | %s | %.1f | %+.1f ms | %s |\n",
				name, c.name, ours, bare, theirs, ours-theirs, syncName(0))
		}
	}
}
