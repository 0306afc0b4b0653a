// Command gpu checks a GPU's results and a daemon on it, and times BERT and the HAN there beside PyTorch, on random weights.
// `make gpu-check` bundles it for a box that has neither Go nor a network.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"time"

	"labeltide/kernels"
	"labeltide/kernels/devicepool"
	"labeltide/kernels/selftest"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
	"labeltide/learn/han"
)

var (
	deviceName    = flag.String("device", "cuda", "the device to check")
	python        = flag.String("python", "python3", "a Python that has PyTorch, or empty to time no peer")
	tiny          = flag.Bool("tiny", false, "use tiny sizes, to try the check itself")
	binary        = flag.String("binary", "", "labeltide, or empty to run no daemon")
	encoderFolder = flag.String("encoder", "", "the daemon's encoder, as a folder")
	llmFile       = flag.String("llm", "", "the daemon's LLM, as a GGUF file")
	rng           = rand.New(rand.NewPCG(1, 1))
)

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpu-check:", err)
		os.Exit(1)
	}
	return value
}

// A corpus has the lengths in tokens of real texts, at every twentieth of their range: tweets about COVID vaccines, and
// reviews of restaurants.
type corpus struct {
	name    string
	texts   int
	lengths []int
}

var corpora = []corpus{
	{"tweets", 4096, []int{11, 16, 19, 22, 24, 28, 31, 33, 37, 41, 45, 49, 51, 55, 58, 60, 63, 66, 69, 77}},
	{"reviews", 1024, []int{25, 45, 58, 71, 84, 96, 107, 115, 127, 139, 153, 168, 184, 202, 228, 254, 299, 349, 421, 512}},
}

func (c corpus) sample(words, longest int) (texts [][]int32) {
	for range c.texts {
		text := make([]int32, min(longest, c.lengths[rng.IntN(len(c.lengths))]))
		for i := range text {
			text[i] = 1 + rng.Int32N(int32(words-1))
		}
		texts = append(texts, text)
	}
	return texts
}

func sized(hidden, layers int) bert.Config {
	c := berttest.Tiny
	if c.Vocabulary = 300; !*tiny {
		c.Vocabulary, c.Hidden, c.Layers, c.Heads, c.Inner, c.Positions = 30522, hidden, layers, hidden/64, 4*hidden, 512
	}
	return c
}

// best is the fastest of three runs, after one to warm up.
func best(run func()) float64 {
	var seconds []float64
	for range 4 {
		began := time.Now()
		run()
		seconds = append(seconds, time.Since(began).Seconds())
	}
	return slices.Min(seconds[1:])
}

// A row is a measure of ours, and the job that has the peer take the same.
type row struct {
	name    string
	texts   int
	seconds float64
	job     map[string]any
}

const batch = 32

func main() {
	if flag.Parse(); *tiny {
		corpora = []corpus{{"tweets", batch, []int{3, 9}}}
	}
	var devices devicepool.Pool
	defer devices.Close()
	device, _, err := devices.Open(*deviceName, 0)
	must(0, err)
	must(0, selftest.Run(device, 12))
	fmt.Printf("%s passes the device suite.\n", device.Name())
	var rows []row
	must(0, kernels.Guard(func() error {
		for _, family := range bert.Families() {
			must(0, checkFamily(device, family))
		}
		must(0, checkHAN(device))
		rows = slices.Concat(timeBERT(device, "base", sized(768, 12)), timeBERT(device, "large", sized(1024, 24)), timeHAN(device))
		return nil
	}))
	devices.Close() // The daemon and then PyTorch get the memory.
	if *binary != "" {
		must(0, checkDaemon())
	}

	theirs := make([]float64, len(rows))
	if *python != "" {
		var jobs []map[string]any
		for _, r := range rows {
			jobs = append(jobs, r.job)
		}
		peer := exec.CommandContext(context.Background(), *python, "-B", "-m", "bench.peers.gpu", *deviceName)
		peer.Stdin, peer.Stderr = bytes.NewReader(must(json.Marshal(jobs))), os.Stderr
		must(0, json.Unmarshal(must(peer.Output()), &theirs))
	}
	fmt.Println("\n| Texts a second | labeltide | PyTorch | Ratio |\n| --- | ---: | ---: | ---: |")
	for i, r := range rows {
		if fmt.Printf("| %s | %.0f |", r.name, float64(r.texts)/r.seconds); theirs[i] > 0 {
			fmt.Printf(" %.0f | %.2f× |", float64(r.texts)/theirs[i], theirs[i]/r.seconds)
		}
		fmt.Println()
	}
}

