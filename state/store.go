// Package state keeps checkpoints and true labels in one bbolt file. README.md has its format.
// It knows nothing of models.
package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"

	"labeltide/state/boltcheck"
)

// Format is the version of the file's format. Every earlier one is read too.
const Format = 2

// FileName is the file's name in the state folder.
const FileName = "state.db"

// draftName starts the names of files that are being written. A crash may leave one.
const draftName = FileName + ".new"

var (
	metaBucket  = []byte("meta")
	formatKey   = []byte("format")
	censusKey   = []byte("census")
	feedsBucket = []byte("feeds")
)

// ErrDamaged is wrapped by every error about content that is not as it was written.
var ErrDamaged = errors.New("damaged")

// A Store is an open state folder. Only one process has it open at a time.
type Store struct {
	db     *bolt.DB
	lock   *os.File
	format int // that the file had when it was opened

	scrubbing  sync.RWMutex // every other transaction holds it to read
	stripping  sync.Mutex   // one goroutine at a time opens a replaced file
	overflowed atomic.Int64 // when a write last met the limit, in Unix nanoseconds
}

// MakeDir makes a state folder that only its owner can enter. A folder that already holds something keeps its mode.
func MakeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return err
	}
	if err := os.Chmod(dir, 0o700); !errors.Is(err, fs.ErrPermission) { // A mounted volume may be another user's.
		return err
	}
	return nil
}

// lock takes a state folder, and makes it if need be.
func lock(dir string) (*Store, error) {
	if err := MakeDir(dir); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another labeltide is running on the state folder %s: stop it, or choose another folder with --state", dir)
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	drafts, _ := fs.Glob(os.DirFS(dir), draftName+"*")
	for _, name := range drafts {
		_ = os.Remove(filepath.Join(dir, name)) // It only takes room.
	}
	return &Store{lock: folder}, nil
}

// Remedy ends the message about a file that cannot be used.
const Remedy = "put back a copy with `labeltide restore`, or move the file away to start with nothing learned"

// Open locks a state folder, makes it and its file if need be, and verifies the file.
func Open(dir string) (*Store, error) {
	s, err := lock(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	err = Guarded(func() error { return s.open(path) })
	if err == nil {
		err = s.upgrade()
	}
	if errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%s is %w: %s", path, err, Remedy)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// upgrade brings the file to the present format, which an older labeltide then refuses.
func (s *Store) upgrade() error {
	if s.format == Format {
		return nil
	}
	names, err := s.Feeds()
	if err != nil {
		return err
	}
	return s.db.Update(func(tx *bolt.Tx) error {
		for _, name := range names {
			if err := s.Feed(name).rekeyLabels(tx); err != nil {
				return err
			}
		}
		return put(tx.Bucket(metaBucket), formatKey, Format)
	})
}

// Limit keeps the file from growing beyond a size.
func (s *Store) Limit(bytes int64) {
	s.db.MaxSize = int(bytes)
	s.db.AllocSize = 1 << 20
}

// Overflowed reports whether a write has met the limit since a time. One can while Used is well below it, since a value needs
// free pages in a row.
func (s *Store) Overflowed(since time.Time) bool { return s.overflowed.Load() > since.UnixNano() }

// Used is how much of the file holds something.
func (s *Store) Used() (bytes int64) {
	s.whileMapped(func(tx *bolt.Tx) {
		bytes = tx.Size() - int64(s.db.Stats().FreeAlloc)
	})
	return bytes
}

// whileMapped calls a function while the file's map cannot move. Once the store is closed it does nothing.
func (s *Store) whileMapped(do func(*bolt.Tx)) {
	_ = s.db.View(func(tx *bolt.Tx) error {
		do(tx)
		return nil
	})
}

// Close releases the folder.
func (s *Store) Close() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, s.lock.Close())
}

func (s *Store) open(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.create(path); err == nil {
			info, err = os.Stat(path)
		}
	}
	if err != nil {
		return err
	}
	if info.Size() == 0 { // bbolt would take it for a new file.
		return fmt.Errorf("%w (it is empty)", ErrDamaged)
	}
	// bbolt trusts the offsets and lengths in its pages, and a damaged one could end the process.
	if err := boltcheck.File(path); errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	s.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return s.db.View(func(tx *bolt.Tx) error {
		defer release(tx)
		return s.verify(tx)
	})
}

// create makes the file under another name first, so that a crash cannot leave half of one.
func (s *Store) create(path string) error {
	draft := filepath.Join(filepath.Dir(path), draftName)
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		if _, err := tx.CreateBucket(feedsBucket); err != nil {
			return err
		}
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		return errors.Join(put(meta, formatKey, Format), put(meta, censusKey, census{}))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return s.lock.Sync()
}

// Guarded turns the panics and faults that bbolt meets on a bad page into errors.
func Guarded(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%v)", ErrDamaged, cause)
		}
	}()
	return do()
}
