package ngram

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"labeltide/kernels"
)

const rowsPerWord = 32

// A rowSet has a bit for each row of a space.
type rowSet []uint32

func newRowSet(rows int) rowSet { return make(rowSet, rows/rowsPerWord) }

func (s rowSet) add(rows ...uint32) {
	for _, row := range rows {
		s[row/rowsPerWord] |= 1 << (row % rowsPerWord)
	}
}

func (s rowSet) contains(row uint32) bool { return s[row/rowsPerWord]>>(row%rowsPerWord)&1 == 1 }

// each visits the rows in rising order.
func (s rowSet) each(visit func(row uint32)) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			visit(uint32(i*rowsPerWord + bits.TrailingZeros32(word)))
		}
	}
}

// addNonZero adds the rows of a whole table that have anything but zeros.
func (s rowSet) addNonZero(table Table, width int) {
	for row := range uint32(len(table) / width) {
		if !isZero(table.row(row, width)) {
			s.add(row)
		}
	}
}

// An Index lets a table hold only the rows that a feed has met, so that its memory grows with those. They lie in rising order
// from place 1 on. Place 0 is all zeros, and stands for every other row.
//
// An index never changes. The nil index is that of a whole table, in which a row's place is its number.
type Index struct {
	words []indexWord
	held  int // rows
}

type indexWord struct {
	has   uint32 // a bit for each row
	first uint32 // the place of the first of them
}

func emptyIndex(space Space) *Index { return indexOf(newRowSet(space.rows())) }

func indexOf(rows rowSet) *Index {
	x := new(Index)
	x.set(rows)
	return x
}

// set is for an index that no table has yet.
func (x *Index) set(rows rowSet) {
	words := slices.Grow(x.words[:0], len(rows))[:len(rows)]
	held := 0
	for i, has := range rows {
		words[i] = indexWord{has: has, first: uint32(1 + held)}
		held += bits.OnesCount32(has)
	}
	*x = Index{words: words, held: held}
}

// place returns where a row lies. It has no branch on whether the row is held, which would be hard to predict.
func (x *Index) place(row uint32) uint32 {
	if x == nil {
		return row
	}
	word := x.words[row/rowsPerWord]
	bit := row % rowsPerWord
	isHeld := word.has >> bit & 1
	earlier := word.has & (1<<bit - 1)
	return isHeld * (word.first + uint32(bits.OnesCount32(earlier)))
}

// placesOf returns the places of some rows, in the memory of earlier ones.
func (x *Index) placesOf(places, rows []uint32) []uint32 {
	places = append(places[:0], rows...)
	if x != nil {
		for i, row := range rows {
			places[i] = x.place(row)
		}
	}
	return places
}

// places is how many a table has.
func (x *Index) places(space Space) int {
	if x == nil {
		return space.rows()
	}
	return 1 + x.held
}

func (x *Index) rows() rowSet {
	rows := make(rowSet, len(x.words))
	for i, word := range x.words {
		rows[i] = word.has
	}
	return rows
}

// with returns an index that also has some more rows. Once that is most of them, it is nil: a whole table is quicker to read.
func (x *Index) with(more rowSet) *Index {
	if x == nil {
		return nil
	}
	rows := x.rows()
	for i, has := range more {
		rows[i] |= has
	}
	next := indexOf(rows)
	switch {
	case next.held == x.held:
		return x
	case next.held > len(rows)*rowsPerWord*3/4:
		return nil
	}
	return next
}

// whole returns a copy of a table with every row in it.
func (x *Index) whole(table Table, width int) Table {
	if x == nil {
		whole := kernels.Large(len(table))
		copy(whole, table)
		return whole
	}
	whole := Table(kernels.Large(len(x.words) * rowsPerWord * width))
	x.rows().each(func(row uint32) { copy(whole.row(row, width), table.row(x.place(row), width)) })
	return whole
}

// pick returns the index's rows of a whole table.
func (x *Index) pick(whole Table, width int) Table {
	if x == nil {
		return whole
	}
	table := make(Table, (1+x.held)*width)
	x.rows().each(func(row uint32) { copy(table.row(x.place(row), width), whole.row(row, width)) })
	return table
}

// moved returns a table laid out for an index with more rows, which are zeros. It uses the memory of room if that is large enough.
// room is nil, or the table itself.
func (x *Index) moved(table Table, width int, next *Index, room Table) Table {
	if next == x && room != nil {
		return table
	}
	if next == nil {
		return x.whole(table, width)
	}
	size := (1 + next.held) * width
	switch {
	case room == nil:
		room = kernels.Large(size)
	case cap(room) < size:
		room = kernels.Large(size + size/8) // It will grow again.
	}
	room = room[:size]

	// From the last new row to the first, so that no row is overwritten before it has moved.
	unmoved := 1 + x.held
	newRows := next.held - x.held
	for i := len(next.words) - 1; newRows > 0; i-- {
		for added := next.words[i].has &^ x.words[i].has; added != 0; newRows-- {
			bit := bits.Len32(added) - 1
			added &^= 1 << bit
			place := int(next.place(uint32(i*rowsPerWord + bit)))
			firstBehind := place + 1 - newRows
			copy(room[(place+1)*width:], table[firstBehind*width:unmoved*width])
			clear(room.row(uint32(place), width))
			unmoved = firstBehind
		}
	}
	copy(room, table[:unmoved*width])
	return room
}

// MarshalBinary returns a bit for each row, from the lowest bit of the first byte on.
func (x *Index) MarshalBinary() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, []uint32(x.rows()))
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (x *Index) UnmarshalBinary(data []byte) error {
	rows := newRowSet(8 * len(data))
	_, err := binary.Decode(data, binary.LittleEndian, []uint32(rows))
	*x = *indexOf(rows)
	return err
}

// Indexed is a table of weights with its index.
type Indexed struct {
	Index   *Index `cbor:"Index,omitempty"`
	Weights Table  `cbor:"Weights"`
}

// For returns the weights themselves, as View.For does when it can.
func (w *Indexed) For(int) Summer { return w }

// Sum gives the same bits as that of the whole table.
func (w *Indexed) Sum(logits []float32, rows []uint32, scale float32) {
	width := len(logits) - 1
	if w.Index == nil {
		w.Weights.Sum(logits, rows, scale)
		return
	}
	clear(logits)
	if width > 1 {
		for _, row := range rows {
			kernels.AddScaledShort(logits[1:], scale, w.Weights[int(w.Index.place(row))*width:])
		}
		return
	}
	words := w.Index.words
	index := unsafe.Slice((*uint64)(unsafe.Pointer(&words[0])), len(words)) // An indexWord has the layout that the kernel reads.
	logits[1] = scale * kernels.SumHeld(w.Weights, index, rows)
}

// Warm makes the sums for so many tokens quicker, if they are many.
func Warm(weights Summer, tokens int) {
	if indexed, isIndexed := weights.(*Indexed); isIndexed && indexed.Index != nil {
		kernels.Warm(indexed.Weights, tokens)
		kernels.Warm(indexed.Index.words, tokens)
	}
}

// Whole returns a copy of the weights with every row in it.
func (w *Indexed) Whole(space Space) Table { return w.Index.whole(w.Weights, space.Classes-1) }

func (w *Indexed) row(row uint32, width int) []float32 {
	return w.Weights.row(w.Index.place(row), width)
}

// with returns a copy that has a place for some more rows.
func (w *Indexed) with(more rowSet, width int) Indexed {
	next := w.Index.with(more)
	return Indexed{Index: next, Weights: w.Index.moved(w.Weights, width, next, nil)}
}
