// Package checkpoint is the daemon's part of a checkpoint: its header, and the window of records that a label can name.
// state/README.md has the format.
package checkpoint

import (
	"crypto/sha256"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/recipe"
	"labeltide/ingest/jetstream"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/state"
)

// A Header is stored in a checkpoint's manifest.
type Header struct {
	Format   int              `cbor:"Format,omitempty"` // format 1 has none
	Progress Progress         `cbor:"Progress"`
	KeepFrom jetstream.Cursor `cbor:"KeepFrom"` // the oldest input that resuming here needs
	Snapshot uint64           `cbor:"Snapshot"`
	Settings method.Settings  `cbor:"Settings"` // of the model
	Edits    recipe.Edits     `cbor:"Edits"`
	// Examples is the digest of the labelled file, or zero if there are labels that the model has not been taught.
	Examples  recipe.Digest `cbor:"Examples"`
	Rollbacks Rollbacks     `cbor:"Rollbacks,omitzero"`
}

// Digest tells one header from another.
func (h *Header) Digest() recipe.Digest {
	parts := map[string][]byte{}
	_ = learn.Encode(parts, "", h) // Nothing in it can fail to encode.
	return sha256.Sum256(parts[""])
}

// Progress is how far a learner has come.
type Progress struct {
	// The last message of each stream that it has finished with.
	Input  jetstream.Cursor `cbor:"Input"`
	Labels jetstream.Cursor `cbor:"Labels"`
	// What it has learned from, ever. A rollback lowers neither.
	Records    uint64 `cbor:"Records"`
	TrueLabels uint64 `cbor:"TrueLabels"` // that were the first for their texts
	// Corrections has the latest messages of labels that had any, the newest first.
	Corrections [16]Corrections `cbor:"Corrections,omitzero"`
	// These three are only read, from checkpoints that measured accuracy on any true label.
	Checked        uint64  `cbor:"Checked,omitempty"`
	Accuracy       float64 `cbor:"Accuracy,omitempty"`
	FrozenAccuracy float64 `cbor:"FrozenAccuracy,omitempty"`

	Aged      int64         `cbor:"Aged"`               // when texts last aged, in Unix nanoseconds
	Forgotten uint64        `cbor:"Forgotten"`          // texts
	Origin    recipe.Digest `cbor:"Origin,omitzero"`    // of the last model file that it has taken up
	Subjects  uint64        `cbor:"Subjects,omitempty"` // that were named or dismissed
	Lineage   string        `cbor:"Lineage"`            // the same on all the daemons that share the feed
	Promotion Promotion     `cbor:"Promotion,omitzero"`
}

// A Kept checkpoint is one in the state file.
type Kept struct {
	Manifest state.Manifest
	Header   Header
}

// List returns a feed's checkpoints whose headers can be read, newest first.
func List(store *state.Feed) (kept []Kept) {
	manifests, _ := store.Manifests()
	for _, m := range manifests {
		c := Kept{Manifest: m}
		if m.Decode(&c.Header) == nil {
			kept = append(kept, c)
		}
	}
	return kept
}

// Describe is for the API.
func (c *Kept) Describe(rollbacks *Rollbacks) wire.Checkpoint {
	return wire.Checkpoint{
		ID:         c.Manifest.ID,
		Time:       time.Unix(0, c.Manifest.Time).UTC(),
		Snapshot:   c.Header.Snapshot,
		Records:    c.Header.Progress.Records,
		Method:     c.Header.Settings.Method,
		Labels:     c.Header.Settings.Labels,
		TrueLabels: c.Header.Progress.TrueLabels,
		Reason:     c.reason(),
		Undone:     rollbacks.HasUndone(&c.Header),
	}
}
