package offline

import (
	"context"
	"io"

	"labeltide/daemon/models"
	"labeltide/ingest/record"
)

// Export trains on the feed's labelled file, adapts to the texts of others, and writes the model into a folder.
func (r *FileRun) Export(ctx context.Context, texts []File, dir string) error {
	if r.Feed.Model != "bert" {
		return models.ErrNotFineTuned
	}
	var all []record.Record
	for _, source := range texts {
		records, err := source.readAll(ctx)
		if err != nil {
			return err
		}
		all = append(all, records...)
	}
	engine, err := r.classify(ctx, InMemory("the texts", all), io.Discard)
	if err != nil {
		return err
	}
	engine.EndStep()
	files, err := models.Export(engine.Snapshot())
	if err != nil {
		return err
	}
	for _, exported := range files {
		if err := exported.Save(dir); err != nil {
			return err
		}
	}
	return nil
}
