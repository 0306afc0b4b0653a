package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"labeltide/daemon/results"
	"labeltide/internal/codec"
	"labeltide/state"
)

// A segment is a bbolt file of blocks, named by the time that it was begun. It is open only while it is read or written.
//
// Each block is a bucket, named by its number. Its keys are "head", "rows", "sums", and "ends" and "data" followed by a
// column's number. The sums are CRC-32C: of the head, the rows, and each column's ends and data.
type segment struct {
	path  string
	begun time.Time
	size  int64
}

const segmentSuffix = ".db"

func newSegment(dir string) segment {
	now := time.Now()
	return segment{path: filepath.Join(dir, fmt.Sprintf("%019d%s", now.UnixNano(), segmentSuffix)), begun: now}
}

// remove does not mind if the segment has gone already.
func (s segment) remove() error { return os.RemoveAll(s.path) }

// listSegments returns those of a folder, oldest first.
func listSegments(dir string) (segments []segment, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		begun, nameErr := strconv.ParseInt(strings.TrimSuffix(entry.Name(), segmentSuffix), 10, 64)
		info, infoErr := entry.Info()
		if nameErr == nil && infoErr == nil {
			segments = append(segments, segment{filepath.Join(dir, entry.Name()), time.Unix(0, begun), info.Size()})
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return segments, err
}

// A numberedBlock takes the place of the one with its number, which it has grown from.
type numberedBlock struct {
	*block
	number uint64
}

func writeBlocks(path string, blocks []numberedBlock) error {
	room := 0
	for _, b := range blocks {
		room += b.size()
	}
	return state.Guarded(func() error {
		db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, InitialMmapSize: 2 * (mostSegmentBytes + room)})
		if err != nil {
			return err
		}
		defer db.Close()
		db.AllocSize = 64 << 10 // The file grows by little more than it needs.
		return db.Update(func(tx *bolt.Tx) error {
			for _, b := range blocks {
				if err := b.put(tx); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

var crcTable = crc32.MakeTable(crc32.Castagnoli)

// partKeys are the keys of a block's bucket, in the order of their sums.
var partKeys = func() [][]byte {
	keys := [][]byte{[]byte("head"), []byte("rows")}
	for i := range columnCount {
		keys = append(keys, fmt.Append(nil, "ends", i), fmt.Append(nil, "data", i))
	}
	return keys
}()

var sumsKey = []byte("sums")

const (
	headPart = iota
	rowsPart
	firstColumnPart
)

func (b numberedBlock) put(tx *bolt.Tx) error {
	head, err := cbor.Marshal(&b.head)
	if err != nil {
		return err
	}
	bucket, err := tx.CreateBucketIfNotExists(binary.BigEndian.AppendUint64(nil, b.number))
	if err != nil {
		return err
	}
	parts := [][]byte{head, b.rows}
	for _, c := range b.columns {
		parts = append(parts, c.ends, c.data)
	}
	var sums []byte
	for i, part := range parts {
		sums = order.AppendUint32(sums, crc32.Checksum(part, crcTable))
		if err := bucket.Put(partKeys[i], part); err != nil {
			return err
		}
	}
	return bucket.Put(sumsKey, sums)
}

// readBlocks passes a segment's blocks to a function, oldest first. They are valid until it returns. Its error is
// state.ErrDamaged if the file cannot be trusted.
func readBlocks(path string, use func([]*storedBlock) error) error {
	err := state.Guarded(func() error {
		// bbolt tells the kernel not to read ahead, so a file that is not cached would be read a page at a time.
		db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Second, MmapFlags: syscall.MAP_POPULATE})
		if _, isOfSystem := errors.AsType[syscall.Errno](err); err != nil && !isOfSystem && !errors.Is(err, bolterrors.ErrTimeout) {
			return fmt.Errorf("%w (%w)", state.ErrDamaged, err)
		} else if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bolt.Tx) error {
			var blocks []*storedBlock
			err := tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
				b := &storedBlock{bucket: bucket}
				blocks = append(blocks, b)
				return codec.Unmarshal(b.part(headPart), &b.head)
			})
			if err != nil {
				return err
			}
			return use(blocks)
		})
	})
	if errors.Is(err, fs.ErrNotExist) { // It has aged out since it was listed.
		return nil
	}
	return err
}

// A storedBlock checks each of its parts when that is first needed. A wrong one is a panic, like a bad page in bbolt.
type storedBlock struct {
	block
	bucket *bolt.Bucket
}

func (b *storedBlock) part(index int) []byte {
	part := b.bucket.Get(partKeys[index])
	if order.Uint32(b.bucket.Get(sumsKey)[4*index:]) != crc32.Checksum(part, crcTable) {
		panic("stored results fail their checksum")
	}
	return part
}

func (b *storedBlock) column(index int) *column {
	c := &b.columns[index]
	if c.ends == nil {
		c.ends = b.part(firstColumnPart + 2*index)
		c.data = b.part(firstColumnPart + 2*index + 1)
	}
	return c
}

func (b *storedBlock) cell(column, row int) []byte { return b.column(column).cell(row) }

func (b *storedBlock) checkedRows() rows {
	if b.rows == nil {
		b.rows = b.part(rowsPart)
	}
	return b.rows
}

func (b *storedBlock) place(row int) results.Place { return b.checkedRows().place(row) }

func (b *storedBlock) confidence(row int) float32 { return b.checkedRows().confidence(row) }
