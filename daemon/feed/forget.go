package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/pace"
	"labeltide/ingest/jetstream"
)

// Forget removes a text from every byte that the feed has in the state folder and in its own streams. Feeds that read the same
// input stream have had the same record, so they forget it too.
func (f *Feed) Forget(ctx context.Context, r wire.Forget) (wire.Done, error) {
	if err := f.checkLearnsHere(); err != nil {
		return wire.Done{}, err
	}
	if _, err := f.parts.Streams.Attached(); err != nil {
		return wire.Done{}, err
	}
	f.folder.Forgetting().Lock()
	defer f.folder.Forgetting().Unlock()
	_ = f.finishForgetting(ctx) // A chore reports it, and it need not stop this one.
	texts, err := f.identify(ctx, r)
	if err != nil && r.ID != "" && slices.Contains(f.resumedIDs, r.ID) {
		return wire.Done{Message: "forgot the text, by finishing the try that was cut short"}, nil
	} else if err != nil {
		return wire.Done{}, err
	}
	outcome, err := f.forget(context.WithoutCancel(ctx), &erasure.Job{ID: r.ID, Texts: texts})
	if err != nil {
		return wire.Done{}, err
	}

	longer := ""
	if outcome.longer > 0 {
		longer = fmt.Sprintf("; it is a part of %s", english.Plural(outcome.longer, "longer text, which stays", "longer texts, which stay"))
	}
	trueLabels := english.Plural(outcome.trueLabels, "true label", "")
	switch {
	case !outcome.found:
		return wire.Done{}, fmt.Errorf("the feed holds no such text, so nothing was forgotten: give all of it, as it was sent%s", longer)
	case r.ID != "" && len(texts) > 1:
		return wire.Done{Message: fmt.Sprintf("forgot the %d texts with that id, and %s for them", len(texts), trueLabels)}, nil
	}
	return wire.Done{Message: fmt.Sprintf("forgot the text, and %s for it%s", trueLabels, longer)}, nil
}

// identify returns the texts that are to be forgotten. Stored results may know an id for longer than the learner does.
func (f *Feed) identify(ctx context.Context, r wire.Forget) (streams.Texts, error) {
	texts, err := f.parts.Learner.Identify(ctx, r)
	if r.ID == "" || r.Text != "" {
		return texts, err
	}
	stored, storedErr := f.parts.Lookback.TextsOf(ctx, r.ID)
	if len(stored) == 0 {
		return texts, errors.Join(err, storedErr)
	}
	for _, text := range stored {
		texts = texts.With(string(text))
	}
	return texts, nil
}

// finishForgetting does what an error or a crash has cut short, or a restore has left to do. It needs the folder's lock.
func (f *Feed) finishForgetting(ctx context.Context) error {
	jobs, err := erasure.Jobs(f.parts.Store)
	for i := range jobs {
		if _, jobErr := f.forget(ctx, &jobs[i]); jobErr != nil {
			err = errors.Join(err, jobErr)
		} else {
			f.resumedIDs = append(f.resumedIDs, jobs[i].ID)
		}
	}
	return err
}

type forgetOutcome struct {
	found      bool
	trueLabels int
	longer     int // texts that it is only a part of
}

// A reader is a feed that reads the input stream, with its own search there.
type reader struct {
	*Feed
	search *streams.Search
}

func (f *Feed) forget(ctx context.Context, job *erasure.Job) (outcome forgetOutcome, err error) {
	readers, err := f.searchInput(ctx, job.Texts)
	if err != nil {
		return outcome, err
	}
	own := readers[len(readers)-1].search
	if len(own.Cursors) > 0 {
		if err := f.awaitFinished(ctx, readers, own.Cursors[len(own.Cursors)-1]); err != nil {
			return outcome, wire.Unavailable(err)
		}
	}
	if err := job.Begin(f.parts.Store); err != nil {
		return outcome, err
	}
	outcome, err = f.erase(ctx, readers, job)
	if err != nil {
		return outcome, fmt.Errorf("the text is not wholly forgotten yet, and the feed keeps trying: %w", err)
	}
	outcome.longer = own.Longer
	return outcome, job.End(f.parts.Store)
}

