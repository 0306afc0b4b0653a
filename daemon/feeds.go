package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"labeltide/daemon/cluster"
	"labeltide/daemon/config"
	"labeltide/daemon/fault"
	"labeltide/daemon/feed"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/shadow"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/models"
	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// A runner starts and stops one configured feed, again and again if it fails.
type runner struct {
	config    *config.Feed
	plan      streams.Plan
	files     string        // tells whether those that the config names have changed
	overrides []string      // the settings that a promotion lays over the config
	trial     *shadow.Trial // of its shadow, or nil

	// What prepare has loaded.
	kit     *models.Kit
	rows    []record.Record
	heldOut []record.Record
	origin  *models.Origin

	// The present run. feed stays after a failure, and answers requests with its last model.
	feed *feed.Feed
	life context.Context
	end  func()
	done chan error // nil unless it has been started and not yet collected

	failure error
	retryAt time.Time
	pauses  *backoff.ExponentialBackOff
	began   time.Time
}

func (d *daemon) newRunner(all *config.Config, name string) *runner {
	return d.runnerWith(all, name, checkpoint.Promoted(d.store.Feed(name)))
}

// runnerWith lays a promotion's changes over a feed's config. The shadow is left out, since it changes while the feed runs on.
func (d *daemon) runnerWith(all *config.Config, name string, promoted config.Changes) *runner {
	written := all.Feeds[name]
	cfg := written.WithoutShadow().WithPromoted(promoted)
	return &runner{
		config:    cfg,
		plan:      streams.NewPlan(all, cfg, d.unconfiguredIn(all)),
		files:     stampOf(cfg),
		overrides: written.DescribeChangesTo(cfg),
		pauses:    backoff.NewExponentialBackOff(), // from half a second to a minute
		end:       func() {},
	}
}

func stampOf(cfg *config.Feed) (stamp string) {
	for _, path := range slices.Concat([]string{cfg.From, cfg.Prompt.Template}, cfg.Labelled, cfg.HeldOut) {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(info.Size(), info.ModTime())
		}
	}
	return stamp
}

// prepare loads a feed's pretrained models and its labelled file, and touches no state.
func (d *daemon) prepare(ctx context.Context, r *runner) error {
	if r.overrides != nil {
		if err := r.config.Check(); err != nil {
			return fmt.Errorf("%w: the config does not fit the promoted settings, which are %s", err, strings.Join(r.overrides, "; "))
		}
	}
	if r.config.Traits().FilesOnly && (r.config.From == "" || !r.config.Frozen) {
		return fmt.Errorf("the method %s runs on files only: use cst, which learns as records come", r.config.Method)
	}
	kit, err := d.pool.Kit(ctx, r.config)
	if err != nil {
		return err
	}
	if wrap := d.options.WrapMethod; wrap != nil {
		kit.Wrap = func(m learn.Method) learn.Method { return wrap(r.config.Name, m) }
	}
	d.log.Info("loading", "feed", r.config.Name, "device", kit.Device.Name(), "because", kit.Because())
	if r.rows, err = recipe.ReadLabelled(ctx, r.config, d.log); err != nil {
		return err
	}
	if r.heldOut, err = recipe.ReadHeldOut(ctx, r.config, d.log); err != nil {
		return err
	}
	if r.origin, err = models.OpenOrigin(r.config); err != nil {
		return err
	}
	r.kit = kit
	return nil
}

// load resumes a feed, or trains its first model. No other runner may be running on its state.
func (d *daemon) load(ctx context.Context, r *runner) error {
	if r.kit == nil {
		if err := d.prepare(ctx, r); err != nil {
			return err
		}
	}
	r.life, r.end = context.WithCancel(ctx)
	loaded, err := feed.Load(r.life, feed.Options{
		Config:  r.config,
		Plan:    r.plan,
		Rows:    r.rows,
		HeldOut: r.heldOut,
		Origin:  r.origin,
		Kit:     r.kit,
		Store:   d.store.Feed(r.config.Name),
		Disk:    d.disk,
		Metrics: d.metrics,
		Log:     d.log,
		Cores:   cores,
		Folder:  d,
	})
	if err != nil {
		r.end()
		return err
	}
	if old := r.feed; old != nil {
		defer old.Close()
	}
	r.feed = loaded
	r.failure = nil
	d.publishRoster()
	return nil
}

