package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
	"labeltide/kernels"
	"labeltide/learn/method"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// A classified run is `labeltide classify` on a file, start-up included.
type classified struct {
	cpu   float64
	said  []string
	lists [][]string // with --multi-label
}

func classify(labelled, records []record.Record, flags ...string) (c classified) {
	args := append([]string{"classify", writeRecords("texts.jsonl", records, false)}, flags...)
	if len(labelled) > 0 {
		args = append(args, "--labelled", writeRecords("labelled.jsonl", labelled, true))
	}
	cmd, out := exec.CommandContext(background, *binary, args...), must(os.Create(writeScratch("results.jsonl", nil)))
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	check(cmd.Run())
	check(out.Close())
	for line := range bytes.Lines(must(os.ReadFile(out.Name()))) {
		c.said = append(c.said, gjson.GetBytes(line, "label").Str)
		var list []string
		for _, label := range gjson.GetBytes(line, "labels").Array() {
			list = append(list, label.Str)
		}
		c.lists = append(c.lists, list)
	}
	c.cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return c
}

const firstLabels = 700

var plainMethods = []string{method.Default, "sentistream"}

func benchClassify() {
	for _, input := range []struct {
		name    string
		records []record.Record
	}{{"Yelp → IMDB → SST-2", readStreams("yelp", "imdb", "sst2")}, {tweets.name, tweets.read()}, {reviews.name, reviews.read()}} {
		for _, name := range plainMethods {
			c := classify(input.records[:firstLabels], input.records[firstLabels:], "--method", name)
			report(fmt.Sprintf("`classify`, `%s`, %s", name, input.name), "texts/CPU s", float64(len(input.records)-firstLabels)/c.cpu,
				"", 0, fmt.Sprintf("%.1f%% accurate", accuracy(input.records[firstLabels:], c.said)))
		}
	}
}

func benchStudent() {
	for _, c := range []corpus{tweets, {"reviews", reviews.stream, 49_000}} {
		all := c.read()
		labelled, records := all[:firstLabels], all[firstLabels:]
		n, job := float64(len(records)), map[string]any{"labelled": labelled, "records": records}
		ours := frozenSeconds(labelled, records)
		for _, dim := range []int{100, 10} {
			job["dim"] = dim
			report("`classify --frozen`, "+c.name, "texts/CPU s", n/ours, fmt.Sprint("fastText, dimension ", dim), n/peer("fasttext_predict", job).CPU, "")
		}
		report("n-gram model, predicting and learning, "+c.name, "texts/CPU s", n/best(func() { predictAndLearn(records) }).CPU,
			"Vowpal Wabbit", n/peer("vowpal_learn", job).CPU, "")
	}
}

// benchModelFile times the whole of a command that labels one text, by the clock.
func benchModelFile() {
	for _, s := range []stream{{files: "yelp", labelled: firstLabels}, {files: "clinc", labelled: 1500}} {
		labelled, rows := s.split()
		model := train(writeRecords("labelled.jsonl", labelled, true), writeRecords("texts.jsonl", rows, false))
		one := writeRecords("texts.jsonl", rows[:1], false)
		took := best(func() { runQuietly("classify", "--from", model, one) })
		report(fmt.Sprint("`classify --from` of one text, a model of ", s), "ms", 1000*took.Wall, "", 0, "")
	}
}

// train returns the path of a model file.
func train(labelledFile, textsFile string) string {
	model := filepath.Join(scratch, "trained.model")
	runQuietly("train", "--labelled", labelledFile, textsFile, "-o", model)
	return model
}

// runQuietly runs a command of labeltide, and shows its messages only if it fails.
func runQuietly(args ...string) {
	var messages bytes.Buffer
	cmd := exec.CommandContext(background, *binary, args...)
	cmd.Stderr = &messages
	if err := cmd.Run(); err != nil {
		panic(fmt.Sprintf("labeltide %s: %v: %s", args[0], err, &messages))
	}
}

// frozenSeconds times classify --frozen. The peers' loading and training are not timed, so neither is ours.
func frozenSeconds(labelled, records []record.Record, flags ...string) float64 {
	const laps = 4
	flags = append(flags, "--frozen")
	return median(func() float64 {
		return classify(labelled, slices.Repeat(records, laps), flags...).cpu - classify(labelled, records[:1], flags...).cpu
	}) / laps
}

// predictAndLearn runs the student's own work from raw text, with true labels where auto would have pseudo-labels.
func predictAndLearn(records []record.Record) {
	space := ngram.NewSpace(2)
	anchor, counts, extractor := ngram.Fit(ngram.NewPrior(space), nil, ngram.Contrast{}, nil), ngram.NewCounts(space), ngram.Extractor{Space: space}
	var (
		doc     text.Doc
		rows    []uint32
		guesses []ngram.Guess
	)
	logits, truths := make([]float32, 2), map[string][]float32{"negative": {1, 0}, "positive": {0, 1}}
	for step := range slices.Chunk(records, 1000) {
		rows, guesses = rows[:0], guesses[:0]
		for _, r := range step {
			doc = text.Append(doc[:0], r.Text)
			f := extractor.Extract(doc)
			counts.Sum(logits, f.Rows[:f.Content], f.Scale())
			kernels.Softmax(logits)
			rows = append(rows, f.Rows...)
			guesses = append(guesses, ngram.Guess{Features: ngram.Features{Rows: rows[len(rows)-len(f.Rows):], Content: f.Content}, Probs: truths[r.Label]})
		}
		counts.Learn(guesses, &anchor.Indexed, []float32{0.5, 0.5}, 1)
	}
}
