package ngram

import (
	"math"
	"slices"
)

// trusted are earlier counts, which the guard can go back to. They are kept as a difference: the rows that have changed since,
// as they were then. That only grows at its end until the next Trust.
type trusted struct {
	Unit    float32  `cbor:"Unit"` // 0 if there are no such counts
	Rows    []uint32 `cbor:"Rows"`
	Tallies Table    `cbor:"-"` // (rows, classes); a part of its own

	has rowSet // the same rows
}

// keep is called before a row's tallies change.
func (t *trusted) keep(row uint32, tallies []float32) {
	if t.Unit == 0 || t.has.contains(row) {
		return
	}
	t.has.add(row)
	t.Rows = append(t.Rows, row)
	t.Tallies = append(t.Tallies, tallies...)
}

// fork lets another core keep some rows in a list of its own, which join then appends.
func (t *trusted) fork(into *trusted) {
	*into = trusted{Unit: t.Unit, Rows: into.Rows[:0], Tallies: into.Tallies[:0], has: t.has}
}

func (t *trusted) join(forked *trusted) {
	t.Rows = append(t.Rows, forked.Rows...)
	t.Tallies = append(t.Tallies, forked.Tallies...)
	forked.has = nil
}

// scale follows the present tallies when all of them are multiplied.
func (t *trusted) scale(factor float32) {
	scaleTallies(t.Tallies, factor)
	t.Unit /= factor
}

// writeTo turns the present tallies into the trusted ones.
func (t *trusted) writeTo(c *Counts) {
	k := c.Space.Classes
	for i, row := range t.Rows {
		copy(c.Tallies.row(c.Index.place(row), k), t.Tallies.row(uint32(i), k))
	}
	c.Unit = t.Unit
}

// Trust makes the present counts those that GoBack returns to.
func (c *Counts) Trust() {
	t := &c.trusted
	*t = trusted{Unit: c.Unit, Rows: t.Rows[:0], Tallies: t.Tallies[:0], has: newRowSet(c.Space.rows())}
}

// GoBack returns to the trusted counts, and reports whether there were any. They stay, for the next time. mix is as for Learn.
func (c *Counts) GoBack(mix []float32) bool {
	if c.trusted.Unit == 0 {
		*c = *NewCounts(c.Space)
		return false
	}
	c.own(nil, 1)
	c.trusted.writeTo(c)
	c.Trust()
	c.weighAll(mix)
	return true
}

// StartAnew leaves no counts but the trusted ones.
func (c *Counts) StartAnew(mix []float32) {
	earlier := c.trustedCounts()
	*c = *NewCounts(c.Space)
	c.trustOther(earlier)
	if c.Unit != 0 {
		c.weighAll(mix)
	}
}

// trustedCounts returns a copy of them, without weights.
func (c *Counts) trustedCounts() *Counts {
	earlier := NewCounts(c.Space)
	if c.trusted.Unit != 0 {
		c.unpack()
		earlier.Index = c.Index
		earlier.Tallies = slices.Clone(c.Tallies)
		c.trusted.writeTo(earlier)
	}
	return earlier
}

// trustOther makes some other counts those that GoBack returns to.
func (c *Counts) trustOther(other *Counts) {
	c.Trust()
	c.trusted.Unit = other.Unit
	if other.Unit == 0 {
		return
	}
	k := c.Space.Classes
	theirs := func(row uint32) []float32 { return other.Tallies.row(other.Index.place(row), k) }
	c.own(nil, 1)
	differing := newRowSet(c.Space.rows())
	for row := range uint32(c.Space.rows()) {
		if !slices.EqualFunc(c.Tallies.row(c.Index.place(row), k), theirs(row), isSameWord) {
			differing.add(row)
		}
	}
	c.own(differing, 1)
	differing.each(func(row uint32) { c.trusted.keep(row, theirs(row)) })
}

func isSameWord(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }
