package offline

import (
	"cmp"
	"context"

	"labeltide/daemon/results"
	"labeltide/ingest/record"
	"labeltide/kernels"
	"labeltide/learn"
)

// A batchFunc is given some records of a file, and a prediction for each that is still to be answered.
type batchFunc func(records []record.Record, batch []learn.Prediction) error

// readPrepared calls use with each batch of a file, in order. Learning cannot keep several cores busy, so the others meanwhile
// prepare the next batch. Nothing that is learned or answered depends on that.
func readPrepared(ctx context.Context, source File, preparer *learn.Snapshot, cores int, use batchFunc) error {
	if cores == 1 {
		return source.Read(ctx, func(records []record.Record) error { return use(records, results.BatchOf(records)) })
	}
	type prepared struct {
		records []record.Record
		batch   []learn.Prediction
	}
	ready := make(chan prepared, 1)
	preparer = preparer.OnCores(cores - 1)
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	var readErr, useErr error
	readAll := func() {
		defer close(ready)
		readErr = source.Read(ctx, func(records []record.Record) error {
			batch := results.BatchOf(records)
			preparer.Prepare(batch)
			select {
			case ready <- prepared{records, batch}:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	}
	useAll := func() {
		defer stop()
		for next := range ready {
			useErr = use(next.records, next.batch)
			if useErr != nil {
				return
			}
		}
	}
	kernels.Together(useAll, readAll)
	return cmp.Or(useErr, readErr)
}
