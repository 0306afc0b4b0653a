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
	Labels       int
	Checkpointed bool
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

// verify checks the format, the structure and every label. Checkpoints are checked when they are read.
func (s *Store) verify(tx *bolt.Tx, fileSize int64) error {
	if tx.Size() > fileSize || tx.Bucket(metaBucket) == nil {
		return fmt.Errorf("%w (part of it is missing)", ErrDamaged)
	}
	var format int
	if err := decode(formatKey, tx.Bucket(metaBucket).Get(formatKey), &format); err != nil {
		return err
	}
	if format != Format {
		return fmt.Errorf("%s has format %d, and this labeltide reads format %d: upgrade labeltide", s.db.Path(), format, Format)
	}
	if err := checkPages(tx); err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	c, err := readCensus(tx)
	for name, want := range c {
		f, got := s.Feed(name), holding{}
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
