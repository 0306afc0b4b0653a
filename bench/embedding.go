package main

import (
	"flag"
	"fmt"
	"slices"

	"labeltide/ingest/record"
)

var (
	embeddingPython = flag.String("embedding-python", ".venv-embedding/bin/python", "a Python that has bench/requirements-embedding.txt")
	keptPeers       = flag.String("kept", "bin/peers", "the folder that keeps the trained SetFit and Model2Vec between runs")
)

// A peerRun is a peer's answers, and the CPU seconds that they took after its training.
type peerRun struct {
	CPU  float64
	Said []string
}

// runPeer runs a job of bench/peers/headline.py or embedding.py.
func runPeer(module, job string, labelled, rows []record.Record) (run peerRun) {
	encoder := openEncoder()
	input := map[string]any{
		"labelled": labelled, "records": rows, "scratch": scratch, "kept": *keptPeers, "folder": encoder.Dir(), "prefix": encoder.Prefix,
	}
	interpreter := *python
	if module == "embedding" {
		interpreter = *embeddingPython
	}
	runWith(interpreter, &run, input, "bench.peers."+module, job)
	return run
}

func withEncoder(share string) []string {
	return []string{"--encoder", *encoderName, "--teacher-share", share}
}

// benchStatic compares the student's static vectors with others.
func benchStatic() {
	for _, s := range allStreams {
		labelled, rows := s.split()
		ours := s.score(rows, classify(labelled, rows, withEncoder("0")...).said)
		wordLlama := s.score(rows, runPeer("embedding", "word_llama", labelled, rows).Said)
		model2vec := s.score(rows, runPeer("embedding", "model2vec", labelled, rows).Said)
		note := fmt.Sprintf("WordLlama %.1f, Model2Vec %.1f", wordLlama, model2vec)
		reportPoints(fmt.Sprint("Share 0, ", s), s.unit(), ours, "the better", max(wordLlama, model2vec), note)
	}
}

func benchStaticSpeed() {
	for _, c := range []corpus{tweets, reviews} {
		all := c.read()
		labelled, rows := all[:firstLabels], all[firstLabels:]
		ours := frozenSeconds(labelled, rows, withEncoder("0")...)
		theirs := median(func() float64 { return runPeer("embedding", "model2vec_encode", labelled, rows).CPU })
		n := float64(len(rows))
		report("`classify --frozen`, share 0, "+c.name, "texts/CPU s", n/ours, "Model2Vec's `encode`", n/theirs, "")
	}
}

// benchSetFit takes the streams of short texts that have few labels, which is what SetFit is for. The headline has two more.
func benchSetFit() {
	const sampleRows = 2000
	for _, s := range allStreams {
		if !slices.Contains([]string{"tweet_topic", "tweet_emotion"}, s.files) {
			continue
		}
		labelled, rows := s.split()
		rows = sampleOf(rows, len(rows)/sampleRows)
		ours := s.score(rows, classify(labelled, rows, withEncoder("1")...).said)
		theirs := s.score(rows, runPeer("embedding", "set_fit", labelled, rows).Said)
		reportPoints(fmt.Sprint("Share 1, ", s), s.unit(), ours, "SetFit", theirs, fmt.Sprint(len(rows), " rows"))
	}
}

// sampleOf keeps one row in so many.
func sampleOf(rows []record.Record, oneIn int) (sample []record.Record) {
	for i := 0; i < len(rows); i += oneIn {
		sample = append(sample, rows[i])
	}
	return sample
}
