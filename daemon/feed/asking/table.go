package asking

import (
	"context"
	"slices"
	"time"

	"labeltide/learn"
	"labeltide/learn/text"
)

// HoldTime is how long a text stays with a labeller who is not heard from.
const HoldTime = 2 * time.Minute

// These keep a table within about 100 kB.
const mostHolds, mostSkips = 1000, 1000

// A Board keeps the table of who has which text, where all the daemons of a feed can reach it.
type Board interface {
	// Update replaces the value, which is empty at first. It calls change again if another daemon has come in between.
	Update(ctx context.Context, change func(old []byte) ([]byte, error)) error
}

// ownBoard is that of a feed that runs on one daemon. Its Desk's lock guards it.
type ownBoard struct{ value []byte }

func (b *ownBoard) Update(_ context.Context, change func([]byte) ([]byte, error)) error {
	value, err := change(b.value)
	if err == nil {
		b.value = value
	}
	return err
}

// A table has only hashes, so that there is nothing in it to forget.
type table struct {
	Holds []hold `cbor:"Holds,omitempty"`
	Skips []skip `cbor:"Skips,omitempty"` // the newest last
}

// A hold gives a text to a labeller.
type hold struct {
	_        struct{} `cbor:",toarray"`
	Labeller uint64   `cbor:"Labeller"`
	Text     uint64   `cbor:"Text"`
	ID       uint64   `cbor:"ID"`
	Sequence uint64   `cbor:"Sequence"` // of the ask, or notInStream
	Written  int64    `cbor:"Written"`  // the own time of a record whose ask is not
	Until    int64    `cbor:"Until"`    // in Unix seconds
}

// notInStream marks the hold on an ask that was drawn from stored results.
const notInStream = 0

// A skip keeps a record from one labeller. Another may know its label.
type skip struct {
	_        struct{} `cbor:",toarray"`
	Labeller uint64   `cbor:"Labeller"`
	ID       uint64   `cbor:"ID"`
}

const tablePart = "claims"

// decodeTable starts afresh from a value that it cannot read. That costs some texts that are labelled twice.
func decodeTable(value []byte, now time.Time) *table {
	t := &table{}
	if learn.Decode(map[string][]byte{tablePart: value}, tablePart, t) != nil {
		return &table{}
	}
	t.Holds = slices.DeleteFunc(t.Holds, func(h hold) bool { return h.Until <= now.Unix() })
	return t
}

func (t *table) encode() ([]byte, error) {
	parts := map[string][]byte{}
	err := learn.Encode(parts, tablePart, t)
	return parts[tablePart], err
}

// skip gives back a labeller's records for good.
func (t *table) skip(labeller uint64, ids []string) {
	for _, id := range ids {
		s := skip{Labeller: labeller, ID: text.Key(id)}
		t.Holds = slices.DeleteFunc(t.Holds, func(h hold) bool { return h.Labeller == s.Labeller && h.ID == s.ID })
		if !slices.Contains(t.Skips, s) {
			t.Skips = append(t.Skips, s)
		}
		t.Skips = t.Skips[max(0, len(t.Skips)-mostSkips):]
	}
}

// isFree reports whether a hold could be added. A drawn record waits only for itself, and not for others with its text: that would
// keep the frequent texts out of the sample.
func (t *table) isFree(wanted hold, isDrawn bool) bool {
	isHeld := slices.ContainsFunc(t.Holds, func(h hold) bool { return h.Text == wanted.Text && (!isDrawn || h.ID == wanted.ID) })
	return !isHeld && len(t.Holds) < mostHolds && !slices.Contains(t.Skips, skip{Labeller: wanted.Labeller, ID: wanted.ID})
}