// start runs a feed, unless it has failed to load.
func (d *daemon) start(r *runner) {
	if r.failure != nil {
		return
	}
	newDelivery := feed.Solo
	if d.conn.IsShared() {
		newDelivery = cluster.Shared
	}
	r.began = time.Now()
	r.done = make(chan error, 1)
	go func(f *feed.Feed, life context.Context, done chan<- error) {
		done <- f.Run(life, d.conn, newDelivery)
		select {
		case d.ended <- struct{}{}:
		default:
		}
	}(r.feed, r.life, r.done)
}

// hasEnded reports whether a run has ended by itself, and is yet to be collected.
func (r *runner) hasEnded() bool { return len(r.done) > 0 }

// collect waits for a run to end.
func (r *runner) collect() error {
	if r.done == nil {
		return nil
	}
	err := <-r.done
	r.done = nil
	r.end()
	r.feed.StopShadow()
	return err
}

func (r *runner) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("feed %s: %w", r.config.Name, err)
}

// noteFailure has a feed tried again after a pause, if the error is not nil.
func (d *daemon) noteFailure(r *runner, err error) {
	if err == nil {
		return
	}
	if r.feed != nil && time.Since(r.began) > r.pauses.MaxInterval && r.failure == nil {
		r.pauses.Reset()
	}
	if r.failure == nil || r.failure.Error() != err.Error() {
		attributes := []any{"feed", r.config.Name, "cause", err}
		if fault.IsPanic(err) {
			attributes = append(attributes, "stack", fault.StackOf(err))
		}
		d.log.Error("the feed has failed", attributes...)
	}
	r.failure = err
	r.retryAt = time.Now().Add(r.pauses.NextBackOff())
	d.publishRoster()
}

// collectEnded notes the feeds that have failed, and returns an error if the daemon cannot go on.
func (d *daemon) collectEnded(ctx context.Context) error {
	for _, r := range d.runners {
		if !r.hasEnded() || ctx.Err() != nil {
			continue
		}
		err := r.collect()
		if fault.IsDeviceFailure(err) {
			return deviceFailure(r.named(err))
		}
		d.noteFailure(r, err)
	}
	return d.failureToStart()
}

// failureToStart is not nil if the daemon has never been ready, and every feed has failed for a reason that a user must mend.
func (d *daemon) failureToStart() (err error) {
	for _, name := range slices.Sorted(maps.Keys(d.runners)) {
		r := d.runners[name]
		recovers := fault.IsPanic(r.failure) && r.feed != nil
		if d.isReady.Load() || r.failure == nil || recovers {
			return nil
		}
		err = errors.Join(err, r.named(r.failure))
	}
	return err
}

// nextRetry is nil if no feed has failed.
func (d *daemon) nextRetry() <-chan time.Time {
	var times []time.Time
	for _, r := range d.runners {
		if r.failure != nil {
			times = append(times, r.retryAt)
		}
	}
	if times == nil {
		return nil
	}
	return time.After(time.Until(slices.MinFunc(times, time.Time.Compare)))
}

func (d *daemon) retryFailed(ctx context.Context) {
	for _, r := range d.runners {
		if r.failure == nil || time.Now().Before(r.retryAt) {
			continue
		}
		if r.feed == nil { // Its labelled file may be what was wrong.
			r.kit = nil
		}
		d.noteFailure(r, d.load(ctx, r))
		d.start(r)
		d.followShadow(ctx, r)
	}
}

// stop drains some feeds, and waits for their checkpoints.
func stop(runners ...*runner) (err error) {
	for _, r := range runners {
		r.end()
	}
	for _, r := range runners {
		err = errors.Join(err, r.named(r.collect()))
	}
	return err
}

func (d *daemon) stopAll() error {
	runners := slices.Collect(maps.Values(d.runners))
	err := stop(runners...)
	for _, r := range runners {
		r.release()
	}
	return err
}

// release returns when no request uses the feed's models any more.
func (r *runner) release() {
	if r.feed != nil {
		r.feed.Close()
	}
}
