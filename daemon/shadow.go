package daemon

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/shadow"
	"labeltide/daemon/feed/succession"
)

// Shadows, and the restart of a feed with other settings that a promotion and its rollback take.

func (d *daemon) followShadows(ctx context.Context) {
	for _, r := range d.runners {
		d.followShadow(ctx, r)
	}
}

// followShadow gives a running feed the shadow that the config asks for. One that works and has not changed runs on.
func (d *daemon) followShadow(ctx context.Context, r *runner) {
	if r.failure != nil || ctx.Err() != nil {
		return
	}
	wanted := d.wantedTrial(r)
	isSame := wanted != nil && r.trial != nil && wanted.Files == r.trial.Files && reflect.DeepEqual(wanted.Config, r.trial.Config)
	if isSame && r.feed.HasWorkingShadow() {
		return
	}
	r.feed.StopShadow()
	r.trial = wanted
	if wanted == nil {
		return
	}
	if wanted.Problem == nil {
		loaded := &runner{config: wanted.Config}
		wanted.Problem = d.prepare(ctx, loaded)
		wanted.Kit = loaded.kit
		wanted.Rows = loaded.rows
		wanted.HeldOut = loaded.heldOut
		wanted.Origin = loaded.origin
	}
	r.feed.StartShadow(r.life, *wanted)
}

// wantedTrial is nil if the config has no shadow for a feed, or one that differs in nothing, as after its promotion.
func (d *daemon) wantedTrial(r *runner) *shadow.Trial {
	written := d.latest.Feeds[r.config.Name]
	if written == nil || written.Shadow == nil {
		return nil
	}
	candidate, err := written.WithPromoted(r.config.Promoted).Candidate()
	if err != nil {
		return &shadow.Trial{Config: r.config, Problem: err}
	}
	if len(r.config.ChangesTo(candidate)) == 0 {
		return nil
	}
	return &shadow.Trial{Config: candidate, Files: stampOf(candidate), Problem: candidate.Check()}
}

// Promote makes a feed's candidate the model that serves.
func (v view) Promote(request context.Context, name string, r wire.Promote) (wire.Done, error) {
	f, err := v.loadedFeed(name)
	if err != nil {
		return wire.Done{}, err
	}
	candidate, compared, err := f.Candidate(request, r)
	if err != nil {
		return wire.Done{}, err
	}
	return v.onServe(request, func(ctx context.Context) (string, error) {
		old := v.runners[name]
		if old == nil || old.feed != f || old.failure != nil || old.trial == nil || old.trial.Config != candidate.Config {
			return "", errors.New("the feed or its shadow has started again meanwhile: nothing was changed")
		}
		changes := v.latest.Feeds[name].ChangesTo(candidate.Config)
		var replaced uint64
		next, err := v.succeed(ctx, old, changes, func() (err error) {
			replaced, err = succession.Promote(v.store.Feed(name), candidate, changes)
			return err
		})
		if err != nil {
			return "", err
		}
		next.feed.AnnouncePromotion(context.WithoutCancel(request), &compared)
		return promotedMessage(next, replaced), nil
	})
}

func promotedMessage(r *runner, replaced uint64) string {
	message := fmt.Sprintf("the candidate now serves feed %s; `labeltide rollback --to %d` goes back", r.config.Name, replaced)
	if len(r.overrides) == 0 {
		return message
	}
	return fmt.Sprintf("%s\nThe config file is unchanged, and these settings hold over it, also after a restart:\n  %s\n"+
		"Move them from [feeds.%s.shadow] to [feeds.%[3]s] when it suits you.", message, strings.Join(r.overrides, "\n  "), r.config.Name)
}

// Rollback restores an earlier model. One from the other side of a promotion brings its settings back.
func (v view) Rollback(request context.Context, name string, r wire.Rollback) (wire.Done, error) {
	f, err := v.loadedFeed(name)
	if err != nil {
		return wire.Done{}, err
	}
	done, err := f.Rollback(request, r)
	across, isAcross := errors.AsType[*checkpoint.OtherSettingsError](err)
	if !isAcross {
		return done, err
	}
	return v.onServe(request, func(ctx context.Context) (string, error) {
		return v.rollBackAcross(ctx, request, f, across.ID, r.Freeze)
	})
}

func (d *daemon) rollBackAcross(ctx, request context.Context, f *feed.Feed, id uint64, freeze bool) (string, error) {
	old := d.runners[f.Name()]
	if old == nil || old.feed != f || old.failure != nil {
		return "", errors.New("the feed has started again meanwhile: nothing was changed")
	}
	if d.conn.IsShared() {
		return "", errors.New("that checkpoint has the settings from before a promotion, and a shared feed cannot change them: choose a later one")
	}
	store := d.store.Feed(f.Name())
	target, err := checkpoint.Load(store, id) // before the checkpoint of the stop, which may push it out
	if err != nil {
		return "", err
	}
	next, err := d.succeed(ctx, old, target.Header.Progress.Promotion.Changes, func() error { return succession.RollBack(store, target, freeze) })
	if err != nil {
		return "", err
	}
	message := "rolled back to " + target.Name()
	if changes := old.config.DescribeChangesTo(next.config); changes != nil {
		message += ", with " + strings.Join(changes, "; ")
	}
	next.feed.AnnounceRollback(context.WithoutCancel(request), message)
	return message, nil
}

// succeed stops a feed, has another model stored as its newest checkpoint, and starts it with some changes to its config.
// If that fails, the old model serves on.
func (d *daemon) succeed(ctx context.Context, old *runner, changes config.Changes, install func() error) (*runner, error) {
	store := d.store.Feed(old.config.Name)
	next := d.runnerWith(d.latest, old.config.Name, changes)
	defer d.releaseUnused([]*runner{old, next})
	defer func() { d.followShadow(ctx, d.runners[old.config.Name]) }()
	if err := d.prepare(ctx, next); err != nil {
		return nil, err
	}
	var replaced *checkpoint.Saved
	err := stop(old)
	if err == nil {
		replaced, err = checkpoint.LoadNewest(store)
	}
	if err == nil {
		err = install()
	}
	if err != nil {
		return nil, errors.Join(err, d.replace(ctx, nil, []*runner{old}))
	}
	if err = d.replace(ctx, nil, []*runner{next}); err == nil {
		return next, nil
	}
	_ = stop(next) // Its failure is known.
	err = errors.Join(err, succession.RollBack(store, replaced, false), d.replace(ctx, nil, []*runner{old}))
	return nil, fmt.Errorf("the feed could not start with that model, and has its former one back: %w", err)
}
