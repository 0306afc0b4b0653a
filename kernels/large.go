package kernels

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Large returns zeros for a table that is read at random. It asks for huge pages, without which most of the time goes into
// translating addresses. Refusal only costs that time.
func Large(n int) []float32 {
	table := make([]float32, n)
	if n >= 1<<19 { // A slice of this size starts on a page.
		_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), 4*n), unix.MADV_HUGEPAGE)
	}
	return table
}

// Prefetch starts to load some rows of a table into the cache, and does not wait for them.
func Prefetch(table []float32, rows []uint32, width int) { prefetch(table, rows, width) }
