package text

import features "golang.org/x/sys/cpu"

//go:generate go run -C ../../kernels/gen . -for text -out ../../learn/text/simd_amd64.s -stubs ../../learn/text/simd_amd64.go -pkg text

// isWide says that the processor runs this package's assembly, which takes 64 bytes at a time. It gives the same results as the
// plain Go beside each call.
var isWide = features.X86.HasAVX512BW && features.X86.HasAVX512DQ && features.X86.HasAVX512VBMI && features.X86.HasAVX512VBMI2 &&
	features.X86.HasBMI1 && features.X86.HasBMI2
