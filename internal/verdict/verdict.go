// Package verdict is what a person has said of a text that may have any number of labels. The state file holds verdicts by
// the labels' names, and models by their classes.
package verdict

import (
	"cmp"
	"slices"
)

// A Verdict says which labels a text has. The zero value says that it has none. Its lists are never changed in place.
type Verdict[T cmp.Ordered] struct {
	Yes []T `cbor:"Yes,omitempty"`
	// Partial says that the labels in neither list were not judged. Otherwise the text has none but Yes, and No is empty.
	Partial bool `cbor:"Partial,omitempty"`
	No      []T  `cbor:"No,omitempty"`
}

// New sorts the lists, and drops repeats. A label that is in both counts as a yes.
func New[T cmp.Ordered](yes, no []T, partial bool) Verdict[T] {
	v := Verdict[T]{Yes: setOf(yes), Partial: partial}
	if partial {
		v.No = setOf(without(no, yes))
	}
	return v
}

func setOf[T cmp.Ordered](labels []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(labels)))
}

func without[T cmp.Ordered](labels, unwanted []T) []T {
	return slices.DeleteFunc(slices.Clone(labels), func(label T) bool { return slices.Contains(unwanted, label) })
}

// On says whether the text has a label, and whether anyone has judged that.
func (v Verdict[T]) On(label T) (has, isJudged bool) {
	has = slices.Contains(v.Yes, label)
	return has, has || !v.Partial || slices.Contains(v.No, label)
}

// IsNone reports whether the text is known to have no label.
func (v Verdict[T]) IsNone() bool { return !v.Partial && len(v.Yes) == 0 }

// IsBlank reports whether it judges no label at all.
func (v Verdict[T]) IsBlank() bool { return v.Partial && len(v.Yes)+len(v.No) == 0 }

// Equal reports whether two verdicts from New say the same.
func (v Verdict[T]) Equal(other Verdict[T]) bool {
	return v.Partial == other.Partial && slices.Equal(v.Yes, other.Yes) && slices.Equal(v.No, other.No)
}

// Then returns what holds after a later verdict. That has the last word on each label that it judges.
func (v Verdict[T]) Then(later Verdict[T]) Verdict[T] {
	if !later.Partial {
		return later
	}
	yes := slices.Concat(without(v.Yes, later.No), later.Yes)
	return New(yes, slices.Concat(v.No, later.No), v.Partial)
}

// Map renames the labels of a verdict, and drops those for which rename returns false.
func Map[From, To cmp.Ordered](v Verdict[From], rename func(From) (To, bool)) Verdict[To] {
	renamed := func(labels []From) (kept []To) {
		for _, label := range labels {
			if name, isKept := rename(label); isKept {
				kept = append(kept, name)
			}
		}
		return kept
	}
	return New(renamed(v.Yes), renamed(v.No), v.Partial)
}
