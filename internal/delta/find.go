package delta

import (
	"encoding/binary"
	"math/bits"
)

const (
	shortestMatch = 8  // bytes; an edit takes about three
	blockSize     = 16 // bytes that are looked up at once, to find what has moved
	// Where nothing matches, the search takes strides that grow by one with this many bytes. A match is then extended backwards.
	bytesPerStride = 256
)

// A match says that the new bytes from at on are the old ones from from on.
type match struct{ at, from, length int }

// A finder goes through the new bytes, and finds the runs that the old ones have.
type finder struct {
	before, after []byte
	done          int // new bytes that are described
	copied        int // where the last match ended in the old ones

	blocks []uint32 // by the hash of an old block, its number. It is made when it is first needed
}

// next returns the first match beyond what is done, or an empty one at the end.
func (f *finder) next() match {
	for at := f.done; at+shortestMatch <= len(f.after); at += 1 | (at-f.done)/bytesPerStride {
		inserted := f.matchAt(at, f.copied)
		replaced := f.matchAt(at, f.copied+at-f.done)
		best := longer(inserted, replaced)
		if best.length < 4*blockSize && at+blockSize <= len(f.after) {
			best = longer(best, f.matchAt(at, f.lookUp(f.after[at:])))
		}
		if best.length >= shortestMatch {
			return f.extendedBack(best)
		}
	}
	return match{at: len(f.after), from: f.copied}
}

func longer(a, b match) match {
	if b.length > a.length {
		return b
	}
	return a
}

func (f *finder) matchAt(at, from int) match {
	return match{at: at, from: from, length: commonPrefix(f.after[at:], f.before[min(from, len(f.before)):])}
}

func (f *finder) extendedBack(m match) match {
	for m.at > f.done && m.from > 0 && f.after[m.at-1] == f.before[m.from-1] {
		m = match{at: m.at - 1, from: m.from - 1, length: m.length + 1}
	}
	return m
}

// lookUp returns where the old bytes may have the block that some new ones start with.
func (f *finder) lookUp(block []byte) int {
	if f.blocks == nil {
		count := len(f.before) / blockSize
		f.blocks = make([]uint32, count+1)
		for i := range count {
			f.blocks[f.slotOf(f.before[i*blockSize:])] = uint32(i)
		}
	}
	return int(f.blocks[f.slotOf(block)]) * blockSize
}

func (f *finder) slotOf(block []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hash := bits.RotateLeft64(binary.LittleEndian.Uint64(block)*odd, 29)
	hash = (hash ^ binary.LittleEndian.Uint64(block[8:])) * odd
	slot, _ := bits.Mul64(hash, uint64(len(f.blocks)))
	return slot
}

func commonPrefix(a, b []byte) (n int) {
	most := min(len(a), len(b))
	for ; n+8 <= most; n += 8 {
		if differing := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differing != 0 {
			return n + bits.TrailingZeros64(differing)/8
		}
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}
