package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
	bolt "go.etcd.io/bbolt"
)

// Kept is the number of newest checkpoints that a feed keeps, to resume from. To roll back to, it also keeps the first
// of each of the last Kept hours and days in which it took any.
const Kept = 3

const (
	chunkBytes = 256 << 10
	// A transaction holds its pages in memory and keeps other feeds from writing, so a checkpoint takes several.
	chunksPerCommit = 16
)

var (
	manifestsBucket, chunksBucket = []byte("manifests"), []byte("chunks")

	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(chunkBytes))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))

	// afterCommit lets tests stop a checkpoint at each of its steps.
	afterCommit = func() error { return nil }
)

// A Manifest describes a checkpoint. The checkpoint exists from the moment that its manifest does.
type Manifest struct {
	ID     uint64
	Time   int64           // Unix nanoseconds
	Header cbor.RawMessage // the caller's
	Parts  []Part
}

// A Part is a named piece of a checkpoint, such as the lexicon.
type Part struct {
	Name   string
	Chunks int
}

// Decode fills in the header that Save was given.
func (m *Manifest) Decode(header any) error { return decoding.Unmarshal(m.Header, header) }

func manifestKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

func chunkKey(id uint64, n int) []byte {
	return binary.BigEndian.AppendUint32(manifestKey(id), uint32(n))
}

// Save stores a checkpoint and drops the oldest. One goroutine at a time saves for a feed.
func (f *Feed) Save(header any, parts map[string][]byte, now time.Time) (manifest Manifest, err error) {
	manifest.Time = now.UnixNano()
	if manifest.Header, err = cbor.Marshal(header); err != nil {
		return manifest, err
	}
	var chunks [][]byte
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		before := len(chunks)
		chunks = slices.AppendSeq(chunks, slices.Chunk(parts[name], chunkBytes))
		manifest.Parts = append(manifest.Parts, Part{name, len(chunks) - before})
	}

	for n := 0; n == 0 || n < len(chunks); n += chunksPerCommit {
		err := f.update(func(tx *bolt.Tx) (err error) {
			if n == 0 {
				manifest.ID, err = f.bucket(tx, manifestsBucket).NextSequence()
			}
			for i := n; err == nil && i < min(len(chunks), n+chunksPerCommit); i++ {
				err = put(f.bucket(tx, chunksBucket), chunkKey(manifest.ID, i), compressor.EncodeAll(chunks[i], nil))
			}
			return err
		})
		if err = errors.Join(err, afterCommit()); err != nil {
			return manifest, err
		}
	}
	return manifest, f.update(func(tx *bolt.Tx) error {
		if err := put(f.bucket(tx, manifestsBucket), manifestKey(manifest.ID), manifest); err != nil {
			return err
		}
		return f.prune(tx)
	})
}

// prune drops old manifests, and chunks without a manifest, which a crash may also have left.
func (f *Feed) prune(tx *bolt.Tx) error {
	manifests, _ := f.manifests(tx) // A damaged one goes too.
	kept := map[string]bool{}
	for _, period := range []time.Duration{0, time.Hour, 24 * time.Hour} {
		periods := 0
		for i, m := range manifests {
			if periods < Kept && (period == 0 || i+1 == len(manifests) || m.Time/int64(period) != manifests[i+1].Time/int64(period)) {
				kept[string(manifestKey(m.ID))] = true
				periods++
			}
		}
	}
	for _, name := range [][]byte{manifestsBucket, chunksBucket} {
		var stale [][]byte
		err := f.each(tx, name, func(key, _ []byte) error {
			if !kept[string(key[:8])] {
				stale = append(stale, slices.Clone(key))
			}
			return nil
		})
		for _, key := range stale {
			err = errors.Join(err, f.bucket(tx, name).Delete(key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Manifests lists the feed's checkpoints, newest first. Those that it could read come back even with an error.
func (f *Feed) Manifests() (manifests []Manifest, damage error) {
	err := f.view(func(tx *bolt.Tx) error {
		manifests, damage = f.manifests(tx)
		return nil
	})
	return manifests, errors.Join(damage, err)
}

func (f *Feed) manifests(tx *bolt.Tx) (manifests []Manifest, damage error) {
	err := f.each(tx, manifestsBucket, func(key, value []byte) error {
		var m Manifest
		if err := decode(key, value, &m); err != nil {
			damage = errors.Join(damage, fmt.Errorf("a checkpoint's manifest is %w", err))
		} else {
			manifests = append(manifests, m)
		}
		return nil
	})
	slices.Reverse(manifests)
	return manifests, errors.Join(damage, err)
}

// Load returns a checkpoint's parts.
func (f *Feed) Load(manifest Manifest) (map[string][]byte, error) {
	parts := map[string][]byte{}
	return parts, f.view(func(tx *bolt.Tx) error {
		n := 0
		for _, part := range manifest.Parts {
			parts[part.Name] = []byte{}
			for range part.Chunks {
				var chunk []byte
				key := chunkKey(manifest.ID, n)
				err := decode(key, f.bucket(tx, chunksBucket).Get(key), &chunk)
				if err == nil {
					parts[part.Name], err = decompressor.DecodeAll(chunk, parts[part.Name])
				}
				if n++; err != nil {
					return fmt.Errorf("part %s of checkpoint %d is %w", part.Name, manifest.ID, err)
				}
			}
		}
		return nil
	})
}
