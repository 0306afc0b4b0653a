package recipe

import (
	"fmt"
	"slices"
	"strings"
)

// headLabels returns those that the encoder's own head brings, under today's names.
func (in *Ingredients) headLabels() []string {
	return in.Edits.currentNames(slices.DeleteFunc(slices.Clone(in.Settings.HeadLabels), func(label string) bool { return label == "" }))
}

// withHeadLabels adds them to some named labels, unless those are about something else.
func (in *Ingredients) withHeadLabels(named []string) []string {
	brought := in.headLabels()
	isBrought := func(label string) bool { return slices.ContainsFunc(brought, SameLabel(label)) }
	if len(named) > 0 && !slices.ContainsFunc(named, isBrought) {
		return named
	}
	// A label keeps the spelling that the feed has had for it.
	had := slices.DeleteFunc(slices.Clone(in.Had.Labels), func(label string) bool { return !isBrought(label) })
	return slices.Concat(named, had, brought)
}

// matchHead gives each label of the encoder's own head the recipe's spelling.
func (r *Recipe) matchHead(edits *Edits) error {
	var unmatched []string
	r.HeadLabels = slices.Clone(r.HeadLabels)
	for i, label := range r.HeadLabels {
		r.HeadLabels[i] = ""
		if label == "" || edits.Current(label) == "" {
			continue
		}
		name, err := r.Name(edits.Current(label))
		if err != nil {
			unmatched = append(unmatched, label)
		}
		r.HeadLabels[i] = name
	}
	if unmatched == nil {
		return nil
	}
	return fmt.Errorf("the encoder is a classifier, and its labels (%.300s) are not among the feed's (%.300s): "+
		"say which is which, as in --label-map %q, leave one out with --label-map %q, or do without its head with --ignore-head",
		strings.Join(unmatched, ", "), strings.Join(r.Labels, ", "), unmatched[0]+"="+r.Labels[0], unmatched[0]+"=")
}
