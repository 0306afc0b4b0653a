package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nuid"

	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/state"
)

// A shared feed has one learner at a time, which holds its lease and publishes its checkpoints. The others follow.

// The roles of published objects. The last two seldom change.
const modelRole, weightsRole, labelsRole = "model", "weights", "labels"

const noLearner = "no daemon that this one can see"

type publication struct {
	Format int
	Header header
	Parts  map[string][]byte
}

// A publisher is what a learner knows of the lease.
type publisher struct {
	lease       *ingest.Lease // nil unless the feed is shared
	published   header
	labelsSent  digest
	unpublished int       // the weight of the records since
	notBefore   time.Time // of the next publication that is not a checkpoint

	adopted map[string]string // the objects that a follower has
	weights []byte
}

// share follows and learns in turn, until ctx ends.
func (l *learner) share(ctx context.Context) error {
	for {
		l.setLearner(noLearner)
		err := l.follow(ctx)
		if err == nil {
			err = l.lead(ctx)
		} else if errors.Is(err, ingest.ErrRefused) {
			return err
		}
		if _, failed := errors.AsType[*kernels.Failure](err); failed {
			return err
		} else if errors.Is(err, ingest.ErrLeaseLost) {
			l.log.Warn(err.Error())
		} else if !l.pause(ctx, "following", err) {
			return nil
		}
	}
}

