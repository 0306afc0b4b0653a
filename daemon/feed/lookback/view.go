package lookback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
	"labeltide/daemon/tally"
	"labeltide/state"
)

// A View shows the whole feed to one request. It is a summary's source.
type View struct {
	lookback *Lookback
	// Missing names the daemons that have not answered.
	Missing []string
}

// View returns a new one.
func (l *Lookback) View() *View { return &View{lookback: l} }

var errNotKept = wire.WithStatus(http.StatusConflict, errors.New("the feed keeps no results, since its results.keep is false"))

func (v *View) ask(ctx context.Context, q *question) ([]answer, error) {
	const patience = 15 * time.Second
	answers, missing, err := v.lookback.ask(ctx, q, patience)
	v.Missing = append(v.Missing, missing...)
	slices.Sort(v.Missing)
	v.Missing = slices.Compact(v.Missing)
	return answers, wire.WithStatus(http.StatusInternalServerError, err)
}

// Extent returns the earliest and the latest minute that have records, or zero times.
func (v *View) Extent(ctx context.Context) (first, last time.Time, err error) {
	answers, err := v.ask(ctx, &question{Extent: true})
	for _, a := range answers {
		if a.First.IsZero() {
			continue
		}
		if first.IsZero() || a.First.Before(first) {
			first = a.First
		}
		if a.Last.After(last) {
			last = a.Last
		}
	}
	return first, last, err
}

// Grain is the shortest period that is known of a time.
func (v *View) Grain(at, last time.Time) time.Duration { return tally.Grain(at, last) }

// Counts returns those from each of two or more bounds up to the next.
func (v *View) Counts(ctx context.Context, bounds []time.Time) ([]wire.Counts, error) {
	answers, err := v.ask(ctx, &question{Bounds: bounds})
	counts := answers[0].Counts
	for _, a := range answers[1:] {
		for i := range min(len(counts), len(a.Counts)) {
			counts[i].Add(&a.Counts[i])
		}
	}
	return counts, err
}

// Split counts the stored results of a span by their value in a kept field.
func (v *View) Split(ctx context.Context, span wire.Span, field string) (archive.Groups, error) {
	if v.lookback.archive == nil {
		return nil, errNotKept
	}
	answers, err := v.ask(ctx, &question{Split: &split{span, field}})
	groups := archive.Groups{}
	for _, a := range answers {
		for value, counts := range a.Groups {
			groups.Of(value).Add(counts)
		}
	}
	if isNowhere := len(groups) == 1 && groups[""] != nil; err == nil && isNowhere {
		err = v.lookback.checkKept(field)
	}
	return groups, err
}

// checkKept tells a slip from a field that is empty. A sender may also have passed fields that the config does not name.
func (l *Lookback) checkKept(field string) error {
	keep := l.options.Config.Input.Keep
	if slices.Contains(keep, field) {
		return nil
	}
	return fmt.Errorf("no such results were found, and the field %.70q is not among those that input.keep names: %q", field, keep)
}

// Pick returns stored results, with their true labels.
func (v *View) Pick(ctx context.Context, pick *archive.Pick) (*archive.Picked, error) {
	answers, err := v.ask(ctx, &question{Pick: pick})
	if err != nil {
		return nil, err
	}
	picked := &answers[0].Picked
	for _, a := range answers[1:] {
		picked.Join(&a.Picked, pick)
	}
	return picked, wire.WithStatus(http.StatusInternalServerError, v.addTruths(picked.Hits))
}

func (v *View) addTruths(hits []archive.Hit) error {
	texts := make([]state.TextID, len(hits))
	for i, hit := range hits {
		texts[i] = state.IdentifyText(hit.Result.Text, hit.Result.Target)
	}
	labels, err := v.lookback.options.Store.LabelsOf(texts)
	for i, hit := range hits {
		if label, isLabelled := labels[texts[i]]; isLabelled {
			hit.Result.Truth = append([]string{}, label.Judged().Yes...)
			hit.Result.Not = label.Judged().No
		}
	}
	return err
}

// Events returns those that a summary goes through.
func (v *View) Events(ctx context.Context) ([]json.RawMessage, error) {
	return v.LatestEvents(ctx, 10_000)
}

// LatestEvents returns up to so many of all the daemons', in the order in which they were noticed.
func (v *View) LatestEvents(ctx context.Context, most int) ([]json.RawMessage, error) {
	if most <= 0 {
		return nil, nil
	}
	answers, err := v.ask(ctx, &question{Events: most})
	if len(answers) == 1 {
		return answers[0].Events, err
	}
	var events []json.RawMessage
	for _, a := range answers {
		events = append(events, a.Events...)
	}
	noticed := func(event []byte) time.Time {
		return cmp.Or(gjson.GetBytes(event, "noticed").Time(), gjson.GetBytes(event, "time").Time())
	}
	slices.SortStableFunc(events, func(a, b json.RawMessage) int { return noticed(a).Compare(noticed(b)) })
	return events[max(0, len(events)-most):], err
}
