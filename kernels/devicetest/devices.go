// Package devicetest runs a test on every device that the machine has.
package devicetest

import (
	"math"
	"testing"

	"labeltide/kernels"
)

// Each runs a subtest for each device.
func Each(t *testing.T, test func(*testing.T, kernels.Device)) {
	t.Helper()
	for _, device := range kernels.AllCPUs(0) {
		t.Run(device.Name(), func(t *testing.T) { test(t, device) })
	}
}

// MustBeClose fails the test if any element is further off than the tolerance.
func MustBeClose(t *testing.T, what string, got, want []float32, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s: %d numbers, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
			t.Fatalf("%s[%d] = %g, want %g", what, i, got[i], want[i])
		}
	}
}
