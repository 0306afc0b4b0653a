// Package recipe works out what a feed's model is made from: its config, its labelled file, and an operator's edits.
// serve, classify and eval all make theirs here.
package recipe

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/state"
)

// A Digest is a SHA-256.
type Digest = [sha256.Size]byte

// NoExamples is the digest of a recipe without a labelled file.
var NoExamples = sha256.Sum256(nil)

// A Recipe is all that a feed's first model is made from.
type Recipe struct {
	method.Settings
	Set *learn.LabelSet
	// Examples are the rows of the labelled file. Checkpoints store their digest.
	Examples       []learn.Example
	ExamplesDigest Digest

	heldOut HeldOut
}

// Ingredients are what New takes.
type Ingredients struct {
	Feed     *config.Feed
	Settings method.Settings // all but those about labels
	Rows     []record.Record // of the labelled file
	HeldOut  HeldOut
	Edits    Edits
	// Had is what the feed's model was made from, under today's names. It stands in for what the config leaves out.
	Had Meanings
}

// Meanings are a feed's labels, and what a user has said that they mean.
type Meanings struct {
	Labels       []string
	SeedWords    map[string][]string
	Descriptions map[string]string
}

// New takes the labels from the config, or else from the examples, the seed words and the encoder's own head, or else those
// that the feed had. The operator's edits lie over all of them.
func New(in Ingredients) (*Recipe, error) {
	set, err := learn.NewLabelSet(slices.Concat(in.labels(), in.Edits.Added))
	if err != nil {
		return nil, fmt.Errorf("%w: give examples of each label, or name them all with --labels", err)
	}
	r := &Recipe{Settings: in.Settings, Set: set, heldOut: in.HeldOut}
	r.Labels = set.Names
	r.Formerly = in.Edits.formerly()
	if err := r.matchHead(&in.Edits); err != nil {
		return nil, err
	}
	if err := r.addDescriptions(&in); err != nil {
		return nil, fmt.Errorf("descriptions: %w", err)
	}
	if err := r.addSeedWords(&in); err != nil {
		return nil, fmt.Errorf("seed words: %w", err)
	}
	return r, r.addExamples(&in)
}

// labels returns those that are not the operator's own additions.
func (in *Ingredients) labels() []string {
	if in.Feed.Labels != nil {
		return in.Edits.currentNames(in.Feed.Labels)
	}
	var named []string
	for i := range in.Rows {
		named = append(named, LabelOf(&in.Rows[i]).Names()...)
	}
	named = slices.Concat(named, sortedKeys(in.Feed.SeedWords), sortedKeys(in.Feed.Descriptions))
	switch {
	case len(in.Settings.HeadLabels) > 0:
		return in.withLabelsLeftOut(in.withHeadLabels(in.Edits.currentNames(named)))
	case len(named) > 0:
		return in.withLabelsLeftOut(in.Edits.currentNames(named))
	case len(in.Had.Labels) > 0:
		return in.Had.Labels
	}
	return in.Edits.currentNames([]string{"positive", "negative"})
}

// withLabelsLeftOut adds the labels that only seed words or descriptions named, if the config has left those out.
// A config that names a label the feed never had is about something else, and gets none.
func (in *Ingredients) withLabelsLeftOut(named []string) []string {
	had, err := learn.NewLabelSet(in.Had.Labels)
	if err != nil { // The feed is new.
		return named
	}
	for _, label := range named {
		if _, known := had.Class(label); !known {
			return named
		}
	}
	if in.Feed.SeedWords == nil {
		named = append(named, sortedKeys(in.Had.SeedWords)...)
	}
	if in.Feed.Descriptions == nil {
		named = append(named, sortedKeys(in.Had.Descriptions)...)
	}
	return named
}

func (r *Recipe) addDescriptions(in *Ingredients) error {
	r.Descriptions = map[string]string{}
	return eachLabel(r, &in.Edits, in.Feed.Descriptions, in.Had.Descriptions, func(label, description string) {
		r.Descriptions[label] = description
	})
}

func (r *Recipe) addSeedWords(in *Ingredients) error {
	r.SeedWords = map[string][]string{}
	return eachLabel(r, &in.Edits, in.Feed.SeedWords, in.Had.SeedWords, func(label string, words []string) {
		r.SeedWords[label] = append(r.SeedWords[label], words...)
	})
}

// eachLabel visits a setting by label, under the recipe's spelling. If the config lacks the setting, the feed keeps what it had.
func eachLabel[V any](r *Recipe, edits *Edits, configured, had map[string]V, use func(label string, value V)) error {
	if configured == nil {
		for _, label := range sortedKeys(had) {
			if name, err := r.Name(label); err == nil {
				use(name, had[label])
			}
		}
		return nil
	}
	for _, label := range sortedKeys(configured) {
		if edits.Current(label) == "" {
			continue
		}
		name, err := r.Name(edits.Current(label))
		if err != nil {
			return err
		}
		use(name, configured[label])
	}
	return nil
}

func (r *Recipe) addExamples(in *Ingredients) error {
	hash := sha256.New()
	for i := range in.Rows {
		row := &in.Rows[i]
		label, isKept := LabelOf(row).Renamed(in.Edits.Current)
		if !isKept {
			continue
		}
		if err := r.checkRow(label, row.File != ""); err != nil {
			return fmt.Errorf("the labelled text on line %d of %s: %w", row.Line, row.File, err)
		}
		e, isUsable := r.Example(label, &Edits{})
		if !isUsable {
			continue
		}
		r.Examples = append(r.Examples, e)
		fmt.Fprintf(hash, "%d %d %s %s\n", e.Class, len(row.Text), row.Text, row.Target)
		if e.Verdict != nil {
			fmt.Fprintln(hash, *e.Verdict)
		}
	}
	hash.Write(in.HeldOut.digest) // Stored labels are taught afresh when it changes.
	r.ExamplesDigest = Digest(hash.Sum(nil))
	return nil
}

// checkRow lets the stored copy of a file have a shape that the feed no longer takes.
func (r *Recipe) checkRow(label state.Label, isFromFile bool) error {
	for _, name := range label.Names() {
		if _, err := r.Class(name); err != nil {
			return err
		}
	}
	if isFromFile {
		return r.checkShape(label.Judged())
	}
	return nil
}

// Class returns the class of a label, or an error that says what was perhaps meant.
func (r *Recipe) Class(label string) (int, error) {
	if class, known := r.Set.Class(label); known {
		return class, nil
	}
	err := fmt.Errorf("%.60q is not one of the labels (%.300s)", label, strings.Join(r.Labels, ", "))
	if meant, found := NearMiss(label, r.Labels); found {
		err = fmt.Errorf("%w: did you mean %q?", err, meant)
	}
	return 0, err
}

// Name returns the recipe's spelling of a label.
func (r *Recipe) Name(label string) (string, error) {
	class, err := r.Class(label)
	if err != nil {
		return "", err
	}
	return r.Labels[class], nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
