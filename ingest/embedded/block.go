package embedded

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// The layout of a record in a block, little-endian: its length, sequence and time, the subject's length, the subject,
// perhaps the headers' length and the headers, the data, and a checksum.
const (
	sequenceAt, timeAt, subjectLengthAt, subjectAt = 4, 12, 20, 22
	checksumBytes                                  = 8

	hasHeaders  = 1 << 31 // in the length
	isTombstone = 1 << 62 // in the sequence: the record only marks another as deleted
	isErased    = 1 << 63 // in the sequence: the record has been overwritten
)

// A head is the part of a record before its subject.
type head struct {
	length        int
	sequence      uint64 // with its flags
	time          int64  // Unix nanoseconds
	subjectLength int
}

// headOf reads the start of a record, and reports whether that is one which fits into so many bytes.
func headOf(record []byte, room int) (h head, ok bool) {
	if len(record) < subjectAt {
		return h, false
	}
	h = head{
		length:        int(binary.LittleEndian.Uint32(record) &^ hasHeaders),
		sequence:      binary.LittleEndian.Uint64(record[sequenceAt:]),
		time:          int64(binary.LittleEndian.Uint64(record[timeAt:])),
		subjectLength: int(binary.LittleEndian.Uint16(record[subjectLengthAt:])),
	}
	return h, subjectAt+h.subjectLength+checksumBytes <= h.length && h.length <= room
}

var errBrokenBlock = errors.New("a block has a record that cannot be read")

// A blockReader goes through the heads of a block's records, and leaves long records' data unread.
type blockReader struct {
	buffer []byte
	file   *os.File
	size   int
	window []byte // what has been read of the file from the present record on
}

const (
	// After a record of longRecord bytes or more, the next is likely to be long too, and is not worth reading in full.
	longRecord          = 8 << 10
	shortRead, longRead = 512, 256 << 10
)

// each calls do for each record of a block file, and returns the last checksum. The subject is valid during the call.
func (r *blockReader) each(path string, do func(h head, subject []byte)) (checksum [checksumBytes]byte, err error) {
	if r.file, err = os.Open(path); err != nil {
		return checksum, err
	}
	defer r.file.Close()
	info, err := r.file.Stat()
	if err != nil {
		return checksum, err
	}
	r.size = int(info.Size())
	r.window = nil

	ahead := shortRead
	for at := 0; at < r.size; {
		if err := r.need(at, subjectAt, ahead); err != nil {
			return checksum, err
		}
		h, ok := headOf(r.window, r.size-at)
		if !ok {
			return checksum, errBrokenBlock
		}
		if err := r.need(at, subjectAt+h.subjectLength, ahead); err != nil {
			return checksum, err
		}
		do(h, r.window[subjectAt:][:h.subjectLength])
		r.window = r.window[min(h.length, len(r.window)):]
		at += h.length
		ahead = longRead
		if h.length >= longRecord {
			ahead = shortRead
		}
	}
	_, err = r.file.ReadAt(checksum[:], int64(r.size-checksumBytes))
	return checksum, err
}

// need makes the window, which starts at an offset, at least so long. If that takes a read, it reads ahead.
func (r *blockReader) need(at, length, ahead int) error {
	if len(r.window) >= length {
		return nil
	}
	if r.buffer == nil {
		r.buffer = make([]byte, longRead) // No head and subject are longer.
	}
	n, err := r.file.ReadAt(r.buffer[:max(length, ahead)], int64(at))
	r.window = r.buffer[:n]
	switch {
	case n >= length:
		return nil
	case errors.Is(err, io.EOF):
		return errBrokenBlock
	}
	return err
}
