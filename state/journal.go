package state

import (
	"encoding/binary"
	"errors"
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
func (j Journal[T]) Put(entries map[time.Time]T) error {
	return j.Feed.update(func(tx *bolt.Tx) error {
		bucket, err := tx.Bucket(feedsBucket).Bucket(j.Feed.name).CreateBucketIfNotExists(j.bucket())
		var newest time.Time
		for at, entry := range entries {
			if err == nil {
				err = put(bucket, timeKey(at), entry)
			}
			if at.After(newest) {
				newest = at
			}
		}
		for oldest := string(timeKey(newest.Add(-j.Keep))); err == nil && len(entries) > 0; {
			key, _ := bucket.Cursor().First()
			if string(key) >= oldest {
				break
			}
			err = bucket.Delete(key)
		}
		return err
	})
}

// Newest returns up to so many entries from a time on, oldest first. Those that it could read come back even with an error.
func (j Journal[T]) Newest(most int, since time.Time) (entries []T, damage error) {
	err := j.Feed.view(func(tx *bolt.Tx) error {
		bucket := j.Feed.bucket(tx, j.bucket())
		if bucket == nil {
			return nil
		}
		cursor, first := bucket.Cursor(), string(timeKey(since))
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
