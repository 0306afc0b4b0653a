package cluster

import (
	"sync"

	"labeltide/daemon/feed/handoff"
	"labeltide/ingest/jetstream"
)

// A ledger is what this daemon has answered and the model that it serves has not learned yet.
type ledger struct {
	mu      sync.Mutex
	weights map[jetstream.Cursor]int
	weight  int // their sum
	learned jetstream.Cursor
	own     map[jetstream.Cursor]*handoff.Served // while it is the learner, to save predicting them again
}

func (g *ledger) add(m handoff.Served, isLearner bool, lead int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.weight >= 2*lead || m.Time <= g.learned.Time {
		return
	}
	if g.weights == nil {
		g.weights = map[jetstream.Cursor]int{}
		g.own = map[jetstream.Cursor]*handoff.Served{}
	}
	weight := max(1, m.Weight)
	g.weight += weight - g.weights[m.Cursor]
	g.weights[m.Cursor] = weight
	if isLearner {
		g.own[m.Cursor] = &m
	}
}

// ahead drops what lies before a cursor, and weighs the rest.
func (g *ledger) ahead(of jetstream.Cursor) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if of == g.learned {
		return g.weight
	}
	g.learned = of
	for cursor, weight := range g.weights {
		if cursor.Time <= of.Time {
			g.weight -= weight
			delete(g.weights, cursor)
			delete(g.own, cursor)
		}
	}
	return g.weight
}

// take returns nil unless this daemon has answered the message.
func (g *ledger) take(cursor jetstream.Cursor) *handoff.Served {
	g.mu.Lock()
	defer g.mu.Unlock()
	m := g.own[cursor]
	delete(g.own, cursor)
	return m
}
