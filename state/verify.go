package state

import (
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// A census says what each feed has. Checksums cannot tell that an entry has vanished, as it does if a name or a count in
// one of bbolt's own pages is damaged.
type census map[string]holding

type holding struct {
	Labels       int  `cbor:"Labels"`
	Checkpointed bool `cbor:"Checkpointed"`
}

func readCensus(tx *bolt.Tx) (c census, err error) {
	return c, decode(censusKey, tx.Bucket(metaBucket).Get(censusKey), &c)
}

func (f *Feed) amendCensus(tx *bolt.Tx, amend func(*holding)) error {
	c, err := readCensus(tx)
	if err != nil {
		return err
	}
	h := c[string(f.name)]
	amend(&h)
	c[string(f.name)] = h
	return put(tx.Bucket(metaBucket), censusKey, c)
}

// verify checks the format and every label. Checkpoints are checked when they are read.
func (s *Store) verify(tx *bolt.Tx) error {
	if tx.Bucket(metaBucket) == nil {
		return fmt.Errorf("%w (part of it is missing)", ErrDamaged)
	}
	if err := decode(formatKey, tx.Bucket(metaBucket).Get(formatKey), &s.format); err != nil {
		return err
	}
	if s.format < 1 || s.format > Format {
		return fmt.Errorf("%s has format %d, and this labeltide reads up to format %d: upgrade labeltide", s.db.Path(), s.format, Format)
	}
	c, err := readCensus(tx)
	for name, want := range c {
		f := s.Feed(name)
		var got holding
		err = errors.Join(err, f.eachLabel(tx, func(Label) { got.Labels++ }), f.each(tx, manifestsBucket, func(_, _ []byte) error {
			got.Checkpointed = true
			return nil
		}))
		if got != want && err == nil {
			err = fmt.Errorf("%w (feed %s has lost labels or checkpoints)", ErrDamaged, name)
		}
	}
	return err
}
