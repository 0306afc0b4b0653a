// Package selftest compares a device with the Go reference: in tests, in `labeltide doctor`, and before a GPU is trusted.
package selftest

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
)

var tolerances = []float64{kernels.F32: 2e-4, kernels.BF16: 0.08, kernels.Int8: 0.2, kernels.F16: 0.01}

// The operations whose results depend on the precision.
var narrowable = []string{
	"large linear", "self-attention", "layer", "narrow attention", "narrow gelu", "narrow norm", "narrow norm backward", "trained weights",
	"tall sums", "narrow gather", "mean",
}

// Run runs every operation on a device, at each of its precisions, and compares the results with the Go reference's.
// One round takes a fraction of a second. Later ones have other shapes, and larger.
func Run(device kernels.Device, rounds int) error {
	return kernels.Guard(func() error {
		for round := range rounds {
			for _, name := range slices.Sorted(maps.Keys(operations)) {
				if err := check(device, name, round); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func check(device kernels.Device, name string, round int) error {
	size := min(40, 10*(round+1))
	want := Results(cpu.Reference(), kernels.F32, name, uint64(round), size)
	for i, tolerance := range tolerances {
		precision := kernels.Precision(i)
		matters := precision == kernels.F32 || slices.Contains(narrowable, name)
		if !matters || !device.Supports(precision) {
			continue
		}
		got := Results(device, precision, name, uint64(round), size)
		if err := compare(got, want, tolerance); err != nil {
			return fmt.Errorf("%s in %s: %w", name, precision, err)
		}
	}
	return nil
}

// Results runs one of the trials in trials.go, on operands that a seed and a size determine, and returns its outputs.
func Results(device kernels.Device, precision kernels.Precision, name string, seed uint64, size int) [][]float32 {
	t := &trial{
		Stream:    device.NewStream(kernels.Use{Precision: precision}),
		device:    device,
		precision: precision,
		rng:       rand.New(rand.NewPCG(seed, 0)),
	}
	defer t.Reset()
	operations[name](t, size)
	return t.out
}

// compare allows each element a share of its own size and of its tensor's typical one.
func compare(got, want [][]float32, tolerance float64) error {
	for n, tensor := range want {
		typical := rootMeanSquare(tensor) + 0.01
		for i, v := range tensor {
			isClose := math.Abs(float64(got[n][i]-v)) <= tolerance*(typical+math.Abs(float64(v))) // NaN is not.
			if !isClose {
				return fmt.Errorf("element %d of result %d is %g, and should be %g", i, n, got[n][i], v)
			}
		}
	}
	return nil
}

func rootMeanSquare(x []float32) float64 {
	var squares float64
	for _, v := range x {
		squares += float64(v) * float64(v)
	}
	return math.Sqrt(squares / float64(len(x)))
}
