package offline

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"

	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/method/auto"
	"labeltide/learn/method/methodtest"
)

// numbered returns a file of so many batches with one record each, which then ends as it is told.
func numbered(batches int, end func(context.Context) error) File {
	read := func(ctx context.Context, use func([]record.Record) error) error {
		for i := range batches {
			if err := use([]record.Record{{Text: strconv.Itoa(i), HasText: true}}); err != nil {
				return err
			}
		}
		return end(ctx)
	}
	return File{Read: read}
}

func someSnapshot(t *testing.T) *learn.Snapshot {
	t.Helper()
	return methodtest.Engine(t, auto.New, methodtest.Settings("auto", []string{"a", "b"})).Snapshot()
}

func TestAllThatWasReadAheadIsUsedBeforeAFilesError(t *testing.T) {
	broken := errors.New("broken")
	for _, cores := range []int{1, 2, 8} {
		var texts []string
		source := numbered(5, func(context.Context) error { return broken })
		err := readPrepared(t.Context(), source, someSnapshot(t), cores, func(_ []record.Record, batch []learn.Prediction) error {
			texts = append(texts, batch[0].Text)
			return nil
		})
		if !errors.Is(err, broken) || !slices.Equal(texts, []string{"0", "1", "2", "3", "4"}) {
			t.Errorf("on %d cores: %v after %q", cores, err, texts)
		}
	}
}

func TestAnErrorInUseEndsTheReading(t *testing.T) {
	full := errors.New("full")
	silentPipe := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	for _, batches := range []int{1, 100} {
		uses := 0
		err := readPrepared(t.Context(), numbered(batches, silentPipe), someSnapshot(t), 2, func([]record.Record, []learn.Prediction) error {
			uses++
			return full
		})
		if !errors.Is(err, full) || uses != 1 {
			t.Errorf("with %d batches: %v after %d of them", batches, err, uses)
		}
	}
}
