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

	"labeltide/internal/codec"
)

const (
	chunkBytes = 256 << 10
	// A transaction holds its pages in memory and keeps other feeds from writing, so a checkpoint takes several.
	chunksPerCommit = 16
)

var (
	manifestsBucket = []byte("manifests")
	chunksBucket    = []byte("chunks")

	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(chunkBytes))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))

	// AfterCommit lets tests stop a checkpoint at each of its steps.
	AfterCommit = func() error { return nil }
)

// A Manifest describes a checkpoint. The checkpoint exists from the moment that its manifest does.
type Manifest struct {
	ID     uint64          `cbor:"ID"`
	Time   int64           `cbor:"Time"` // Unix nanoseconds
	Kind   Kind            `cbor:"Kind,omitempty"`
	Header cbor.RawMessage `cbor:"Header"` // the caller's
	Parts  []Part          `cbor:"Parts"`

	Written int `cbor:"-"` // bytes, by the call that returned it
}

// A Part is a named piece of a checkpoint, such as the lexicon.
type Part struct {
	Name   string `cbor:"Name"`
	Chunks int    `cbor:"Chunks"`
	Owner  uint64 `cbor:"Owner"`          // the first part of its chunks' keys; checkpoints may share them
	First  int    `cbor:"First"`          // the number of its first chunk there
	Hash   []byte `cbor:"Hash,omitempty"` // of a part that may be shared
}

// NewManifest returns that of a checkpoint which is yet to be saved.
func NewManifest(kind Kind, header any, now time.Time) (Manifest, error) {
	m := Manifest{Time: now.UnixNano(), Kind: kind}
	err := m.Encode(header)
	return m, err
}

// Encode sets the header.
func (m *Manifest) Encode(header any) (err error) {
	m.Header, err = cbor.Marshal(header)
	return err
}

// Decode fills in the header.
func (m *Manifest) Decode(header any) error { return codec.Unmarshal(m.Header, header) }

func manifestKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

func chunkKey(id uint64, n int) []byte {
	return binary.BigEndian.AppendUint32(manifestKey(id), uint32(n))
}

// Save stores a checkpoint and drops the oldest, or gives one that is stored other parts, all at once. One goroutine at a time
// saves for a feed. The parts that are named last are large and seldom change, and are not written again if the newest checkpoint
// has them whole.
func (f *Feed) Save(manifest Manifest, parts map[string][]byte, shareable ...string) (Manifest, error) {
	var chunks [][]byte
	manifest.Parts = nil
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part := Part{Name: name, First: len(chunks)}
		if slices.Contains(shareable, name) {
			hash := sha256.Sum256(parts[name])
			part.Hash = hash[:]
			part = f.stored(part)
		}
		if part.Owner == 0 {
			chunks = slices.AppendSeq(chunks, slices.Chunk(parts[name], chunkBytes))
			part.Chunks = len(chunks) - part.First
		}
		manifest.Parts = append(manifest.Parts, part)
	}

	owner, err := f.putChunks(chunks, &manifest.Written)
	if err != nil {
		return manifest, err
	}
	for i := range manifest.Parts {
		manifest.Parts[i].Owner = cmp.Or(manifest.Parts[i].Owner, owner)
	}
	manifest.ID = cmp.Or(manifest.ID, owner)
	noteInCensus := func(tx *bolt.Tx) error { return f.amendCensus(tx, func(h *holding) { h.Checkpointed = true }) }
	err = f.Apply(f.PutManifest(manifest), noteInCensus, f.prune)
	return manifest, errors.Join(err, AfterCommit())
}

// putChunks returns the number that it has stored them under.
func (f *Feed) putChunks(chunks [][]byte, written *int) (owner uint64, err error) {
	for first := 0; first == 0 || first < len(chunks); first += chunksPerCommit {
		err := f.update(func(tx *bolt.Tx) error {
			if first == 0 {
				owner = f.nextID(tx)
			}
			for i := first; i < min(len(chunks), first+chunksPerCommit); i++ {
				packed := compressor.EncodeAll(chunks[i], nil)
				*written += len(packed)
				if err := put(f.bucket(tx, chunksBucket), chunkKey(owner, i), packed); err != nil {
					return err
				}
			}
			return nil
		})
		if err = errors.Join(err, AfterCommit()); err != nil {
			return 0, err
		}
	}
	return owner, nil
}

// PutManifest returns the change that stores a manifest, whose parts are stored already.
func (f *Feed) PutManifest(m Manifest) Change {
	return func(tx *bolt.Tx) error { return put(f.bucket(tx, manifestsBucket), manifestKey(m.ID), m) }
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
			value := f.bucket(tx, chunksBucket).Get(key)
			prefetch(value)
			if err = decode(key, value, &chunk); err == nil {
				err = do(chunk)
			}
		}
		return err
	})
}
