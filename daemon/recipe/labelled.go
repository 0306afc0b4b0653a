package recipe

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
)

// ReadLabelled returns the rows of a feed's labelled file that have a text and a label. The file /dev/null says that there are none.
func ReadLabelled(ctx context.Context, feed *config.Feed) ([]record.Record, error) {
	if feed.Labelled == "" {
		return nil, nil
	}
	opened, err := os.Open(feed.Labelled)
	if err != nil {
		return nil, err
	}
	defer opened.Close()

	// The file may be in the feed's shape, or the default one.
	shape := feed.Input.Shape
	shape.Keep = nil
	if !slices.Contains(shape.Text, "text") {
		shape.Text = append(slices.Clone(shape.Text), "text")
	}
	var rows []record.Record
	err = file.Read(ctx, feed.Labelled, opened, file.Options{Shape: shape}, func(records []record.Record) error {
		for _, r := range records {
			if r.Err == nil && r.Label != "" {
				r.Err = CheckName(r.Label)
			}
			if r.Err != nil {
				return r.ErrorIn(feed.Labelled)
			}
			if r.Label != "" && strings.TrimSpace(r.Text) != "" {
				rows = append(rows, r)
			}
		}
		return nil
	})
	if err == nil && len(rows) == 0 && feed.Labelled != os.DevNull {
		err = fmt.Errorf("%s: no row has both a text and a %q field", feed.Labelled, shape.Label)
	}
	return rows, err
}
