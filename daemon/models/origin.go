package models

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"labeltide/daemon/config"
	"labeltide/daemon/fault"
	"labeltide/daemon/modelfile"
	"labeltide/daemon/recipe"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/state"
)

// madePart is the part of a model file that says what the engine's parts were made from.
const madePart = "made"

// Made is what a saved model was made from.
type Made struct {
	Settings method.Settings `cbor:"Settings"`
	Edits    recipe.Edits    `cbor:"Edits"`
	Encoder  string          `cbor:"Encoder"` // its name
	Truth    []SavedLabel    `cbor:"Truth"`   // oldest first; empty without texts
}

// A SavedLabel is a true label in a model file.
type SavedLabel struct {
	Text    string         `cbor:"Text"`
	Target  string         `cbor:"Target"`
	Label   string         `cbor:"Label"`
	Verdict *state.Verdict `cbor:"Verdict,omitempty"` // as in a state.Label
}

// SavedLabels names the classes of some examples.
func SavedLabels(examples []learn.Example, labels []string) (saved []SavedLabel) {
	for _, e := range examples {
		l := recipe.Named(e, labels)
		saved = append(saved, SavedLabel{Text: l.Text, Target: l.Target, Label: l.Label, Verdict: l.Verdict})
	}
	return saved
}

// Stored returns it as a feed stores it, with a time.
func (l SavedLabel) Stored(time int64) state.Label {
	return state.Label{Text: l.Text, Target: l.Target, Label: l.Label, Verdict: l.Verdict, Time: time}
}

// Pack makes a model file of what an engine has saved.
func (k *Kit) Pack(made Made, parts map[string][]byte, withTexts bool) (*modelfile.File, error) {
	settings, err := k.feed.Portable()
	if err != nil {
		return nil, err
	}
	if !withTexts {
		made.Truth = nil
		parts, err = k.withoutTexts(made.Settings, parts)
		if err != nil {
			return nil, err
		}
	}
	made.Encoder = k.feed.Encoder
	made.Edits = made.Edits.Portable(made.Settings.Labels)
	about := modelfile.About{Labels: made.Settings.Labels, HasTexts: withTexts, Config: settings}
	return &modelfile.File{About: about, Parts: parts}, learn.Encode(parts, madePart, &made)
}

func (k *Kit) withoutTexts(settings method.Settings, parts map[string][]byte) (map[string][]byte, error) {
	copied, err := k.NewEngine(settings, 0)
	if err != nil {
		return nil, err
	}
	if err := copied.Load(parts); err != nil {
		return nil, err
	}
	if err := method.ShedTexts(copied); err != nil {
		return nil, fmt.Errorf("%w, so it can be saved only with --with-texts", err)
	}
	return copied.Save()
}

// An Origin is the model file that a feed starts from.
type Origin struct {
	Made
	Path   string
	Digest recipe.Digest
	// Rename, if set, returns what one of its labels is called now.
	Rename func(label string) string

	hasTexts bool
	parts    map[string][]byte
}

// OpenOrigin reads the file that a feed's config names, or returns nil if it names none.
func OpenOrigin(feed *config.Feed) (*Origin, error) {
	if feed.From == "" {
		return nil, nil //nolint:nilnil // it starts from nothing
	}
	file, err := modelfile.Open(feed.From)
	if err != nil {
		return nil, err
	}
	o := &Origin{Path: feed.From, Digest: file.Digest, hasTexts: file.HasTexts, parts: file.Parts}
	if err := file.Decode(madePart, &o.Made); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", feed.From, err)
	}
	if !feed.Frozen && !o.CanLearn() {
		return nil, fmt.Errorf("%s: %w", feed.From, ErrCannotLearn)
	}
	return o, nil
}

// OriginOf returns one for the saved parts of a running model.
func OriginOf(settings method.Settings, parts map[string][]byte) *Origin {
	return &Origin{Made: Made{Settings: settings}, Path: "what the feed has learned", hasTexts: true, parts: parts}
}

