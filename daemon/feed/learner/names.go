package learner

import (
	"slices"

	"labeltide/daemon/recipe"
	"labeltide/state"
)

// unknownNames returns those of some stored labels that the feed does not have.
func (l *Learner) unknownNames(labels []state.Label) (added []recipe.NewLabel) {
	for _, label := range labels {
		for _, name := range label.Judged().Yes {
			isListed := slices.ContainsFunc(added, func(n recipe.NewLabel) bool { return recipe.SameLabel(n.Name)(name) })
			if !isListed && l.examplesOf([]state.Label{{Label: name}}) == nil {
				added = append(added, recipe.NewLabel{Name: name})
			}
		}
	}
	return added
}

// noteNames adds new labels to the edits, and counts the different texts that unproven ones have been given.
func (l *Learner) noteNames(added []recipe.NewLabel, labels []state.Label, first []bool) error {
	if added == nil && len(l.edits.Unproven) == 0 {
		return nil
	}
	edits := l.edits.Clone()
	for _, label := range added {
		edits.Added = append(edits.Added, label.Name)
		if !label.Declared {
			edits.Unproven[label.Name] = 0
		}
	}
	for i, label := range labels {
		for _, name := range label.Judged().Yes {
			// Of several labels, each may come to a text in a message of its own.
			if _, is := edits.Unproven[name]; is && (first[i] || label.Verdict != nil) {
				edits.Unproven[name]++
			}
			if edits.Unproven[name] >= recipe.ProvenAt {
				delete(edits.Unproven, name)
			}
		}
	}
	if added == nil {
		l.edits = edits
		return nil
	}
	return l.setEdits(edits)
}
