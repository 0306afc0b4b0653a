package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"labeltide/daemon/offline"
	"labeltide/ingest/record"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/probe"
	"labeltide/learn/score"
)

var (
	layers = flag.String("layers", "0", "the layers of the encoder that bert-covid fine-tunes")
	seeds  = flag.String("seeds", "3", "its seeds")
	oneIn  = flag.Int("one-in", 8, "llm-covid takes one row in so many, since a CPU is slow")
)

// The paper's ten target domains.
const covidDomains = "2021-06-01,2021-07-01,2021-08-01,2021-09-01,2021-10-01,2021-11-01,2021-12-01,2022-01-01,2022-02-01,2022-04-01"

// covid has the paper's two labels.
func covid(oneIn int) (rows []record.Record) {
	for i, r := range readStreams("covid_vaccine") {
		if r.Label != "against" {
			r.Label = "not-against"
		}
		if i%oneIn == 0 {
			rows = append(rows, r)
		}
	}
	return rows
}

func runLabeltide(output any, args ...string) {
	cmd := exec.CommandContext(background, *binary, args...)
	cmd.Stderr = os.Stderr
	check(json.Unmarshal(must(cmd.Output()), output))
}

// besideThePaper prints a column of table 1 of Chuang et al. (2023).
func besideThePaper(ours, theirs string, rows []record.Record, paper map[string]float64, flags ...string) {
	var all []offline.Comparison
	runLabeltide(&all, append([]string{"eval", "--json", "--domains", covidDomains, writeRecords("covid.jsonl", rows, true)}, flags...)...)
	for _, c := range all {
		var mean float64
		for _, run := range c.Runs {
			mean += run.FAvg / float64(len(c.Runs))
		}
		fmt.Printf("| COVID, %s, %s | F-avg | %.3f | the paper, %s | %.3f | | %d seeds, %d test rows |\n",
			c.Method, ours, mean, theirs, paper[c.Method], len(c.Runs), c.Runs[0].Overall.Rows)
	}
}

func benchBERTCOVID() {
	besideThePaper(fmt.Sprintf("%s, %s layers", *encoderName, *layers), "BERT-large", covid(1),
		map[string]float64{"source-only": 0.509, "ast": 0.460, "bst": 0.569, "cst": 0.611, "supervised": 0.687},
		"--method", "source-only,ast,bst,cst,supervised", "--model", "bert", "--encoder", *encoderName, "--layers", *layers, "--seeds", *seeds)
}

func benchLLMCOVID() {
	besideThePaper(*llmName, "FLAN-T5-XXL", covid(*oneIn), map[string]float64{"zero-shot": 0.779, "source-only": 0.784, "oie": 0.788},
		"--method", "zero-shot,source-only,oie", "--llm", filepath.Join(*ggufs, *llmName), "--encoder", *encoderName, "--task", covidTask)
}

const covidTask = "What is the stance of the tweet with respect to the COVID-19 vaccine?"

// benchProbe scores a plain linear head on the frozen encoder, on an even sample of the rows of the accuracy profiles.
func benchProbe() {
	const sample = 2000
	device := cpu.New(0)
	e := must(bert.NewEncoder(&openEncoder().Pretrained, device, device.Fastest(false)))
	embed := func(rows []record.Record) [][]float32 {
		var texts []bert.Tokens
		for _, r := range rows {
			texts = append(texts, e.Tokenize(r.Text, "", 256, bert.KeepEnds))
		}
		return e.Embed(texts)
	}
	for _, c := range []struct {
		streams  string
		labelled int
	}{{"yelp imdb sst2", 700}, {"sentiment140", 500}, {"amazon_cameras", 500}, {"climate", 1000}, {"tweet_topic", 500}, {"covid_vaccine", 1742}} {
		rows := readStreams(strings.Fields(c.streams)...)
		switch c.streams {
		case "covid_vaccine":
			rows = covid(1)
		case "sentiment140":
			rows = rows[:tweets.rows]
		}
		var names []string
		sizes := map[string]float32{}
		for _, r := range rows[:c.labelled] {
			names, sizes[r.Label] = append(names, r.Label), sizes[r.Label]+1
		}
		labels := must(learn.NewLabelSet(names))
		var samples []probe.Sample
		for i, x := range embed(rows[:c.labelled]) {
			class, _ := labels.Class(rows[i].Label)
			samples = append(samples, probe.Sample{X: x, Target: make([]float32, len(sizes))})
			samples[i].Target[class] = float32(c.labelled) / float32(len(sizes)) / sizes[rows[i].Label]
		}
		head := probe.Fit(samples, probe.Options{Penalty: 1, Steps: 200})
		var (
			tested []record.Record
			tally  score.Tally
		)
		for i := range sample {
			tested = append(tested, rows[c.labelled+i*(len(rows)-c.labelled)/sample])
		}
		for i, x := range embed(tested) {
			class, _ := labels.Class(tested[i].Label)
			z := make([]float32, len(sizes))
			head.Logits(z, x)
			kernels.Softmax(z)
			tally.Add(class, z)
		}
		fmt.Printf("| A linear head, %s | macro-F1 | %.1f | | | | accuracy %.1f |\n", c.streams, 100*tally.Summary().MacroF1, 100*tally.Summary().Accuracy)
	}
}
