package asking

import (
	"slices"
	"time"

	"labeltide/daemon/api/wire"
)

// A pile has the asks that were drawn from stored results, until they are labelled. They stay in memory: in the ask stream their
// texts, which are old already, would outlast keep_texts.
type pile struct {
	asks     []drawnAsk // oldest first
	erasures uint64     // of stored results, when it was last tidied
}

type drawnAsk struct {
	wire.Ask
	at time.Time
}

func (p *pile) add(ask *wire.Ask, now time.Time) {
	p.asks = slices.DeleteFunc(p.asks, func(d drawnAsk) bool { return d.ID == ask.ID && d.Text == ask.Text })
	p.asks = append(p.asks, drawnAsk{*ask, now})
	p.asks = slices.Delete(p.asks, 0, max(0, len(p.asks)-mostHolds))
}

// tidy drops the asks that were drawn before a time, and all of them if a text has been forgotten since it was last called.
func (p *pile) tidy(oldest time.Time, erasures uint64) {
	p.asks = slices.DeleteFunc(p.asks, func(d drawnAsk) bool { return d.at.Before(oldest) || erasures != p.erasures })
	p.erasures = erasures
}
