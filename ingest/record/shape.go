package record

import (
	"slices"
	"strings"
)

// A Shape says where a record's parts are. A name matches in any letter case, and a dot steps into an object or array.
type Shape struct {
	Text   []string `toml:"text"` // joined in this order; a record needs one of them
	HTML   []string `toml:"html"` // those of Text that hold HTML
	ID     string   `toml:"id"`
	Target string   `toml:"target"`
	Keep   []string `toml:"keep"` // passed through to the result

	Label          string   `toml:"label"`
	LabelSeparator string   `toml:"label_separator"` // between the labels in one cell
	LabelColumns   []string `toml:"label_columns"`   // one for each label, with a yes or a no; in place of Label
	NoneLabel      string   `toml:"none_label"`      // the name that stands for having no label, as an empty list does
	Time           string   `toml:"time"`
	Dates          string   `toml:"dates"` // DayFirst or MonthFirst, for those that could be either

	Domain string `toml:"-"`
	// MultiLabel has a record's labels go into Labels, NotLabels and IsJudged. Its Label then stays empty.
	MultiLabel bool `toml:"-"`
	// AllowsNone has a record with an empty list of labels count as judged, also without MultiLabel.
	AllowsNone bool `toml:"-"`
	// IgnoresLabels is for records that are only to be answered, whose labels must not keep them from that.
	IgnoresLabels bool `toml:"-"`
}

// DefaultShape is {"id", "text", "label", "time", "target", "domain"}.
func DefaultShape() Shape {
	return Shape{Text: []string{"text"}, ID: "id", Label: "label", Time: "time", Target: "target", Domain: "domain"}
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// withoutOverlaps has the default names of the target and the label give way, where such a column has been named for something
// else. A model reads the target, so a label in a column of that name would give itself away.
func (s Shape) withoutOverlaps() Shape {
	usual := DefaultShape()
	if len(s.LabelColumns) == 0 {
		s.LabelColumns = nil
	}
	if s.LabelColumns != nil || s.Label == usual.Label && (hasName(s.Text, s.Label) || strings.EqualFold(s.Target, s.Label)) {
		s.Label = ""
	}
	if s.Target == usual.Target && hasName(slices.Concat(s.Text, s.labelNames()), s.Target) {
		s.Target = ""
	}
	return s
}

func (s Shape) labelNames() []string {
	if s.Label == "" {
		return s.LabelColumns
	}
	return []string{s.Label}
}

// Leak returns a field that is named both as a label's and as one that the model reads.
func (s Shape) Leak() (name string, found bool) {
	s = s.withoutOverlaps()
	for _, name := range s.labelNames() {
		if hasName(s.Text, name) || strings.EqualFold(s.Target, name) {
			return name, true
		}
	}
	return "", false
}
