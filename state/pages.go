package state

import (
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// checkPages runs bbolt's own check. That runs on a goroutine where a fault would end the process, so the lengths and
// keys that it follows are read here first.
func checkPages(tx *bolt.Tx) error {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		} else if page.Type == "free" {
			continue
		}
		if id += page.OverflowCount; id >= pages {
			return fmt.Errorf("page %d runs past the end", page.ID)
		}
	}
	var walk func(bucket *bolt.Bucket, depth int) error
	walk = func(bucket *bolt.Bucket, depth int) error {
		const deepest, longestKey = 3, 300
		return bucket.ForEach(func(key, value []byte) error {
			if len(key) > longestKey || depth > deepest {
				return errors.New("it has a key that was never written")
			} else if found, _ := bucket.Cursor().Seek(key); string(found) != string(key) {
				return fmt.Errorf("key %x is out of place", key)
			} else if value == nil {
				return walk(bucket.Bucket(key), depth+1)
			}
			return nil
		})
	}
	err := walk(tx.Cursor().Bucket(), 0)
	if err == nil {
		for problem := range tx.Check(bolt.WithKVStringer(unread{})) {
			if err == nil {
				err = problem
			}
		}
	}
	return err
}

// unread keeps the check from printing a key whose length is damaged.
type unread struct{}

func (unread) KeyToString([]byte) string { return "" }

func (unread) ValueToString([]byte) string { return "" }
