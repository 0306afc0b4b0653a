package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
	"labeltide/daemon/config"
	"labeltide/daemon/leftover"
	"labeltide/daemon/pace"
	"labeltide/ingest/jetstream"
)

// unconfiguredIn returns the feeds that have state, and that a config does not name, with how far each has learned.
func (d *daemon) unconfiguredIn(all *config.Config) map[string]jetstream.Cursor {
	names, _ := d.store.Feeds() // The file was verified when it was opened.
	return d.learnedBy(slices.DeleteFunc(names, func(name string) bool { return all.Feeds[name] != nil }))
}

func (d *daemon) learnedBy(feeds []string) map[string]jetstream.Cursor {
	cursors := map[string]jetstream.Cursor{}
	for _, name := range feeds {
		cursors[name] = leftover.Find(d.store, name).Learned()
	}
	return cursors
}

// findLeftovers looks for the feeds that have state and no runner, and logs those that are new.
func (d *daemon) findLeftovers() {
	known := d.leftovers()
	var found []*leftover.Feed
	names, _ := d.store.Feeds()
	for _, name := range names {
		if d.runners[name] != nil {
			continue
		}
		found = append(found, leftover.Find(d.store, name))
		if !slices.ContainsFunc(known, func(f *leftover.Feed) bool { return f.Name == name }) {
			d.log.Warn("a feed has state, and the config does not name it: see `labeltide feeds`", "feed", name)
		}
	}
	d.unconfigured.Store(&found)
}

func (d *daemon) leftovers() []*leftover.Feed {
	if found := d.unconfigured.Load(); found != nil {
		return *found
	}
	return nil
}

func (d *daemon) watchLeftovers(ctx context.Context) {
	for more := true; more; more = pace.Sleep(ctx, time.Second) {
		for _, f := range d.leftovers() {
			_ = f.CountWaiting(ctx, d.conn) // The feeds report that NATS is away.
		}
	}
}

// onLeftover runs a command on what is left of a feed.
func (d *daemon) onLeftover(request context.Context, name string, command func(context.Context, *leftover.Feed) (string, error)) (wire.Done, error) {
	return d.onServe(request, func(ctx context.Context) (string, error) {
		all := d.leftovers()
		i := slices.IndexFunc(all, func(f *leftover.Feed) bool { return f.Name == name })
		switch {
		case d.runners[name] != nil:
			return "", fmt.Errorf("the config names the feed %s: change it there and reload or restart, and then run this again", name)
		case i < 0:
			return "", wire.WithStatus(http.StatusNotFound, fmt.Errorf("no feed %.70q has state here: see `labeltide feeds`", name))
		}
		defer d.findLeftovers()
		return command(ctx, all[i])
	})
}

// onServe runs a command on the goroutine of Serve.
func (d *daemon) onServe(request context.Context, command func(context.Context) (string, error)) (done wire.Done, err error) {
	finished := make(chan struct{})
	run := func(ctx context.Context) {
		defer close(finished)
		done.Message, err = command(ctx)
	}
	select {
	case d.commands <- run:
		<-finished
		return done, err
	case <-time.After(30 * time.Second):
		return done, wire.Unavailable(errors.New("the daemon is busy, or has not reached NATS: nothing was changed"))
	case <-request.Done():
		return done, wire.Unavailable(request.Err())
	}
}

// streamsInUse names those of the configured feeds. It fails while one of them has not found its streams.
func (d *daemon) streamsInUse() (names []string, err error) {
	for name, r := range d.runners {
		if r.feed == nil || r.feed.Streams() == nil {
			return nil, fmt.Errorf("feed %s has not started, so it is not known which streams it needs", name)
		}
		names = append(names, r.feed.Streams().Names()...)
	}
	return names, nil
}

// RemoveFeed deletes what is left of a feed.
func (d *daemon) RemoveFeed(request context.Context, name string, r wire.RemoveFeed) (wire.Done, error) {
	return d.onLeftover(request, name, func(ctx context.Context, old *leftover.Feed) (string, error) {
		inUse, err := d.streamsInUse()
		if err != nil {
			return "", err
		}
		d.log.Info("removing a feed", "feed", name, "by", access.Caller(request))
		message, err := old.Remove(ctx, d.conn, inUse, r.Force)
		if err != nil {
			return "", err
		}
		return message, os.RemoveAll(archive.Dir(d.config.State, name))
	})
}

// RenameFeed gives what is left of a feed to a configured one, which stops for that.
func (d *daemon) RenameFeed(request context.Context, name string, r wire.RenameFeed) (wire.Done, error) {
	return d.onLeftover(request, name, func(ctx context.Context, old *leftover.Feed) (string, error) {
		heir := d.runners[r.To]
		if heir == nil {
			return "", fmt.Errorf("the config names no feed %.70q: add it there and reload, and then run this again", r.To)
		}
		inUse, err := d.streamsInUse()
		if err != nil {
			return "", err
		}
		if host := heir.feed.OtherLearner(); host != "" {
			return "", fmt.Errorf("feed %s learns on %s: stop the other daemons first", r.To, host)
		}
		keepsModel, err := heirKeepsModel(old, r, heir.feed.Read(ctx).Learned)
		if err != nil {
			return "", err
		}
		d.log.Info("renaming a feed", "feed", name, "to", r.To, "by", access.Caller(request))
		var message string
		if err = stop(heir); err == nil {
			message, err = old.Bequeath(ctx, leftover.Heir{Config: heir.config, Streams: heir.feed.Streams(), KeepsModel: keepsModel}, inUse)
		}
		if err == nil {
			err = archive.Move(archive.Dir(d.config.State, name), archive.Dir(d.config.State, r.To))
		}
		d.findLeftovers()                   // The heir may have a text to forget under the old name.
		next := d.newRunner(d.latest, r.To) // The model may have come with promoted settings.
		next.plan.Unconfigured = nil
		defer d.releaseUnused([]*runner{heir})
		defer d.followShadow(ctx, next)
		return message, errors.Join(err, d.replace(ctx, nil, []*runner{next}))
	})
}

// heirKeepsModel decides whose model stays. It leaves that to the user if the heir has learned more than the old feed.
func heirKeepsModel(old *leftover.Feed, r wire.RenameFeed, heirLearned uint64) (bool, error) {
	oldLearned := old.Describe().Learned
	switch {
	case r.KeepModel == r.To, r.KeepModel == old.Name:
		return r.KeepModel == r.To, nil
	case r.KeepModel != "":
		return false, fmt.Errorf("the model to keep is that of %s or of %s", old.Name, r.To)
	case old.HasModel() && heirLearned > oldLearned:
		return false, fmt.Errorf("feed %s has learned from more records (%d) than %s (%d), and only one model can stay: "+
			"add --keep-model %[1]s or --keep-model %[3]s. The true labels of both are kept either way", r.To, heirLearned, old.Name, oldLearned)
	}
	return false, nil
}
