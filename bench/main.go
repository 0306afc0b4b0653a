// Command bench measures labeltide beside its peers, in one run. docs/benchmarks.md has the method.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/dustin/go-humanize/english"

	"labeltide/hub/llm"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
	"labeltide/kernels/cpu"
)

var (
	binary  = flag.String("binary", "bin/labeltide", "the labeltide to measure")
	python  = flag.String("python", ".venv/bin/python", "a Python that has bench/requirements.txt")
	streams = flag.String("streams", "../shared/streams", "the folder of labelled streams")
	only    = flag.String("only", "", "a pattern for the benchmarks to run")
	profile = flag.String("cpuprofile", "", "write a profile of the benchmarks that run in this process")
	bareDir = flag.String("bare", "", "be the bare NATS loop, on this state folder")
	bareLag = flag.Duration("bare-sync", 0, "its sync interval")

	background = context.Background()
	scratch    string
)

var benchmarks = []struct {
	name string
	run  func()
}{
	{"headline", benchHeadline}, {"classify", benchClassify}, {"files", benchFiles}, {"word2vec", benchWord2vec}, {"han", benchHAN},
	{"tokenizers", benchTokenizers}, {"families", benchFamilies}, {"bert-inference", benchInference}, {"bert-training", benchFineTuning},
	{"llm-speed", benchLLMSpeed}, {"llm-teacher", benchLLMTeacher}, {"llm-useless", benchUselessLLM},
	{"llm-covid", benchLLMCOVID}, {"bert-covid", benchBERTCOVID}, {"probe", benchProbe},
	{"student", benchStudent}, {"costs", benchCosts}, {"throughput", benchThroughput}, {"latency", benchLatency}, {"memory", benchMemory},
	{"soak", benchSoak}, {"restart", benchRestart}, {"shared-accuracy", benchSharedAccuracy}, {"shared-speed", benchSharedSpeed},
	{"accuracy", benchAccuracy}, {"loop", benchLoop}, {"surge", benchSurge}, {"drift", benchDrift},
	{"lopsided", benchLopsided}, {"static-accuracy", benchStatic}, {"static-speed", benchStaticSpeed}, {"setfit", benchSetFit},
	{"asking", benchAsking}, {"other-methods", benchOtherMethods}, {"built-in", benchBuiltIn}, {"tags-and-none", benchTagsAndNone},
	{"teacher-shares", benchTeacherShares}, {"ready-classifier", benchReadyClassifier}, {"languages", benchLanguages},
	{"model-file", benchModelFile},
	{"results-kept", benchResults}, {"results-search", benchSearch}, {"wide", benchWide}, {"intervals", benchIntervals},
	{"memory-four", benchMemoryOfFour}, {"memory-many", benchMemoryOfMany},
	{"shared-bytes", benchSharedBytes}, {"shared-full", benchSharedFullTables},
}

func main() {
	llm.BeChild()
	if flag.Parse(); *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	if *bareDir != "" {
		bareLoop(*bareDir, *bareLag)
		return
	}
	scratch = must(os.MkdirTemp("", "labeltide-bench-"))
	defer os.RemoveAll(scratch)
	fmt.Printf("%s, %s, %s\n\n", cpu.New(0).Name(), coresName(runtime.GOMAXPROCS(0)), runtime.Version())
	fmt.Println("| Measure | Unit | labeltide | Peer | | Ratio | Note |\n| --- | --- | ---: | --- | ---: | ---: | --- |")
	for _, b := range benchmarks {
		if regexp.MustCompile(*only).MatchString(b.name) {
			b.run()
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// report prints a row for a rate.
func report(measure, unit string, ours float64, peer string, theirs float64, note string) {
	if peer == "" {
		fmt.Printf("| %s | %s | %.0f | | | | %s |\n", measure, unit, ours, note)
		return
	}
	fmt.Printf("| %s | %s | %.0f | %s | %.0f | %.2f× | %s |\n", measure, unit, ours, peer, theirs, ours/theirs, note)
}

// A corpus is one kind of text.
type corpus struct {
	name, stream string
	rows         int
}

var tweets, reviews = corpus{"tweets", "sentiment140", 100_000}, corpus{"reviews", "imdb", 20_000}

func (c corpus) read() []record.Record { return readStreams(c.stream)[:c.rows] }

func readStreams(names ...string) []record.Record { return readShaped(record.DefaultShape(), names...) }

// readLabelLists puts every label in a list, also a row's only one.
func readLabelLists(name string) []record.Record {
	shape := record.DefaultShape()
	shape.MultiLabel = true
	return readShaped(shape, name)
}

func readShaped(shape record.Shape, names ...string) (all []record.Record) {
	for _, name := range names {
		opened := must(os.Open(filepath.Join(*streams, name+".jsonl.zst")))
		check(file.Read(background, opened.Name(), opened, file.Options{Shape: shape},
			func(records []record.Record) error {
				all = append(all, records...)
				return nil
			}))
		check(opened.Close())
	}
	return all
}

func writeScratch(name string, data []byte) string {
	path := filepath.Join(scratch, name)
	check(os.WriteFile(path, data, 0o600))
	return path
}

// writeRecords writes JSON Lines of the ids and texts, and perhaps the labels.
func writeRecords(name string, records []record.Record, labelled bool) string {
	var data []byte
	for _, r := range records {
		bare := record.Record{ID: r.ID, Text: r.Text, HasText: true}
		if labelled {
			bare.Label, bare.Time = r.Label, r.Time
			bare.Labels, bare.IsJudged = r.Labels, r.IsJudged
		}
		data = record.AppendRecord(data, &bare)
	}
	return writeScratch(name, data)
}

// A timing is in seconds.
type timing struct{ Wall, CPU float64 }

const repeats = 3

func cpuTime() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// best times the fastest of a few runs, as the peers do.
func best(run func()) timing {
	t := timing{Wall: 1e9, CPU: 1e9}
	for range repeats {
		runtime.GC()
		runtime.GC() // It takes two to empty a sync.Pool.
		began, used := time.Now(), cpuTime()
		run()
		t = timing{min(t.Wall, time.Since(began).Seconds()), min(t.CPU, cpuTime()-used)}
	}
	return t
}

func median(run func() float64) float64 {
	values := make([]float64, repeats)
	for i := range values {
		values[i] = run()
	}
	slices.Sort(values)
	return values[repeats/2]
}

// peer runs one of bench/peers/run.py's jobs.
func peer(job string, input map[string]any) timing { return peerIn("run", job, input) }

func peerIn(module, job string, input map[string]any) (t timing) {
	input["scratch"] = scratch
	runPython(&t, input, "bench.peers."+module, job)
	return t
}

func runPython(output, input any, module ...string) { runWith(*python, output, input, module...) }

func runWith(interpreter string, output, input any, module ...string) {
	args := slices.Concat([]string{"-B", "-m"}, module, []string{writeScratch("job.json", must(json.Marshal(input)))})
	cmd := exec.CommandContext(background, interpreter, args...)
	cmd.Stderr = os.Stderr
	check(json.Unmarshal(must(cmd.Output()), output))
}

func coreCounts() []int { return slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) }

func coresName(cores int) string { return english.Plural(cores, "core", "") }
