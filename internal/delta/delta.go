// Package delta describes some bytes by how they differ from earlier ones. It suits large tables in which scattered rows have
// changed, come or gone.
//
// A delta is the new length as a uvarint and the new bytes' CRC-32C, and then edits until that length is reached. An edit is:
//
//	uvarint  the number of fresh bytes, which follow at once
//	uvarint  the number of old bytes to copy after them
//	varint   where those start, counted from the end of the last copy
package delta

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrMismatch is returned for a delta that is damaged, or was made from other bytes.
var ErrMismatch = errors.New("a change does not fit the bytes that it is applied to")

// Make returns the delta from before to after, unless that has more than limit bytes.
func Make(before, after []byte, limit int) (delta []byte, fits bool) {
	delta = binary.AppendUvarint(nil, uint64(len(after)))
	delta = binary.LittleEndian.AppendUint32(delta, crc32.Checksum(after, castagnoli))
	f := finder{before: before, after: after}
	for f.done < len(after) {
		m := f.next()
		fresh := after[f.done:m.at]
		if len(delta)+len(fresh) > limit {
			return nil, false
		}
		delta = binary.AppendUvarint(delta, uint64(len(fresh)))
		delta = append(delta, fresh...)
		delta = binary.AppendUvarint(delta, uint64(m.length))
		delta = binary.AppendVarint(delta, int64(m.from-f.copied))
		f.done = m.at + m.length
		f.copied = m.from + m.length
	}
	return delta, len(delta) <= limit
}

// Apply returns what a delta was made for, in new memory.
func Apply(before, delta []byte) ([]byte, error) {
	r := reader{rest: delta}
	size := r.unsigned()
	checksum := r.take(crc32.Size)
	after := make([]byte, 0, min(size, uint64(len(before)+len(delta)))) // The size has yet to prove true.
	var copied uint64
	for len(r.rest) > 0 {
		after = append(after, r.take(r.unsigned())...)
		length := r.unsigned()
		from := copied + uint64(r.signed())
		if from > uint64(len(before)) || length > uint64(len(before))-from || uint64(len(after))+length > size {
			return nil, ErrMismatch
		}
		copied = from + length
		after = append(after, before[from:copied]...)
	}
	if r.isBroken || uint64(len(after)) != size || binary.LittleEndian.Uint32(checksum) != crc32.Checksum(after, castagnoli) {
		return nil, ErrMismatch
	}
	return after, nil
}

// A reader gives zeros from the first thing on that is not there.
type reader struct {
	rest     []byte
	isBroken bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		*r = reader{isBroken: true}
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) unsigned() uint64 {
	value, size := binary.Uvarint(r.rest)
	r.passNumber(size)
	return value
}

func (r *reader) signed() int64 {
	value, size := binary.Varint(r.rest)
	r.passNumber(size)
	return value
}

// passNumber takes a size as package binary reports it.
func (r *reader) passNumber(size int) {
	if size <= 0 {
		*r = reader{isBroken: true}
		return
	}
	r.rest = r.rest[size:]
}
