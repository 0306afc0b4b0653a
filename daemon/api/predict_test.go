package api

import "testing"

func FuzzPredictInputs(f *testing.F) {
	f.Add(`[["a","b"],["c"]]`)
	f.Fuzz(func(t *testing.T, inputs string) {
		if batch, isBatch, err := parseInputs([]byte(inputs)); err == nil && (len(batch) == 0 || !isBatch && len(batch) > 1) {
			t.Error(batch)
		}
	})
}
