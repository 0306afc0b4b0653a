// Command machinecode reads nvdisasm's listing of the kernels, and prints their instructions and bytes per element.
// `make machine-code` runs it. It needs no GPU, and says nothing about time.
//
// It counts each instruction once, on whichever side of a branch it lies, and leaves out the routines that a kernel calls.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A measure is a row of the table. It is left out if the listing lacks its kernel.
type measure struct {
	what, kernel string
	elements     int  // that a thread handles in the code that is counted, which has no loop
	weightBytes  int  // per element, of the biases and gains that all rows share, and so find in the cache
	copiesOnly   bool // count only the straight runs that copy to shared memory. The elements are then those of one copy
	anyKind      bool // it has the loads and stores of every kind, so their bytes do not add up
}

var measures = []measure{
	{what: "Attention's loads of keys and values", kernel: "attention_64_f16", elements: 8, copiesOnly: true},
	{what: "GELU in f16", kernel: "gelu_f16", elements: 8, weightBytes: 4},
	{what: "GELU in bf16", kernel: "gelu_bf16", elements: 8, weightBytes: 4},
	{what: "GELU of any kind and shape", kernel: "gelu", elements: 4, anyKind: true},
	{what: "Add and norm, in inference", kernel: "add_norm_f16", elements: 32, weightBytes: 12},
	{what: "Add and norm with dropout, in training", kernel: "drop_add_norm_bf16", elements: 32, weightBytes: 12},
	{what: "Add and norm in ModernBERT", kernel: "wide_add_norm_bf16", elements: 32, weightBytes: 12},
	{what: "First stage of column sums", kernel: "slice_sums_bf16", elements: 64},
}

var instruction = regexp.MustCompile(`^\s+/\*[0-9a-f]+\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)`)

// readKernels returns each kernel's operations, such as "LDG.E.128".
func readKernels(listing io.Reader) (map[string][]string, error) {
	kernels := map[string][]string{}
	current := ""
	lines := bufio.NewScanner(listing)
	for lines.Scan() {
		line := lines.Text()
		if name, starts := strings.CutPrefix(line, ".text."); starts {
			current = strings.TrimSuffix(name, ":")
		} else if strings.HasPrefix(line, "$") { // A routine starts.
			current = ""
		}
		found := instruction.FindStringSubmatch(line)
		if found != nil && current != "" && found[1] != "NOP" {
			kernels[current] = append(kernels[current], found[1])
		}
	}
	return kernels, lines.Err()
}

// runsThatCopy returns the runs between two branches that copy to shared memory, and the number of those copies.
func runsThatCopy(operations []string) (kept []string, copies int) {
	start := 0
	inRun := 0
	for i, operation := range operations {
		if strings.HasPrefix(operation, "LDGSTS") {
			inRun++
		}
		if !strings.HasPrefix(operation, "BRA") {
			continue
		}
		if inRun > 0 {
			kept = append(kept, operations[start:i+1]...)
		}
		copies += inRun
		start = i + 1
		inRun = 0
	}
	return kept, copies
}

// bytesMoved is what an operation loads from the GPU's memory or stores there.
func bytesMoved(operation string) int {
	parts := strings.Split(operation, ".")
	switch {
	case !slices.Contains([]string{"LDG", "STG", "LDGSTS"}, parts[0]):
		return 0
	case slices.Contains(parts, "128"):
		return 16
	case slices.Contains(parts, "64"):
		return 8
	case slices.Contains(parts, "U16"):
		return 2
	}
	return 4
}

func (m measure) row(operations []string) string {
	elements := m.elements
	if m.copiesOnly {
		var copies int
		operations, copies = runsThatCopy(operations)
		elements *= copies
	}
	moved := 0
	for _, operation := range operations {
		moved += bytesMoved(operation)
	}
	bytes := fmt.Sprintf("%.1f", float64(moved)/float64(elements)-float64(m.weightBytes))
	if m.anyKind {
		bytes = ""
	}
	return fmt.Sprintf("| %s | `%s` | %.1f | %s |", m.what, m.kernel, float64(len(operations))/float64(elements), bytes)
}

func main() {
	kernels, err := readKernels(os.Stdin)
	if err != nil || len(kernels) == 0 {
		fmt.Fprintln(os.Stderr, "machinecode: the input is no listing from nvdisasm:", err)
		os.Exit(1)
	}
	fmt.Println("| Per element | Kernel | Instructions | Bytes |\n| --- | --- | ---: | ---: |")
	for _, m := range measures {
		if operations := kernels[m.kernel]; operations != nil {
			fmt.Println(m.row(operations))
		}
	}
}
