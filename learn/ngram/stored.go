package ngram

import (
	"errors"
	"fmt"
	"slices"

	"labeltide/learn"
)

// The parts of a checkpoint that hold counts.
const (
	CountsPart         = "counts"
	talliesPart        = "counts-tallies"
	weightsPart        = "counts-weights"
	trustedPart        = "trusted"
	trustedTalliesPart = "trusted-tallies"
)

// storedCounts are counts in a checkpoint.
type storedCounts struct {
	Counts
	// Apart says that the tables are parts of their own. Those are stored as they lie in memory, so that a checkpoint needs no
	// copy of them. Format 1 has them here, with the tallies in float32, and the trusted counts in the same way.
	Apart bool `cbor:"Apart,omitempty"`
}

// Save adds the counts to a checkpoint's parts.
func (c *Counts) Save(parts map[string]any) {
	parts[talliesPart] = learn.ChangingTable(c.Tallies)
	parts[weightsPart] = learn.Weights(nil)
	if len(c.Mix) == 0 {
		parts[weightsPart] = learn.Weights(c.Share().Weights)
	}
	parts[trustedPart] = &c.trusted
	parts[trustedTalliesPart] = learn.ChangingTable(c.trusted.Tallies)
	stored := &storedCounts{Counts: *c, Apart: true}
	stored.Tallies = nil
	stored.Weights = nil
	parts[CountsPart] = stored
}

// LoadCounts takes them back.
func LoadCounts(decode learn.Decoder) (*Counts, error) {
	var stored storedCounts
	if err := decode(CountsPart, &stored); err != nil {
		return nil, err
	}
	c := &stored.Counts
	if !stored.Apart {
		return c, c.upgrade(decode)
	}
	err := errors.Join(
		decode(talliesPart, (*learn.Weights)(&c.Tallies)),
		decode(weightsPart, (*learn.Weights)(&c.Weights)),
		decode(trustedPart, &c.trusted),
		decode(trustedTalliesPart, (*learn.Weights)(&c.trusted.Tallies)),
	)
	if err != nil {
		return nil, err
	}
	if !c.talliesFit() {
		return nil, fmt.Errorf("the stored tallies do not fit %d classes", c.Space.Classes)
	}
	c.trusted.has = newRowSet(c.Space.rows())
	c.trusted.has.add(c.trusted.Rows...)
	if len(c.Mix) > 0 {
		c.makeWeights(c.Mix)
	}
	return c, nil
}

func (c *Counts) talliesFit() bool {
	k := c.Space.Classes
	isOutside := func(row uint32) bool { return int(row) >= c.Space.rows() }
	switch t := &c.trusted; {
	case len(t.Tallies) != len(t.Rows)*k || slices.ContainsFunc(t.Rows, isOutside):
		return false
	case c.Packed != nil:
		return c.Packed.Width == k && len(c.Mix) == 0
	case c.Unit == 0:
		return len(c.Tallies) == 0 && len(c.Mix) == 0
	}
	return len(c.Tallies) == c.Index.places(c.Space)*k && (len(c.Mix) == 0 || len(c.Mix) == k)
}

// upgrade completes counts of format 1.
func (c *Counts) upgrade(decode learn.Decoder) error {
	var earlier Counts
	if err := decode(trustedPart, &earlier); err != nil {
		return err
	}
	for _, counts := range []*Counts{c, &earlier} {
		if len(counts.Tallies) > 0 {
			counts.Tallies = packTallies(counts.Tallies, c.Space.Classes)
			counts.Unit = 1
		}
	}
	c.trustOther(&earlier)
	return nil
}
