package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"
)

// benchCosts times classify where it is at its weakest: with many labels, beside the fastest peer, and on a second core.
func benchCosts() {
	labelled, rows := stream{files: "clinc", labelled: 1500}.split()
	seconds := median(func() float64 { return classify(labelled, rows).cpu })
	report("`classify`, 151 labels, with its first training", "texts/CPU s", float64(len(rows))/seconds, "", 0, "")

	labelled, rows = stream{files: "yelp imdb sst2", labelled: firstLabels}.split()
	texts := float64(len(rows))
	frozen := texts / frozenSeconds(labelled, rows)
	for _, peer := range []struct{ name, job string }{
		{"Vowpal Wabbit, tokenized text", "vowpal"},
		{"Vowpal Wabbit, raw text", "vowpal_raw"},
	} {
		theirs := texts / runPeer("headline", peer.job, labelled, rows).CPU
		report("`classify --frozen`, Yelp → IMDB → SST-2", "texts/CPU s", frozen, peer.name, theirs, "")
	}

	args := []string{"classify", "--labelled", writeRecords("labelled.jsonl", labelled, true), writeRecords("texts.jsonl", rows, false)}
	onOne := texts / median(func() float64 { return secondsOnCores(1, args) })
	onTwo := texts / median(func() float64 { return secondsOnCores(2, args) })
	report("`classify` on two cores, Yelp → IMDB → SST-2", "texts/s", onTwo, "one core", onOne, "")
}

// secondsOnCores times a command of labeltide by the clock, on the machine's first cores.
func secondsOnCores(cores int, args []string) float64 {
	cmd := exec.CommandContext(background, "taskset", "-c", fmt.Sprintf("0-%d", cores-1), *binary)
	cmd.Args = append(cmd.Args, args...)
	cmd.Stderr = os.Stderr
	began := time.Now()
	check(cmd.Run())
	return time.Since(began).Seconds()
}
