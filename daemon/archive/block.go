package archive

import (
	"encoding/binary"
	"math"
	"sort"

	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
)

// A block is results that were answered one after another. It has them by column, so that a search reads only what it asks about.
type block struct {
	head    head
	rows    rows
	columns [columnCount]column
}

// A head is what a search needs to know of a block before it reads more.
type head struct {
	Count int `cbor:"Count"`
	// Labels names the classes as they were after the feed's first so many Relabels.
	Labels   []string `cbor:"Labels"`
	Relabels int      `cbor:"Relabels"`
	// Earliest and Latest are of the records' own times.
	Earliest int64            `cbor:"Earliest"`
	Latest   int64            `cbor:"Latest"`
	Last     jetstream.Cursor `cbor:"Last"` // the last message that it has records of
}

// The columns. Their order is part of the stored format.
const (
	idColumn = iota
	textColumn
	targetColumn
	fieldsColumn // the members of a JSON object
	reasonColumn
	classColumn // four bytes for each class that was given
	scoreColumn // a class and its score, in four bytes each
	wordColumn  // four bytes for each word
	columnCount
)

var order = binary.LittleEndian

// A column has a cell of any length for each result.
type column struct {
	ends []byte // four bytes for each
	data []byte
}

// endCell makes a cell of what has been appended to the data since the last one.
func (c *column) endCell() { c.ends = order.AppendUint32(c.ends, uint32(len(c.data))) }

func (c *column) addString(cell string) {
	c.data = append(c.data, cell...)
	c.endCell()
}

func (c *column) addBytes(cell []byte) {
	c.data = append(c.data, cell...)
	c.endCell()
}

func (c *column) end(row int) int {
	if row < 0 {
		return 0
	}
	return int(order.Uint32(c.ends[4*row:]))
}

func (c *column) cell(row int) []byte { return c.data[c.end(row-1):c.end(row)] }

// rowAt returns the row that a byte of the data belongs to.
func (c *column) rowAt(offset int) int {
	return sort.Search(len(c.ends)/4, func(row int) bool { return c.end(row) > offset })
}

// rows has each result's place and confidence.
type rows []byte

const rowBytes = 8 + 8 + 4 + 4

func (r rows) add(place results.Place, confidence float32) rows {
	r = order.AppendUint64(r, uint64(place.Written))
	r = order.AppendUint64(r, uint64(place.Stored))
	r = order.AppendUint32(r, uint32(place.Index))
	return order.AppendUint32(r, math.Float32bits(confidence))
}

func (r rows) place(row int) results.Place {
	own := r[row*rowBytes:][:rowBytes]
	return results.Place{Written: int64(order.Uint64(own)), Stored: int64(order.Uint64(own[8:])), Index: int(order.Uint32(own[16:]))}
}

func (r rows) confidence(row int) float32 {
	return math.Float32frombits(order.Uint32(r[row*rowBytes+20:]))
}

func (b *block) addRow(place results.Place, confidence float32) {
	if b.head.Count == 0 {
		b.head.Earliest = place.Written
		b.head.Latest = place.Written
	}
	b.head.Count++
	b.head.Earliest = min(b.head.Earliest, place.Written)
	b.head.Latest = max(b.head.Latest, place.Written)
	b.rows = b.rows.add(place, confidence)
}

func (b *block) size() int {
	size := len(b.rows)
	for i := range b.columns {
		size += len(b.columns[i].ends) + len(b.columns[i].data)
	}
	return size
}

// newBlockLike returns an empty one with room for a little more than another holds, which may be nil.
func newBlockLike(other *block) *block {
	b := &block{}
	if other == nil {
		return b
	}
	roomFor := func(data []byte) []byte { return make([]byte, 0, len(data)+len(data)/8) }
	b.rows = roomFor(other.rows)
	for i := range b.columns {
		b.columns[i] = column{ends: roomFor(other.columns[i].ends), data: roomFor(other.columns[i].data)}
	}
	return b
}
