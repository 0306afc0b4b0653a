package learner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/state"
)

// maxAdded keeps a program that sends ids or free text as labels from growing the model without end.
const maxAdded = 100

// sayNew ends the refusal of a label that may be meant after all.
const sayNew = `If it is a new label, send it with "new": true, or use teach --new LABEL`

// A namer finds the feed's names for the labels of one message, and decides which new ones to add.
type namer struct {
	recipe       *recipe.Recipe
	edits        *recipe.Edits
	mayAdd       bool
	isRecentText func(string) bool
	added        []newLabel
}

type newLabel struct {
	name     string
	declared bool // the sender said that it is new
}

func (n *namer) name(r *record.Record) (string, error) {
	switch {
	case r.Label == "":
		return "", errors.New(`no "label" field`)
	case strings.TrimSpace(r.Text) == "":
		return "", errors.New("the text is empty")
	}
	if class, known := n.recipe.Set.Class(r.Label); known {
		return n.recipe.Labels[class], nil
	}
	if i := slices.IndexFunc(n.added, func(added newLabel) bool { return recipe.SameLabel(added.name)(r.Label) }); i >= 0 {
		return n.added[i].name, nil
	}
	if class, renamed := n.recipe.Set.Class(n.edits.Current(r.Label)); renamed && !(r.IsNew && n.mayAdd) {
		return n.recipe.Labels[class], nil
	}
	if err := n.objection(r); err != nil {
		return "", err
	}
	n.added = append(n.added, newLabel{name: r.Label, declared: r.IsNew})
	return r.Label, nil
}

// objection says why a label that the feed does not have is not added.
func (n *namer) objection(r *record.Record) error {
	if err := recipe.CheckName(r.Label); err != nil {
		return err
	}
	known := slices.Clone(n.recipe.Labels)
	for _, added := range n.added {
		known = append(known, added.name)
	}
	meant, isNearMiss := recipe.NearMiss(r.Label, known)
	_, textIsALabel := n.recipe.Set.Class(r.Text)
	switch {
	case !n.mayAdd && isNearMiss:
		return fmt.Errorf("%.60q is not one of the labels: did you mean %q?", r.Label, meant)
	case !n.mayAdd:
		return errors.New("that is not one of the feed's labels, and a labeller's token adds none")
	case len(known) >= maxAdded:
		return fmt.Errorf("%.60q is a new label, and a feed adds labels only up to %d: name more in its config", r.Label, maxAdded)
	case r.IsNew:
		return nil
	case isNearMiss:
		return fmt.Errorf("%.60q is not one of the labels: did you mean %q? %s", r.Label, meant, sayNew)
	case textIsALabel:
		return fmt.Errorf("the text is a label, and the label is not: are the two swapped? %s", sayNew)
	case recipe.LooksLikeAText(r.Label), strings.Contains(r.Label, " ") && n.isRecentText(r.Label):
		return fmt.Errorf("the label looks like a text. %s", sayNew)
	}
	return nil
}

// unknownNames returns those of some stored labels that the feed does not have.
func (l *Learner) unknownNames(labels []state.Label) (added []newLabel) {
	for _, label := range labels {
		isListed := slices.ContainsFunc(added, func(n newLabel) bool { return recipe.SameLabel(n.name)(label.Label) })
		if !isListed && l.examplesOf([]state.Label{label}) == nil {
			added = append(added, newLabel{name: label.Label})
		}
	}
	return added
}

// noteNames adds new labels to the edits, and counts the different texts that unproven ones have been given.
func (l *Learner) noteNames(added []newLabel, labels []state.Label, first []bool) error {
	if added == nil && len(l.edits.Unproven) == 0 {
		return nil
	}
	edits := l.edits.Clone()
	for _, label := range added {
		edits.Added = append(edits.Added, label.name)
		if !label.declared {
			edits.Unproven[label.name] = 0
		}
	}
	for i, label := range labels {
		if _, is := edits.Unproven[label.Label]; is && first[i] {
			edits.Unproven[label.Label]++
		}
		if edits.Unproven[label.Label] >= recipe.ProvenAt {
			delete(edits.Unproven, label.Label)
		}
	}
	if added == nil {
		l.edits = edits
		return nil
	}
	return l.setEdits(edits)
}
