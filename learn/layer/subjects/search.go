package subjects

import (
	"math"
	"slices"
	"sort"

	"labeltide/kernels"
)

// A group is texts that are like each other.
type group struct {
	centre   []float32
	texts    []int // the nearest to it first
	among    int   // the newest texts, of which they are
	evidence float64
}

// A search looks through the texts that are held at one moment.
type search struct {
	*Layer
	firstRecent int
	mean        []float32
	scales      []float32 // by text: 1 over the length of its vector less the mean
	cosines     []float32 // by text: to the last centre
}

// A candidate is a place at which a group may lie.
type candidate struct {
	centre []float32
	texts  []int // the nearest to it first
}

// search returns the group around any of the newest texts that has the most evidence, or nil. The way from a text to its group
// goes by likeness alone. Were it to favour recent texts, it would find what it looks for in any stream.
func (l *Layer) search() (best *group) {
	p := &l.params
	texts := len(l.state.Texts)
	s := newSearch(l)
	var candidates []candidate
	for probe := max(0, texts-p.SearchEvery); probe < texts; probe += p.SearchEvery / p.Probes {
		candidates = append(candidates, candidate{centre: s.centreOf([]int{probe})})
	}
	s.findNearest(candidates, p.Neighbours)
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
		return max(count(c.texts, s.isNew), count(c.texts, s.isUnlike)) < p.LeastRecent
	})
	if len(candidates) == 0 {
		return nil
	}
	for range p.Shifts {
		for i, c := range candidates {
			candidates[i].centre = s.centreOf(c.texts[:min(len(c.texts), 2*p.Neighbours)])
		}
		s.findNearest(candidates, p.MostGroup)
	}
	for _, c := range candidates {
		if g := s.groupAt(c); g != nil && (best == nil || g.evidence > best.evidence) {
			best = g
		}
	}
	return best
}

func newSearch(l *Layer) *search {
	texts := len(l.state.Texts)
	s := &search{
		Layer: l, firstRecent: texts - min(l.params.Recent, texts/3),
		mean: make([]float32, dim), scales: make([]float32, texts), cosines: make([]float32, texts),
	}
	kernels.Combine(s.mean, slices.Repeat([]float32{1 / float32(texts)}, texts), l.vectors)
	kernels.Dots(s.scales, l.vectors, s.mean)
	meanSquare := kernels.Dot(s.mean, s.mean)
	for i, dot := range s.scales {
		s.scales[i] = float32(1 / math.Sqrt(max(1e-4, float64(1-2*dot+meanSquare))))
	}
	return s
}

// centreOf returns the direction in which some texts lie from the mean of all.
func (s *search) centreOf(texts []int) []float32 {
	centre := make([]float32, dim)
	for _, i := range texts {
		kernels.AddScaled(centre, s.scales[i], s.vectors[i*dim:])
		kernels.AddScaled(centre, -s.scales[i], s.mean)
	}
	setLength(centre, 1)
	return centre
}

// findNearest gives each candidate so many texts. One matrix product serves them all, so the vectors are read from memory only once.
func (s *search) findNearest(candidates []candidate, n int) {
	const lanes = 16 // A product is slow on the columns that do not fill a vector register.
	width := (len(candidates) + lanes - 1) / lanes * lanes
	centres := make([]float32, dim*width) // (dim, width)
	for column, c := range candidates {
		for row, value := range c.centre {
			centres[row*width+column] = value
		}
	}
	size := len(s.cosines) * width
	s.dots = slices.Grow(s.dots[:0], size)[:size]
	kernels.Multiply(s.dots, s.vectors, centres, dim)
	for column, c := range candidates {
		candidates[column].texts = s.nearest(c.centre, s.dots[column:], width, n)
	}
}

// nearest returns so many texts, the nearest to a centre first. Their dot products with it lie a stride apart.
func (s *search) nearest(centre, dots []float32, stride, n int) []int {
	offset := kernels.Dot(s.mean, centre)
	texts := make([]int, 0, n+1)
	least := float32(math.Inf(-1))
	for i, scale := range s.scales {
		cosine := (dots[i*stride] - offset) * scale
		s.cosines[i] = cosine
		if cosine <= least {
			continue
		}
		place := sort.Search(len(texts), func(at int) bool { return s.cosines[texts[at]] < cosine })
		texts = slices.Insert(texts, place, i)
		if len(texts) > n {
			texts = texts[:n]
			least = s.cosines[texts[n-1]]
		}
	}
	return texts
}

func (s *search) isNew(text int) bool {
	return text >= s.firstRecent && !s.state.Texts[text].IsReported
}

func (s *search) isUnlike(text int) bool {
	t := &s.state.Texts[text]
	return t.IsUnlike && !t.IsReported
}

func count(texts []int, is func(int) bool) (n int) {
	for _, text := range texts {
		if is(text) {
			n++
		}
	}
	return n
}

// groupAt returns a candidate's group, or nil if there is too little evidence for one.
func (s *search) groupAt(c candidate) *group {
	p := &s.params
	centre, texts := c.centre, c.texts
	wasReported := func(earlier []float32) bool { return kernels.Dot(earlier, centre) >= p.SameCosine }
	if slices.ContainsFunc(s.state.Reported, wasReported) {
		return nil
	}

	all := len(s.state.Texts)
	recent := all - s.firstRecent
	g := mostTelling(texts, s.isNew, float64(recent)/float64(all), p.LeastShare)
	if g.evidence >= p.Evidence && len(g.texts) >= p.LeastGroup {
		return &group{centre: centre, texts: g.texts, among: recent, evidence: g.evidence}
	}
	unlike := 0
	for i := range all {
		if s.state.Texts[i].IsUnlike {
			unlike++
		}
	}
	g = mostTelling(texts, s.isUnlike, float64(unlike)/float64(all+1), p.UnlikeShare)
	if g.evidence >= p.Evidence && len(g.texts) >= max(p.LeastUnlike, all/p.UnlikeOneIn) {
		return &group{centre: centre, texts: g.texts, among: all, evidence: g.evidence}
	}
	return nil
}

// mostTelling finds the first so many texts among which a mark is least likely to be so common by chance, given its share of all
// texts (Kulldorff's scan statistic). At least leastShare of them have it. The group has those that do.
func mostTelling(texts []int, isMarked func(int) bool, chance, leastShare float64) (best group) {
	var marked []int
	for i, text := range texts {
		if !isMarked(text) {
			continue
		}
		marked = append(marked, text)
		yes, no := float64(len(marked)), float64(i+1-len(marked))
		share := yes / (yes + no)
		evidence := yes * math.Log(share/chance)
		if no > 0 {
			evidence += no * math.Log((1-share)/(1-chance))
		}
		if share >= max(leastShare, chance) && evidence > best.evidence {
			best = group{texts: marked, evidence: evidence}
		}
	}
	return best
}
