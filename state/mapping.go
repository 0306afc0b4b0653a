package state

import (
	"os"
	"syscall"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// What we tell the kernel about bbolt's map of the file. It is only advice, so a failure changes no result.

func advise(address, length, advice uintptr) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, length, advice)
}

// release gives up the pages of the map that were read, which would count as our memory for good. They stay in the kernel's cache.
func release(tx *bolt.Tx) {
	advise(tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}

// prefetch starts to read a long value from the disk. bbolt turns reading ahead off, so one that is not cached, as after a
// reboot, would come a page at a time.
func prefetch(value []byte) {
	prefetchRange(uintptr(unsafe.Pointer(unsafe.SliceData(value))), uintptr(len(value)))
}

// prefetchAll does the same for the whole file.
func prefetchAll(tx *bolt.Tx) {
	prefetchRange(tx.DB().Info().Data, uintptr(tx.Size()))
}

func prefetchRange(start, length uintptr) {
	const step = 128 << 10 // Linux may read no more for one call.
	end := start + length
	pageStart := start - start%uintptr(os.Getpagesize())
	for at := pageStart; at < end; at += step {
		advise(at, min(step, end-at), syscall.MADV_WILLNEED)
	}
}
