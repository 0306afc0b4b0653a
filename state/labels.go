package state

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"maps"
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

// PutLabels stores labels, and reports which are the first for their text and target. Of two, the later stays.
func (f *Feed) PutLabels(labels []Label) (first []bool, err error) {
	keys, order := make([][]byte, len(labels)), make([]int, len(labels))
	for i := range labels {
		keys[i], order[i] = labels[i].key(), i
	}
	// bbolt splits a page only on commit, so many inserts in random order would take quadratic time.
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(keys[a], keys[b]) })
	first = make([]bool, len(labels))
	return first, f.update(func(tx *bolt.Tx) error {
		bucket, added := f.bucket(tx, labelsBucket), 0
		for _, i := range order {
			var old Label
			value := bucket.Get(keys[i])
			if first[i] = value == nil; first[i] {
				added++
			} else if decode(keys[i], value, &old) == nil && old.Time > labels[i].Time {
				continue
			}
			if err := put(bucket, keys[i], &labels[i]); err != nil {
				return err
			}
		}
		return f.amendCensus(tx, func(h *holding) { h.Labels += added })
	})
}

// Relabel gives a new name to each label that matches, or deletes it if the name is empty. It changes all or none.
func (f *Feed) Relabel(matches func(Label) bool, name string) error {
	return f.update(func(tx *bolt.Tx) error {
		var found []Label
		err := f.eachLabel(tx, func(l Label) {
			if matches(l) {
				found = append(found, l)
			}
		})
		if name == "" {
			err = errors.Join(err, f.amendCensus(tx, func(h *holding) { h.Labels -= len(found) }))
		}
		for _, l := range found {
			if l.Label = name; name == "" {
				err = errors.Join(err, f.bucket(tx, labelsBucket).Delete(l.key()))
			} else {
				err = errors.Join(err, put(f.bucket(tx, labelsBucket), l.key(), l))
			}
		}
		return err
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

// HasLabel reports whether a text has a true label.
func (f *Feed) HasLabel(text, target string) (has bool, err error) {
	err = f.view(func(tx *bolt.Tx) error {
		bucket := f.bucket(tx, labelsBucket)
		has = bucket != nil && bucket.Get((&Label{Text: text, Target: target}).key()) != nil
		return nil
	})
	return has, err
}

// SetLabels makes these the feed's labels, and writes only what differs.
func (f *Feed) SetLabels(labels []Label) error {
	missing := map[Label]bool{}
	for _, l := range labels {
		missing[l] = true
	}
	err := f.Relabel(func(l Label) bool {
		wanted := missing[l]
		delete(missing, l)
		return !wanted
	}, "")
	if err == nil {
		_, err = f.PutLabels(slices.Collect(maps.Keys(missing)))
	}
	return err
}
