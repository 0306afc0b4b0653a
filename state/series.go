package state

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Series is a feed's sums by Unix second. Unlike a journal's entries they come in any order, and may be from before 1970.
type Series[T any] struct {
	Feed *Feed
	Name string
	Keep time.Duration // behind the latest entry; 0 keeps all
}

func secondKey(second int64) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(second^math.MinInt64))
}

func keySecond(key []byte) int64 { return int64(binary.BigEndian.Uint64(key)) ^ math.MinInt64 }

func (s Series[T]) bucket() []byte { return []byte("series/" + s.Name) }

// Merge returns the change that adds entries to those of the same seconds, and drops those that have become too old.
func (s Series[T]) Merge(entries map[int64]*T, add func(sum, more *T)) Change {
	return func(tx *bolt.Tx) error {
		if len(entries) == 0 {
			return nil
		}
		bucket, err := tx.Bucket(feedsBucket).Bucket(s.Feed.name).CreateBucketIfNotExists(s.bucket())
		if err != nil {
			return err
		}
		seconds := slices.Sorted(maps.Keys(entries))
		oldest := s.oldestKept(bucket, seconds[len(seconds)-1])
		first, _ := slices.BinarySearch(seconds, oldest)
		for _, second := range seconds[first:] {
			var sum T
			key := secondKey(second)
			if stored := bucket.Get(key); stored != nil {
				if err := decode(key, stored, &sum); err != nil {
					return err
				}
			}
			add(&sum, entries[second])
			if err := put(bucket, key, &sum); err != nil {
				return err
			}
		}
		return deleteBefore(bucket, secondKey(oldest))
	}
}

func (s Series[T]) oldestKept(bucket *bolt.Bucket, latestAdded int64) int64 {
	if s.Keep == 0 {
		return math.MinInt64
	}
	latest := latestAdded
	if key, _ := bucket.Cursor().Last(); key != nil {
		latest = max(latest, keySecond(key))
	}
	return latest - int64(s.Keep.Seconds())
}

// Amend returns the change that lets a function alter each entry. It reports whether it has.
func (s Series[T]) Amend(alter func(*T) bool) Change { return amend(s.Feed, s.bucket(), alter) }

// Between returns the entries from one second up to another.
func (s Series[T]) Between(from, to int64) (entries map[int64]*T, err error) {
	entries = map[int64]*T{}
	err = s.Feed.view(func(tx *bolt.Tx) error {
		bucket := s.Feed.bucket(tx, s.bucket())
		if bucket == nil {
			return nil
		}
		cursor := bucket.Cursor()
		for key, value := cursor.Seek(secondKey(from)); key != nil && keySecond(key) < to; key, value = cursor.Next() {
			entry := new(T)
			if err := decode(key, value, entry); err != nil {
				return err
			}
			entries[keySecond(key)] = entry
		}
		return nil
	})
	return entries, err
}