// Labels returns its true labels as a feed stores them: older than any of the feed's own.
func (o *Origin) Labels() []state.Label {
	labels := make([]state.Label, len(o.Truth))
	for i, label := range o.Truth {
		labels[i] = label.Stored(int64(1 + i))
	}
	return labels
}

// ExamplesIn returns those of its true labels that a recipe has a class for.
func (o *Origin) ExamplesIn(r *recipe.Recipe) (examples []learn.Example) {
	for _, label := range o.Truth {
		if example, isUsable := r.Example(label.Stored(0), &recipe.Edits{}); isUsable {
			examples = append(examples, example)
		}
	}
	return examples
}

// A Start is what a feed wants of its origin.
type Start struct {
	Recipe  *recipe.Recipe
	Edits   *recipe.Edits
	Truth   []learn.Example // all that hold now, with the origin's own
	FirstID uint64          // of its snapshots
	Log     *slog.Logger
}

// StartFrom returns an engine with the origin's model. Where the recipe differs, it carries over what it can.
func (k *Kit) StartFrom(o *Origin, s Start) (engine *learn.Engine, err error) {
	wanted := s.Recipe.Settings
	differs := o.Rename != nil || method.ModelsDiffer(&o.Settings, &wanted)
	hasMoreTruth := len(s.Truth) > len(o.Truth)
	if err := k.checkOrigin(o, &wanted, differs); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Path, err)
	}
	engine, err = k.NewEngine(wanted, s.FirstID)
	if err != nil {
		return nil, err
	}
	engine.SetRules(s.Edits.RulesFor(wanted.Labels))
	err = fault.Catch(func() error { // Parts that are whole may still not fit together.
		if differs {
			s.Log.Warn("the settings are not those of the model file, so a new model takes over what it can", "file", o.Path)
			return method.Inherit(engine, o.Settings, o.parts, o.classesIn(s.Recipe), s.Truth)
		}
		load := engine.Load
		if s.FirstID > 0 {
			load = engine.Rewind
		}
		if err := load(o.parts); err != nil {
			return err
		}
		if hasMoreTruth && o.CanLearn() {
			engine.Reteach(s.Truth)
		}
		engine.Snapshot().Fill([]learn.Prediction{{Input: learn.Input{Text: "a trial"}}})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w", o.Path, err)
	}
	return engine, nil
}

// CanLearn reports whether its model can learn more.
func (o *Origin) CanLearn() bool {
	return o.hasTexts || o.Settings.Traits().LearnsWithoutTexts
}

// ErrCannotLearn is for a change to a model that lacks the texts for it.
var ErrCannotLearn = errors.New("it was saved without the texts that its method needs to learn more, so it only answers as it is: " +
	"to go on from a model, save it with --with-texts")

func (k *Kit) checkOrigin(o *Origin, wanted *method.Settings, isToChange bool) error {
	switch {
	case o.Encoder != "" && o.Encoder == k.feed.Encoder && !isSameFiles(o.Settings.Encoder, wanted.Encoder):
		return fmt.Errorf("the encoder %s has changed since the model was saved: name the old one, as a folder or as NAME@REVISION", o.Encoder)
	case isToChange && !o.CanLearn():
		return ErrCannotLearn
	}
	return nil
}

// isSameFiles takes two encoders as settings have them: the digest of their files, and then how they are used.
func isSameFiles(a, b string) bool {
	const digestLength = 32
	return a[:min(len(a), digestLength)] == b[:min(len(b), digestLength)]
}

func (o *Origin) classesIn(r *recipe.Recipe) []int {
	classes := slices.Repeat([]int{learn.NoClass}, len(o.Settings.Labels))
	for old, label := range o.Settings.Labels {
		if o.Rename != nil {
			label = o.Rename(label)
		}
		if class, known := r.Set.Class(label); known {
			classes[old] = class
		}
	}
	return classes
}
