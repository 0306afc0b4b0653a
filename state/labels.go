package state

import (
	"cmp"
	"crypto/sha256"
	"slices"

	bolt "go.etcd.io/bbolt"
)

var labelsBucket = []byte("labels")

// A Label is a true label. Labels are kept apart from checkpoints, and outlive any model.
type Label struct {
	Text, Target, Label string
	Time                int64 // when it was given, in Unix nanoseconds
}

func (l *Label) key() []byte {
	sum := sha256.Sum256([]byte(l.Target + "\x00" + l.Text))
	return sum[:16]
}

// PutLabels stores labels. Of two for the same text and target, the later stays.
func (f *Feed) PutLabels(labels []Label) error {
	return f.update(func(tx *bolt.Tx) error {
		bucket := f.bucket(tx, labelsBucket)
		type keyed struct {
			key   []byte
			label *Label
		}
		sorted := make([]keyed, len(labels))
		for i := range labels {
			sorted[i] = keyed{labels[i].key(), &labels[i]}
		}
		// bbolt splits a page only on commit, so many inserts in random order would take quadratic time.
		slices.SortStableFunc(sorted, func(a, b keyed) int { return slices.Compare(a.key, b.key) })
		for _, k := range sorted {
			var old Label
			if value := bucket.Get(k.key); value != nil && decode(k.key, value, &old) == nil && old.Time > k.label.Time {
				continue
			}
			if err := put(bucket, k.key, k.label); err != nil {
				return err
			}
		}
		return nil
	})
}

// Labels returns the feed's labels, oldest first.
func (f *Feed) Labels() (labels []Label, err error) {
	err = f.view(func(tx *bolt.Tx) error { return f.eachLabel(tx, func(l Label) { labels = append(labels, l) }) })
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(a.Time, b.Time) })
	return labels, err
}

func (f *Feed) eachLabel(tx *bolt.Tx, do func(Label)) error {
	return f.each(tx, labelsBucket, func(key, value []byte) error {
		var label Label
		err := decode(key, value, &label)
		if err == nil {
			do(label)
		}
		return err
	})
}
