package state

import (
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// A Feed is one feed's part of the store.
type Feed struct {
	store *Store
	name  []byte
}

// Feed returns a feed's part of the store.
func (s *Store) Feed(name string) *Feed { return &Feed{s, []byte(name)} }

func (f *Feed) view(do func(*bolt.Tx) error) error {
	f.store.scrubbing.RLock()
	defer f.store.scrubbing.RUnlock()
	return Guarded(func() error {
		return f.store.db.View(func(tx *bolt.Tx) error {
			defer release(tx)
			return do(tx)
		})
	})
}

// update makes the feed's buckets if they are missing.
func (f *Feed) update(do func(*bolt.Tx) error) error {
	f.store.scrubbing.RLock()
	defer f.store.scrubbing.RUnlock()
	err := Guarded(func() error {
		return f.store.db.Update(func(tx *bolt.Tx) error {
			defer release(tx)
			if err := f.makeBuckets(tx); err != nil {
				return err
			}
			return do(tx)
		})
	})
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		f.store.overflowed.Store(time.Now().UnixNano())
	}
	return err
}

func (f *Feed) makeBuckets(tx *bolt.Tx) error {
	feed, err := tx.Bucket(feedsBucket).CreateBucketIfNotExists(f.name)
	for _, name := range [][]byte{manifestsBucket, chunksBucket, labelsBucket, notesBucket} {
		if err == nil {
			_, err = feed.CreateBucketIfNotExists(name)
		}
	}
	return err
}

// bucket returns nil if the feed has stored nothing.
func (f *Feed) bucket(tx *bolt.Tx, name []byte) *bolt.Bucket {
	if feed := tx.Bucket(feedsBucket).Bucket(f.name); feed != nil {
		return feed.Bucket(name)
	}
	return nil
}

func (f *Feed) each(tx *bolt.Tx, name []byte, do func(key, value []byte) error) error {
	bucket := f.bucket(tx, name)
	if bucket == nil {
		return nil
	}
	// Reading a key alone maps the pages around it too, so a walk past every checkpoint would map the whole file.
	const mostMapped = 2 << 20
	passed := 0
	return bucket.ForEach(func(key, value []byte) error {
		if passed += len(value); passed > mostMapped {
			release(tx)
			passed = 0
		}
		return do(key, value)
	})
}

// A Change is a write that can be made together with others, all or none.
type Change func(*bolt.Tx) error

// Apply makes changes.
func (f *Feed) Apply(changes ...Change) error {
	return f.update(func(tx *bolt.Tx) error {
		for _, change := range changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Feeds lists the feeds that have stored anything.
func (s *Store) Feeds() (names []string, err error) {
	err = s.Feed("").view(func(tx *bolt.Tx) error {
		return tx.Bucket(feedsBucket).ForEachBucket(func(name []byte) error {
			names = append(names, string(name))
			return nil
		})
	})
	return names, err
}

// Remove deletes all that the feed has stored, and overwrites the room that it took.
func (f *Feed) Remove() error {
	if err := f.Apply(f.deleteAll); err != nil {
		return err
	}
	return f.Scrub()
}

// Clear is Remove, except that Feeds still lists the feed.
func (f *Feed) Clear() error {
	if err := f.Apply(f.deleteAll, f.makeBuckets); err != nil {
		return err
	}
	return f.Scrub()
}

func (f *Feed) deleteAll(tx *bolt.Tx) error {
	c, err := readCensus(tx)
	if err != nil {
		return err
	}
	delete(c, string(f.name))
	return errors.Join(put(tx.Bucket(metaBucket), censusKey, c), tx.Bucket(feedsBucket).DeleteBucket(f.name))
}

// TakeOver replaces all that the feed has stored by what another has, and leaves that one empty. The feed's own true labels
// stay beside the other's.
func (f *Feed) TakeOver(old *Feed) error {
	return f.update(func(tx *bolt.Tx) error {
		var own []Label
		if err := f.eachLabel(tx, func(l Label) { own = append(own, l) }); err != nil {
			return err
		}
		if err := f.moveBuckets(tx, old); err != nil {
			return err
		}
		c, err := readCensus(tx)
		if err != nil {
			return err
		}
		c[string(f.name)] = c[string(old.name)]
		delete(c, string(old.name))
		if err := put(tx.Bucket(metaBucket), censusKey, c); err != nil {
			return err
		}
		return f.adoptLabels(tx, own)
	})
}

func (f *Feed) moveBuckets(tx *bolt.Tx, old *Feed) error {
	feeds := tx.Bucket(feedsBucket)
	if err := feeds.DeleteBucket(f.name); err != nil {
		return err
	}
	to, err := feeds.CreateBucket(f.name)
	if err != nil {
		return err
	}
	from := feeds.Bucket(old.name)
	var names [][]byte
	err = from.ForEachBucket(func(name []byte) error {
		names = append(names, slices.Clone(name))
		return nil
	})
	for _, name := range names {
		err = errors.Join(err, from.MoveBucket(name, to))
	}
	return errors.Join(err, f.makeBuckets(tx))
}
