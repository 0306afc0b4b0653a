package record

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// SetLabels gives a record a complete list of labels, as far as its shape allows several.
func (d *Decoder) SetLabels(r *Record, labels []string) {
	if d.shape.IgnoresLabels {
		return
	}
	labels = slices.DeleteFunc(distinct(labels), func(label string) bool { return strings.EqualFold(label, d.shape.NoneLabel) })
	switch {
	case d.shape.MultiLabel, d.shape.AllowsNone && len(labels) == 0:
		r.Labels = labels
		r.IsJudged = true
	case len(labels) == 1:
		r.Label = labels[0]
	case len(labels) > 1:
		r.Err = SeveralLabels(labels)
	}
}

// SeveralLabels is the error for a text with two or more, where it may have only one.
func SeveralLabels(labels []string) error {
	return fmt.Errorf("the text has several labels, %.40q and %.40q: give it one, or use --multi-label", labels[0], labels[1])
}

// distinct leaves out stray spaces, blank labels and repeats.
func distinct(labels []string) (kept []string) {
	seen := map[string]bool{"": true}
	for _, label := range labels {
		label = strings.TrimSpace(label)
		if !seen[label] {
			seen[label] = true
			kept = append(kept, label)
		}
	}
	return kept
}

// readLabels takes a record's labels from d.values.
func (d *Decoder) readLabels(r *Record) {
	value := &d.values[labelField]
	isPlain := d.shape.LabelColumns == nil && d.shape.LabelSeparator == "" && d.shape.NoneLabel == "" &&
		!d.shape.MultiLabel && !mayHoldSeveral(value)
	if isPlain {
		r.Label = d.trimmed(labelField)
		return
	}
	if d.shape.IgnoresLabels {
		return
	}
	labels, isGiven, err := labelsIn(value, d.shape.LabelSeparator)
	if d.shape.LabelColumns != nil {
		labels, isGiven, err = d.labelsOfColumns()
	}
	if err != nil {
		r.Err = err
		return
	}
	if isGiven {
		d.SetLabels(r, labels)
	}
	if d.shape.MultiLabel {
		r.Err = d.addSingleVerdicts(r)
	}
}

func mayHoldSeveral(value *gjson.Result) bool {
	cell := strings.TrimSpace(value.Str)
	return value.Type == gjson.JSON || strings.HasPrefix(cell, "[") || strings.HasPrefix(cell, "{")
}

// addSingleVerdicts reads the fields "also" and "not", which judge some labels and say nothing of the others.
func (d *Decoder) addSingleVerdicts(r *Record) error {
	also, _, alsoErr := labelsIn(&d.values[alsoField], d.shape.LabelSeparator)
	not, _, notErr := labelsIn(&d.values[notField], d.shape.LabelSeparator)
	if err := cmp.Or(alsoErr, notErr); err != nil {
		return err
	}
	r.Labels = distinct(append(r.Labels, also...))
	r.NotLabels = distinct(not)
	denied := map[string]bool{}
	for _, label := range r.NotLabels {
		denied[strings.ToLower(label)] = true
	}
	for _, label := range r.Labels {
		if denied[strings.ToLower(label)] {
			return fmt.Errorf(`the text has the label %.40q, and has it under "not" too`, label)
		}
	}
	return nil
}

// labelsIn reads a field or a cell. A blank one gives nothing, whereas an empty list says that the text has no label.
func labelsIn(value *gjson.Result, separator string) (labels []string, isGiven bool, err error) {
	cell := strings.TrimSpace(Scalar(value))
	switch {
	case cell == "":
		return nil, false, nil
	case value.Type == gjson.JSON:
		labels, err = labelsInJSON(*value)
	case mayHoldSeveral(value) && IsJSON(cell):
		labels, err = labelsInJSON(gjson.Parse(cell))
	case pythonList.MatchString(cell):
		labels = itemsOfPythonList(cell)
	case separator == "#" && !strings.Contains(strings.Trim(cell, "#"), "#"): // It is one name, such as C# or #urgent.
		labels = []string{cell}
	case separator != "":
		labels = strings.Split(cell, separator)
	default:
		labels = []string{cell}
	}
	return labels, true, err
}

var errNoName = errors.New("the label is a list or an object that holds no names: name the field inside it, as in --label-field label.name")

// labelsInJSON reads a list of names, Label Studio's {"choices": [names]}, or spaCy's {name: 0 or 1}.
func labelsInJSON(value gjson.Result) (labels []string, err error) {
	if choices := value.Get("choices"); value.IsObject() && choices.IsArray() {
		value = choices
	}
	isList := value.IsArray()
	for key, item := range value.ForEach {
		isScore := item.IsBool() || item.Type == gjson.Number && item.Num >= 0 && item.Num <= 1
		switch {
		case isList && item.Type != gjson.JSON:
			labels = append(labels, Scalar(&item))
		case isList || !isScore:
			return nil, errNoName
		case item.Float() >= 0.5:
			labels = append(labels, key.Str)
		}
	}
	return labels, nil
}

// Python writes a list of strings as ['a', "b's"], and NumPy leaves out the commas.
const pythonString = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

var (
	pythonList   = regexp.MustCompile(`^\[\s*(?:(?:` + pythonString + `|\d+\b)\s*,?\s*)+\]$`)
	pythonItem   = regexp.MustCompile(pythonString + `|\d+`)
	pythonEscape = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`)
)

func itemsOfPythonList(list string) []string {
	items := pythonItem.FindAllString(list, -1)
	for i, item := range items {
		if !isDigits(item) {
			items[i] = pythonEscape.Replace(item[1 : len(item)-1])
		}
	}
	return items
}

// What a label's own column may hold, in any letter case.
var (
	yesCells = []string{"1", "1.0", "true", "yes", "x"}
	noCells  = []string{"0", "0.0", "false", "no", ""}
)

// labelsOfColumns returns the names of the label columns that say yes. A record that has none of those fields gives nothing.
func (d *Decoder) labelsOfColumns() (labels []string, isGiven bool, err error) {
	first := len(d.names) - len(d.shape.LabelColumns)
	for i, name := range d.shape.LabelColumns {
		isGiven = isGiven || d.values[first+i].Type != gjson.Null
		cell := strings.ToLower(d.trimmed(first + i))
		if slices.Contains(yesCells, cell) {
			labels = append(labels, name)
		} else if !slices.Contains(noCells, cell) {
			return nil, false, fmt.Errorf("the label column %q holds %.40q: write 1 or 0, true or false, yes or no, or x or nothing", name, cell)
		}
	}
	return labels, isGiven, nil
}

// appendLabels adds a record's labels to a list of members, as readLabels takes them.
func appendLabels(members []byte, r *Record) []byte {
	switch {
	case r.IsJudged:
		members = appendList(members, "label", r.Labels)
	case len(r.Labels) > 0:
		members = appendList(members, "also", r.Labels)
	default:
		members = appendUnlessEmpty(members, "label", r.Label)
	}
	if len(r.NotLabels) > 0 {
		members = appendList(members, "not", r.NotLabels)
	}
	return members
}

func appendList(members []byte, name string, items []string) []byte {
	members = appendName(members, name)
	members = append(members, '[')
	for i, item := range items {
		if i > 0 {
			members = append(members, ',')
		}
		members = AppendString(members, item)
	}
	return append(members, ']')
}

// withOnly returns a record that has one label and no other.
func (r Record) withOnly(label string) Record {
	r.Label = label
	r.Labels = nil
	r.NotLabels = nil
	r.IsJudged = false
	return r
}