// follow takes up each publication, and returns nil once it has the lease.
func (l *learner) follow(ctx context.Context) (err error) {
	if l.lease == nil {
		if l.lease, err = l.conn.Lease(ctx, "LABELTIDE_"+l.Name); err != nil {
			l.lease = nil
			return l.conn.Explain(err)
		}
	}
	for {
		claim, free, err := l.lease.Look(ctx)
		if err != nil {
			l.lease = nil // The bucket may have to be made again.
			return err
		}
		l.setLearner(cmp.Or(claim.Host, noLearner))
		if claim.Objects != nil && !maps.Equal(claim.Objects, l.adopted) {
			if err := l.takeUpPublished(ctx, claim.Objects); err != nil {
				return err
			}
		}
		if l.report("following", nil); free && l.lease.Take(ctx) {
			return nil
		} else if l.engine == nil {
			l.report("following", errors.New("the learner's model needs an encoder or LLM that this daemon's config lacks"))
		}
		if !sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (f *feed) setLearner(host string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.learnerHost = host
}

// otherLearner names the daemon that learns, unless that is this one.
func (f *feed) otherLearner() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.learnerHost
}

func (l *learner) takeUpPublished(ctx context.Context, names map[string]string) error {
	objects := map[string][]byte{weightsRole: l.weights}
	for role, name := range names {
		if name != l.adopted[role] || role == modelRole {
			var err error
			if objects[role], err = l.lease.Download(ctx, name); err != nil {
				return fmt.Errorf("downloading the learner's %s: %w", role, err)
			}
		}
	}
	var p publication
	if err := learn.Decode(objects, modelRole, &p); p.Format != state.Format {
		return errors.Join(ingest.Refusal("the learner writes format %d, and this labeltide reads format %d", p.Format, state.Format), err)
	} else if err != nil {
		return err
	}
	if l.weights = objects[weightsRole]; names[weightsRole] != "" {
		p.Parts[learn.WeightsPart] = l.weights
	}
	if err := l.keepPublished(&p); err != nil {
		return err
	}
	if objects[labelsRole] != nil {
		var labels []state.Label
		if err := learn.Decode(objects, labelsRole, &labels); err != nil {
			return err
		} else if err := l.store.SetLabels(labels); err != nil {
			return err
		}
	}
	if erased := p.Header.Progress.Forgotten != l.at.Forgotten; erased || p.Header.Progress.Aged != l.at.Aged {
		l.report("erasing", l.eraseOld(erased))
	}
	if err := l.takeUp(&p.Header, p.Parts); err != nil {
		return err
	}
	l.adopted, l.published, l.fresh = names, p.Header, false
	if l.current.Store(l.engine != nil); l.engine != nil {
		l.train(func() {})
	}
	return nil
}

// keepPublished stores a publication now and then, to roll back to and in case NATS loses it.
func (l *learner) keepPublished(p *publication) error {
	ours, theirs := &l.at, &p.Header.Progress
	if ours.Lineage != theirs.Lineage {
		if labels, err := l.store.Labels(); err != nil || len(labels) > 0 {
			return errors.Join(err, ingest.Refusal("the state folder has %d true labels that the shared feed did not come from: "+
				"join with an empty folder, and move them with `labels export` and `teach`", len(labels)))
		}
	} else if time.Since(l.lastTry) < l.CheckpointEvery.Duration && ours.Forgotten == theirs.Forgotten && ours.Aged == theirs.Aged {
		return nil
	}
	l.lastTry = time.Now()
	return l.storeCheckpoint(&p.Header, p.Parts)
}

// lead learns for as long as this daemon has the lease.
func (l *learner) lead(ctx context.Context) error {
	term, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	defer func() {
		end(nil)
		helpers.Wait()
		_ = l.lease.Release(context.WithoutCancel(ctx)) // Otherwise it runs out.
		l.queue.Take()
		l.queue.Take()
		l.work, l.labelReader, l.adopted, l.labelsSent = nil, labelReader{}, nil, digest{}
		for _, activity := range []string{"learning", "checkpointing", "publishing", "purging"} {
			l.report(activity, nil)
		}
	}()
	helpers.Go(func() { end(keepLease(term, l.lease)) })
	l.log.Info("this daemon is the learner", "records", l.at.Records)
	l.setLearner("")
	l.at.Lineage, l.last, l.weights = cmp.Or(l.at.Lineage, nuid.Next()), digest{}, nil
	var err error
	if l.recipe, err = newRecipe(l.Feed, l.kit, l.rows, l.settings.Labels, &l.edits); err == nil && l.engine == nil {
		err = l.conform(ctx)
	}
	if err == nil {
		err = l.begin(ctx)
	}
	if err != nil {
		return err
	}
	l.current.Store(true)
	learning, stop := context.WithCancel(term)
	defer context.AfterFunc(ctx, stop)()
	from, ended := l.at.Input, make(chan error)
	helpers.Go(func() { l.reread(learning, from) })
	go func() { ended <- kernels.Guard(func() error { return l.run(learning, term) }) }()
	if err = <-ended; context.Cause(term) != nil {
		return context.Cause(term)
	}
	stop()
	return cmp.Or(err, ctx.Err())
}

func keepLease(ctx context.Context, lease *ingest.Lease) error {
	for renewed := time.Now(); sleep(ctx, ingest.RenewEvery); {
		if err := lease.Renew(ctx); err == nil {
			renewed = time.Now()
		} else if errors.Is(err, ingest.ErrLeaseLost) || time.Since(renewed) > 3*ingest.LeaseTime {
			return err
		}
	}
	return nil
}

// publishIfDue keeps the followers current, in no more than a quarter of the learner's time.
func (l *learner) publishIfDue(ctx context.Context) {
	if l.lease == nil || time.Now().Before(l.notBefore) {
		return
	}
	if h := l.header(); h.Snapshot != l.published.Snapshot || h.Progress.Labels != l.published.Progress.Labels || l.unpublished >= l.Lead/2 {
		began, rest := time.Now(), 250*time.Millisecond
		if err := l.withParts(func(parts map[string][]byte) error { return l.publishCheckpoint(ctx, &h, parts) }); err != nil {
			l.report("publishing", err)
		} else {
			rest = max(rest, 3*time.Since(began))
		}
		l.notBefore = time.Now().Add(rest)
	}
}

func (l *learner) publishCheckpoint(ctx context.Context, h *header, parts map[string][]byte) error {
	objects, rest := map[string][]byte{}, maps.Clone(parts)
	if weights, has := parts[learn.WeightsPart]; has {
		objects[weightsRole] = weights
		delete(rest, learn.WeightsPart)
	}
	err := learn.Encode(objects, modelRole, &publication{state.Format, *h, rest})
	stamp := digestOf(h.Progress.Labels, h.Progress.Forgotten, h.Edits)
	if err == nil && stamp != l.labelsSent {
		var labels []state.Label
		if labels, err = l.store.Labels(); err == nil {
			err = learn.Encode(objects, labelsRole, labels)
		}
	}
	if err == nil {
		err = l.lease.Publish(ctx, objects)
	}
	if err == nil {
		l.published, l.labelsSent, l.unpublished = *h, stamp, 0
		l.report("publishing", nil)
	}
	return err
}
