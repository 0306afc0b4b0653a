package kernels

import "slices"

// gruGroup is the number of sequences that step together. It is a multiple of the product's tile, and small enough for
// their states and the weights to share the first-level cache.
const gruGroup = 24

func (s *cpuStream) BiGRU(y, tape, x, w, b Tensor, seqs Sequences) {
	size, rows := w.Rows/2, seqs.Rows()
	ys, xs := onHost(y.must(rows, 2*size)), onHost(x.must(rows, 6*size))
	ws, bs := onHost(w.must(2*size, 3*size)), onHost(b.must(2, 3*size))
	if !tape.IsZero() {
		tape.must(rows, GRUTape*size)
	}
	s.eachGroup(seqs, size, func(g *gruWalk) {
		w, b := ws.rowRange(g.direction*size, (g.direction+1)*size), bs.rowRange(g.direction, g.direction+1).repeated()
		y, x, tape := g.half(ys), g.half(xs), g.half(onHost(tape))
		for t := range g.longest() {
			rows := g.at(t)
			h, hw := g.state.rowRange(0, len(rows)), g.projected.rowRange(0, len(rows))
			if t == 0 { // the state is zero
				s.product(hw, b, h.colRange(0, 0), w)
			} else {
				s.product(hw, b, h, w)
			}
			s.gates(h, hw, y, tape, x, rows)
		}
	})
}

func (s *cpuStream) BiGRUBackward(dx, dw, db, dy, tape, w Tensor, seqs Sequences) {
	size, rows := w.Rows/2, seqs.Rows()
	dxs, dys := onHost(dx.must(rows, 6*size)), onHost(dy.must(rows, 2*size))
	tapes, back := onHost(tape.must(rows, GRUTape*size)), [2]matrix{}
	for d := range back {
		back[d] = s.upright(onHost(w.must(2*size, 3*size)).rowRange(d*size, (d+1)*size).transposed())
	}
	s.eachGroup(seqs, size, func(g *gruWalk) {
		dx, dy, tape := g.half(dxs), g.half(dys), g.half(tapes)
		for t := g.longest() - 1; t >= 0; t-- {
			rows := g.at(t)
			dh, dhw := g.state.rowRange(0, len(rows)), g.projected.rowRange(0, len(rows))
			s.gatesBackward(dh, dhw, dx, dy, tape, rows)
			if t > 0 {
				s.product(dh, dh, dhw, back[g.direction])
			}
		}
	})
	s.Zero(dw)
	s.Zero(db)
	dws, dbs := onHost(dw.must(2*size, 3*size)), onHost(db.must(2, 3*size))
	for d := range 2 {
		tape := tapes.colRange(d*tapeSlots*size, (d+1)*tapeSlots*size)
		s.addWeightGradients(dws.rowRange(d*size, (d+1)*size), dbs.rowRange(d, d+1),
			tape.colRange(0, 3*size), tape.colRange(4*size, 5*size))
	}
}

// A gruWalk is a group of sequences on its way through time, in one direction. The longest comes first, so the
// sequences that have not ended are always the first rows of the state.
type gruWalk struct {
	seqs             Sequences
	members          []int32
	direction        int
	state, projected matrix // (gruGroup, H), starting at zero, and (gruGroup, 3H)
	rows             [gruGroup]int32
}

func (g *gruWalk) longest() int {
	from, to := g.seqs.span(int(g.members[0]))
	return to - from
}

// at returns the row that each sequence is at after t steps, for those that last so long.
func (g *gruWalk) at(t int) []int32 {
	for i, member := range g.members {
		from, to := g.seqs.span(int(member))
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
func (g *gruWalk) half(m matrix) matrix {
	return m.colRange(g.direction*m.cols/2, (g.direction+1)*m.cols/2)
}

// eachGroup calls walk for each group of sequences of similar length, in each direction.
func (s *cpuStream) eachGroup(seqs Sequences, size int, walk func(*gruWalk)) {
	order := s.longestFirst(seqs)
	jobs := 2 * ((len(order) + gruGroup - 1) / gruGroup)
	walks := make([]gruWalk, min(jobs, s.parts(seqs.Rows()*size*size*8)))
	for i := range walks {
		walks[i] = gruWalk{
			seqs: seqs, state: onHost(s.Scratch(gruGroup, size)), projected: onHost(s.Scratch(gruGroup, 3*size)),
		}
	}
	Parallel(len(walks), func(part int) {
		g := &walks[part]
		for job := part; job < jobs; job += len(walks) {
			from := job / 2 * gruGroup
			g.members, g.direction = order[from:min(len(order), from+gruGroup)], job%2
			clear(g.state.data[:len(g.members)*size])
			walk(g)
		}
	})
}

// longestFirst orders the sequences with a counting sort.
func (s *cpuStream) longestFirst(seqs Sequences) []int32 {
	s.count = s.count[:0]
	for i := range seqs.Len() {
		from, to := seqs.span(i)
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
		from, to := seqs.span(i)
		s.order[s.count[to-from]] = int32(i)
		s.count[to-from]++
	}
	return s.order
}
