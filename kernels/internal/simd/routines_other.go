//go:build !amd64 && !arm64

package simd

// Available lists the routines that this processor runs, fastest first.
func Available() []Routines { return []Routines{Reference{}} }

func prefetch([]float32, []uint32, int) {}
