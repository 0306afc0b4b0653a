package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn/method"
)

// A runner is a feed with what starts and stops it. One goroutine at a time deals with a daemon's.
type runner struct {
	*feed
	learner *learner
	files   string // tells whether those that its config names have changed
	life    context.Context
	end     func()
	done    chan struct{} // nil until it is started
	err     error
}

func (d *daemon) feeds() []*feed {
	if feeds := d.running.Load(); feeds != nil {
		return *feeds
	}
	return nil
}

// feed returns nil if there is none of a name.
func (d *daemon) feed(name string) *feed {
	for _, f := range d.feeds() {
		if f.Name == name {
			return f
		}
	}
	return nil
}

// list makes the runners' feeds those that requests see.
func (d *daemon) list() {
	var feeds []*feed
	for _, name := range sortedKeys(d.runners) {
		feeds = append(feeds, d.runners[name].feed)
	}
	d.running.Store(&feeds)
}

func stampOf(cfg *config.Feed) (stamp string) {
	for _, path := range []string{cfg.Labelled, cfg.Prompt.Template} {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(info.Size(), info.ModTime())
		}
	}
	return stamp
}

func (d *daemon) runnerOf(ctx context.Context, cfg *config.Feed, limits config.StreamLimits) *runner {
	r := &runner{files: stampOf(cfg), feed: &feed{
		Feed: cfg, log: d.log.With("feed", cfg.Name), metrics: d.metrics.feed(cfg.Name), store: d.store.Feed(cfg.Name), peers: d.feeds,
		control: make(chan func(*learner)), queue: ingest.NewQueue[served](cfg.Lead), problems: map[string]string{"serving": starting},
		limits: limits, gate: newGate(), disk: &d.disk,
	}}
	r.life, r.end = context.WithCancel(ctx)
	r.learner = &learner{feed: r.feed}
	return r
}

func (r *runner) equip(k *kit) {
	r.kit = new(*k)
	r.kit.Stop, r.kit.Progress = r.life.Done(), func() { r.serving.beatIfBusy(); r.learning.beatIfBusy() }
}

// prepare loads a feed's models and its labelled file, and touches no state.
func (d *daemon) prepare(ctx context.Context, all *config.Config, name string) (r *runner, err error) {
	cfg := all.Feeds[name]
	r = d.runnerOf(ctx, cfg, all.StreamLimits(cfg))
	if cfg.Method == method.AllAtOnce || cfg.Method == method.Supervised {
		err = fmt.Errorf("the method %s runs on files only: use cst, which learns as records come", cfg.Method)
	} else if r.kit, err = d.workshop.kit(r.life, cfg); err == nil {
		r.equip(r.kit)
		r.log.Info("loading", "device", r.kit.Device.Name(), "because", r.kit.because())
		r.learner.rows, err = readLabelled(ctx, cfg)
	}
	if err != nil {
		r.end()
		return nil, fmt.Errorf("feed %s: %w", cfg.Name, err)
	}
	return r, nil
}

// load resumes a prepared feed, or trains its first model. No other runner may have its state.
func (d *daemon) load(r *runner) error {
	r.history = newHistory(r.store)
	if err := kernels.Guard(func() error { return r.learner.load(r.life) }); err != nil {
		r.end()
		return fmt.Errorf("feed %s: %w", r.Name, err)
	}
	d.runners[r.Name] = r
	d.list()
	return nil
}

func (d *daemon) start(r *runner, conn *ingest.Conn) {
	r.conn, r.done = conn, make(chan struct{})
	go func() {
		if err := r.run(r.life, r.learner); err != nil {
			r.err = fmt.Errorf("feed %s: %w", r.Name, err)
		}
		close(r.done)
		select {
		case d.ended <- struct{}{}:
		default:
		}
	}()
}

func (r *runner) hasEnded() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// stop drains some feeds, and waits for their checkpoints.
func stop(runners ...*runner) (err error) {
	for _, r := range runners {
		r.end()
	}
	for _, r := range runners {
		if r.done != nil {
			<-r.done
			err = errors.Join(err, r.err)
		}
	}
	return err
}

// reload replaces the feeds whose settings have changed. If any of the new ones cannot run, the old ones do.
func (d *daemon) reload(ctx context.Context, conn *ingest.Conn, next *config.Config) (problem, fatal error) {
	rest := *next
	if rest.Feeds = d.Feeds; !reflect.DeepEqual(&rest, d.Config) {
		return errors.New("settings outside the feeds change only with a restart"), nil
	}
	var old, fresh []*runner
	for _, name := range sortedKeys(d.runners) {
		r, cfg := d.runners[name], next.Feeds[name]
		if cfg == nil || !reflect.DeepEqual(cfg, r.Feed) || stampOf(cfg) != r.files || next.StreamLimits(cfg) != r.limits {
			old = append(old, r)
		}
	}
	defer func() {
		for _, r := range slices.Concat(old, fresh) {
			if d.runners[r.Name] != r {
				r.gate.close()
			}
		}
		d.workshop.keepOnly(d.feeds())
	}()
	for _, name := range next.FeedNames() {
		if r := d.runners[name]; r == nil || slices.Contains(old, r) {
			prepared, err := d.prepare(ctx, next, name)
			if err != nil {
				return errors.Join(err, stop(fresh...)), nil
			}
			fresh = append(fresh, prepared)
		}
	}
	if problem = d.replace(conn, old, fresh); problem == nil {
		d.log.Info("reloaded", "stopped", len(old), "started", len(fresh))
		return nil, nil
	}
	var restored []*runner
	for _, r := range old { // Their files may have changed, so they keep what they had read.
		again := d.runnerOf(ctx, r.Feed, r.limits)
		again.files, again.learner.rows = r.files, r.learner.rows
		again.equip(r.kit)
		restored = append(restored, again)
	}
	return problem, d.replace(conn, fresh, restored)
}

// replace waits a while for the new feeds to serve. The old ones answer requests until they are loaded.
func (d *daemon) replace(conn *ingest.Conn, old, fresh []*runner) error {
	const patience = 10 * time.Second
	if err := stop(old...); err != nil {
		d.log.Warn("a feed stopped with an error", "cause", err)
	}
	defer d.list()
	for _, r := range old {
		if !slices.ContainsFunc(fresh, func(other *runner) bool { return other.Name == r.Name }) {
			delete(d.runners, r.Name)
			d.metrics.forget(r.Name)
		}
	}
	for _, r := range fresh {
		if err := d.load(r); err != nil {
			return err
		}
		d.start(r, conn)
	}
	began := time.Now()
	for _, r := range fresh {
		for !r.serves() && !r.hasEnded() && time.Since(began) < patience {
			time.Sleep(10 * time.Millisecond)
		}
		if r.hasEnded() {
			return r.err
		}
	}
	return nil
}
