// Package state keeps checkpoints and true labels in one bbolt file. docs/state.md has its format.
// It knows nothing of models.
package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Format is the version of the file's format.
const Format = 1

// FileName is the file's name in the state folder.
const FileName = "state.db"

// draftName starts the names of files that are being written. A crash may leave one.
const draftName = FileName + ".new"

var metaBucket, formatKey, censusKey, feedsBucket = []byte("meta"), []byte("format"), []byte("census"), []byte("feeds")

// ErrDamaged is wrapped by every error about content that is not as it was written.
var ErrDamaged = errors.New("damaged")

// A Store is an open state folder. Only one process has it open at a time.
type Store struct {
	db   *bolt.DB
	lock *os.File

	scrubbing  sync.RWMutex // every other transaction holds it to read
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
	if err = guarded(func() error { return s.open(path) }); errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%s is %w: %s", path, err, Remedy)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Limit keeps the file from growing beyond a size.
func (s *Store) Limit(bytes int64) {
	s.db.MaxSize, s.db.AllocSize = int(bytes), 1<<20
}

// Overflowed reports whether a write has met the limit since a time. One can while Used is well below it, since a value needs
// free pages in a row.
func (s *Store) Overflowed(since time.Time) bool { return s.overflowed.Load() > since.UnixNano() }

// Used is how much of the file holds something.
func (s *Store) Used() (bytes int64) {
	_ = s.db.View(func(tx *bolt.Tx) error { // It fails only once the store is closed.
		bytes = tx.Size() - int64(s.db.Stats().FreeAlloc)
		return nil
	})
	return bytes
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
	s.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return s.db.View(func(tx *bolt.Tx) error {
		defer s.release(tx)
		return s.verify(tx, info.Size())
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

// guarded turns the panics and faults that bbolt meets on a bad page into errors.
func guarded(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%v)", ErrDamaged, cause)
		}
	}()
	return do()
}

// A Feed is one feed's part of the store.
type Feed struct {
	store *Store
	name  []byte
}

// Feed returns a feed's part of the store.
func (s *Store) Feed(name string) *Feed { return &Feed{s, []byte(name)} }

// release gives up the pages of the map that were read, which would count as our memory for good. They stay in the kernel's cache.
func (s *Store) release(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, s.db.Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}

func (f *Feed) view(do func(*bolt.Tx) error) error {
	f.store.scrubbing.RLock()
	defer f.store.scrubbing.RUnlock()
	return guarded(func() error {
		return f.store.db.View(func(tx *bolt.Tx) error {
			defer f.store.release(tx)
			return do(tx)
		})
	})
}

// update makes the feed's buckets if they are missing.
func (f *Feed) update(do func(*bolt.Tx) error) error {
	f.store.scrubbing.RLock()
	defer f.store.scrubbing.RUnlock()
	err := guarded(func() error {
		return f.store.db.Update(func(tx *bolt.Tx) error {
			feed, err := tx.Bucket(feedsBucket).CreateBucketIfNotExists(f.name)
			for _, name := range [][]byte{manifestsBucket, chunksBucket, labelsBucket} {
				if err == nil {
					_, err = feed.CreateBucketIfNotExists(name)
				}
			}
			if err != nil {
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

// bucket returns nil if the feed has stored nothing.
func (f *Feed) bucket(tx *bolt.Tx, name []byte) *bolt.Bucket {
	if feed := tx.Bucket(feedsBucket).Bucket(f.name); feed != nil {
		return feed.Bucket(name)
	}
	return nil
}

func (f *Feed) each(tx *bolt.Tx, name []byte, do func(key, value []byte) error) error {
	if tx.Bucket(feedsBucket).Bucket(f.name) == nil {
		return nil
	}
	return f.bucket(tx, name).ForEach(do)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the key too, so that a value cannot pass for another's.
func checksum(key, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, data)
}

// Texts need not be valid UTF-8.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()

func put(bucket *bolt.Bucket, key []byte, value any) error {
	data, err := cbor.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, binary.BigEndian.AppendUint32(data, checksum(key, data)))
}

func decode(key, value []byte, into any) error {
	end := len(value) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(value[end:]) != checksum(key, value[:end]) {
		return fmt.Errorf("%w (the value of key %x is missing or fails its checksum)", ErrDamaged, key)
	}
	return decoding.Unmarshal(value[:end], into)
}
