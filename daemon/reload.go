package daemon

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"labeltide/daemon/config"
	"labeltide/daemon/models"
	"labeltide/daemon/pace"
)

// reload replaces the feeds whose settings have changed. If any of the new ones cannot run, the old ones do.
func (d *daemon) reload(ctx context.Context) {
	d.systemd.Reloading()
	done := d.systemd.Extend()
	next, err := d.options.Config()
	if err == nil {
		err = d.follow(ctx, next)
	}
	status := "serving"
	if err != nil {
		d.failedReloads.Add(1)
		d.log.Error("the new config was not taken, and the old one runs on", "cause", err)
		status = "serving the old config: " + err.Error()
	}
	if ctx.Err() == nil {
		if err := d.answerOnNATS(ctx); err != nil {
			d.log.Error("requests over NATS may go unanswered until the next reload", "cause", err)
		}
	}
	d.findLeftovers()
	done()
	d.systemd.Ready(status)
}

func (d *daemon) follow(ctx context.Context, next *config.Config) error {
	rest := *next
	rest.Feeds = d.config.Feeds
	if !reflect.DeepEqual(&rest, d.config) {
		return errors.New("settings outside the feeds change only with a restart")
	}
	old, fresh := d.changesTo(next)
	defer d.releaseUnused(slices.Concat(old, fresh))
	for _, r := range fresh {
		if err := d.prepare(ctx, r); err != nil {
			return r.named(err)
		}
	}
	err := d.replace(ctx, old, fresh)
	if err == nil {
		d.latest = next
		d.followShadows(ctx)
		d.log.Info("reloaded", "stopped", len(old), "started", len(fresh))
		return nil
	}
	// The old ones keep what they had read, since their files may have changed. One that fails now is tried again later.
	_ = d.replace(ctx, fresh, old)
	d.followShadows(ctx)
	return err
}

// changesTo returns the runners that a config makes outdated, and those that it calls for.
func (d *daemon) changesTo(next *config.Config) (old, fresh []*runner) {
	for _, name := range next.FeedNames() {
		wanted := d.newRunner(next, name)
		r := d.runners[name]
		switch {
		case r == nil:
			fresh = append(fresh, wanted)
		case !r.isLike(wanted):
			old = append(old, r)
			fresh = append(fresh, wanted)
		default:
			r.retryAt = time.Now() // If it has failed, the operator may have mended the cause.
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.runners)) {
		if next.Feeds[name] == nil {
			old = append(old, d.runners[name])
		}
	}
	return old, fresh
}

func (r *runner) isLike(other *runner) bool {
	return reflect.DeepEqual(r.config, other.config) && r.files == other.files &&
		r.plan.Limits == other.plan.Limits && slices.Equal(r.plan.Readers, other.plan.Readers)
}

// replace waits a while for the new feeds to serve, and returns their failures. The old ones answer requests until the new
// ones are loaded.
func (d *daemon) replace(ctx context.Context, old, fresh []*runner) (err error) {
	const patience = 10 * time.Second
	if err := stop(old...); err != nil {
		d.log.Warn("a feed stopped with an error", "cause", err)
	}
	for _, r := range old {
		if !slices.ContainsFunc(fresh, func(other *runner) bool { return other.config.Name == r.config.Name }) {
			delete(d.runners, r.config.Name)
			d.metrics.Drop(r.config.Name)
		}
	}
	for _, r := range fresh {
		r.plan.Unconfigured = d.learnedBy(slices.Collect(maps.Keys(r.plan.Unconfigured))) // One may have just taken a checkpoint.
		loadErr := d.load(ctx, r)
		d.runners[r.config.Name] = r
		d.noteFailure(r, loadErr)
		d.start(r)
		d.publishRoster()
	}
	d.publishRoster()

	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, r := range fresh {
		_ = pace.Until(waiting, 10*time.Millisecond, func() bool { return r.failure != nil || r.hasEnded() || r.feed.Serves() })
		if r.hasEnded() {
			d.noteFailure(r, r.collect())
		}
		err = errors.Join(err, r.named(r.failure))
	}
	return err
}

// releaseUnused lets go of the models of those runners that are not the daemon's any more.
func (d *daemon) releaseUnused(runners []*runner) {
	for _, r := range runners {
		if d.runners[r.config.Name] != r {
			r.release()
		}
	}
	var kits []*models.Kit
	for _, r := range d.runners {
		if r.kit != nil {
			kits = append(kits, r.kit)
		}
		if r.trial != nil && r.trial.Kit != nil {
			kits = append(kits, r.trial.Kit)
		}
	}
	d.pool.KeepOnly(kits)
}
