package ngram

import (
	"errors"
	"fmt"

	"labeltide/learn"
)

// storedCounts are counts in a checkpoint.
type storedCounts struct {
	Counts
	// Apart says that the two tables are parts of their own. Those are stored as they lie in memory, so that a checkpoint needs no
	// copy of them. Format 1 has them here, with the tallies in float32.
	Apart bool `cbor:"Apart,omitempty"`
}

const talliesSuffix, weightsSuffix = "-tallies", "-weights"

// Save adds the counts to a checkpoint's parts, under a name. Later learning leaves those alone.
func (c *Counts) Save(parts map[string]any, name string) {
	saved := c.Clone()
	parts[name+talliesSuffix] = learn.Weights(saved.Tallies)
	parts[name+weightsSuffix] = learn.Weights(saved.Weights)
	saved.Tallies = nil
	saved.Weights = nil
	parts[name] = &storedCounts{Counts: *saved, Apart: true}
}

// Load takes them back.
func (c *Counts) Load(decode learn.Decoder, name string) error {
	var stored storedCounts
	err := decode(name, &stored)
	*c = stored.Counts
	if err != nil {
		return err
	}
	if stored.Apart {
		err = errors.Join(
			decode(name+talliesSuffix, (*learn.Weights)(&c.Tallies)),
			decode(name+weightsSuffix, (*learn.Weights)(&c.Weights)),
		)
	} else if len(c.Tallies) > 0 {
		c.Tallies = packTallies(c.Tallies, c.Space.Classes)
	}
	if err == nil && !c.talliesFit() {
		return fmt.Errorf("the tallies in %s do not fit its %d classes", name, c.Space.Classes)
	}
	return err
}

func (c *Counts) talliesFit() bool {
	if c.Packed != nil {
		return c.Packed.Width == c.Space.Classes
	}
	return len(c.Tallies) == 0 || len(c.Tallies) == c.Index.places(c.Space)*c.Space.Classes
}
