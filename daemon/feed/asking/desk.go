package asking

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/jetstream"
	"labeltide/learn/text"
	"labeltide/state"
)

// Options are what a Desk works with.
type Options struct {
	Config  *config.Feed
	Store   *state.Feed
	Streams *streams.Streams
	// Draw returns stored results at random, from a span of their own time.
	Draw func(ctx context.Context, from, to time.Time, n int) ([]wire.Result, error)
	// Erasures counts the times that texts have been removed from the stored results.
	Erasures func() uint64
	// SharedBoard returns nil for a feed that runs on one daemon.
	SharedBoard func() Board
	Now         func() time.Time
}

// A Desk hands out a feed's asks. It is safe for concurrent use.
type Desk struct {
	options Options

	mu    sync.Mutex
	own   ownBoard
	drawn pile
}

// NewDesk returns one at which nobody holds a text.
func NewDesk(options Options) *Desk { return &Desk{options: options} }

// furthest is how many messages of the ask stream one request reads.
const furthest = 2000

// Page returns the newest asks that still need a label, or those before a page's end, whoever holds them.
func (d *Desk) Page(ctx context.Context, before string) (wire.Asks, error) {
	const most = 20
	page := wire.Asks{Asks: []wire.Ask{}}
	set, err := d.options.Streams.Attached()
	if err != nil {
		return page, err
	}
	end, err := set.Ask.End(ctx)
	if err != nil {
		return page, err
	}
	if sequence, err := strconv.ParseUint(before, 10, 64); err == nil {
		end.Sequence = min(end.Sequence, max(1, sequence)-1)
	}
	at := end.Sequence
	for ; at > 0 && end.Sequence-at < furthest && len(page.Asks) < most; at-- {
		ask, isOpen, err := d.openAsk(ctx, set.Ask, at)
		if err != nil {
			return page, err
		}
		if isOpen {
			page.Asks = append(page.Asks, ask)
		}
	}
	page.Before = at + 1
	return page, nil
}

// openAsk reads an ask, which is open if it is still in the stream and needs a label.
func (d *Desk) openAsk(ctx context.Context, stream *jetstream.Stream, sequence uint64) (ask wire.Ask, isOpen bool, err error) {
	m, err := stream.Next(ctx, sequence)
	if m == nil || m.Sequence != sequence || json.Unmarshal(m.Data, &ask) != nil {
		return ask, false, err
	}
	if ask.Likeliest == nil { // An earlier version wrote it.
		ask.Likeliest = []wire.Score{{Label: ask.Guess, Score: ask.Confidence}}
	}
	answered, err := isAnswered(d.options.Store, &ask)
	return ask, !answered, err
}

// mostClaimed is the most texts that one claim gets.
const mostClaimed = 100

func checkClaim(c *wire.Claim) error {
	switch {
	case c.Labeller == "":
		return errors.New(`name the "labeller", by any name that stays the same`)
	case c.Count < 0 || c.Count > mostClaimed:
		return fmt.Errorf(`"count" must be from 0 to %d`, mostClaimed)
	case len(c.Skip) > mostSkips:
		return fmt.Errorf(`"skip" takes up to %d ids`, mostSkips)
	case !c.To.IsZero() && !c.From.Before(c.To):
		return errors.New(`"from" must be before "to"`)
	}
	return nil
}

// Claim renews a labeller's texts and returns further ones. With a count of 0 it returns those that the labeller holds.
func (d *Desk) Claim(ctx context.Context, c wire.Claim) (wire.Asks, error) {
	if err := checkClaim(&c); err != nil {
		return wire.Asks{}, err
	}
	set, err := d.options.Streams.Attached()
	if err != nil {
		return wire.Asks{}, err
	}
	erasures := d.options.Erasures()
	var drawn []wire.Result
	if c.Sample && c.Count > 0 {
		const spare = 20 // for those that are empty, held, or in the sample already
		if drawn, err = d.options.Draw(ctx, c.From, c.To, 2*c.Count+spare); err != nil {
			return wire.Asks{}, wire.Unavailable(err)
		}
		rand.Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] }) // Only the first are taken.
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.drawn.tidy(d.options.Now().Add(-min(time.Hour, d.options.Config.KeepTexts.Duration/16)), erasures)
	board := d.options.SharedBoard()
	if board == nil {
		board = &d.own
	}
	var v *visit
	err = board.Update(ctx, func(old []byte) ([]byte, error) {
		now := d.options.Now()
		v = &visit{desk: d, set: set, claim: &c, table: decodeTable(old, now), until: now.Add(HoldTime).Unix(), handed: []wire.Ask{}}
		if err := v.serve(ctx, drawn); err != nil {
			return nil, err
		}
		return v.table.encode()
	})
	if err != nil {
		return wire.Asks{}, wire.Unavailable(err)
	}
	return wire.Asks{Asks: v.handed}, nil
}

// A visit is one try at a claim.
type visit struct {
	desk   *Desk
	set    *streams.Set
	claim  *wire.Claim
	table  *table
	until  int64
	handed []wire.Ask
}

func (v *visit) labeller() uint64 { return text.Key(v.claim.Labeller) }

func (v *visit) wantsMore() bool { return len(v.handed) < v.claim.Count }

