package feed

import (
	"context"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/asking"
	"labeltide/daemon/feed/quality"
	"labeltide/ingest/record"
)

// What a feed asks about, and what the answers say of it.

// A Sharer is a Delivery whose feed has other daemons, which must know who holds which ask.
type Sharer interface {
	Board() asking.Board
}

func (f *Feed) startMeasuring(heldOut []record.Record) {
	p := &f.parts
	f.desk = asking.NewDesk(asking.Options{
		Config: p.Config, Store: p.Store, Streams: p.Streams, Draw: f.Draw, Erasures: p.Lookback.Erasures,
		SharedBoard: f.sharedBoard, Now: time.Now,
	})
	f.gauge = quality.New(quality.Options{Feed: f, Link: p.Link, Store: p.Store, HeldOut: heldOut})
}

func (f *Feed) sharedBoard() asking.Board {
	if delivery := f.delivery.Load(); delivery != nil {
		if sharer, is := (*delivery).(Sharer); is {
			return sharer.Board()
		}
	}
	return nil
}

// Asks returns the newest texts that need a true label, or those before a page's end.
func (f *Feed) Asks(ctx context.Context, before string) (wire.Asks, error) {
	return f.desk.Page(ctx, before)
}

// Claim hands texts to one labeller.
func (f *Feed) Claim(ctx context.Context, c wire.Claim) (wire.Asks, error) {
	return f.desk.Claim(ctx, c)
}

// Quality says how right the feed was in a span of the records' own time. A zero time leaves that end open.
func (f *Feed) Quality(ctx context.Context, from, to time.Time) (wire.Quality, error) {
	return f.gauge.Quality(ctx, from, to)
}
