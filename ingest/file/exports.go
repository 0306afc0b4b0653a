package file

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
)

// The exports of labelling tools are known by their fields, and need no flags.

// labelStudioColumns are those that Label Studio adds in its CSV and JSON-MIN, beside the task's data and its choices.
var labelStudioColumns = []string{"id", "annotation_id", "annotator", "agreement", "created_at", "updated_at", "lead_time"}

// withToolsFields fills in what a shape has left at its default, if these are the fields of a tool's flat export.
func withToolsFields(shape record.Shape, names []string) record.Shape {
	usual := record.DefaultShape()
	has := func(name string) bool { return findColumn(names, name) >= 0 }

	isDoccano := has("id") && has("label")
	if isDoccano && has("data") && !has("text") && slices.Equal(shape.Text, usual.Text) { // up to version 1.5
		shape.Text = []string{"data"}
	}
	if isDoccano && slices.Contains(names, "Comments") && slices.Contains(names, "text") {
		shape.LabelSeparator = cmp.Or(shape.LabelSeparator, "#")
	}

	if has("annotation_id") && has("annotator") && shape.Label == usual.Label && !has(shape.Label) {
		own := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.Contains(labelStudioColumns, name) || findColumn(shape.Text, name) >= 0
		})
		if len(own) == 1 {
			shape.Label = own[0]
		} else if slices.Contains(own, "sentiment") { // The template for text classification names its choices so.
			shape.Label = "sentiment"
		}
	}
	return shape
}

// isTask reports whether an object is one of Label Studio's full JSON export.
func isTask(object gjson.Result) bool {
	return object.Get("annotations").IsArray() && object.Get("data").IsObject()
}

// flattenTask returns an object with a task's id, the members of its data, and its label. Data that is one string is the text.
func (f *reader) flattenTask(task gjson.Result) (string, error) {
	shape := &f.options.Shape
	var members []string
	add := func(name, value string) { members = append(members, string(record.AppendString(nil, name))+":"+value) }
	data := task.Get("data")
	fields := data.Map()
	if id := task.Get("id"); id.Exists() && !fields["id"].Exists() {
		add("id", id.Raw)
	}
	hasDefaultText := slices.Equal(shape.Text, record.DefaultShape().Text)
	for name, value := range data.ForEach {
		if len(fields) == 1 && value.Type == gjson.String && hasDefaultText {
			add("text", value.Raw)
		} else {
			add(name.Str, value.Raw)
		}
	}
	choices, err := f.choicesOf(task)
	if choices != "" {
		add(shape.Label, choices)
	}
	if shape.IgnoresLabels {
		err = nil
	}
	return "{" + strings.Join(members, ",") + "}", err
}

// choicesOf returns as a JSON list what a task's ground truth has chosen, or else most of its annotations. It is empty if none
// has a choice, or if they are tied.
func (f *reader) choicesOf(task gjson.Result) (string, error) {
	votes := map[string]int{}
	for _, annotation := range task.Get("annotations").Array() {
		if annotation.Get("was_cancelled").Bool() {
			continue
		}
		choices, err := f.choicesOfAnnotation(annotation)
		if err != nil || choices != "" && annotation.Get("ground_truth").Bool() {
			return choices, err
		}
		if choices != "" {
			votes[choices]++
		}
	}
	winner := ""
	most := 0
	for choices, count := range votes {
		if count > most {
			winner = choices
			most = count
		} else if count == most {
			winner = ""
		}
	}
	if most > 0 && winner == "" {
		f.tiedTasks++
	}
	return winner, nil
}

// choicesOfAnnotation takes the question that the label's field names, or the only one.
func (f *reader) choicesOfAnnotation(annotation gjson.Result) (string, error) {
	label := f.options.Shape.Label
	var questions []string
	var answers []gjson.Result
	for _, result := range annotation.Get("result").Array() {
		isOfWholeText := !result.Get("value.start").Exists()
		if choices := result.Get("value.choices"); choices.IsArray() && isOfWholeText {
			questions = append(questions, result.Get("from_name").Str)
			answers = append(answers, choices)
		}
	}
	chosen := findColumn(questions, label)
	if chosen < 0 && (len(questions) == 0 || label != record.DefaultShape().Label) {
		return "", nil
	}
	if chosen < 0 {
		f.questions = slices.Compact(slices.Sorted(slices.Values(append(f.questions, questions...))))
		if len(f.questions) > 1 {
			return "", fmt.Errorf("the annotations answer several questions, %s: choose one with %s", listNames(f.questions), f.flag("label-field"))
		}
		chosen = 0
	}
	var names []string
	for _, name := range answers[chosen].Array() {
		names = append(names, name.Raw)
	}
	slices.Sort(names)
	return "[" + strings.Join(names, ",") + "]", nil
}
