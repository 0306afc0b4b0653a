package main

import (
	"flag"
	"fmt"
	"os"

	"labeltide/bench/chart"
	"labeltide/ingest/record"
)

var chartFile = flag.String("chart", "docs/headline.svg", "where the headline benchmark draws its chart")

// A headlinePeer is a job of a module in bench/peers.
type headlinePeer struct {
	name, module, job string
	isSlow            bool
	needsSentiment    bool
}

var headlinePeers = []headlinePeer{
	{name: "fastText", module: "headline", job: "fast_text"},
	{name: "Vowpal Wabbit", module: "headline", job: "vowpal", needsSentiment: true},
	{name: "TF-IDF", module: "headline", job: "tfidf"},
	{name: "River", module: "headline", job: "river_bayes", isSlow: true},
	{name: "VADER", module: "headline", job: "vader", isSlow: true, needsSentiment: true},
	{name: "Model2Vec", module: "embedding", job: "model2vec"},
	{name: "WordLlama", module: "embedding", job: "word_llama"},
	{name: "ONNX encoder", module: "headline", job: "onnx_head", isSlow: true},
	{name: "SetFit", module: "embedding", job: "set_fit", isSlow: true},
}

func benchHeadline() {
	sentiment := measurePanel("Sentiment: Yelp → IMDB → SST-2, 700 labels, accuracy", stream{files: "yelp imdb sst2", labelled: firstLabels}, 50)
	intents := measurePanel("150 intents: CLINC, 1,500 labels, macro-F1", stream{files: "clinc", labelled: 1500, byF1: true}, 2)
	check(os.WriteFile(*chartFile, []byte(chart.SVG(sentiment, intents)), 0o644))
}

// fastestClassify repeats a run that is short, since the difference of two such runs is noisy.
func fastestClassify(labelled, rows []record.Record, flags []string) classified {
	const shortSeconds = 10
	fastest := classify(labelled, rows, flags...)
	for run := 1; run < repeats && fastest.cpu < shortSeconds; run++ {
		fastest.cpu = min(fastest.cpu, classify(labelled, rows, flags...).cpu)
	}
	return fastest
}

// measurePanel gives every tool the same labels. The slow ones get one row in so many.
func measurePanel(title string, s stream, oneIn int) chart.Panel {
	labelled, all := s.split()
	sample := sampleOf(all, oneIn)
	p := chart.Panel{Title: title}
	add := func(name string, ours bool, rows []record.Record, said []string, cpu float64) {
		rate := float64(len(rows)) / cpu
		p.Points = append(p.Points, chart.Point{Name: name, IsOurs: ours, Score: s.score(rows, said), Rate: rate})
		report(fmt.Sprint(name, ", ", s), "texts/CPU s", rate, "", 0, fmt.Sprintf("%s %.1f on %d rows", s.unit(), s.score(rows, said), len(rows)))
	}
	for _, c := range []struct {
		name  string
		rows  []record.Record
		flags []string
	}{
		{"frozen", all, []string{"--frozen"}},
		{"no encoder", all, nil},
		{"share 0", all, withEncoder("0")},
		{"share 0.1", all, withEncoder("0.1")},
		{"share 1", sample, withEncoder("1")},
	} {
		startUp := fastestClassify(labelled, c.rows[:1], c.flags).cpu // The peers' training is not timed, so neither is ours.
		run := fastestClassify(labelled, c.rows, c.flags)
		add(c.name, true, c.rows, run.said, run.cpu-startUp)
	}
	for _, peer := range headlinePeers {
		if peer.needsSentiment && s.byF1 {
			continue
		}
		rows := all
		if peer.isSlow {
			rows = sample
		}
		run := runPeer(peer.module, peer.job, labelled, rows)
		add(peer.name, false, rows, run.Said, run.CPU)
	}
	return p
}
