package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"

	"github.com/tidwall/gjson"

	"labeltide/ingest"
	"labeltide/learn/method"
)

// A classified run is `labeltide classify` on a file, start-up included.
type classified struct {
	cpu, accuracy float64
}

func classify(labelled, records []ingest.Record, flags ...string) (c classified) {
	args := append([]string{"classify", "--labelled", writeRecords("labelled.jsonl", labelled, true), writeRecords("texts.jsonl", records, false)}, flags...)
	cmd, out := exec.CommandContext(background, *binary, args...), must(os.Create(writeScratch("results.jsonl", nil)))
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	check(cmd.Run())
	check(out.Close())
	i := 0
	for line := range bytes.Lines(must(os.ReadFile(out.Name()))) {
		if gjson.GetBytes(line, "label").Str == records[i].Label {
			c.accuracy += 100 / float64(len(records))
		}
		i++
	}
	c.cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return c
}

const firstLabels = 700

func benchClassify() {
	for _, input := range []struct {
		name    string
		records []ingest.Record
	}{{"Yelp → IMDB → SST-2", readStreams("yelp", "imdb", "sst2")}, {tweets.name, tweets.read()}, {reviews.name, reviews.read()}} {
		for _, name := range method.Names() {
			c := classify(input.records[:firstLabels], input.records[firstLabels:], "--method", name)
			report(fmt.Sprintf("`classify`, `%s`, %s", name, input.name), "texts/CPU s", float64(len(input.records)-firstLabels)/c.cpu,
				"", 0, fmt.Sprintf("%.1f%% accurate", c.accuracy))
		}
	}
}