func timeBERT(device kernels.Device, size string, config bert.Config) (rows []row) {
	model := berttest.Random(config)
	e := must(bert.NewEncoder(model, device, device.Fastest(false)))
	exact := must(bert.NewEncoder(model, host, kernels.F32))
	for _, c := range corpora {
		ids := c.sample(config.Vocabulary, config.Positions)
		texts := asTokens(ids)
		must(0, checkDepth(fmt.Sprintf("BERT-%s, %s", size, c.name), e, exact, texts))
		rows = append(rows, row{
			fmt.Sprintf("BERT-%s inference in %s, %s", size, e.Precision, c.name), len(texts), best(func() { e.Embed(texts) }),
			map[string]any{"kind": "bert_inference", "config": config, "texts": ids},
		})
		if size != "base" {
			continue
		}
		n, schedule := min(len(texts), 10*batch), bert.Schedule{Rate: 2e-5, Decay: 0.01, Steps: 100, Clip: 1, Precision: device.Fastest(true)}
		trainer := must(e.NewTrainer(must(e.Untuned(bert.All, 2)), schedule, rng))
		rows = append(rows, row{fmt.Sprintf("BERT-base fine-tuning in %s, %s", schedule.Precision, c.name), n, best(func() {
			for texts := range slices.Chunk(texts[:n], batch) {
				trainer.Step(texts, slices.Repeat([]int32{0, 1}, batch/2))
			}
		}), map[string]any{"kind": "bert_training", "config": config, "texts": ids[:n], "batch": batch}})
	}
	return rows
}

const (
	hanWords         = 20_000 // in its vocabulary
	hanSentenceWords = 12
	hanTextWords     = 80
)

var hanConfig = han.Config{Input: 32, Hidden: han.Hidden, Classes: 2}

func timeHAN(device kernels.Device) (rows []row) {
	trainer := han.NewTrainer(device, hanConfig, rng)
	table := randomVectors(device, rng)
	s := device.NewStream(kernels.Use{})
	for _, c := range corpora {
		var texts [][][]int32
		for _, text := range c.sample(hanWords, hanTextWords) {
			texts = append(texts, slices.Collect(slices.Chunk(text, hanSentenceWords)))
		}
		batches := func(most int) (all []*han.Batch) {
			for _, sentences := range texts {
				if n := len(all); n == 0 || all[n-1].Len() == most || all[n-1].Words() >= device.BatchRows() {
					all = append(all, new(han.Batch))
				}
				all[len(all)-1].AddSentences(sentences)
			}
			return all
		}
		add := func(job string, batches []*han.Batch, do func(*han.Batch)) {
			rows = append(rows, row{fmt.Sprintf("HAN %s, %s", job, c.name), len(texts), best(func() {
				for _, b := range batches {
					do(b)
				}
			}), map[string]any{"kind": "han_" + job, "config": hanConfig, "texts": texts, "words": hanWords, "batch": batch}})
		}
		net, probs := trainer.Net(), make([]float32, len(texts)*hanConfig.Classes)
		add("inference", batches(len(texts)), func(b *han.Batch) { net.Predict(s, probs, table, b) })
		add("training", batches(batch), func(b *han.Batch) { trainer.Step(table, b, slices.Repeat([]int32{0, 1}, batch/2)[:b.Len()]) })
	}
	return rows
}
