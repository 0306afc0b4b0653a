package marks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"labeltide/daemon/api/wire"
)

// How marks are written for a person, in a terminal and in a report alike.

// Percent writes an estimate as "81.2 (76.0–85.5)", or "-" if there is none.
func Percent(e *wire.Estimate) string {
	if e == nil {
		return "-"
	}
	return fmt.Sprintf("%.1f (%.1f–%.1f)", 100*e.Value, 100*e.Low, 100*e.High)
}

// Count is the number of texts behind an estimate that may be nil.
func Count(e *wire.Estimate) int { return cmp.Or(e, &wire.Estimate{}).Count }

// OrNone writes one side of a confusion.
func OrNone(label string) string { return cmp.Or(label, "(none)") }

// Said writes what a true label says.
func Said(l wire.TrueLabel) string {
	names := slices.Concat(l.Labels, l.Also)
	for _, label := range l.Not {
		names = append(names, "not "+label)
	}
	return OrNone(cmp.Or(l.Label, strings.Join(names, ", ")))
}

// Excerpt returns a text on one line, with at most so many characters.
func Excerpt(text string, most int) string {
	characters := []rune(strings.Join(strings.Fields(text), " "))
	if len(characters) <= most {
		return string(characters)
	}
	return string(characters[:most-1]) + "…"
}
