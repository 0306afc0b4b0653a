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

// search returns the group around any of the newest texts that has the most evidence, or nil.
func (l *Layer) search() (best *group) {
	p := &l.params
	texts := len(l.state.Texts)
	s := newSearch(l)
	for probe := max(0, texts-p.SearchEvery); probe < texts; probe += p.SearchEvery / p.Probes {
		if g := s.around(probe); g != nil && (best == nil || g.evidence > best.evidence) {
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

// nearest returns so many texts, the nearest to a centre first.
func (s *search) nearest(centre []float32, n int) []int {
	kernels.Dots(s.cosines, s.vectors, centre)
	offset := kernels.Dot(s.mean, centre)
	texts := make([]int, 0, n+1)
	least := float32(math.Inf(-1))
	for i, dot := range s.cosines {
		cosine := (dot - offset) * s.scales[i]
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

// around returns the group that a text leads to, or nil. The way there goes by likeness alone. Were it to favour recent texts,
// it would find what it looks for in any stream.
func (s *search) around(probe int) *group {
	p := &s.params
	centre := s.centreOf([]int{probe})
	texts := s.nearest(centre, p.Neighbours)
	if max(count(texts, s.isNew), count(texts, s.isUnlike)) < p.LeastRecent {
		return nil
	}
	for range p.Shifts {
		centre = s.centreOf(texts[:min(len(texts), 2*p.Neighbours)])
		texts = s.nearest(centre, p.MostGroup)
	}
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
