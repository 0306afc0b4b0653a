package ngram

import (
	"math"
	"slices"
	"sync"

	"labeltide/kernels"
)

// A stepCounter sums what one step observes, on just the rows that it touches.
type stepCounter struct {
	touched  rowSet
	rows     []uint32  // the same, in rising order
	index    Index     // of the same
	observed Table     // (places, classes) by that index
	shares   []float32 // of the classes in all that is observed
	bands    []band
}

// A band is a range of the rows, which one core counts. Each row still gets its texts in order, so the result does not depend on
// the number of bands.
type band struct {
	*stepCounter
	from, to uint32
	kept     trusted // what the guard's copy gains

	// Of the text that is being counted: its rows within the band, and where those lie in the step, in the anchor and in the
	// self-trained weights.
	within, places, anchorPlaces, selfPlaces []uint32
	scratch                                  []float32
}

// Feeds share these, since only as many are needed as take a step at once.
var stepCounters = sync.Pool{New: func() any { return new(stepCounter) }}

func (s *stepCounter) start(space Space, guesses []Guess) {
	s.touched = zeros(s.touched, space.rows()/rowsPerWord)
	s.shares = zeros(s.shares, space.Classes)
	total := float32(1e-9)
	for _, g := range guesses {
		s.touched.add(g.Rows[:g.Content]...)
		kernels.AddScaledShort(s.shares, float32(g.Content), g.Probs)
		total += float32(g.Content)
	}
	kernels.Scale(s.shares, 1/total)
	s.rows = s.rows[:0]
	s.touched.each(func(row uint32) { s.rows = append(s.rows, row) })
	s.index.set(s.touched)
	s.observed = zeros(s.observed, (1+len(s.rows))*space.Classes)
}

// cut makes bands for up to so many cores. They share no word of a rowSet.
func (s *stepCounter) cut(space Space, cores int) {
	const leastRows = 4096 // that are worth a core
	n := max(1, min(cores, len(s.rows)/leastRows))
	words := space.rows() / rowsPerWord
	s.bands = slices.Grow(s.bands[:0], n)[:n]
	for i := range s.bands {
		b := &s.bands[i]
		b.stepCounter = s
		b.from = uint32(words * i / n * rowsPerWord)
		b.to = uint32(words * (i + 1) / n * rowsPerWord)
	}
}

// pick returns those of some rows that are within the band.
func (s *band) pick(rows []uint32) []uint32 {
	if len(s.bands) == 1 {
		return rows
	}
	s.within = slices.Grow(s.within[:0], len(rows))[:len(rows)]
	within, from, width := s.within, s.from, s.to-s.from
	n := 0
	for _, row := range rows {
		within[n] = row
		if row-from < width { // It compiles to no branch.
			n++
		}
	}
	return within[:n]
}

// zeros returns so many, in the memory of earlier ones.
func zeros[S ~[]E, E any](earlier S, n int) S {
	s := slices.Grow(earlier[:0], n)[:n]
	clear(s)
	return s
}

// isBroken reports whether some count is not a number.
func (s *stepCounter) isBroken() bool {
	return math.IsNaN(float64(kernels.Dot(s.observed, s.observed)))
}

func (s *band) count(g *Guess, anchor, self *Indexed) {
	k := len(g.Probs)
	rows := s.pick(g.Rows[:g.Content])
	s.anchorPlaces = anchor.Index.placesOf(s.anchorPlaces, rows)
	s.selfPlaces = self.Index.placesOf(s.selfPlaces, rows)
	kernels.Prefetch(anchor.Weights, s.anchorPlaces, k-1)
	kernels.Prefetch(self.Weights, s.selfPlaces, k-1)
	s.places = s.index.placesOf(s.places, rows)
	if k == 2 {
		s.countTwo(g, anchor.Weights, self.Weights)
	} else {
		s.countMany(g, anchor.Weights, self.Weights)
	}
}

func (s *band) countMany(g *Guess, anchor, self Table) {
	k := len(g.Probs)
	byAnchor := -g.ByAnchor * g.Scale()
	bySelf := -g.BySelf * g.Scale()
	s.scratch = slices.Grow(s.scratch[:0], k)
	rest := s.scratch[:k] // what the rest of the text says
	for i, place := range s.places {
		theirs := anchor.row(s.anchorPlaces[i], k-1)
		ours := self.row(s.selfPlaces[i], k-1)
		sum := g.Probs[0]
		rest[0] = sum
		for j, p := range g.Probs[1:] {
			over, under := exp(byAnchor*theirs[j] + bySelf*ours[j])
			rest[j+1] = p * over / under
			sum += rest[j+1]
		}
		kernels.AddScaledShort(s.observed.row(place, k), 1/sum, rest)
	}
}

// countTwo is countMany for two classes. It reads, computes and writes in separate loops, which lets many cache misses overlap.
func (s *band) countTwo(g *Guess, anchor, self Table) {
	byAnchor := -g.ByAnchor * g.Scale()
	bySelf := -g.BySelf * g.Scale()
	s.scratch = slices.Grow(s.scratch[:0], len(s.places))
	seconds := s.scratch[:len(s.places)]
	for i := range seconds {
		seconds[i] = byAnchor*anchor[s.anchorPlaces[i]] + bySelf*self[s.selfPlaces[i]]
	}
	first := g.Probs[0]
	second := g.Probs[1]
	for i, x := range seconds {
		over, under := exp(x)
		seconds[i] = second * over / (first*under + second*over)
	}
	observed := s.observed
	for i, place := range s.places {
		counts := (*[2]float32)(observed[2*place:])
		counts[0] += 1 - seconds[i]
		counts[1] += seconds[i]
	}
}

// exp returns a fraction that is close to the exponential near zero, and grows more gently beyond.
func exp(x float32) (over, under float32) {
	even := 2 + x*x/2 + abs(x)
	odd := x * (1 + abs(x)/2)
	return even + odd, even - odd
}
