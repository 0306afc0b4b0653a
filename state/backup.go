package state

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Copy returns a compacted copy of the file as it is at one moment. It has no name, and goes when it is closed.
func (s *Store) Copy() (*os.File, error) {
	file, err := os.CreateTemp(s.lock.Name(), draftName+"*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	s.scrubbing.RLock()
	defer s.scrubbing.RUnlock()
	s.whileMapped(prefetchAll)
	defer s.whileMapped(release)
	compact, err := bolt.Open(file.Name(), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err == nil {
		err = errors.Join(Guarded(func() error { return bolt.Compact(compact, s.db, chunksPerCommit*chunkBytes) }), compact.Close())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Restored says what Restore has done.
type Restored struct {
	Aside string // the name to which it has moved the folder's own file, if there was one
	// Later counts the true labels in that file that are newer than the backup, unless it is Unreadable.
	Later      int
	Unreadable error
}

// A Carrier takes over what else a restored file should keep of the one that it replaces. It runs before the later labels are added.
type Carrier func(replaced, restored *Store) error

// Restore makes a copy the file of a state folder, once all of it has been verified. The true labels that the folder has
// had since the copy was made are carried over, or with dropLater all left out. carry may be nil.
func Restore(dir string, backup io.Reader, dropLater bool, carry Carrier) (r Restored, err error) {
	s, err := lock(dir)
	if err != nil {
		return r, err
	}
	defer s.Close()
	draft, err := os.CreateTemp(dir, draftName+"*")
	if err != nil {
		return r, err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, backup)
	if err = errors.Join(err, s.giveToOwner(draft), draft.Sync(), draft.Close()); err != nil {
		return r, err
	}
	if err := Guarded(func() error { return s.open(draft.Name()) }); err != nil {
		return r, fmt.Errorf("the backup is not usable, and nothing was changed: %w", err)
	}
	if err := s.verifyCheckpoints(); err != nil {
		return r, fmt.Errorf("the backup is not whole, and nothing was changed: %w", err)
	}
	if err := s.upgrade(); err != nil {
		return r, err
	}

	path := filepath.Join(dir, FileName)
	if _, err := os.Stat(path); err == nil {
		if err := s.meetLaterLabels(path, dropLater, carry, &r); err != nil {
			return r, err
		}
		if r.Aside, err = setAside(path); err != nil {
			return r, err
		}
	}
	return r, errors.Join(os.Rename(draft.Name(), path), s.lock.Sync())
}

// meetLaterLabels takes over those of the file that is being replaced, or makes sure that the label stream brings none back.
func (s *Store) meetLaterLabels(replaced string, drop bool, carry Carrier, r *Restored) error {
	later := map[string][]Label{}
	var carryErr error
	r.Unreadable = withFile(replaced, func(old *Store) error {
		names, err := old.Feeds()
		for _, name := range names {
			theirs, theirErr := old.Feed(name).Labels()
			ours, ourErr := s.Feed(name).Labels()
			if len(ours) > 0 {
				newest := ours[len(ours)-1].Time
				theirs = slices.DeleteFunc(theirs, func(l Label) bool { return l.Time <= newest })
			}
			later[name] = theirs
			r.Later += len(theirs)
			err = errors.Join(err, theirErr, ourErr)
		}
		if err == nil && carry != nil {
			carryErr = carry(old, s)
		}
		return err
	})
	if errors.Is(carryErr, ErrDamaged) {
		r.Unreadable = carryErr
	} else if carryErr != nil {
		return carryErr
	}
	if drop {
		names, err := s.Feeds()
		for _, name := range names {
			f := s.Feed(name)
			err = errors.Join(err, f.Apply(f.Settle(time.Now().UnixNano())))
		}
		return err
	}
	for name, labels := range later {
		if len(labels) == 0 {
			continue
		}
		f := s.Feed(name)
		if err := f.update(func(tx *bolt.Tx) error { return f.adoptLabels(tx, labels) }); err != nil {
			return err
		}
	}
	return nil
}

// giveToOwner lets the service read what root has restored for it.
func (s *Store) giveToOwner(file *os.File) error {
	var folder syscall.Stat_t
	if err := syscall.Fstat(int(s.lock.Fd()), &folder); err != nil || os.Geteuid() != 0 {
		return err
	}
	return file.Chown(int(folder.Uid), int(folder.Gid))
}

func (s *Store) verifyCheckpoints() error {
	var feeds census
	err := s.db.View(func(tx *bolt.Tx) (err error) {
		feeds, err = readCensus(tx)
		return err
	})
	for name := range feeds {
		manifests, damage := s.Feed(name).Manifests()
		for _, m := range manifests {
			for _, part := range m.Parts {
				damage = errors.Join(damage, s.Feed(name).eachChunk(part, func([]byte) error { return nil }))
			}
		}
		err = errors.Join(err, damage)
	}
	return err
}
