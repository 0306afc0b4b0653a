package state

import (
	"cmp"
	"crypto/sha256"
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

	// AfterCommit lets tests stop a checkpoint at each of its steps.
	AfterCommit = func() error { return nil }
)

// A Manifest describes a checkpoint. The checkpoint exists from the moment that its manifest does.
type Manifest struct {
	ID     uint64
	Time   int64           // Unix nanoseconds
	Header cbor.RawMessage // the caller's
	Parts  []Part

	Written int `cbor:"-"` // bytes, by the call that returned it
}

// A Part is a named piece of a checkpoint, such as the lexicon.
type Part struct {
	Name   string
	Chunks int
	Owner  uint64 // the first part of its chunks' keys; checkpoints may share them
	First  int    // the number of its first chunk there
	Hash   []byte `cbor:",omitempty"` // of a part that may be shared
}

// Decode fills in the header that Save was given.
func (m *Manifest) Decode(header any) error { return decoding.Unmarshal(m.Header, header) }

func manifestKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

func chunkKey(id uint64, n int) []byte {
	return binary.BigEndian.AppendUint32(manifestKey(id), uint32(n))
}

// Save stores a checkpoint and drops the oldest. One goroutine at a time saves for a feed. The parts that are named last
// are large and seldom change, and are not written again if the checkpoint before has them whole.
func (f *Feed) Save(header any, parts map[string][]byte, now time.Time, shareable ...string) (manifest Manifest, err error) {
	manifest.Time = now.UnixNano()
	if manifest.Header, err = cbor.Marshal(header); err != nil {
		return manifest, err
	}
	return f.Rewrite(manifest, parts, shareable...)
}

// Rewrite gives a checkpoint other parts, all at once.
func (f *Feed) Rewrite(manifest Manifest, parts map[string][]byte, shareable ...string) (Manifest, error) {
	var (
		chunks [][]byte
		owner  uint64
	)
	manifest.Parts = nil
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part := Part{Name: name, First: len(chunks)}
		if slices.Contains(shareable, name) {
			part.Hash = new(sha256.Sum256(parts[name]))[:]
			part = f.stored(part)
		}
		if part.Owner == 0 {
			chunks = slices.AppendSeq(chunks, slices.Chunk(parts[name], chunkBytes))
			part.Chunks = len(chunks) - part.First
		}
		manifest.Parts = append(manifest.Parts, part)
	}

	for n := 0; n == 0 || n < len(chunks); n += chunksPerCommit {
		err := f.update(func(tx *bolt.Tx) (err error) {
			if n == 0 {
				owner = f.nextID(tx)
			}
			for i := n; err == nil && i < min(len(chunks), n+chunksPerCommit); i++ {
				packed := compressor.EncodeAll(chunks[i], nil)
				err, manifest.Written = put(f.bucket(tx, chunksBucket), chunkKey(owner, i), packed), manifest.Written+len(packed)
			}
			return err
		})
		if err = errors.Join(err, AfterCommit()); err != nil {
			return manifest, err
		}
	}
	for i := range manifest.Parts {
		manifest.Parts[i].Owner = cmp.Or(manifest.Parts[i].Owner, owner)
	}
	manifest.ID = cmp.Or(manifest.ID, owner)
	err := f.update(func(tx *bolt.Tx) error {
		if err := put(f.bucket(tx, manifestsBucket), manifestKey(manifest.ID), manifest); err != nil {
			return err
		}
		return errors.Join(f.amendCensus(tx, func(h *holding) { h.Checkpointed = true }), f.prune(tx))
	})
	return manifest, errors.Join(err, AfterCommit())
}

// nextID is beyond every key in use. A bucket's own counter has no checksum.
func (f *Feed) nextID(tx *bolt.Tx) (id uint64) {
	for _, name := range [][]byte{manifestsBucket, chunksBucket} {
		if key, _ := f.bucket(tx, name).Cursor().Last(); key != nil {
			id = max(id, binary.BigEndian.Uint64(key))
		}
	}
	return id + 1
}

// stored returns the newest checkpoint's part with the same hash if that is undamaged, and otherwise the one given.
func (f *Feed) stored(part Part) Part {
	manifests, _ := f.Manifests()
	for _, m := range manifests[:min(1, len(manifests))] {
		for _, old := range m.Parts {
			if old.Name == part.Name && slices.Equal(old.Hash, part.Hash) && f.eachChunk(old, func([]byte) error { return nil }) == nil {
				return old
			}
		}
	}
	return part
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
				for _, part := range m.Parts {
					for n := range part.Chunks {
						kept[string(chunkKey(part.Owner, part.First+n))] = true
					}
				}
				periods++
			}
		}
	}
	for _, name := range [][]byte{manifestsBucket, chunksBucket} {
		var stale [][]byte
		err := f.each(tx, name, func(key, _ []byte) error {
			if !kept[string(key)] {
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
	for _, part := range manifest.Parts {
		data := make([]byte, 0, part.Chunks*chunkBytes)
		err := f.eachChunk(part, func(chunk []byte) (err error) {
			data, err = decompressor.DecodeAll(chunk, data)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("part %s of checkpoint %d is %w", part.Name, manifest.ID, err)
		}
		parts[part.Name] = data
	}
	return parts, nil
}

func (f *Feed) eachChunk(part Part, do func(compressed []byte) error) error {
	return f.view(func(tx *bolt.Tx) (err error) {
		for n := 0; err == nil && n < part.Chunks; n++ {
			var chunk []byte
			key := chunkKey(part.Owner, part.First+n)
			if err = decode(key, f.bucket(tx, chunksBucket).Get(key), &chunk); err == nil {
				err = do(chunk)
			}
		}
		return err
	})
}
