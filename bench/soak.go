package main

import (
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/daemon/access"
	"labeltide/daemon/client"
	"labeltide/ingest/record"
	"labeltide/learn/method"
)

// startDefault starts a daemon with the default method and its embedded server.
func startDefault(labelled []record.Record) *running {
	r := &running{dir: must(os.MkdirTemp(scratch, ""))}
	r.cmd = serve(r.dir, method.Default, labelled, "--nats-listen", "127.0.0.1:0")
	check(r.cmd.Start())
	return r
}

// connect waits for the daemon that has just been started, and its embedded server.
func (r *running) connect() (addresses access.Addresses) {
	until(func() bool {
		addresses, _ = access.ReadAddresses(r.dir)
		return addresses.NATS != ""
	})
	r.JetStream, r.api = must(natsjs.New(must(nats.Connect(addresses.NATS, nats.Token(token))))), must(client.New(r.dir, ""))
	return addresses
}

// restart kills or stops the daemon, and returns the seconds from the next one's start to its first result.
func (r *running) restart(signal os.Signal) float64 {
	r.Conn().Close()
	check(r.cmd.Process.Signal(signal))
	_ = r.cmd.Wait()
	_ = os.Remove(filepath.Join(r.dir, "addresses.json"))
	r.cmd = exec.CommandContext(background, r.cmd.Path, r.cmd.Args[1:]...)
	began := time.Now()
	check(r.cmd.Start())
	r.connect()
	results := must(r.Conn().SubscribeSync(outSubject))
	must(r.Publish(background, inSubject, []byte("good")))
	must(results.NextMsg(time.Minute))
	check(results.Unsubscribe())
	return time.Since(began).Seconds()
}

func folderBytes(dir string) (size float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // Files come and go.
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += float64(info.Size())
			}
		}
		return nil
	})
	return size
}

func goroutines(address string) float64 {
	transport := &http.Transport{DisableKeepAlives: true}
	response, err := transport.RoundTrip(must(http.NewRequestWithContext(background, http.MethodGet, "http://"+address+"/metrics", nil)))
	check(err)
	metrics := must(io.ReadAll(response.Body))
	response.Body.Close()
	return must(strconv.ParseFloat(string(regexp.MustCompile(`\ngo_goroutines (\d+)`).FindSubmatch(metrics)[1]), 64))
}

// benchSoak runs a default daemon on tweets that each have a word never seen before. It compares the means of the third and
// the last quarter, and then restarts it.
func benchSoak() {
	const records, perMessage, perReading = 20_000_000, 1000, 250_000
	rows := tweets.read()
	r := startDefault(rows[:firstLabels])
	defer r.stop()
	address := r.connect().HTTP
	r.await(true)
	var means [4][3]float64 // by quarter
	began := time.Now()
	for sent := 0; sent < records; sent += perMessage {
		var body []byte
		for _, row := range rows[sent%len(rows):][:perMessage] {
			body = record.AppendRecord(body, &record.Record{Text: row.Text + " " + strconv.FormatUint(rand.Uint64N(1<<40), 36), HasText: true})
		}
		if must(r.Publish(background, inSubject, body)); sent%(50*perMessage) == 0 {
			until(func() bool { return int(must(r.api.Feed(background, "")).Learned) >= sent-50*perMessage })
		}
		if sent%perReading == 0 {
			for i, reading := range [3]float64{r.memory("VmRSS"), goroutines(address), folderBytes(r.dir) / 1e6} {
				means[4*sent/records][i] += reading * 4 * perReading / records
			}
		}
	}
	until(func() bool { return must(r.api.Feed(background, "")).Learned == records })
	report("Soak, 20M records", "records/s", records/time.Since(began).Seconds(), "", 0, fmt.Sprintf("peak memory %.0f MB", r.memory("VmHWM")))
	level := true
	for i, name := range []string{"memory, MB", "goroutines", "disk, MB"} {
		report("Soak, last quarter", name, means[3][i], "third quarter", means[2][i], fmt.Sprintf("first two: %.0f, %.0f", means[0][i], means[1][i]))
		level = level && math.Abs(means[3][i]/means[2][i]-1) <= 0.1
	}
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		report(fmt.Sprint("Start to first result after the soak, ", signal), "ms", 1000*r.restart(signal), "", 0, "")
	}
	if !level {
		panic("the daemon does not level off")
	}
}

// benchRestart times the soak's restarts without its wait. The streams get the same size in messages of the same size, most of which
// is padding. All are so new that the server must read their ids again, as in the soak.
func benchRestart() {
	const inputBytes, resultBytes, messageBytes = 500e6, 1000e6, 125_000
	rows := tweets.read()
	r := startDefault(rows[:firstLabels])
	defer r.stop()
	r.connect()
	r.await(true)

	padding := fmt.Appendf(nil, `{"text":"good","padding":%q}`, strings.Repeat("x", messageBytes))
	for batch := range slices.Chunk(rows, 1000) {
		must(r.Publish(background, inSubject, must(os.ReadFile(writeRecords("batch.jsonl", batch, false)))))
	}
	for range int(inputBytes / messageBytes) {
		must(r.Publish(background, inSubject, padding))
	}
	until(func() bool {
		return must(r.api.Feed(background, "")).Learned == uint64(len(rows))+inputBytes/messageBytes
	})
	for i := range int(resultBytes / messageBytes) {
		must(r.Publish(background, outSubject, padding, natsjs.WithMsgID(strconv.Itoa(i))))
	}
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		seconds := median(func() float64 {
			// A stream that has taken nothing since the last start would need no checking.
			must(r.Publish(background, inSubject, padding))
			must(r.Publish(background, outSubject, padding))
			return r.restart(signal)
		})
		note := fmt.Sprintf("%.0f MB of streams", folderBytes(filepath.Join(r.dir, "nats"))/1e6)
		report(fmt.Sprint("Start to first result, ", signal), "ms", 1000*seconds, "", 0, note)
	}
}
