package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Draw is a record of a feed's random sample, with the answer that it got before it had a label.
type Draw struct {
	Record  uint64             `cbor:"Record"`  // see RecordKey
	Written int64              `cbor:"Written"` // the record's own time, in Unix nanoseconds
	Given   []string           `cbor:"Given,omitempty"`
	Scores  map[string]float32 `cbor:"Scores,omitempty"` // by label; the small ones are left out
	// Unadapted is what would have been given without learning from the stream, if HasUnadapted.
	Unadapted    []string `cbor:"Unadapted,omitempty"`
	HasUnadapted bool     `cbor:"HasUnadapted,omitempty"`
}

// RecordKey tells one record of a text from another, by its id and its own time.
func RecordKey(id string, written time.Time) uint64 {
	sum := sha256.Sum256(fmt.Append(nil, written.Unix(), " ", id))
	return binary.BigEndian.Uint64(sum[:])
}

func (d Draw) equal(other Draw) bool {
	return d.Record == other.Record && d.Written == other.Written && slices.Equal(d.Given, other.Given) &&
		maps.Equal(d.Scores, other.Scores) && slices.Equal(d.Unadapted, other.Unadapted) && d.HasUnadapted == other.HasUnadapted
}

// Renamed gives each label in a draw its new name. An empty one deletes it. Labels that are merged add up their scores.
func (d Draw) Renamed(rename func(string) string) Draw {
	renamed := func(labels []string) (names []string) {
		for _, label := range labels {
			if name := rename(label); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return names
	}
	d.Given = renamed(d.Given)
	d.Unadapted = renamed(d.Unadapted)
	old := d.Scores
	d.Scores = map[string]float32{}
	for _, label := range slices.Sorted(maps.Keys(old)) {
		if name := rename(label); name != "" {
			d.Scores[name] += old[label]
		}
	}
	return d
}

// HasDraw reports whether a record of the label's text is in the sample.
func (l Label) HasDraw(record uint64) bool { return hasDraw(l.Draws, record) }

func hasDraw(draws []Draw, record uint64) bool {
	return slices.ContainsFunc(draws, func(d Draw) bool { return d.Record == record })
}

// withDraws adds those that are of other records.
func withDraws(draws, more []Draw) []Draw {
	for _, d := range more {
		if !hasDraw(draws, d.Record) {
			draws = append(draws, d)
		}
	}
	return draws
}

// SampledLabels returns those that have a draw, in no order.
func (f *Feed) SampledLabels() (labels []Label, err error) {
	fieldName := []byte("Draws")
	err = f.view(func(tx *bolt.Tx) error {
		return f.each(tx, labelsBucket, func(key, value []byte) error {
			if !bytes.Contains(value, fieldName) { // That is far quicker than decoding, and most labels have none.
				return nil
			}
			var label Label
			err := decode(key, value, &label)
			if err == nil && len(label.Draws) > 0 {
				labels = append(labels, label)
			}
			return err
		})
	})
	return labels, err
}
