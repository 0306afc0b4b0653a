package text

import features "golang.org/x/sys/cpu"

//go:generate go run -C ../../kernels/gen . -tokenizer -out ../../learn/text/simd_amd64.s -stubs ../../learn/text/simd_amd64.go -pkg text

var findsPieces = features.X86.HasAVX512BW && features.X86.HasAVX512DQ && features.X86.HasAVX512VBMI && features.X86.HasAVX512VBMI2 &&
	features.X86.HasBMI2

// find takes the first pieces of a text that is not empty. It stops soon after a byte beyond ASCII.
func (p *pieces) find(s string) {
	p.count, p.read = findPieces((*uint64)(&p.tokens[0]), &p.starts[0], mostPieces, s, &lower[0], &marks[0], (*uint64)(&english.slots[0]), english.spread)
}
