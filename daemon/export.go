package daemon

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"net/http"

	"labeltide/hub"
	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/method"
)

var errNotFineTuned = errors.New("only a fine-tuned BERT can be exported: it needs --model bert, and true labels")

func exported(snapshot *learn.Snapshot) ([]hub.ExportedFile, error) {
	model, is := snapshot.Model().(*method.FineTuned)
	if !is {
		return nil, errNotFineTuned
	}
	return hub.Export(model.Classifier.Encoder, model.Tuned, snapshot.Labels, model.Limit)
}

// Export trains on the feed's labelled file, adapts to the texts of others, and writes the model into a folder.
func (r *FileRun) Export(ctx context.Context, texts []File, dir string) error {
	if r.Feed.Model != "bert" {
		return errNotFineTuned
	}
	var all []ingest.Record
	for _, file := range texts {
		records, err := file.readAll(ctx)
		if err != nil {
			return err
		}
		all = append(all, records...)
	}
	engine, err := r.classify(ctx, inMemory("the texts", all), io.Discard)
	if err != nil {
		return err
	}
	engine.EndStep()
	files, err := exported(engine.Snapshot())
	for _, file := range files {
		if err == nil {
			err = file.Save(dir)
		}
	}
	return err
}

// getModel sends the model that serves, as a tar of its folder.
func getModel(w http.ResponseWriter, _ *http.Request, f *feed, _ []byte) (int, error) {
	files, err := exported(f.model.Load().Snapshot)
	if err != nil {
		return http.StatusConflict, err
	}
	w.Header().Set("Content-Type", "application/x-tar")
	archive := tar.NewWriter(w)
	defer archive.Close()
	for _, file := range files { // The client sees a failure as an archive that is cut short.
		if archive.WriteHeader(&tar.Header{Name: file.Name, Size: file.Size, Mode: 0o644}) == nil {
			_, _ = io.Copy(archive, file.Content)
		}
	}
	return 0, nil
}

// Export writes a feed's model into a folder.
func (c *Client) Export(ctx context.Context, feed, dir string) error {
	return c.Get(ctx, feed, "model", bodyReader(func(body io.Reader) error {
		for archive := tar.NewReader(body); ; {
			header, err := archive.Next()
			if err == nil {
				err = hub.ExportedFile{Name: header.Name, Content: archive}.Save(dir)
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}))
}
