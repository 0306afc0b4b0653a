package state

import (
	"errors"
	"os"

	bolt "go.etcd.io/bbolt"
)

// Drop deletes the checkpoints that match, but never the newest.
func (f *Feed) Drop(matches func(*Manifest) bool) error {
	return f.update(func(tx *bolt.Tx) (err error) {
		manifests, _ := f.manifests(tx) // Pruning drops a damaged one.
		for i := 1; i < len(manifests); i++ {
			if matches(&manifests[i]) {
				err = errors.Join(err, f.bucket(tx, manifestsBucket).Delete(manifestKey(manifests[i].ID)))
			}
		}
		return errors.Join(err, f.prune(tx))
	})
}

// Scrub overwrites the pages that bbolt has freed, where it leaves what was deleted.
func (f *Feed) Scrub() error {
	s := f.store
	s.scrubbing.Lock()
	defer s.scrubbing.Unlock()
	file, err := os.OpenFile(s.db.Path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	zeros := make([]byte, s.db.Info().PageSize)
	return Guarded(func() error {
		// bbolt falls back on the transaction before the last, so after this commit that has no need of those pages.
		if err := s.db.Update(func(*bolt.Tx) error { return nil }); err != nil {
			return err
		}
		return s.db.Update(func(tx *bolt.Tx) error {
			for id := 2; ; id++ {
				page, err := tx.Page(id)
				if page == nil {
					return errors.Join(err, file.Sync())
				} else if page.Type != "free" {
					continue
				}
				if _, err := file.WriteAt(zeros, int64(id*len(zeros))); err != nil {
					return err
				}
			}
		})
	})
}
