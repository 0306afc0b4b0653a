// Package record reads records out of messages and rows, and writes their results. It knows nothing of models.
package record

import "fmt"

// A Record is one text, or one true label, as it came in.
type Record struct {
	ID, Text, Label, Target, Time, Domain string
	// With Shape.MultiLabel: the labels that the text has, and those that it is said not to have.
	Labels, NotLabels []string
	// IsJudged says that Labels is complete, even if it is empty.
	IsJudged bool
	// HasText tells an empty text from none, which a label by id may have.
	HasText bool
	// Explain asks for the words behind the result.
	Explain bool
	// IsNew says that the sender means the label as one that the feed does not have yet.
	IsNew bool
	// Sample is the JSON object that a true label repeats from a randomly drawn ask, if any.
	Sample string
	// Fields holds the members of a JSON object: what is passed through to the result.
	Fields []byte
	// Row is set if file.Options ask for it.
	Row *Row

	File string // set only for the rows of labelled files
	Line int    // in its file or message, from 1
	Err  error  // why it could not be read
	Raw  string // what could not be read
}

// ErrorIn returns Err with its place in a file, or nil.
func (r *Record) ErrorIn(file string) error {
	if r.Err == nil {
		return nil
	}
	return fmt.Errorf("%s: line %d: %w", file, r.Line, r.Err)
}

// HasLabels reports whether a record says anything about its labels.
func (r *Record) HasLabels() bool {
	return r.Label != "" || r.IsJudged || len(r.Labels) > 0 || len(r.NotLabels) > 0
}

// AllLabels lists those that a record is said to have.
func (r *Record) AllLabels() []string {
	if r.Label != "" {
		return []string{r.Label}
	}
	return r.Labels
}

// AppendRecord adds a record to b as a line of JSON in the default shape.
func AppendRecord(b []byte, r *Record) []byte {
	var members []byte
	members = appendUnlessEmpty(members, "id", r.ID)
	members = appendLabels(members, r)
	members = appendUnlessEmpty(members, "target", r.Target)
	members = appendUnlessEmpty(members, "time", r.Time)
	if r.Explain {
		members = appendName(members, "explain")
		members = append(members, "true"...)
	}
	if r.IsNew {
		members = appendName(members, "new")
		members = append(members, "true"...)
	}
	if r.Sample != "" {
		members = appendName(members, "sample")
		members = append(members, r.Sample...)
	}
	if r.Fields != nil {
		members = appendName(members, "fields")
		members = appendObject(members, r.Fields)
	}
	if r.HasText {
		members = appendName(members, "text")
		members = AppendString(members, r.Text)
	}
	b = appendObject(b, members)
	return append(b, '\n')
}
