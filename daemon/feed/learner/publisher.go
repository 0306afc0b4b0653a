package learner

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize/english"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/ingest/jetstream"
	"labeltide/state"
)

// A Publisher hands a learner's checkpoints to the other daemons that share its feed. learned counts the records that the
// learner has taken in this run, as the lead does.
type Publisher interface {
	// Lineage returns what marks the feed's state as shared, given what it had.
	Lineage(had string) string
	// HasPublished is false until the others have something to take up.
	HasPublished() bool
	// IsDue reports whether they should have a model before the next checkpoint.
	IsDue(h *checkpoint.Header, learned int) bool
	Publish(ctx context.Context, h *checkpoint.Header, parts map[string][]byte, learned int) error
}

// Alone is the Publisher of a feed that is not shared.
var Alone Publisher = alone{}

type alone struct{}

func (alone) Lineage(string) string              { return "" }
func (alone) HasPublished() bool                 { return true }
func (alone) IsDue(*checkpoint.Header, int) bool { return false }

func (alone) Publish(context.Context, *checkpoint.Header, map[string][]byte, int) error { return nil }

func (l *Learner) publishIfDue(ctx context.Context) {
	h := l.header()
	if l.suspects.broken == nil && l.publisher.IsDue(&h, l.records.learnedWeight) {
		l.telemetry.Health.Report("publishing", l.withParts(ctx, func(parts map[string][]byte) error {
			return l.publisher.Publish(ctx, &h, parts, l.records.learnedWeight)
		}))
	}
}

// A Publication is another daemon's checkpoint.
type Publication struct {
	Header checkpoint.Header
	Parts  map[string][]byte
	// Labels are all the true labels, if HasLabels. Otherwise they have not changed.
	Labels    []state.Label
	HasLabels bool
}

// Follow makes a publication the model that serves, and reports whether this daemon can run it. It is called while Run is not.
func (l *Learner) Follow(p *Publication) (canRun bool, err error) {
	if err := l.keepPublication(p); err != nil {
		return false, err
	}
	if p.HasLabels {
		if err := l.store.Apply(l.store.SetLabels(p.Labels), checkpoint.EditsNote(l.store).Clear()); err != nil {
			return false, err
		}
	}
	theirs := &p.Header.Progress
	hasForgotten := theirs.Forgotten != l.progress.Forgotten
	if hasForgotten || theirs.Aged != l.progress.Aged {
		l.telemetry.Health.Report("erasing", l.dropAged(hasForgotten))
	}
	if err := l.takeUp(&p.Header, p.Parts); err != nil {
		return false, err
	}
	l.saves.isNewFeed = false
	if l.model.engine != nil {
		l.publish()
	}
	return l.model.engine != nil, nil
}

// keepPublication stores one now and then, to roll back to and in case NATS loses it.
func (l *Learner) keepPublication(p *Publication) error {
	ours, theirs := &l.progress, &p.Header.Progress
	if ours.Lineage != theirs.Lineage {
		if labels, err := l.store.Labels(); err != nil || len(labels) > 0 {
			return errors.Join(err, jetstream.Refusal("the state folder has %s that the shared feed did not come from: "+
				"join with an empty folder, and move them with `labels export` and `teach`", english.Plural(len(labels), "true label", "")))
		}
	} else if time.Since(l.saves.lastTry) < l.config.CheckpointEvery.Duration && ours.Forgotten == theirs.Forgotten && ours.Aged == theirs.Aged {
		return nil
	}
	l.saves.lastTry = time.Now()
	return l.save(state.Routine, &p.Header, p.Parts)
}

// Cursor is the last input message that the learner has finished with. It is called while Run is not.
func (l *Learner) Cursor() jetstream.Cursor { return l.progress.Input }
