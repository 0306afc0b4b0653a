package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nuid"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/learner"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/lease"
	"labeltide/learn"
	"labeltide/state"
)

// The roles of published objects. Any other role is the name of a large part of the checkpoint, such as its weights.
const (
	modelRole  = "model"
	labelsRole = "labels"
)

// A part of at least largePart bytes is an object of its own, which travels only when it has changed.
const largePart = 64 << 10

// A modelObject is a checkpoint without its large parts.
type modelObject struct {
	Format int               `cbor:"Format"`
	Header checkpoint.Header `cbor:"Header"`
	Parts  map[string][]byte `cbor:"Parts"`
}

// A publisher is the learner.Publisher of one term.
type publisher struct {
	lease *lease.Lease
	store *state.Feed
	lead  int

	last        *checkpoint.Header // nil before the first publication
	lastLearned int
	began       time.Time // of the one that is due
	notBefore   time.Time // of the next one that is not a checkpoint
}

func (p *publisher) Lineage(had string) string { return cmp.Or(had, nuid.Next()) }

func (p *publisher) HasPublished() bool { return p.last != nil }

func (p *publisher) IsDue(h *checkpoint.Header, learned int) bool {
	if time.Now().Before(p.notBefore) {
		return false
	}
	isDue := h.Snapshot != p.last.Snapshot || h.Progress.Labels != p.last.Progress.Labels || learned-p.lastLearned >= p.lead/2
	if isDue {
		p.began = time.Now()
	}
	return isDue
}

// Publish keeps the followers current, in no more than a quarter of the learner's time.
func (p *publisher) Publish(ctx context.Context, h *checkpoint.Header, parts map[string][]byte, learned int) error {
	objects, err := p.encode(h, parts)
	if err == nil {
		err = p.lease.Publish(ctx, objects, labelsRole)
	}
	if !p.began.IsZero() {
		rest := 250 * time.Millisecond
		if err == nil {
			rest = max(rest, 3*time.Since(p.began))
		}
		p.notBefore = time.Now().Add(rest)
		p.began = time.Time{}
	}
	if err == nil {
		p.last = new(*h)
		p.lastLearned = learned
	}
	return err
}

func (p *publisher) encode(h *checkpoint.Header, parts map[string][]byte) (map[string][]byte, error) {
	objects := map[string][]byte{}
	model := modelObject{Format: state.Format, Header: *h, Parts: maps.Clone(parts)}
	for name, part := range parts {
		if len(part) >= largePart {
			objects[name] = part
			delete(model.Parts, name)
		}
	}
	if err := learn.Encode(objects, modelRole, &model); err != nil || !p.hasNewLabels(h) {
		return objects, err
	}
	labels, err := p.store.Labels()
	if err != nil {
		return nil, err
	}
	return objects, learn.Encode(objects, labelsRole, labels)
}

func (p *publisher) hasNewLabels(h *checkpoint.Header) bool {
	return p.last == nil || h.Progress.Labels != p.last.Progress.Labels || h.Progress.Forgotten != p.last.Progress.Forgotten ||
		len(h.Edits.Relabels) != len(p.last.Edits.Relabels)
}

// A subscription is the last publication that a follower has taken up.
type subscription struct {
	names map[string]string // of its objects, by role
	large map[string][]byte // its large parts
}

// download fetches only the objects that have changed.
func (s *subscription) download(ctx context.Context, feedLease *lease.Lease, names map[string]string) (*learner.Publication, error) {
	objects := map[string][]byte{}
	for role, name := range names {
		if name == s.names[role] && role != modelRole {
			objects[role] = s.large[role] // For the labels that is nil.
			continue
		}
		var err error
		if objects[role], err = feedLease.Download(ctx, name); err != nil {
			return nil, fmt.Errorf("downloading the learner's %s: %w", role, err)
		}
	}
	var model modelObject
	err := learn.Decode(objects, modelRole, &model)
	if model.Format > state.Format {
		return nil, errors.Join(jetstream.Refusal("the learner writes format %d, and this labeltide reads up to format %d", model.Format, state.Format), err)
	} else if err != nil {
		return nil, err
	}

	p := &learner.Publication{Header: model.Header, Parts: model.Parts, HasLabels: objects[labelsRole] != nil}
	if p.HasLabels {
		if err := learn.Decode(objects, labelsRole, &p.Labels); err != nil {
			return nil, err
		}
	}
	delete(objects, modelRole)
	delete(objects, labelsRole)
	maps.Copy(p.Parts, objects)
	s.names = names
	s.large = objects
	return p, nil
}
