package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
)

// A row is a measure of ours, and the job that has the peer take the same.
type row struct {
	name       string
	texts      int
	seconds    float64
	operations float64 // in the products, or 0 if they are not counted
	job        map[string]any
}

// peerTimes is what bench/peers/gpu.py prints.
type peerTimes struct {
	Seconds []float64 // for each job
	Peak    float64   // operations a second, in a large product of random numbers in bf16
}

func timePeer(rows []row) (times peerTimes) {
	var jobs []map[string]any
	for _, r := range rows {
		jobs = append(jobs, r.job)
	}
	peer := exec.CommandContext(context.Background(), *python, "-B", "-m", "bench.peers.gpu", *deviceName)
	peer.Stdin = bytes.NewReader(must(json.Marshal(jobs)))
	peer.Stderr = os.Stderr
	must(0, json.Unmarshal(must(peer.Output()), &times))
	return times
}

func printTable(rows []row) {
	const tera = 1e12
	if len(rows) == 0 {
		return
	}
	if *python == "" {
		fmt.Println("\n| Texts a second | labeltide |\n| --- | ---: |")
		for _, r := range rows {
			fmt.Printf("| %s | %.0f |\n", r.name, float64(r.texts)/r.seconds)
		}
		return
	}
	peer := timePeer(rows)
	fmt.Printf("\n| Texts a second | labeltide | PyTorch | Ratio | Of %.0f TFLOP/s |\n| --- | ---: | ---: | ---: | ---: |\n", peer.Peak/tera)
	for i, r := range rows {
		share := ""
		if r.operations > 0 {
			share = fmt.Sprintf("%.0f%%", 100*r.operations/r.seconds/peer.Peak)
		}
		texts := float64(r.texts)
		fmt.Printf("| %s | %.0f | %.0f | %.2f× | %s |\n", r.name, texts/r.seconds, texts/peer.Seconds[i], peer.Seconds[i]/r.seconds, share)
	}
}
