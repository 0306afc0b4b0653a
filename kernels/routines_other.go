//go:build !amd64 && !arm64

package kernels

func available() []routines { return []routines{reference{}} }

func prefetch([]float32, []uint32, int) {}
