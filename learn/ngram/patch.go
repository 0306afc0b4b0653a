package ngram

import (
	"slices"
	"sync/atomic"

	"labeltide/kernels"
)

// A patch holds the rows of a table that have changed lately. A snapshot shares the table, so a true label that changed it
// would have to copy megabytes. A patch is small enough to copy each time.
type patch struct {
	slots  []slot  // open addressing; empty until a row has changed
	values Table   // (changed rows, width)
	texts  []uint8 // by changed row, as an anchor's
	rows   int
}

type slot struct {
	row   uint32
	place uint32 // in values, counted from 1; 0 marks a free slot
}

// A patch is merged into its table when it has patchRows rows or patchValues numbers.
const (
	patchSlots  = 1 << 13
	patchRows   = patchSlots / 2
	patchValues = 1 << 15
)

func (p *patch) find(row uint32) *slot {
	i := row % patchSlots
	for p.slots[i].place != 0 && p.slots[i].row != row {
		i = (i + 1) % patchSlots
	}
	return &p.slots[i]
}

func (p *patch) clone() patch {
	return patch{slices.Clone(p.slots), slices.Clone(p.values), slices.Clone(p.texts), p.rows}
}

func (p *patch) hasRoom(rows, width int) bool {
	return p.rows+rows <= patchRows && (p.rows+rows)*width <= patchValues
}

// own copies rows from a table and its texts, unless the patch has them, and returns their places in its values.
func (p *patch) own(table *Indexed, texts []uint8, rows []uint32, width int) (places []uint32) {
	if p.slots == nil {
		p.slots = make([]slot, patchSlots)
	}
	places = make([]uint32, len(rows))
	for i, row := range rows {
		s := p.find(row)
		if s.place == 0 {
			p.rows++
			*s = slot{row, uint32(p.rows)}
			p.values = append(p.values, table.row(row, width)...)
			p.texts = append(p.texts, texts[table.Index.place(row)])
		}
		places[i] = s.place - 1
	}
	return places
}

// width is that of a patch that has rows.
func (p *patch) width() int { return len(p.values) / p.rows }

// mergedWith returns a copy of a table with the patch in it. It also has a place for the rows in a set, to which it adds the patch's.
func (p *patch) mergedWith(table *Indexed, rows rowSet, width int) Indexed {
	for _, s := range p.slots {
		if s.place != 0 {
			rows.add(s.row)
		}
	}
	merged := table.with(rows, width)
	for _, s := range p.slots {
		if s.place != 0 {
			copy(merged.row(s.row, width), p.values.row(s.place-1, width))
		}
	}
	return merged
}

// A View is an anchor's weights at one moment. They never change, and it is safe for concurrent use.
type View struct {
	table Indexed
	rows  int // of its space
	patch patch

	tokens atomic.Int64 // that have been read through the patch
	merged atomic.Pointer[Indexed]
}

// For returns the weights for reading so many tokens. Reading through a patch is slower, so a view that is read much
// merges it into a copy of the table, at the point where the copy costs as much as the patch has.
func (v *View) For(tokens int) Summer {
	const weightsPerToken = 32
	if v.patch.rows == 0 {
		return &v.table
	}
	indexCost := v.rows / 8 // in weights
	enough := int64((len(v.table.Weights) + indexCost) / weightsPerToken)
	total := v.tokens.Add(int64(tokens))
	if total >= enough && total-int64(tokens) < enough { // Just one caller crosses the line.
		v.merged.Store(new(v.patch.mergedWith(&v.table, newRowSet(v.rows), v.patch.width())))
	}
	if merged := v.merged.Load(); merged != nil {
		return merged
	}
	return v
}

// Sum is as a Table's, and gives the same bits whether or not a patch has been merged.
func (v *View) Sum(logits []float32, rows []uint32, scale float32) {
	if v.patch.rows == 0 {
		v.table.Sum(logits, rows, scale)
		return
	}
	clear(logits)
	width := len(logits) - 1
	if width > 1 {
		for _, row := range rows {
			kernels.AddScaledShort(logits[1:], scale, v.row(row, width))
		}
		return
	}
	var sums [2]float32 // of the even and the odd ones
	for i, row := range rows {
		sums[i%2] += v.row(row, 1)[0]
	}
	logits[1] = scale * (sums[0] + sums[1])
}

func (v *View) row(row uint32, width int) []float32 {
	if s := v.patch.find(row); s.place != 0 {
		return v.patch.values.row(s.place-1, width)
	}
	return v.table.row(row, width)
}
