package feed

import (
	"context"
	"errors"
	"fmt"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/modelfile"
)

// What an operator can do to a running feed.

func (f *Feed) checkLearnsHere() error {
	if host := f.OtherLearner(); host != "" {
		return fmt.Errorf("the feed's learner is on %s: run this on that host with its --state, "+
			"or from here with --daemon HOST:PORT and its token in LABELTIDE_TOKEN", host)
	}
	return nil
}

// Rollback restores an earlier model.
func (f *Feed) Rollback(ctx context.Context, r wire.Rollback) (wire.Done, error) {
	if err := f.checkLearnsHere(); err != nil {
		return wire.Done{}, err
	}
	return f.parts.Learner.Rollback(ctx, r)
}

// Freeze stops or resumes learning.
func (f *Feed) Freeze(ctx context.Context, r wire.Freeze) (wire.Done, error) {
	if err := f.checkLearnsHere(); err != nil {
		return wire.Done{}, err
	}
	return f.parts.Learner.Freeze(ctx, r)
}

// Rule pins a word to a label, bans it, or clears either.
func (f *Feed) Rule(ctx context.Context, r wire.Rule) (wire.Done, error) {
	if err := f.checkLearnsHere(); err != nil {
		return wire.Done{}, err
	}
	return f.parts.Learner.Rule(ctx, r)
}

// Relabel renames, merges or deletes a label. The name of a deleted one that may have been a text leaves the streams too.
func (f *Feed) Relabel(ctx context.Context, r wire.Relabel) (wire.Done, error) {
	if err := f.checkLearnsHere(); err != nil {
		return wire.Done{}, err
	}
	done, hidden, err := f.parts.Learner.Relabel(ctx, r)
	if err != nil || hidden == "" {
		return done, err
	}
	if err := f.eraseLabel(context.WithoutCancel(ctx), hidden); err != nil {
		return done, errors.Join(errors.New("the label is deleted, but its name is still in the feed's streams"), err)
	}
	return done, nil
}

func (f *Feed) eraseLabel(ctx context.Context, name string) error {
	f.folder.Forgetting().Lock()
	defer f.folder.Forgetting().Unlock()
	if err := f.parts.Lookback.CatchUp(); err != nil {
		return err
	}
	search := f.parts.Streams.NewSearch(streams.Texts{streams.Text(name)}, nil)
	eraser, err := f.eraseFromStreams(ctx, search)
	if err != nil {
		return err
	}
	if err := eraser.FromEvents(ctx); err != nil {
		return err
	}
	_, err = f.folder.Wipe([]*streams.Search{search}, false)
	return err
}

// Save takes a checkpoint for a backup, if the feed learns here.
func (f *Feed) Save(ctx context.Context) error {
	if f.OtherLearner() != "" || f.Streams() == nil {
		return nil
	}
	return f.parts.Learner.Save(ctx)
}

// ModelFile returns the model that serves.
func (f *Feed) ModelFile(ctx context.Context, withTexts bool) (*modelfile.File, error) {
	if err := f.checkLearnsHere(); err != nil {
		return nil, err
	}
	return f.parts.Learner.ModelFile(ctx, withTexts)
}
