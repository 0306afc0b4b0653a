package daemon

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"labeltide/daemon/archive"
	"labeltide/daemon/disk"
	"labeltide/daemon/feed"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/pace"
	"labeltide/ingest/embedded"
	"labeltide/state"
)

// What the daemon does for the state folder as a whole: it keeps room in it, and removes the texts that no feed can reach.

// guardDisk has the feeds refuse input while room is short. It also starts the embedded server again after a failed write, from
// which that does not recover by itself.
func (d *daemon) guardDisk(ctx context.Context) {
	refusing := map[*feed.Feed]bool{}
	for more := true; more; more = pace.Sleep(ctx, disk.Poll) {
		d.disk.Measure()
		shortage := d.disk.Shortage()
		if d.embedded != nil && shortage == nil && d.embedded.Failed() {
			d.log.Warn("starting the embedded NATS server again, after a failed write", "error", d.embedded.Restart())
			pace.Sleep(ctx, time.Second)
		}
		wasRefusing := refusing
		refusing = map[*feed.Feed]bool{}
		for _, f := range d.Feeds() {
			was, isKnown := wasRefusing[f]
			isInStep := d.embedded == nil || isKnown && was == (shortage != nil) || f.RefuseInput(ctx, shortage) == nil
			if isInStep {
				refusing[f] = shortage != nil
			}
			if isInStep || shortage != nil {
				f.ReportShortage(shortage)
			}
		}
	}
}

// Forgetting implements feed.Folder.
func (d *daemon) Forgetting() sync.Locker { return &d.forgetting }

// FormerNames implements feed.Folder.
func (d *daemon) FormerNames() (names []string) {
	for _, left := range d.leftovers() {
		if !left.HasModel() {
			names = append(names, left.Name)
		}
	}
	return names
}

// Wipe implements feed.Folder.
func (d *daemon) Wipe(searches []*streams.Search, isKnown bool) (found bool, err error) {
	var texts streams.Texts
	for _, search := range searches {
		texts = append(texts, search.Texts...)
	}
	found, err = d.store.ForgetInReplaced(
		func(label state.Label) bool {
			return texts.Has(label.Text) || slices.ContainsFunc(label.Names(), texts.Has)
		},
		func(parts map[string][]byte) bool { return isKnown || erasure.Count(parts, texts) > 0 },
	)
	wiped, wipeErr := d.wipeIf(func(r embedded.Remnant) bool {
		return slices.ContainsFunc(searches, func(search *streams.Search) bool { return search.IsIn(r.Data) })
	})
	return found || wiped, errors.Join(err, wipeErr)
}

func (d *daemon) wipeIf(matches func(embedded.Remnant) bool) (bool, error) {
	if d.embedded == nil {
		return false, nil
	}
	wiped, err := d.embedded.WipeIf(matches)
	if wiped {
		d.log.Info("the embedded NATS server was started again, to remove deleted messages from its files")
		d.awaitReconnection(context.Background())
	}
	return wiped, err
}

// ageFolder holds the embedded server's files and replaced state files to the shortest keep_texts.
func (d *daemon) ageFolder(ctx context.Context) {
	for {
		keep := d.shortestKeep()
		// A message leaves its stream after 7/8 of that time at most, and a checkpoint's texts are up to 3/4 of it old.
		oldestMessage := time.Now().Add(-keep / 16 * 15)
		_, err := d.wipeIf(func(r embedded.Remnant) bool { return r.Stored.Before(oldestMessage) })
		stripped, stripErr := d.store.AgeReplaced(time.Now().Add(-keep / 5))
		for _, path := range stripped {
			d.log.Info("a replaced state file has aged: only its true labels are kept, and nothing if it was damaged", "file", path)
		}
		if err = errors.Join(err, stripErr, d.ageResults(keep)); err != nil && ctx.Err() == nil {
			d.log.Warn("old texts were not removed, and will be tried again", "cause", err)
		}
		// It wakes early if a reload changes keep_texts.
		waiting, cancel := context.WithTimeout(ctx, min(time.Hour, keep/32))
		_ = pace.Until(waiting, time.Second, func() bool { return d.shortestKeep() != keep })
		cancel()
		if ctx.Err() != nil {
			return
		}
	}
}

// ageResults also reaches the stored results of feeds that have failed, or that the config does not name.
func (d *daemon) ageResults(shortestKeep time.Duration) (err error) {
	keep := map[string]time.Duration{}
	for _, l := range d.listings() {
		keep[l.config.Name] = l.config.KeepTexts.Duration
	}
	for _, name := range archive.Feeds(d.config.State) {
		err = errors.Join(err, archive.Expire(archive.Dir(d.config.State, name), cmp.Or(keep[name], shortestKeep)))
	}
	return err
}

func (d *daemon) shortestKeep() time.Duration {
	shortest := time.Duration(math.MaxInt64)
	for _, l := range d.listings() {
		shortest = min(shortest, l.config.KeepTexts.Duration)
	}
	return shortest
}
