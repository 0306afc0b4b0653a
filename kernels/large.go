package kernels

import (
	"golang.org/x/sys/unix"
)

// Large returns zeros that may be many. It then asks for huge pages, without which much of the time goes into faults and
// translating addresses. Refusal only costs that time.
func Large(n int) []float32 {
	table := make([]float32, n)
	if n >= 1<<19 { // A slice of this size starts on a page.
		_ = unix.Madvise(Bytes(table), unix.MADV_HUGEPAGE)
	}
	return table
}

// Prefetch starts to load some rows of a table into the cache, and does not wait for them.
func Prefetch(table []float32, rows []uint32, width int) { prefetch(table, rows, width) }

// Bytes returns the memory of some floats. Both of our architectures are little-endian, as the formats that we write are.
func Bytes(x []float32) []byte { return wordsAs[uint8](x) }
