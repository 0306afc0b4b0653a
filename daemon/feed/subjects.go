package feed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// Subjects lists the new ones that wait for a person, oldest first.
func (f *Feed) Subjects() []wire.Subject {
	subjects := []wire.Subject{}
	for _, s := range f.snapshot().Subjects {
		listed := wire.Subject{ID: s.ID, Words: append([]string{}, s.Words...), Texts: s.Texts, Among: s.Among}
		for _, e := range s.Examples {
			listed.Examples = append(listed.Examples, wire.SubjectExample{Number: e.Number, ID: e.ID, Text: e.Text, Target: e.Target})
		}
		subjects = append(subjects, listed)
	}
	return subjects
}

// JudgeSubject teaches the examples that are confirmed, as any true labels are, and then takes the subject off the list.
func (f *Feed) JudgeSubject(ctx context.Context, r wire.SubjectVerdict) (wire.Done, error) {
	if err := f.checkLearnsHere(); err != nil {
		return wire.Done{}, err
	}
	open := f.snapshot().Subjects
	at := slices.IndexFunc(open, func(s learn.Subject) bool { return s.ID == r.ID })
	if at < 0 {
		return wire.Done{}, wire.WithStatus(http.StatusNotFound, fmt.Errorf("no subject %d waits: it was named or dismissed, or its texts have aged", r.ID))
	}
	if r.Action == "dismiss" {
		return f.parts.Learner.CloseSubject(ctx, r.ID, fmt.Sprintf("subject %d is dismissed", r.ID))
	}
	body, err := f.lessonOf(&open[at], r)
	if err != nil {
		return wire.Done{}, err
	}
	receipt, err := f.Teach(ctx, body)
	if err != nil {
		return wire.Done{}, err
	}
	if receipt.Stored == 0 {
		return wire.Done{}, fmt.Errorf("no example could be taught: %s", receipt.Refused[0].Cause)
	}
	message := fmt.Sprintf("subject %d: taught %d examples as having no label", r.ID, receipt.Stored)
	if r.Action == "name" {
		message = fmt.Sprintf("subject %d: taught %d examples of %q", r.ID, receipt.Stored, strings.TrimSpace(r.Label))
	}
	if len(receipt.Refused) > 0 {
		message += fmt.Sprintf(", and refused %d: %s", len(receipt.Refused), receipt.Refused[0].Cause)
	}
	return f.parts.Learner.CloseSubject(ctx, r.ID, message)
}

// lessonOf returns the message of true labels that a verdict makes of a subject's examples.
func (f *Feed) lessonOf(subject *learn.Subject, r wire.SubjectVerdict) (body []byte, err error) {
	said, err := f.saidBy(r)
	if err != nil {
		return nil, err
	}
	if len(r.Examples) == 0 {
		return nil, errors.New("confirm at least one of the examples")
	}
	for _, number := range slices.Compact(slices.Sorted(slices.Values(r.Examples))) {
		at := slices.IndexFunc(subject.Examples, func(e learn.Excerpt) bool { return e.Number == number })
		if at < 0 {
			return nil, fmt.Errorf("subject %d has no example %d", r.ID, number)
		}
		label := said
		if e := &subject.Examples[at]; e.IsWhole() {
			label.Text = e.Text
			label.HasText = true
			label.Target = e.Target
		} else {
			label.ID = e.ID // A part of a text must not be stored as if it were the text.
		}
		body = record.AppendRecord(body, &label)
	}
	return body, nil
}

// saidBy returns what a verdict says of each example.
func (f *Feed) saidBy(r wire.SubjectVerdict) (record.Record, error) {
	switch {
	case r.Action == "none":
		return record.Record{IsJudged: true}, nil
	case r.Action != "name":
		return record.Record{}, fmt.Errorf("%.60q is not name, none or dismiss", r.Action)
	case f.parts.Config.MultiLabel: // Nobody has looked at the other labels.
		return record.Record{Labels: []string{r.Label}, IsNew: true}, recipe.CheckName(r.Label)
	}
	return record.Record{Label: r.Label, IsNew: true}, recipe.CheckName(r.Label)
}
