package models

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/daemon/recipe"
	"labeltide/learn"
	"labeltide/learn/method"
)

// takeHead lets the head that the encoder came with teach, if it has one and the feed wants it.
func (k *Kit) takeHead(feed *config.Feed) (err error) {
	e := k.encoder
	if len(e.files.Labels) == 0 || feed.BERT.IgnoreHead {
		if len(feed.BERT.LabelMap) > 0 {
			return errors.New("--label-map is for an encoder with a classification head, and none is in use")
		}
		return nil
	}
	if e.files.IsMultiLabel && !feed.MultiLabel {
		return errors.New("its head gives several labels a text: give --multi-label, or do without it with --ignore-head")
	}
	k.headLabels, err = mapLabels(e.files.Labels, feed.BERT.LabelMap)
	if err != nil {
		return err
	}
	if e.classifier == nil {
		e.classifier, err = e.loaded.OwnClassifier()
	}
	k.Classifier = e.classifier
	return err
}

// KeepHeadOff leaves the encoder's head out for a feed whose model was made without it, and lacks some of its labels. That feed uses
// it as a plain encoder. It reports whether it has done so.
func (k *Kit) KeepHeadOff(had *method.Settings) bool {
	if k.Classifier == nil || had.Encoder != k.encoder.digest || len(k.feed.BERT.LabelMap) > 0 {
		return false
	}
	isLacking := func(label string) bool { return !slices.ContainsFunc(had.Labels, recipe.SameLabel(label)) }
	if !slices.ContainsFunc(k.headLabels, isLacking) {
		return false
	}
	k.Classifier = nil
	return true
}

// mapLabels returns the feed's name for each of a head's labels, or "" for one that is left out.
func mapLabels(own []string, names map[string]string) ([]string, error) {
	mapped := slices.Clone(own)
	for _, from := range slices.Sorted(maps.Keys(names)) {
		class := slices.IndexFunc(own, func(label string) bool { return learn.Fold(label) == learn.Fold(from) })
		if class < 0 {
			return nil, fmt.Errorf("--label-map: %.60q is not one of its labels (%.300s)", from, strings.Join(own, ", "))
		}
		mapped[class] = strings.TrimSpace(names[from])
	}
	kept := slices.DeleteFunc(slices.Clone(mapped), func(label string) bool { return label == "" })
	if _, err := learn.NewLabelSet(kept); err != nil {
		return nil, fmt.Errorf("the labels of its head: %w", err)
	}
	return mapped, nil
}
