package offline

import (
	"context"
	"fmt"
	"io"

	"labeltide/daemon/modelfile"
	"labeltide/daemon/models"
	"labeltide/ingest/record"
)

// train learns from the feed's labelled file, and then from the texts of others.
func (r *FileRun) train(ctx context.Context, texts []File) (*started, error) {
	all := File{Name: "the texts", Read: func(ctx context.Context, use func([]record.Record) error) error {
		for _, source := range texts {
			if err := source.Read(ctx, use); err != nil {
				return err
			}
		}
		return nil
	}}
	run, err := r.classify(ctx, all, io.Discard)
	if err != nil {
		return nil, err
	}
	run.engine.EndStep()
	return run, nil
}

// Train returns the model as one file.
func (r *FileRun) Train(ctx context.Context, texts []File, withTexts bool) (*modelfile.File, error) {
	if r.Feed.Traits().Prompts && !withTexts {
		return nil, fmt.Errorf("the method %s has texts in its prompt, so it can be saved only with --with-texts", r.Feed.Method)
	}
	run, err := r.train(ctx, texts)
	if err != nil {
		return nil, err
	}
	parts, err := run.engine.Save()
	if err != nil {
		return nil, err
	}
	made := models.Made{Settings: run.plan.Settings, Edits: run.edits, Truth: models.SavedLabels(run.plan.Examples, run.plan.Labels)}
	return run.kit.Pack(made, parts, withTexts)
}

// Export writes a fine-tuned encoder into a folder.
func (r *FileRun) Export(ctx context.Context, texts []File, dir string) error {
	if r.Feed.Model != "bert" {
		return models.ErrNotFineTuned
	}
	run, err := r.train(ctx, texts)
	if err != nil {
		return err
	}
	files, err := models.Export(run.engine.Snapshot())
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
