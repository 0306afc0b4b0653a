package state

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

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
	compact, err := bolt.Open(file.Name(), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
	if err == nil {
		err = errors.Join(guarded(func() error { return bolt.Compact(compact, s.db, chunksPerCommit*chunkBytes) }), compact.Close())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Restore makes a copy the file of a state folder, once all of it has been verified. It returns the name to which it has
// moved the folder's own file, if there was one.
func Restore(dir string, backup io.Reader) (aside string, err error) {
	s, err := lock(dir)
	if err != nil {
		return "", err
	}
	defer s.Close()
	draft, err := os.CreateTemp(dir, draftName+"*")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, backup)
	if err = errors.Join(err, s.giveToOwner(draft), draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	if err := guarded(func() error { return s.open(draft.Name()) }); err != nil {
		return "", fmt.Errorf("the backup is not usable, and nothing was changed: %w", err)
	} else if err := s.verifyCheckpoints(); err != nil {
		return "", fmt.Errorf("the backup is not whole, and nothing was changed: %w", err)
	}
	path := filepath.Join(dir, FileName)
	for n := 1; ; n++ {
		aside = fmt.Sprint(path, ".replaced-", n)
		if err = os.Link(path, aside); errors.Is(err, os.ErrNotExist) {
			aside = ""
		} else if errors.Is(err, os.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		return aside, errors.Join(os.Rename(draft.Name(), path), s.lock.Sync())
	}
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
