package file

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// What is said about a file that lacks a field or a column.

// A Field is one that a flag has named.
type Field struct{ Flag, Name string }

// flag returns the name of the flag that applies to this file.
func (f *reader) flag(name string) string { return "--" + f.options.FlagPrefix + name }

func (f *reader) isRequired(name string) bool {
	return slices.ContainsFunc(f.options.Required, func(field Field) bool { return findColumn([]string{name}, field.Name) == 0 })
}

func listNames(names []string) string {
	const most = 20
	var quoted []string
	for _, name := range names[:min(most, len(names))] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	if len(names) > most {
		quoted = append(quoted, strconv.Itoa(len(names)-most)+" more")
	}
	return strings.Join(quoted, ", ")
}

func (f *reader) noTextColumn(found []string) error {
	return fmt.Errorf("there is no %s column among %s: name the text's column with %s, by its number if there is no header",
		f.decoder.QuotedTextNames(), listNames(found), f.flag("text-field"))
}

func (f *reader) lacks(field Field) error {
	return fmt.Errorf("%s names %q, which is not among %s", field.Flag, field.Name, listNames(f.names))
}

// checkColumns refuses a table that lacks a column which was asked for.
func (f *reader) checkColumns() error {
	wanted := slices.Clone(f.options.Required)
	if !f.options.Shape.IgnoresLabels {
		for _, name := range f.options.Shape.LabelColumns {
			wanted = append(wanted, Field{"--label-columns", name})
		}
	}
	for _, field := range wanted {
		if findColumn(f.names, field.Name) < 0 {
			return f.lacks(field)
		}
	}
	return nil
}

// noLabels is for a file that was to have some.
func (f *reader) noLabels() error {
	if f.names == nil {
		return fmt.Errorf("its lines have no labels: save it as a table with the columns text and label, or start each line with %sNAME", fastTextPrefix)
	}
	return fmt.Errorf("no row has a label under %q: it has %s, so fill that in, or name the label's column with %s",
		f.options.Shape.Label, listNames(f.names), f.flag("label-field"))
}
