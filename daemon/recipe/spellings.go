package recipe

import (
	"cmp"
	"fmt"
	"slices"

	"labeltide/ingest/record"
	"labeltide/learn"
)

// Spellings are the new labels of a message or file, the commonest first. Of two that are near misses of each other, the rarer is
// the slip, whichever comes first.
type Spellings []string

// RankSpellings leaves out the known labels and the slips for them. One that is declared new outranks all that are not.
func RankSpellings(records []record.Record, known []string) Spellings {
	var ranked Spellings
	counts := map[string]int{}
	for i := range records {
		r := &records[i]
		if r.Err != nil {
			continue
		}
		for _, label := range r.AllLabels() {
			folded := learn.Fold(label)
			if counts[folded] == 0 {
				ranked = append(ranked, label)
			}
			counts[folded]++
			if r.IsNew {
				counts[folded] += len(records)
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b string) int { return cmp.Compare(counts[learn.Fold(b)], counts[learn.Fold(a)]) })
	ranked = ranked[:min(len(ranked), len(known)+maxAdded)]

	var meant Spellings
	for _, label := range ranked {
		if slices.ContainsFunc(known, SameLabel(label)) {
			continue
		}
		_, isSlip := NearMiss(label, slices.Concat(known, meant))
		isDeclared := counts[learn.Fold(label)] > len(records)
		if isDeclared || !isSlip {
			meant = append(meant, label)
		}
	}
	return meant
}

// Objection says why a label that the feed does not have is taken for a slip for one of them, or is nil.
func (s Spellings) Objection(label string) error {
	if slices.ContainsFunc(s, SameLabel(label)) {
		return nil
	}
	if meant, isSlip := NearMiss(label, s); isSlip {
		return slipFor(label, meant)
	}
	return nil
}

func slipFor(label, meant string) error {
	return fmt.Errorf("%.60q is not one of the labels: did you mean %q? %s", label, meant, sayNew)
}
