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
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"
)

// Format is the version of the file's format.
const Format = 1

// FileName is the file's name in the state folder.
const FileName = "state.db"

var metaBucket, formatKey, feedsBucket = []byte("meta"), []byte("format"), []byte("feeds")

// ErrDamaged is wrapped by every error about content that is not as it was written.
var ErrDamaged = errors.New("damaged")

// A Store is an open state folder. Only one process has it open at a time.
type Store struct {
	db   *bolt.DB
	lock *os.File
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

// Open locks a state folder, makes it and its file if need be, and verifies the file.
func Open(dir string) (*Store, error) {
	if err := MakeDir(dir); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{lock: lock}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another labeltide is running on the state folder %s: stop it, or choose another folder with --state", dir)
	} else if err == nil {
		path := filepath.Join(dir, FileName)
		if err = guarded(func() error { return s.open(path) }); errors.Is(err, ErrDamaged) {
			err = fmt.Errorf("%s is %w: put back a copy of it, or move it away to start with nothing learned", path, err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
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
		if tx.Size() > info.Size() || tx.Bucket(metaBucket) == nil || tx.Bucket(feedsBucket) == nil {
			return fmt.Errorf("%w (part of it is missing)", ErrDamaged)
		}
		var format int
		if err := decode(formatKey, tx.Bucket(metaBucket).Get(formatKey), &format); err != nil {
			return err
		}
		if format != Format {
			return fmt.Errorf("%s has format %d, and this labeltide reads format %d: upgrade labeltide", path, format, Format)
		}
		return tx.Bucket(feedsBucket).ForEachBucket(func(name []byte) error {
			return s.Feed(string(name)).eachLabel(tx, func(Label) {})
		})
	})
}

// create makes the file under another name first, so that a crash cannot leave half of one.
func (s *Store) create(path string) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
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
		return put(meta, formatKey, Format)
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
	db   *bolt.DB
	name []byte
}

// Feed returns a feed's part of the store.
func (s *Store) Feed(name string) *Feed { return &Feed{s.db, []byte(name)} }

func (f *Feed) view(do func(*bolt.Tx) error) error {
	return guarded(func() error {
		return f.db.View(func(tx *bolt.Tx) error {
			// Pages of the map that were read would count as our memory for good. They stay in the kernel's cache.
			defer syscall.Syscall(syscall.SYS_MADVISE, f.db.Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED) //nolint:errcheck // only advice
			return do(tx)
		})
	})
}

// update makes the feed's buckets if they are missing.
func (f *Feed) update(do func(*bolt.Tx) error) error {
	return guarded(func() error {
		return f.db.Update(func(tx *bolt.Tx) error {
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
