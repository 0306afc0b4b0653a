package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Journal is a feed's entries of one kind, in the order of their times. An entry replaces one of the same time.
type Journal[T any] struct {
	Feed *Feed
	Name string
	Keep time.Duration // behind the newest entry
}

func timeKey(t time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(max(0, t.UnixNano())))
}

func (j Journal[T]) bucket() []byte { return []byte("journal/" + j.Name) }

// Put stores entries, and drops those that have become too old.
func (j Journal[T]) Put(entries map[time.Time]T) error { return j.Feed.Apply(j.Add(entries)) }

// Add is Put as a change.
func (j Journal[T]) Add(entries map[time.Time]T) Change {
	return func(tx *bolt.Tx) error {
		if len(entries) == 0 {
			return nil
		}
		bucket, err := tx.Bucket(feedsBucket).Bucket(j.Feed.name).CreateBucketIfNotExists(j.bucket())
		if err != nil {
			return err
		}
		times := slices.SortedFunc(maps.Keys(entries), time.Time.Compare)
		for _, at := range times {
			if err := put(bucket, timeKey(at), entries[at]); err != nil {
				return err
			}
		}
		return deleteBefore(bucket, timeKey(times[len(times)-1].Add(-j.Keep)))
	}
}

func deleteBefore(bucket *bolt.Bucket, oldest []byte) error {
	var keys [][]byte
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil && bytes.Compare(key, oldest) < 0; key, _ = cursor.Next() {
		keys = append(keys, key)
	}
	for _, key := range keys {
		if err := bucket.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

// Amend returns the change that lets a function alter each entry. It reports whether it has.
func (j Journal[T]) Amend(alter func(*T) bool) Change { return amend(j.Feed, j.bucket(), alter) }

func amend[T any](f *Feed, bucket []byte, alter func(*T) bool) Change {
	return func(tx *bolt.Tx) error {
		altered := map[string]T{}
		err := f.each(tx, bucket, func(key, value []byte) error {
			var entry T
			if decode(key, value, &entry) == nil && alter(&entry) {
				altered[string(key)] = entry
			}
			return nil
		})
		for key, entry := range altered {
			err = errors.Join(err, put(f.bucket(tx, bucket), []byte(key), entry))
		}
		return err
	}
}

// Has reports whether there is an entry of a time.
func (j Journal[T]) Has(at time.Time) (has bool, err error) {
	err = j.Feed.view(func(tx *bolt.Tx) error {
		bucket := j.Feed.bucket(tx, j.bucket())
		has = bucket != nil && bucket.Get(timeKey(at)) != nil
		return nil
	})
	return has, err
}

// Newest returns up to so many entries from a time on, oldest first. Those that it could read come back even with an error.
func (j Journal[T]) Newest(most int, since time.Time) (entries []T, damage error) {
	err := j.Feed.view(func(tx *bolt.Tx) error {
		bucket := j.Feed.bucket(tx, j.bucket())
		if bucket == nil {
			return nil
		}
		cursor := bucket.Cursor()
		first := string(timeKey(since))
		for key, value := cursor.Last(); key != nil && string(key) >= first && len(entries) < most; key, value = cursor.Prev() {
			var entry T
			if err := decode(key, value, &entry); err != nil {
				damage = err
			} else {
				entries = append(entries, entry)
			}
		}
		return nil
	})
	slices.Reverse(entries)
	return entries, errors.Join(damage, err)
}

// Append stores an entry behind all others: at a time, or just after the newest if the clock is not beyond that. So a reader
// that goes by After misses none.
func (j Journal[T]) Append(at time.Time, entry T) error {
	return j.Feed.Apply(func(tx *bolt.Tx) error {
		if newest := j.end(tx); !at.After(newest) {
			at = newest.Add(time.Nanosecond)
		}
		return j.Add(map[time.Time]T{at: entry})(tx)
	})
}

// End is the time of the newest entry, or the start of 1970 if there is none.
func (j Journal[T]) End() (newest time.Time, err error) {
	err = j.Feed.view(func(tx *bolt.Tx) error {
		newest = j.end(tx)
		return nil
	})
	return newest, err
}

func (j Journal[T]) end(tx *bolt.Tx) time.Time {
	if bucket := j.Feed.bucket(tx, j.bucket()); bucket != nil {
		if key, _ := bucket.Cursor().Last(); key != nil {
			return timeOfKey(key)
		}
	}
	return time.Unix(0, 0)
}

func timeOfKey(key []byte) time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(key))) }

// A Dated entry is one with the time that it is stored under.
type Dated[T any] struct {
	Time  time.Time
	Entry T
}

// After returns the first so many entries that are later than a time. It passes over those that are damaged.
func (j Journal[T]) After(after time.Time, most int) (entries []Dated[T], err error) {
	err = j.Feed.view(func(tx *bolt.Tx) error {
		bucket := j.Feed.bucket(tx, j.bucket())
		if bucket == nil {
			return nil
		}
		cursor := bucket.Cursor()
		first := timeKey(after.Add(time.Nanosecond))
		for key, value := cursor.Seek(first); key != nil && len(entries) < most; key, value = cursor.Next() {
			dated := Dated[T]{Time: timeOfKey(key)}
			if decode(key, value, &dated.Entry) == nil {
				entries = append(entries, dated)
			}
		}
		return nil
	})
	return entries, err
}
