package lookback

import "labeltide/ingest/jetstream"

// A gate lets each message of a feed that is not shared through once. After a crash some are served again. Others were served,
// and lost here before a flush; those the learner reads again, beside the serving of later ones.
type gate struct {
	reread      jetstream.Cursor // the last that was stored before this run, or read again in it
	first, last jetstream.Cursor // that were served in this run
}

// isAfter goes by both, since a stream that is made anew starts its sequences again, and a clock may be set back.
func isAfter(m, other jetstream.Cursor) bool {
	return m.Sequence > other.Sequence || m.Time > other.Time
}

func (g *gate) hasServed() bool { return g.first != jetstream.Cursor{} }

func (g *gate) wants(m jetstream.Cursor, isReread bool) bool {
	switch {
	case !g.hasServed():
		return isAfter(m, g.reread)
	case isReread:
		return isAfter(m, g.reread) && isAfter(g.first, m)
	}
	return isAfter(m, g.last)
}

// pass returns the latest message that has been through.
func (g *gate) pass(m jetstream.Cursor, isReread bool) jetstream.Cursor {
	switch {
	case isReread && g.hasServed():
		g.reread = m
		return g.last
	case isReread:
		g.reread = m
	case g.hasServed():
		g.last = m
	default:
		g.first = m
		g.last = m
	}
	return m
}
