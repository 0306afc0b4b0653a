package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/state"
)

// maxAdded keeps a program that sends ids or free text as labels from growing the model without end.
const maxAdded = 100

// sayNew ends the refusal of a label that may be meant after all.
const sayNew = `If it is a new label, send it with "new": true, or use teach --new LABEL`

// A Namer finds the feed's names for the labels of one message, and decides which new ones to add.
type Namer struct {
	Recipe       *Recipe
	Edits        *Edits
	MayAdd       bool
	Spellings    Spellings // of the message
	IsRecentText func(string) bool
	Added        []NewLabel
}

// A NewLabel is one that a message adds.
type NewLabel struct {
	Name     string
	Declared bool // the sender said that it is new
}

// Label returns a record's true label under the feed's names, or why it is refused. It then adds none of its labels.
func (n *Namer) Label(r *record.Record) (state.Label, error) {
	label := LabelOf(r)
	said := label.Judged()
	if err := n.Recipe.checkShape(said); err != nil {
		return label, err
	}
	if strings.TrimSpace(r.Text) == "" {
		return label, errors.New("the text is empty")
	}
	draws, err := n.drawsOf(r)
	if err != nil {
		return label, err
	}
	if n.Recipe.MultiLabel { // If its one label is deleted, it still says that the text has none of the others.
		label.Label = ""
		label.Verdict = &said
	}
	added := n.Added
	var refusal error
	label, _ = label.Renamed(func(sent string) string {
		one := *r
		one.Label = sent
		before := len(n.Added)
		name, err := n.Name(&one)
		if len(n.Added) > before && slices.Contains(said.No, sent) {
			err = fmt.Errorf(`%.60q under "not" is not one of the labels`, sent)
		}
		refusal = cmp.Or(refusal, err)
		return name
	})
	if refusal != nil {
		n.Added = added
	}
	label.Draws = draws
	return label, refusal
}

// Name returns the feed's name for a record's Label, or why it is refused.
func (n *Namer) Name(r *record.Record) (string, error) {
	if class, known := n.Recipe.Set.Class(r.Label); known {
		return n.Recipe.Labels[class], nil
	}
	if i := slices.IndexFunc(n.Added, func(added NewLabel) bool { return SameLabel(added.Name)(r.Label) }); i >= 0 {
		return n.Added[i].Name, nil
	}
	if class, renamed := n.Recipe.Set.Class(n.Edits.Current(r.Label)); renamed && (!r.IsNew || !n.MayAdd) {
		return n.Recipe.Labels[class], nil
	}
	if err := n.objection(r); err != nil {
		return "", err
	}
	n.Added = append(n.Added, NewLabel{Name: r.Label, Declared: r.IsNew})
	return r.Label, nil
}

// objection says why a label that the feed does not have is not added.
func (n *Namer) objection(r *record.Record) error {
	if err := CheckName(r.Label); err != nil {
		return err
	}
	known := slices.Clone(n.Recipe.Labels)
	for _, added := range n.Added {
		known = append(known, added.Name)
	}
	meant, isNearMiss := NearMiss(r.Label, known)
	_, textIsALabel := n.Recipe.Set.Class(r.Text)
	switch {
	case !n.MayAdd && isNearMiss:
		return fmt.Errorf("%.60q is not one of the labels: did you mean %q?", r.Label, meant)
	case !n.MayAdd:
		return errors.New("that is not one of the feed's labels, and a labeller's token adds none")
	case len(known) >= learn.MaxLabels:
		return fmt.Errorf("%.60q is a new label, and a feed has at most %d", r.Label, learn.MaxLabels)
	case r.IsNew:
		return nil
	case len(known) >= maxAdded:
		return fmt.Errorf("%.60q is a new label, and a feed adds labels only up to %d in passing. %s", r.Label, maxAdded, sayNew)
	case isNearMiss:
		return slipFor(r.Label, meant)
	case textIsALabel:
		return fmt.Errorf("the text is a label, and the label is not: are the two swapped? %s", sayNew)
	case LooksLikeAText(r.Label), strings.Contains(r.Label, " ") && n.IsRecentText(r.Label):
		return fmt.Errorf("the label looks like a text. %s", sayNew)
	}
	return n.Spellings.Objection(r.Label)
}
