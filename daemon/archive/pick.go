package archive

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/results"
)

// A Pick asks for some of the results that meet a query: the latest, or any at random.
type Pick struct {
	Query wire.Query
	Count int
	// Before, if set, leaves out the results from a place on.
	Before *results.Place
	// Seed, unless it is 0, picks at random. Then PerLabel asks for Count of each label.
	Seed     uint64
	PerLabel bool
}

// A Hit is a result that was picked. Those of the highest Rank are, so the hits of several archives can be picked from again.
type Hit struct {
	Rank   results.Place
	Group  string // its label, if the pick is per label
	Result *wire.Result

	// Where it is, until Result has been read.
	block *namedBlock
	row   int
}

// Picked is the answer to a Pick.
type Picked struct {
	Hits    []Hit  // by falling rank
	Matches uint64 // of the query
	Before  uint64 // the matches that the pick was from
	Stored  uint64
}

// Join takes in what another archive has answered to the same pick.
func (p *Picked) Join(other *Picked, pick *Pick) {
	p.Matches += other.Matches
	p.Before += other.Before
	p.Stored += other.Stored
	best := newBest(pick.Count)
	for _, hit := range slices.Concat(p.Hits, other.Hits) {
		best.offer(hit)
	}
	p.Hits = best.all()
}

// Results returns those of the hits.
func (p *Picked) Results() []wire.Result {
	list := make([]wire.Result, len(p.Hits))
	for i, hit := range p.Hits {
		list[i] = *hit.Result
	}
	return list
}

// Pick goes through all the results in the query's span.
func (a *Archive) Pick(ctx context.Context, pick *Pick, rename Renamer) (*Picked, error) {
	p := &picker{pick: pick, scan: newScan(&pick.Query, rename), kept: newBest(pick.Count)}
	err := p.scan.run(ctx, a, p.takeFrom)
	return &Picked{Hits: p.kept.all(), Matches: p.matches, Before: p.before, Stored: p.scan.stored}, err
}

type picker struct {
	pick            *Pick
	scan            *scan
	kept            *best
	matches, before uint64
}

// takeFrom reads only those of a segment's matches that are among its best.
func (p *picker) takeFrom(matches iter.Seq2[*namedBlock, int]) {
	unread := newBest(p.pick.Count)
	for b, row := range matches {
		p.matches++
		hit := Hit{Rank: b.place(row), block: b, row: row}
		if p.pick.Before != nil && hit.Rank.Compare(*p.pick.Before) >= 0 {
			continue
		}
		p.before++
		if p.pick.Seed != 0 {
			hit.Rank = shuffled(hit.Rank, p.pick.Seed)
		}
		for _, hit.Group = range p.groupsOf(b, row) {
			if p.kept.wants(&hit) {
				unread.offer(hit)
			}
		}
	}
	for _, hit := range unread.all() {
		p.kept.offer(Hit{Rank: hit.Rank, Group: hit.Group, Result: hit.block.result(hit.row)})
	}
	p.kept.trim()
}

var oneGroup = []string{""}

func (p *picker) groupsOf(b *namedBlock, row int) []string {
	if p.pick.PerLabel {
		return p.scan.labelsOf(b, row)
	}
	return oneGroup
}

// shuffled returns a rank that is as good as random, and the same on any daemon.
func shuffled(place results.Place, seed uint64) results.Place {
	first := rand.NewPCG(seed^uint64(place.Stored), uint64(place.Index)).Uint64()
	place.Written = int64(rand.NewPCG(first, seed).Uint64())
	return place
}

// best keeps the hits of the highest ranks, so many of each group.
type best struct {
	count  int
	groups map[string]*group
}

type group struct {
	hits  []Hit
	floor *results.Place // the lowest rank, once there have been enough
}

func newBest(count int) *best { return &best{count: count, groups: map[string]*group{}} }

func (b *best) wants(hit *Hit) bool {
	g := b.groups[hit.Group]
	return b.count > 0 && (g == nil || g.floor == nil || hit.Rank.Compare(*g.floor) > 0)
}

func (b *best) offer(hit Hit) {
	if !b.wants(&hit) {
		return
	}
	g := b.groups[hit.Group]
	if g == nil {
		g = &group{}
		b.groups[hit.Group] = g
	}
	g.hits = append(g.hits, hit)
	if len(g.hits) >= 2*b.count {
		g.trim(b.count)
	}
}

func (b *best) trim() {
	for _, g := range b.groups {
		g.trim(b.count)
	}
}

func (g *group) trim(count int) {
	slices.SortFunc(g.hits, byFallingRank)
	if len(g.hits) >= count {
		g.hits = slices.Delete(g.hits, count, len(g.hits))
		g.floor = new(g.hits[count-1].Rank)
	}
}

func (b *best) all() (hits []Hit) {
	b.trim()
	for _, g := range b.groups {
		hits = append(hits, g.hits...)
	}
	slices.SortFunc(hits, byFallingRank)
	return hits
}

func byFallingRank(a, b Hit) int { return b.Rank.Compare(a.Rank) }
