package models

import (
	"errors"

	"labeltide/hub"
	"labeltide/learn"
	"labeltide/learn/method"
)

// ErrNotFineTuned says that a model cannot be exported.
var ErrNotFineTuned = errors.New("only a fine-tuned encoder can be exported: it needs --model bert, and true labels (`models save` takes any model)")

// Export returns a snapshot's model as the files of a folder that transformers loads.
func Export(snapshot *learn.Snapshot) ([]hub.ExportedFile, error) {
	model, is := snapshot.Model().(*method.FineTuned)
	if !is {
		return nil, ErrNotFineTuned
	}
	return hub.Export(model.Classifier.Encoder, model.Tuned, snapshot.Labels, model.Limit)
}
