package cpu

import (
	"slices"

	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
)

// gruGroup is the number of sequences that step together. It is a multiple of the product's tile, and small enough for
// their states and the weights to share the first-level cache.
const gruGroup = 24

func (s *stream) BiGRU(y, tape, x, w, b kernels.Tensor, seqs kernels.Sequences) {
	size := w.Rows / 2
	rows := seqs.Rows()
	ys := onHost(y.Must(rows, 2*size))
	xs := onHost(x.Must(rows, 6*size))
	ws := onHost(w.Must(2*size, 3*size))
	bs := onHost(b.Must(2, 3*size))
	if !tape.IsZero() {
		tape.Must(rows, kernels.GRUTape*size)
	}
	s.eachGroup(seqs, size, func(g *gruWalk) {
		w := ws.RowRange(g.direction*size, (g.direction+1)*size)
		b := bs.RowRange(g.direction, g.direction+1).Repeated()
		y := g.half(ys)
		x := g.half(xs)
		tape := g.half(onHost(tape))
		for t := range g.longest() {
			rows := g.at(t)
			h := g.state.RowRange(0, len(rows))
			hw := g.projected.RowRange(0, len(rows))
			if t == 0 { // the state is zero
				s.routines.Product(hw, b, h.ColRange(0, 0), w)
			} else {
				s.routines.Product(hw, b, h, w)
			}
			s.routines.Gates(h, hw, y, tape, x, rows)
		}
	})
}

func (s *stream) BiGRUBackward(dx, dw, db, dy, tape, w kernels.Tensor, seqs kernels.Sequences) {
	size := w.Rows / 2
	rows := seqs.Rows()
	dxs := onHost(dx.Must(rows, 6*size))
	dys := onHost(dy.Must(rows, 2*size))
	tapes := onHost(tape.Must(rows, kernels.GRUTape*size))
	var back [2]simd.Matrix // each direction's weights, transposed
	for d := range back {
		back[d] = s.upright(onHost(w.Must(2*size, 3*size)).RowRange(d*size, (d+1)*size).Transposed())
	}
	s.eachGroup(seqs, size, func(g *gruWalk) {
		dx := g.half(dxs)
		dy := g.half(dys)
		tape := g.half(tapes)
		for t := g.longest() - 1; t >= 0; t-- {
			rows := g.at(t)
			dh := g.state.RowRange(0, len(rows))
			dhw := g.projected.RowRange(0, len(rows))
			s.routines.GatesBackward(dh, dhw, dx, dy, tape, rows)
			if t > 0 {
				s.routines.Product(dh, dh, dhw, back[g.direction])
			}
		}
	})
	s.Zero(dw)
	s.Zero(db)
	dws := onHost(dw.Must(2*size, 3*size))
	dbs := onHost(db.Must(2, 3*size))
	for d := range 2 {
		tape := tapes.ColRange(d*simd.TapeSlots*size, (d+1)*simd.TapeSlots*size)
		s.addWeightGradients(dws.RowRange(d*size, (d+1)*size), dbs.RowRange(d, d+1),
			tape.ColRange(0, 3*size), tape.ColRange(4*size, 5*size))
	}
}

// A gruWalk is a group of sequences on its way through time, in one direction. The longest comes first, so the
// sequences that have not ended are always the first rows of the state.
type gruWalk struct {
	seqs             kernels.Sequences
	members          []int32
	direction        int
	state, projected simd.Matrix // (gruGroup, H), starting at zero, and (gruGroup, 3H)
	rows             [gruGroup]int32
}

func (g *gruWalk) longest() int {
	from, to := g.seqs.Span(int(g.members[0]))
	return to - from
}

// at returns the row that each sequence is at after t steps, for those that last so long.
func (g *gruWalk) at(t int) []int32 {
	for i, member := range g.members {
		from, to := g.seqs.Span(int(member))
		switch {
		case t >= to-from:
			return g.rows[:i]
		case g.direction == 0:
			g.rows[i] = int32(from + t)
		default:
			g.rows[i] = int32(to - 1 - t)
		}
	}
	return g.rows[:len(g.members)]
}

// half returns the columns that belong to the walk's direction.
func (g *gruWalk) half(m simd.Matrix) simd.Matrix {
	return m.ColRange(g.direction*m.Cols/2, (g.direction+1)*m.Cols/2)
}

// eachGroup calls walk for each group of sequences of similar length, in each direction.
func (s *stream) eachGroup(seqs kernels.Sequences, size int, walk func(*gruWalk)) {
	order := s.longestFirst(seqs)
	jobs := 2 * ceilDiv(len(order), gruGroup)
	walks := make([]gruWalk, min(jobs, s.parts(seqs.Rows()*size*size*8)))
	for i := range walks {
		walks[i] = gruWalk{
			seqs: seqs, state: onHost(s.Scratch(gruGroup, size)), projected: onHost(s.Scratch(gruGroup, 3*size)),
		}
	}
	kernels.Parallel(len(walks), func(part int) {
		g := &walks[part]
		for job := part; job < jobs; job += len(walks) {
			from := job / 2 * gruGroup
			g.members = order[from:min(len(order), from+gruGroup)]
			g.direction = job % 2
			clear(g.state.Data[:len(g.members)*size])
			walk(g)
		}
	})
}

// longestFirst orders the sequences with a counting sort.
func (s *stream) longestFirst(seqs kernels.Sequences) []int32 {
	s.count = s.count[:0]
	for i := range seqs.Len() {
		from, to := seqs.Span(i)
		for len(s.count) <= to-from {
			s.count = append(s.count, 0)
		}
		s.count[to-from]++
	}
	longer := int32(0)
	for length, n := range slices.Backward(s.count) {
		s.count[length] = longer
		longer += n
	}
	s.order = slices.Grow(s.order[:0], seqs.Len())[:seqs.Len()]
	for i := range seqs.Len() {
		from, to := seqs.Span(i)
		s.order[s.count[to-from]] = int32(i)
		s.count[to-from]++
	}
	return s.order
}
