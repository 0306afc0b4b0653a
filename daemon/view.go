package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"labeltide/daemon/api"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed"
	"labeltide/daemon/leftover"
	"labeltide/daemon/marks"
	"labeltide/daemon/telemetry"
	"labeltide/state"
)

// What goroutines other than that of Serve see of the daemon.

// A listing is a runner at one moment.
type listing struct {
	config    *config.Feed
	feed      *feed.Feed // nil if it has never been loaded
	failure   error
	overrides []string
}

func (d *daemon) publishRoster() {
	var roster []listing
	for _, name := range slices.Sorted(maps.Keys(d.runners)) {
		r := d.runners[name]
		roster = append(roster, listing{config: r.config, feed: r.feed, failure: r.failure, overrides: r.overrides})
	}
	d.roster.Store(&roster)
}

func (d *daemon) listings() []listing {
	if roster := d.roster.Load(); roster != nil {
		return *roster
	}
	return nil
}

// Feeds lists those that are loaded.
func (d *daemon) Feeds() (feeds []*feed.Feed) {
	for _, l := range d.listings() {
		if l.feed != nil {
			feeds = append(feeds, l.feed)
		}
	}
	return feeds
}

// hasSettled reports whether some feed serves, and each of the others does or has failed.
func (d *daemon) hasSettled() bool {
	serving := 0
	for _, l := range d.listings() {
		if l.failure == nil && !l.feed.Serves() {
			return false
		} else if l.failure == nil {
			serving++
		}
	}
	return serving > 0
}

func (d *daemon) stalledFeed(limit time.Duration) string {
	for _, f := range d.Feeds() {
		if f.HasStalled(limit) {
			return f.Name()
		}
	}
	return ""
}

func (l *listing) problems() []string {
	if l.failure != nil {
		return []string{"it has failed, and will be tried again: " + l.failure.Error()}
	}
	return l.feed.Problems()
}

// Read is the daemon's status, with what only metrics show.
func (d *daemon) Read(ctx context.Context) telemetry.Reading {
	reading := telemetry.Reading{Version: Version, FailedReloads: d.failedReloads.Load()}
	reading.DiskFree, reading.DiskSize, _ = d.disk.Room()
	for _, l := range d.listings() {
		var f telemetry.FeedReading
		if l.feed != nil {
			f = l.feed.Read(ctx)
		} else {
			f.FeedStatus = wire.FeedStatus{Name: l.config.Name, Method: l.config.Method, Labels: []string{}, Output: l.config.Output.Subject}
		}
		f.Problems = l.problems()
		f.Promoted = l.overrides
		reading.Feeds = append(reading.Feeds, f)
	}
	for _, left := range d.leftovers() {
		reading.Unconfigured = append(reading.Unconfigured, left.Describe())
	}
	return reading
}

// view is the daemon as an api.Daemon.
type view struct{ *daemon }

func (v view) Feeds() (feeds []api.Feed) {
	for _, f := range v.daemon.Feeds() {
		feeds = append(feeds, f)
	}
	return feeds
}

func (v view) Feed(name string) (api.Feed, error) {
	f, err := v.loadedFeed(name)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (v view) loadedFeed(name string) (*feed.Feed, error) {
	var names []string
	for _, l := range v.listings() {
		switch {
		case l.config.Name != name:
			names = append(names, l.config.Name)
		case l.feed == nil:
			return nil, wire.Unavailable(fmt.Errorf("feed %s could not be started: see `labeltide status`", name))
		default:
			return l.feed, nil
		}
	}
	if v.isLeftover(name) {
		return nil, wire.WithStatus(http.StatusNotFound, &wire.UnconfiguredError{Feed: name})
	}
	return nil, wire.WithStatus(http.StatusNotFound, fmt.Errorf("there is no feed %.70q, only %s", name, strings.Join(names, ", ")))
}

func (v view) isLeftover(name string) bool {
	return slices.ContainsFunc(v.leftovers(), func(f *leftover.Feed) bool { return f.Name == name })
}

func (v view) TrueLabels(feed string) ([]wire.TrueLabel, error) {
	if _, err := v.Feed(feed); wire.StatusOf(err) == http.StatusNotFound && !v.isLeftover(feed) {
		return nil, err
	}
	stored, err := v.store.Feed(feed).Labels()
	labels := make([]wire.TrueLabel, len(stored))
	for i, l := range stored {
		labels[i] = marks.Describe(l)
	}
	return labels, err
}

func (v view) DefaultFeed() string {
	if all := v.listings(); len(all) == 1 {
		return all[0].config.Name
	}
	return config.DefaultFeed
}

func (v view) Status(ctx context.Context) wire.Status {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reading := v.Read(ctx)
	status := wire.Status{Version: Version, Started: v.began, Unconfigured: reading.Unconfigured}
	for _, f := range reading.Feeds {
		status.Feeds = append(status.Feeds, f.FeedStatus)
	}
	return status
}

// Problems needs no token, so it leaves out why a feed has failed, which may quote its labelled file.
func (v view) Problems() (problems []string) {
	for _, l := range v.listings() {
		if l.failure != nil {
			problems = append(problems, fmt.Sprintf("feed %s: it has failed, and will be tried again: see `labeltide status`", l.config.Name))
			continue
		}
		for _, problem := range l.problems() {
			problems = append(problems, fmt.Sprintf("feed %s: %s", l.config.Name, problem))
		}
	}
	for _, left := range v.leftovers() {
		if waiting := left.Describe().Waiting; waiting > 0 {
			problems = append(problems, fmt.Sprintf("feed %s: the config does not name it, and %d messages wait for it: see `labeltide feeds`", left.Name, waiting))
		}
	}
	return problems
}

func (v view) Metrics() http.Handler { return v.metrics.Handler() }

// Backup first has each feed that learns here take a checkpoint.
func (v view) Backup(ctx context.Context) (*os.File, error) {
	for _, l := range v.listings() {
		if l.failure != nil {
			continue
		}
		if err := l.feed.Save(ctx); err != nil {
			return nil, wire.Unavailable(err)
		}
	}
	if free, _, err := v.disk.Room(); err == nil && free < 2*v.store.Used() {
		err := errors.New("the disk has no room to compact a copy: stop the daemon, and copy " + state.FileName)
		return nil, wire.WithStatus(http.StatusInsufficientStorage, err)
	}
	return v.store.Copy()
}
