package ngram

import (
	"slices"
	"sync"

	"labeltide/kernels"
)

// A stepCounter sums what one step observes, on just the rows that it touches.
type stepCounter struct {
	index    *Index
	observed Table // (places, classes) by that index

	// Of the text that is being counted: where its rows lie here, in the anchor and in the self-trained weights.
	places, anchorPlaces, selfPlaces []uint32
	scratch                          []float32
}

// Feeds share these, since only as many are needed as take a step at once.
var stepCounters = sync.Pool{New: func() any { return new(stepCounter) }}

func (s *stepCounter) start(touched rowSet, classes int) {
	s.index = indexOf(touched)
	size := (1 + s.index.held) * classes
	s.observed = slices.Grow(s.observed[:0], size)[:size]
	clear(s.observed)
}

func (s *stepCounter) count(g *Guess, anchor, self *Indexed) {
	k := len(g.Probs)
	rows := g.Rows[:g.Content]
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

func (s *stepCounter) countMany(g *Guess, anchor, self Table) {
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
func (s *stepCounter) countTwo(g *Guess, anchor, self Table) {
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
