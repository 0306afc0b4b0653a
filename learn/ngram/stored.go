package ngram

import (
	"errors"

	"labeltide/learn"
)

// storedCounts are counts in a checkpoint.
type storedCounts struct {
	Counts
	// Apart says that the two tables are parts of their own. Those are stored as they lie in memory, so that a checkpoint needs no
	// copy of them. Format 1 has them here.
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
	if err != nil || !stored.Apart {
		return err
	}
	return errors.Join(
		decode(name+talliesSuffix, (*learn.Weights)(&c.Tallies)),
		decode(name+weightsSuffix, (*learn.Weights)(&c.Weights)),
	)
}
