package file

import (
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"labeltide/ingest/record"
)

// gapMarks are what R, pandas, Excel and databases write for a missing value. "None" is not among them, since it is a common label.
var gapMarks = []string{"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", `\N`}

// A labelCount follows the labels of a file.
type labelCount struct {
	named    []string // labels that are meant, whatever they look like
	labelled int      // records
	gaps     int      // records with a gap's mark for a label
	marks    map[string]bool
}

// add takes away a label that only marks a gap, and counts the record.
func (c *labelCount) add(r *record.Record) {
	if c.isGap(r.Label) {
		r.Label = ""
	}
	if len(r.Labels) == 1 && c.isGap(r.Labels[0]) {
		r.Labels = nil
		r.IsJudged = false
	}
	if r.HasLabels() || r.Err != nil {
		c.labelled++
	}
}

func (c *labelCount) isGap(label string) bool {
	isNamed := func(name string) bool { return strings.EqualFold(name, label) }
	if !slices.Contains(gapMarks, label) || slices.ContainsFunc(c.named, isNamed) {
		return false
	}
	if c.marks == nil {
		c.marks = map[string]bool{}
	}
	c.marks[label] = true
	c.gaps++
	return true
}

func (f *reader) noteGaps() {
	if f.labels.gaps > 0 {
		f.note("%s as having no label, since the cell is one of %s: if that is a label, name it with --labels, or teach it with --new",
			english.Plural(f.labels.gaps, "row counts", "rows count"), strings.Join(slices.Sorted(maps.Keys(f.labels.marks)), ", "))
	}
}
