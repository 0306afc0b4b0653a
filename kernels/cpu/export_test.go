package cpu

import (
	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
)

// Eager returns a device that shares out even the smallest operation.
func Eager(cores int) kernels.Device {
	return &device{routines: simd.Available()[0], cores: cores, shareable: 1}
}

var AttentionIndex = attentionIndex
