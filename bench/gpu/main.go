// Command gpu checks a GPU's results and a daemon on it, and times BERT and the HAN there beside PyTorch, on random weights.
// `make gpu-check` bundles it for a box that has neither Go nor a network.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"

	"labeltide/kernels"
	"labeltide/kernels/devicepool"
	"labeltide/kernels/selftest"
	"labeltide/learn/encoder/bert"
)

var (
	deviceName    = flag.String("device", "cuda", "the device to check")
	only          = flag.String("only", "", "a pattern that picks among the steps: suite, families, small, base, large, tuning, han and daemon")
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

func isWanted(step string) bool { return must(regexp.MatchString(*only, step)) }

func main() {
	flag.Parse()
	if *tiny {
		corpora = []corpus{{"tweets", batch, []int{3, 9}}}
	}
	var devices devicepool.Pool
	defer devices.Close()
	device, _, err := devices.Open(*deviceName, 0)
	must(0, err)
	var rows []row
	must(0, kernels.Guard(func() error {
		checkOutputs(device)
		rows = timeModels(device)
		return nil
	}))
	devices.Close() // The daemon and then PyTorch get the memory.
	if *binary != "" && isWanted("daemon") {
		must(0, checkDaemon())
	}
	printTable(rows)
}

func checkOutputs(device kernels.Device) {
	if isWanted("suite") {
		const rounds = 12
		must(0, selftest.Run(device, rounds))
		fmt.Printf("%s passes the device suite.\n", device.Name())
	}
	if isWanted("families") {
		for _, family := range bert.Families() {
			must(0, checkFamily(device, family))
		}
	}
	if isWanted("han") {
		must(0, checkHAN(device))
	}
}
