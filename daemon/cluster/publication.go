package cluster

import (
	"bytes"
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

// The roles of published objects. Any other is a change, or the name of a large part of the checkpoint, such as its weights.
const (
	modelRole  = "model"
	labelsRole = "labels"
)

// Of a part with at least largePart bytes, and of the true labels, only the changes travel. See changes.go.
const largePart = 8 << 10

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
	chain       chain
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
	err := p.send(ctx, h, parts)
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

func (p *publisher) send(ctx context.Context, h *checkpoint.Header, parts map[string][]byte) error {
	large := map[string][]byte{}
	model := modelObject{Format: state.Format, Header: *h, Parts: maps.Clone(parts)}
	for name, part := range parts {
		if len(part) >= largePart {
			large[name] = part
			delete(model.Parts, name)
		}
	}
	if err := p.addLabels(large, h); err != nil {
		return err
	}
	next, objects, err := p.chain.extended(large)
	if err := errors.Join(err, learn.Encode(objects, modelRole, &model)); err != nil {
		return err
	}
	p.chain = chain{} // A failure leaves it unknown what the followers have.
	if err := p.lease.Publish(ctx, objects, next.roles...); err != nil {
		return err
	}
	p.chain = next
	return nil
}

func (p *publisher) addLabels(large map[string][]byte, h *checkpoint.Header) error {
	if published, has := p.chain.parts[labelsRole]; has && !p.hasNewLabels(h) {
		large[labelsRole] = published
		return nil
	}
	labels, err := p.store.Labels()
	if err != nil {
		return err
	}
	return learn.Encode(large, labelsRole, labels)
}

func (p *publisher) hasNewLabels(h *checkpoint.Header) bool {
	return h.Progress.Labels != p.last.Progress.Labels || h.Progress.Forgotten != p.last.Progress.Forgotten ||
		len(h.Edits.Relabels) != len(p.last.Edits.Relabels)
}

// A subscription is the last publication that a follower has taken up.
type subscription struct {
	names map[string]string // of its objects, by role
	large replica
}

// download fetches only what has changed.
func (s *subscription) download(ctx context.Context, feedLease *lease.Lease, names map[string]string) (*learner.Publication, error) {
	download := func(ctx context.Context, role, name string) ([]byte, error) {
		object, err := feedLease.Download(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("downloading the learner's %s: %w", role, err)
		}
		return object, nil
	}
	model, err := downloadModel(ctx, names[modelRole], download)
	if err != nil {
		return nil, err
	}
	others := maps.Clone(names)
	delete(others, modelRole)
	large, err := s.large.updated(ctx, others, download)
	if err != nil {
		return nil, err
	}

	p := &learner.Publication{Header: model.Header, Parts: model.Parts}
	p.HasLabels = !bytes.Equal(large.parts[labelsRole], s.large.parts[labelsRole])
	if p.HasLabels {
		if err := learn.Decode(large.parts, labelsRole, &p.Labels); err != nil {
			return nil, err
		}
	}
	maps.Copy(p.Parts, large.parts)
	delete(p.Parts, labelsRole)
	s.names = names
	s.large = large
	return p, nil
}

func downloadModel(ctx context.Context, name string, download downloader) (*modelObject, error) {
	object, err := download(ctx, modelRole, name)
	if err != nil {
		return nil, err
	}
	var model modelObject
	err = learn.Decode(map[string][]byte{modelRole: object}, modelRole, &model)
	if model.Format > state.Format {
		return nil, errors.Join(jetstream.Refusal("the learner writes format %d, and this labeltide reads up to format %d", model.Format, state.Format), err)
	}
	return &model, err
}
