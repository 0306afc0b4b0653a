package ngram

import "labeltide/kernels"

// Sparse is some rows of a table. It is far quicker to store and load than a table that is mostly zeros.
type Sparse struct {
	Rows   []byte `cbor:"Rows"` // a bit for each row of the table
	Values Table  `cbor:"Values"`
	Width  int    `cbor:"Width"`
}

// Sparse keeps the rows of a table for which keep holds.
func (t Table) Sparse(width int, keep func(row []float32) bool) *Sparse {
	rows := len(t) / width
	s := &Sparse{Rows: make([]byte, rows/8), Width: width}
	for row := range rows {
		if values := t.row(uint32(row), width); keep(values) {
			s.Rows[row/8] |= 1 << (row % 8)
			s.Values = append(s.Values, values...)
		}
	}
	return s
}

// NonZero keeps the rows of some weights that have any.
func (t Table) NonZero(classes int) *Sparse {
	return t.Sparse(classes-1, func(row []float32) bool { return !isZero(row) })
}

// Dense returns the table, with zeros for the other rows.
func (s *Sparse) Dense() Table {
	t := Table(kernels.Large(8 * len(s.Rows) * s.Width))
	rest := s.Values
	for row := range 8 * len(s.Rows) {
		if s.Rows[row/8]>>(row%8)&1 == 1 {
			rest = rest[copy(t.row(uint32(row), s.Width), rest):]
		}
	}
	return t
}
