package state

import (
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Kind says why a checkpoint was taken. Checkpoints push out only those of their own kind.
type Kind string

const (
	// Routine checkpoints are those that a feed takes by itself.
	Routine Kind = ""
	// Action checkpoints hold a model as it was when an operator, or a change of config, acted on it.
	Action Kind = "action"
	// Origin checkpoints hold the model from which a run of rollbacks started. Only the newest Kept stay.
	Origin Kind = "origin"
	// Interim checkpoints hold a model that a later rollback of such a run replaced. Only the newest stays.
	Interim Kind = "interim"
	// Outcome checkpoints record what an action did, and have learned nothing that an earlier one lacks.
	// One is kept for as long as it is among the two newest.
	Outcome Kind = "outcome"
)

// Kept is the number of newest checkpoints of a kind that a feed keeps. Of routine and action ones it also keeps the first of
// each of the last Kept hours and days in which it took any.
const Kept = 3

// retained returns the checkpoints to keep. Both lists are newest first.
func retained(manifests []Manifest) (kept []Manifest) {
	const keptOutcomes = 2
	ids := map[uint64]bool{}
	for _, kind := range []Kind{Routine, Action} {
		ofKind := slices.DeleteFunc(slices.Clone(manifests), func(m Manifest) bool { return m.Kind != kind })
		for _, period := range []time.Duration{0, time.Hour, 24 * time.Hour} {
			firsts := firstOfEach(period, ofKind)
			for _, id := range firsts[:min(Kept, len(firsts))] {
				ids[id] = true
			}
		}
	}
	room := map[Kind]int{Origin: Kept, Interim: 1}
	for i, m := range manifests {
		if ids[m.ID] || room[m.Kind] > 0 || i < keptOutcomes {
			kept = append(kept, m)
		}
		room[m.Kind]--
	}
	return kept
}

// firstOfEach lists the first checkpoint of each period, or with no period all of them.
func firstOfEach(period time.Duration, manifests []Manifest) (ids []uint64) {
	for i, m := range manifests {
		isOldest := i+1 == len(manifests)
		if period == 0 || isOldest || m.Time/int64(period) != manifests[i+1].Time/int64(period) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// prune drops old manifests, and chunks without a manifest, which a crash may also have left.
func (f *Feed) prune(tx *bolt.Tx) error {
	manifests, _ := f.manifests(tx) // A damaged one goes too.
	keys := map[string]bool{}
	for _, m := range retained(manifests) {
		keys[string(manifestKey(m.ID))] = true
		for _, part := range m.Parts {
			for n := range part.Chunks {
				keys[string(chunkKey(part.Owner, part.First+n))] = true
			}
		}
	}
	return errors.Join(f.keepOnly(tx, manifestsBucket, keys), f.keepOnly(tx, chunksBucket, keys))
}

func (f *Feed) keepOnly(tx *bolt.Tx, bucket []byte, keys map[string]bool) error {
	var stale [][]byte
	err := f.each(tx, bucket, func(key, _ []byte) error {
		if !keys[string(key)] {
			stale = append(stale, slices.Clone(key))
		}
		return nil
	})
	for _, key := range stale {
		err = errors.Join(err, f.bucket(tx, bucket).Delete(key))
	}
	return err
}