func (v *visit) serve(ctx context.Context, drawn []wire.Result) error {
	v.table.skip(v.labeller(), v.claim.Skip)
	if err := v.renew(ctx); err != nil {
		return err
	}
	if err := v.takeLeft(); err != nil {
		return err
	}
	if len(drawn) > 0 {
		return v.takeDrawn(drawn)
	}
	return v.takeWaiting(ctx)
}

// renew also lets go of the texts that have been labelled, or forgotten.
func (v *visit) renew(ctx context.Context) error {
	var kept []hold
	for _, h := range v.table.Holds {
		if h.Labeller != v.labeller() {
			kept = append(kept, h)
			continue
		}
		ask, isOpen, err := v.heldAsk(ctx, h)
		if err != nil {
			return err
		}
		if !isOpen {
			continue
		}
		h.Until = v.until
		kept = append(kept, h)
		if v.claim.Count == 0 {
			v.handed = append(v.handed, ask)
		}
	}
	v.table.Holds = kept
	return nil
}

// heldAsk is open if it is still there and needs a label.
func (v *visit) heldAsk(ctx context.Context, h hold) (ask wire.Ask, isOpen bool, err error) {
	if h.Sequence != notInStream {
		return v.desk.openAsk(ctx, v.set.Ask, h.Sequence)
	}
	isHeld := func(d drawnAsk) bool { return text.Key(d.ID) == h.ID && v.holdOn(&d.Ask).Text == h.Text }
	pile := &v.desk.drawn
	if !slices.ContainsFunc(pile.asks, isHeld) { // Another daemon has drawn it.
		if err := v.findAgain(ctx, h); err != nil {
			return ask, false, err
		}
	}
	i := slices.IndexFunc(pile.asks, isHeld)
	if i < 0 {
		return ask, false, nil
	}
	answered, err := isAnswered(v.desk.options.Store, &pile.asks[i].Ask)
	return pile.asks[i].Ask, !answered, err
}

// findAgain adds the stored result of a hold to the pile, unless it has gone.
func (v *visit) findAgain(ctx context.Context, h hold) error {
	const mostOfOneTime = 20_000
	options := &v.desk.options
	ofItsTime, err := options.Draw(ctx, time.Unix(0, h.Written), time.Unix(0, h.Written+1), mostOfOneTime)
	for i := range ofItsTime {
		if text.Key(ofItsTime[i].ID) == h.ID {
			v.desk.drawn.add(new(drawnFromStore(&ofItsTime[i], options.Config.MultiLabel)), options.Now())
		}
	}
	return err
}

func (v *visit) holdOn(ask *wire.Ask) hold {
	id := state.IdentifyText(ask.Text, ask.Target)
	return hold{Labeller: v.labeller(), Text: binary.BigEndian.Uint64(id[:]), ID: text.Key(ask.ID), Until: v.until}
}

func (v *visit) isFree(ask *wire.Ask) bool { return v.table.isFree(v.holdOn(ask), ask.Sample != nil) }

func (v *visit) hand(ask *wire.Ask, sequence uint64) {
	h := v.holdOn(ask)
	h.Sequence = sequence
	if sequence == notInStream {
		h.Written = ask.Sample.Time.UnixNano()
	}
	v.table.Holds = append(v.table.Holds, h)
	v.handed = append(v.handed, *ask)
}

// takeWaiting hands out asks from the stream, the newest first.
func (v *visit) takeWaiting(ctx context.Context) error {
	end, err := v.set.Ask.End(ctx)
	if err != nil {
		return err
	}
	for at := end.Sequence; at > 0 && end.Sequence-at < furthest && v.wantsMore(); at-- {
		ask, isOpen, err := v.desk.openAsk(ctx, v.set.Ask, at)
		if err != nil {
			return err
		}
		if isOpen && v.suits(&ask) && v.isFree(&ask) {
			v.hand(&ask, at)
		}
	}
	return nil
}

func (v *visit) suits(ask *wire.Ask) bool {
	c := v.claim
	if !c.Sample {
		return true
	}
	return ask.Sample != nil && wire.Span{From: c.From, To: c.To}.Has(ask.Sample.Time)
}

// takeLeft hands out the drawn asks that another labeller has left, so that hard texts do not drop out of the sample.
func (v *visit) takeLeft() error {
	for i := range v.desk.drawn.asks {
		if ask := &v.desk.drawn.asks[i].Ask; v.suits(ask) {
			if _, err := v.offer(ask); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeDrawn makes asks of stored results.
func (v *visit) takeDrawn(drawn []wire.Result) error {
	options := &v.desk.options
	for i := range drawn {
		if isEmpty := len(drawn[i].Scores) == 0; isEmpty {
			continue
		}
		ask := drawnFromStore(&drawn[i], options.Config.MultiLabel)
		isTaken, err := v.offer(&ask)
		if err != nil {
			return err
		} else if isTaken {
			v.desk.drawn.add(&ask, options.Now())
		}
	}
	return nil
}

// offer hands out a drawn ask, if more are wanted and it is free and needs a label.
func (v *visit) offer(ask *wire.Ask) (isTaken bool, err error) {
	if !v.wantsMore() || !v.isFree(ask) {
		return false, nil
	}
	answered, err := isAnswered(v.desk.options.Store, ask)
	if err != nil || answered {
		return false, err
	}
	v.hand(ask, notInStream)
	return true, nil
}
