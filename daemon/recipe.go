package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/method"
)

// A recipe is all that a feed's first model is made from. serve, classify and eval make theirs the same way.
type recipe struct {
	method.Settings
	labels         *learn.LabelSet
	examples       []learn.Example
	examplesDigest digest
}

// newRecipe takes the labels from the config, or else from the examples and seed words, or else those that the feed had.
// The operator's edits lie over all of them.
func newRecipe(feed *config.Feed, kit *kit, rows []ingest.Record, had []string, edits *edits) (*recipe, error) {
	names := feed.Labels
	if names == nil {
		for i := range rows {
			names = append(names, rows[i].Label)
		}
		names = slices.Concat(names, sortedKeys(feed.SeedWords), sortedKeys(feed.Descriptions))
	}
	if len(names) == 0 {
		if names = had; names == nil {
			names = []string{"positive", "negative"}
		}
	}
	labels, err := learn.NewLabelSet(edits.labelSet(names))
	if err != nil {
		return nil, fmt.Errorf("%w: give examples of each label, or name them all with --labels", err)
	}

	r := &recipe{labels: labels, Settings: kit.settings(feed)}
	r.Labels, r.SeedWords, r.Descriptions, r.Formerly = labels.Names, map[string][]string{}, map[string]string{}, edits.formerly()
	for _, label := range sortedKeys(feed.Descriptions) {
		if name := edits.current(label); name != "" {
			class, err := r.class(name)
			if err != nil {
				return nil, fmt.Errorf("descriptions: %w", err)
			}
			r.Descriptions[labels.Names[class]] = feed.Descriptions[label]
		}
	}
	for _, label := range sortedKeys(feed.SeedWords) {
		if name := edits.current(label); name != "" {
			class, err := r.class(name)
			if err != nil {
				return nil, fmt.Errorf("seed words: %w", err)
			}
			r.SeedWords[labels.Names[class]] = append(r.SeedWords[labels.Names[class]], feed.SeedWords[label]...)
		}
	}
	hash := sha256.New()
	for i := range rows {
		if name := edits.current(rows[i].Label); name != "" {
			class, err := r.class(name)
			if err != nil {
				return nil, fmt.Errorf("the labelled text on line %d: %w", rows[i].Line, err)
			}
			r.examples = append(r.examples, learn.Example{Text: rows[i].Text, Target: rows[i].Target, Class: class})
			fmt.Fprintln(hash, class, len(rows[i].Text), rows[i].Text, rows[i].Target)
		}
	}
	hash.Sum(r.examplesDigest[:0])
	return r, nil
}

func (r *recipe) class(label string) (int, error) {
	class, known := r.labels.Class(label)
	if !known {
		return 0, fmt.Errorf("%.60q is not one of the labels (%.300s)", label, strings.Join(r.Labels, ", "))
	}
	return class, nil
}

// readLabelled returns the rows of a feed's labelled file that have a text and a label.
func readLabelled(ctx context.Context, feed *config.Feed) (rows []ingest.Record, err error) {
	if feed.Labelled == "" {
		return nil, nil
	}
	file, err := os.Open(feed.Labelled)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The file may be in the feed's shape, or the default one.
	shape := feed.Input.Shape
	if shape.Keep = nil; !slices.Contains(shape.Text, "text") {
		shape.Text = append(slices.Clone(shape.Text), "text")
	}
	err = ingest.ReadFile(ctx, feed.Labelled, file, ingest.FileOptions{Shape: shape}, func(records []ingest.Record) error {
		for i := range records {
			if r := &records[i]; r.Err == nil && r.Label != "" {
				r.Err = learn.CheckLabel(r.Label)
			}
			if err := lineError(feed.Labelled, &records[i]); err != nil {
				return err
			}
			if records[i].Label != "" && strings.TrimSpace(records[i].Text) != "" {
				rows = append(rows, records[i])
			}
		}
		return nil
	})
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("%s: no row has both a text and a %q field", feed.Labelled, shape.Label)
	}
	return rows, err
}

func lineError(name string, r *ingest.Record) error {
	if r.Err != nil {
		return fmt.Errorf("%s: line %d: %w", name, r.Line, r.Err)
	}
	return nil
}
