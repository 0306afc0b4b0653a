// Package devicetest runs a test on every device that the machine has.
package devicetest

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/devicepool"
)

// Emulate makes the test's driver and cuBLAS the emulator in kernels/cuda/emulator, or skips the test if it has not been built.
func Emulate(t *testing.T) {
	t.Helper()
	library := Need(t, "LABELTIDE_TEST_EMULATOR")
	t.Setenv("LABELTIDE_LIBCUDA", library)
	t.Setenv("LABELTIDE_LIBCUBLAS", library)
}

// Need returns a variable of the environment that `make test-native` sets. Without it the test is skipped, unless that
// target is running.
func Need(tb testing.TB, variable string) string {
	tb.Helper()
	value := os.Getenv(variable)
	if value == "" && os.Getenv("LABELTIDE_TEST_NATIVE") != "" {
		tb.Fatal(variable, "is not set")
	} else if value == "" {
		tb.Skip("it needs more than Go: run make test-native")
	}
	return value
}

// GPU returns the emulated GPU, with a limit on its memory or 0.
func GPU(t *testing.T, limit int64) kernels.Device {
	t.Helper()
	Emulate(t)
	devices := &devicepool.Pool{Exact: limit == 0}
	t.Cleanup(devices.Close)
	device, _, err := devices.Open("cuda", limit)
	if err != nil {
		t.Fatal(err)
	}
	return device
}

// Events returns a function that says how often the emulator has done something since this call, such as "built" for a graph.
func Events(t *testing.T) (count func(event string) int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "events")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("EMULATOR_LOG", path)
	return func(event string) int {
		lines, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Count(string(lines), event+"\n")
	}
}

// Each runs a subtest for each device, the emulated GPU too.
func Each(t *testing.T, test func(*testing.T, kernels.Device)) {
	t.Helper()
	for _, device := range cpu.All(0) {
		t.Run(device.Name(), func(t *testing.T) { test(t, device) })
	}
	t.Run("cuda", func(t *testing.T) { test(t, GPU(t, 0)) })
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
