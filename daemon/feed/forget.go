package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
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
	text, oldest, err := f.parts.Learner.Identify(ctx, r)
	if err != nil {
		return wire.Done{}, err
	}
	readers, err := f.readersOfInput(ctx, text)
	if err != nil {
		return wire.Done{}, err
	}
	seen, err := f.parts.Streams.FindInput(ctx, text, oldest)
	if err == nil && len(seen.Cursors) > 0 {
		err = f.awaitFinished(ctx, readers, seen.Cursors[len(seen.Cursors)-1])
	}
	if err != nil {
		return wire.Done{}, wire.Unavailable(err)
	}

	found, trueLabels, err := f.erase(context.WithoutCancel(ctx), readers, text, seen)
	longer := ""
	if seen.Longer > 0 {
		longer = fmt.Sprintf("; it is a part of %d longer texts, which stay", seen.Longer)
	}
	switch {
	case err != nil:
		return wire.Done{}, fmt.Errorf("the text is not wholly forgotten, so try again by its text: %w", err)
	case !found:
		return wire.Done{}, fmt.Errorf("the feed holds no such text, so nothing was forgotten: give all of it, as it was sent%s", longer)
	}
	return wire.Done{Message: fmt.Sprintf("forgot the text, and %d true labels for it%s", trueLabels, longer)}, nil
}

// readersOfInput returns the feeds that learn here from the same stream, this one too, or why one of them cannot forget a text.
func (f *Feed) readersOfInput(ctx context.Context, text streams.Text) (readers []*Feed, err error) {
	for _, other := range f.folder.Feeds() {
		set := other.Streams()
		sharesInput := set != nil && set.Input.Name == f.Streams().Input.Name && jetstream.OverlapAny(set.Input.Subjects(), f.Streams().Input.Subjects())
		if other == f || !sharesInput || other.OtherLearner() != "" {
			continue
		}
		if _, _, err := other.parts.Learner.Identify(ctx, wire.Forget{Text: string(text)}); err != nil {
			return nil, fmt.Errorf("feed %s reads the same input: %w", other.Name(), err)
		}
		readers = append(readers, other)
	}
	return append(readers, f), nil
}

// awaitFinished waits until every feed has answered a message, and those here have learned it, since it is about to be erased
// with all its records.
func (f *Feed) awaitFinished(ctx context.Context, readers []*Feed, message jetstream.Cursor) error {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := pace.Until(ctx, 50*time.Millisecond, func() bool {
		answered, err := f.Streams().Input.AnsweredByAll(ctx)
		isLearning := slices.ContainsFunc(readers, func(reader *Feed) bool { return reader.hasYetToLearn(ctx, message) })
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

// erase takes the input last, so that a try that is cut short can be repeated.
func (f *Feed) erase(ctx context.Context, readers []*Feed, text streams.Text, seen streams.Sightings) (found bool, trueLabels int, err error) {
	for _, reader := range readers {
		forgotten, err := reader.parts.Learner.Forget(ctx, text, seen)
		if err != nil {
			return false, 0, err
		}
		messages, err := reader.parts.Streams.Erase(ctx, text, reader.snapshot().Progress.Labels)
		if err != nil {
			return false, 0, err
		}
		found = found || forgotten.Found || messages > 0
		trueLabels += forgotten.TrueLabels
	}
	for _, message := range seen.Cursors {
		if err := f.Streams().Input.Erase(ctx, message.Sequence); err != nil {
			return false, 0, err
		}
	}
	wiped, err := f.folder.Wipe(text, found)
	return found || wiped, trueLabels, err
}