// readersOfInput returns the feeds that learn here from the same stream, with this one last.
func (f *Feed) readersOfInput() (readers []reader) {
	input := f.Streams().Input
	for _, other := range f.folder.Feeds() {
		set := other.Streams()
		sharesInput := set != nil && set.Input.Name == input.Name && jetstream.OverlapAny(set.Input.Subjects(), input.Subjects())
		if other != f && sharesInput && other.OtherLearner() == "" {
			readers = append(readers, reader{Feed: other})
		}
	}
	return append(readers, reader{Feed: f})
}

// searchInput returns the readers once each has looked for some texts, or why one of them cannot forget what it has found.
func (f *Feed) searchInput(ctx context.Context, texts streams.Texts) ([]reader, error) {
	readers := f.readersOfInput()
	var inputs []*config.Input
	for _, r := range readers {
		inputs = append(inputs, &r.parts.Config.Input)
	}
	for i := range readers {
		r := &readers[i]
		r.search = r.parts.Streams.NewSearch(texts, inputs)
		err := r.find(ctx)
		if err != nil && r.Feed != f {
			return nil, fmt.Errorf("feed %s reads the same input: %w", r.Name(), err)
		} else if err != nil {
			return nil, err
		}
	}
	return readers, nil
}

func (r *reader) find(ctx context.Context) error {
	oldest, err := r.parts.Learner.CheckForgettable(ctx, r.search.Texts)
	if err != nil {
		return err
	}
	if err := r.parts.Streams.FindInput(ctx, r.search, oldest); err != nil {
		return wire.Unavailable(err)
	}
	_, err = r.parts.Learner.CheckForgettable(ctx, r.search.Texts) // There may be more of them now.
	return err
}

// awaitFinished waits until every feed has answered a message, and those here have learned it, since it is about to be erased
// with all its records.
func (f *Feed) awaitFinished(ctx context.Context, readers []reader, message jetstream.Cursor) error {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := pace.Until(ctx, 50*time.Millisecond, func() bool {
		answered, err := f.Streams().Input.AnsweredByAll(ctx)
		isLearning := slices.ContainsFunc(readers, func(r reader) bool { return r.hasYetToLearn(ctx, message) })
		return err == nil && answered >= message.Sequence && !isLearning
	})
	if err != nil {
		return errors.New("a message with the text still waits for a feed that reads its stream, so nothing was changed: see `labeltide status`")
	}
	return nil
}

func (f *Feed) hasYetToLearn(ctx context.Context, message jetstream.Cursor) bool {
	next, err := f.Streams().Input.NextAfter(ctx, f.snapshot().Progress.Input)
	return err != nil || next != nil && next.Sequence <= message.Sequence
}

// erase takes the input last, so that a try that is cut short finds the same records again.
func (f *Feed) erase(ctx context.Context, readers []reader, job *erasure.Job) (outcome forgetOutcome, err error) {
	var searches []*streams.Search
	for _, r := range readers {
		storedResults, err := r.parts.Lookback.Erase(ctx, r.search.Texts)
		if err != nil {
			return outcome, err
		}
		forgotten, err := r.parts.Learner.Forget(ctx, r.search, job.Deleted)
		if err != nil {
			return outcome, err
		}
		eraser, err := r.eraseFromStreams(ctx, r.search)
		if err != nil {
			return outcome, err
		}
		outcome.found = outcome.found || forgotten.Found || eraser.Erased > 0 || storedResults > 0
		outcome.trueLabels += forgotten.TrueLabels
		if outcome.found {
			if err := erasure.Bury(r.parts.Store, r.search.Texts); err != nil {
				return outcome, err
			}
		}
		searches = append(searches, r.search)
	}
	for _, message := range searches[len(searches)-1].Cursors {
		if err := f.Streams().Input.Erase(ctx, message.Sequence); err != nil {
			return outcome, err
		}
	}
	// A replaced file that a job was carried from has forgotten the text itself, and keeps its checkpoints.
	wiped, err := f.folder.Wipe(searches, outcome.found && !job.IsCarried)
	outcome.found = outcome.found || wiped
	return outcome, err
}

// eraseFromStreams leaves out the input and the events.
func (f *Feed) eraseFromStreams(ctx context.Context, search *streams.Search) (*streams.Eraser, error) {
	eraser := f.parts.Streams.NewEraser(search, f.parts.Store)
	if err := eraser.FromOwn(ctx, f.snapshot().Progress.Labels); err != nil {
		return nil, err
	}
	for _, name := range f.folder.FormerNames() {
		if err := eraser.FromRenamed(ctx, name); err != nil {
			return nil, err
		}
	}
	return eraser, nil
}
