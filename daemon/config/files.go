package config

import (
	"cmp"
	"maps"
	"slices"

	"labeltide/ingest/file"
	"labeltide/ingest/record"
)

// Paths are written as one string, or as a list.
type Paths []string

// UnmarshalText takes the one string. An empty one names no file.
func (p *Paths) UnmarshalText(text []byte) error {
	*p = nil
	if len(text) > 0 {
		*p = Paths{string(text)}
	}
	return nil
}

// LabelledInput says how a feed's labelled files differ from its input. What is empty does not.
type LabelledInput struct {
	Text     []string `toml:"text"`
	Label    string   `toml:"label"`
	Target   string   `toml:"target"`
	Encoding string   `toml:"encoding"`
	Sheet    string   `toml:"sheet"`
}

// NamedLabels lists the labels that the config itself spells out.
func (f *Feed) NamedLabels() []string {
	return slices.Concat(f.Labels, slices.Collect(maps.Keys(f.SeedWords)), slices.Collect(maps.Keys(f.Descriptions)))
}

// LabelledOptions say how the labelled files are read.
func (f *Feed) LabelledOptions() file.Options {
	own := &f.LabelledInput
	options := file.Options{
		Shape:       f.FileShape(),
		Encoding:    cmp.Or(own.Encoding, f.Encoding),
		Sheet:       own.Sheet,
		NeedsLabels: true,
		Labels:      f.NamedLabels(),
		FlagPrefix:  "labelled-",
	}
	shape := &options.Shape
	shape.Keep = nil
	shape.Target = cmp.Or(own.Target, shape.Target)
	if own.Label != "" {
		shape.Label = own.Label
		shape.LabelColumns = nil
	}
	if own.Target != "" {
		options.Required = append(options.Required, file.Field{Flag: "--labelled-target-field", Name: own.Target})
	}
	for _, name := range own.Text {
		options.Required = append(options.Required, file.Field{Flag: "--labelled-text-field", Name: name})
	}
	const usualText = "text"
	if len(own.Text) > 0 {
		shape.Text = own.Text
	} else if !slices.Contains(shape.Text, usualText) && shape.Label != usualText { // A file may also be in the default shape.
		shape.Text = append(slices.Clone(shape.Text), usualText)
	}
	return options
}

func (f *Feed) checkFiles(check *checker) {
	for _, path := range f.Labelled {
		check.that(path != "", "labelled", "has an empty name")
		check.file("labelled", path)
	}
	for _, path := range f.HeldOut {
		check.that(path != "", "held_out", "has an empty name")
		check.that(!slices.Contains(f.Labelled, path), "held_out", "names a labelled file, which would then not be learned from")
		check.file("held_out", path)
	}
	check.works("encoding", file.CheckEncoding(f.Encoding))
	check.works("labelled_input.encoding", file.CheckEncoding(f.LabelledInput.Encoding))
	check.that(!slices.Contains(f.LabelledInput.Text, ""), "labelled_input.text", "has an empty name")
	check.that(!slices.Contains(f.Input.LabelColumns, ""), "input.label_columns", "has an empty name")
	check.that(len(f.Input.LabelColumns) == 0 || f.Input.Label == record.DefaultShape().Label,
		"input.label_columns", "cannot be used beside a label's field")
	if len(f.Input.Text) == 0 {
		return
	}
	const leaks = "%q would be both the label and what the model reads, as its text or target"
	name, isLeak := f.Input.Leak()
	check.that(!isLeak, "input.label", leaks, name)
	name, isLeak = f.LabelledOptions().Shape.Leak()
	check.that(!isLeak, "labelled_input.label", leaks, name)
}
