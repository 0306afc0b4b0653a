package daemon

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/state"
)

// A recipe is all that a feed's first model is made from. serve, classify and eval make theirs the same way.
type recipe struct {
	method.Settings
	labels   *learn.LabelSet
	examples []learn.Example
	frozen   bool
}

// newRecipe takes the labels from the config, or else from the examples and seed words, or else those that the feed had.
func newRecipe(feed *config.Feed, rows []ingest.Record, had []string) (*recipe, error) {
	names := feed.Labels
	if names == nil {
		for i := range rows {
			names = append(names, rows[i].Label)
		}
		names = append(names, sortedKeys(feed.SeedWords)...)
	}
	if names == nil {
		if names = had; names == nil {
			names = []string{"positive", "negative"}
		}
	}
	labels, err := learn.NewLabelSet(names)
	if err != nil {
		return nil, fmt.Errorf("%w: give examples of each label, or name them all with --labels", err)
	}

	r := &recipe{labels: labels, frozen: feed.Frozen, Settings: method.Settings{
		Method: feed.Method, Labels: labels.Names, Seed: feed.Seed, SentiStream: feed.SentiStream,
		SeedWords: map[string][]string{},
	}}
	for _, label := range sortedKeys(feed.SeedWords) {
		class, err := r.class(label)
		if err != nil {
			return nil, fmt.Errorf("seed words: %w", err)
		}
		r.SeedWords[labels.Names[class]] = append(r.SeedWords[labels.Names[class]], feed.SeedWords[label]...)
	}
	for i := range rows {
		class, err := r.class(rows[i].Label)
		if err != nil {
			return nil, fmt.Errorf("the labelled text on line %d: %w", rows[i].Line, err)
		}
		r.examples = append(r.examples, learn.Example{Text: rows[i].Text, Class: class})
	}
	return r, nil
}

func (r *recipe) class(label string) (int, error) {
	class, known := r.labels.Class(label)
	if !known {
		return 0, fmt.Errorf("%.60q is not one of the labels (%.300s)", label, strings.Join(r.Labels, ", "))
	}
	return class, nil
}

// with returns the recipe's examples, followed by those of the stored labels that are in its label set.
func (r *recipe) with(stored []state.Label) []learn.Example {
	examples := slices.Clone(r.examples)
	for _, label := range stored {
		if class, known := r.labels.Class(label.Label); known {
			examples = append(examples, learn.Example{Text: label.Text, Class: class})
		}
	}
	return examples
}

// untaught lists the labels that have neither seed words nor one of the examples.
func (r *recipe) untaught(examples []learn.Example) (labels []string) {
	taught := make([]bool, len(r.Labels))
	for _, example := range examples {
		taught[example.Class] = true
	}
	for class, seeds := range r.Seeds() {
		if len(seeds) == 0 && !taught[class] {
			labels = append(labels, r.Labels[class])
		}
	}
	return labels
}

// engine returns one that has learned nothing.
func (r *recipe) engine(device kernels.Device, firstID uint64) (*learn.Engine, error) {
	m, err := method.New(r.Settings, device)
	if err != nil {
		return nil, err
	}
	engine := learn.NewEngine(m, r.Labels, device.Streams(), firstID)
	engine.Frozen = r.frozen
	return engine, nil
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
