package offline

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"labeltide/daemon/chart"
	"labeltide/daemon/marks"
	"labeltide/learn/score"
)

//go:embed report.html
var reportHTML string

// A report is what report.html shows.
type report struct {
	Files   string
	First   *Evaluation // of the first method and seed
	Seeds   int
	Totals  []chart.Series // for each model: accuracy, macro-F1 and F-avg
	Figures []figure
	Methods []Comparison

	groups []string // the names of First's
	err    error    // from drawing
}

var reportFuncs = template.FuncMap{
	"percent":      marks.Percent,
	"count":        marks.Count,
	"orNone":       marks.OrNone,
	"said":         marks.Said,
	"weakestFirst": marks.WeakestFirst,
	"excerpt":      func(text string) string { return marks.Excerpt(text, 300) },
}

// A figure's chart is an image, so that nothing in a label can act on the page.
type figure struct {
	Title, Note string
	Image       template.URL
	Width       int
}

// WriteReport writes evaluations of some files as one page, which loads nothing.
func WriteReport(w io.Writer, files []string, all []Comparison) error {
	first := all[0].Runs[0]
	r := &report{Files: baseNames(files), First: first, Seeds: len(all[0].Runs), Methods: all, groups: groupNames(first)}
	r.addScores(all)
	r.addMix("True labels", first, func(g *Group) map[string]uint64 { return g.True })
	for _, c := range all {
		r.addMix("Labels given by "+c.Method, c.Runs[0], func(g *Group) map[string]uint64 { return g.Given })
	}
	for _, c := range all {
		r.addConfusion(c.Runs[0])
	}
	r.addMMD()
	if r.err != nil {
		return r.err
	}
	page := template.Must(template.New("").Funcs(reportFuncs).Parse(reportHTML))
	return page.Execute(w, r)
}

func baseNames(files []string) string {
	var names []string
	for _, file := range files {
		names = append(names, filepath.Base(file))
	}
	return strings.Join(names, ", ")
}

func groupNames(e *Evaluation) (names []string) {
	for _, group := range e.Groups {
		names = append(names, group.Name)
	}
	return names
}

var wide = chart.Look{Width: 900, Height: 280}

// square is the look of a matrix of n rows.
func square(n int) chart.Look {
	return chart.Look{Width: min(900, 260+60*n), Height: min(800, 160+44*n)}
}

func (r *report) addFigure(title, note string, look chart.Look, draw func(chart.Look) ([]byte, error)) {
	svg, err := draw(look)
	r.err = errors.Join(r.err, err)
	image := template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))
	r.Figures = append(r.Figures, figure{Title: title, Note: note, Image: image, Width: look.Width})
}

// addScores compares the methods, or one method with its own parts and its first model.
func (r *report) addScores(all []Comparison) {
	accuracyChart := chart.Lines{Axis: r.groups, Unit: "%", Percent: true}
	macroF1Chart := accuracyChart
	for _, c := range all {
		models := []string{c.Method}
		if len(all) == 1 {
			models = r.First.Models
		}
		for _, model := range models {
			accuracy, macroF1 := r.scoresByGroup(c.Runs, model)
			accuracyChart.Series = append(accuracyChart.Series, chart.Series{Name: model, Values: accuracy})
			macroF1Chart.Series = append(macroF1Chart.Series, chart.Series{Name: model, Values: macroF1})

			overall := meanPercent(c.Runs, model, func(e *Evaluation) *Group { return &e.Overall })
			totals := []float64{overall.Accuracy, overall.MacroF1, mean(macroF1)}
			r.Totals = append(r.Totals, chart.Series{Name: model, Values: totals})
		}
	}
	note := ""
	if len(r.groups) == 1 {
		note = "All rows are in one group. With --by month, or another period, this shows the scores over time."
	}
	r.addFigure("Accuracy", note, wide, accuracyChart.SVG)
	r.addFigure("Macro-F1", "", wide, macroF1Chart.SVG)
}

// scoresByGroup returns a model's scores in each of the report's groups. A run that lacks a group counts with its overall scores.
func (r *report) scoresByGroup(runs []*Evaluation, model string) (accuracy, macroF1 []float64) {
	for _, name := range r.groups {
		scores := meanPercent(runs, model, func(e *Evaluation) *Group { return cmp.Or(e.Group(name), &e.Overall) })
		accuracy = append(accuracy, scores.Accuracy)
		macroF1 = append(macroF1, scores.MacroF1)
	}
	return accuracy, macroF1
}

// meanPercent returns a model's accuracy and macro-F1 in one group, as percentages and means over the runs.
func meanPercent(runs []*Evaluation, model string, groupOf func(*Evaluation) *Group) (means score.Summary) {
	for _, run := range runs {
		scores := groupOf(run).Scores[model]
		means.Accuracy += 100 * scores.Accuracy / float64(len(runs))
		means.MacroF1 += 100 * scores.MacroF1 / float64(len(runs))
	}
	return means
}

func mean(values []float64) (m float64) {
	for _, value := range values {
		m += value / float64(len(values))
	}
	return m
}

func (r *report) addMix(title string, e *Evaluation, countsOf func(*Group) map[string]uint64) {
	var counts []map[string]uint64
	for _, group := range e.Groups {
		counts = append(counts, countsOf(group))
	}
	mix := chart.Mix(groupNames(e), counts, labelsByFrequency(r.First)...)
	r.addFigure(title, "", wide, mix.SVG)
}

// labelsByFrequency returns those that are true or given, with the one that is most often true first.
func labelsByFrequency(e *Evaluation) []string {
	labels := slices.Collect(maps.Keys(e.Overall.True))
	labels = slices.AppendSeq(labels, maps.Keys(e.Overall.Given))
	slices.Sort(labels)
	labels = slices.Compact(labels)
	slices.SortStableFunc(labels, func(a, b string) int { return cmp.Compare(e.Overall.True[b], e.Overall.True[a]) })
	return labels
}

func (r *report) addConfusion(e *Evaluation) {
	labels := labelsByFrequency(e)
	note := ""
	if len(labels) > maxMatrix {
		labels = labels[:maxMatrix]
		note = fmt.Sprintf("For the %d most frequent labels.", maxMatrix)
	}
	counts := make([][]float64, len(labels))
	for i, truth := range labels {
		for _, given := range labels {
			counts[i] = append(counts[i], float64(e.Confusion[truth][given]))
		}
	}
	heatMap := chart.HeatMap{Names: labels, Rows: "true", Columns: "given", Values: counts}
	r.addFigure("Confusion matrix of "+e.Method, note, square(len(labels)), heatMap.SVG)
}

func (r *report) addMMD() {
	const title = "How the groups' language differs"
	if r.First.MMD == nil {
		note := fmt.Sprintf("This needs from 2 to %d groups: choose another --by.", maxMatrix)
		r.Figures = append(r.Figures, figure{Title: title, Note: note})
		return
	}
	scaled := make([][]float64, len(r.groups))
	for i, row := range r.First.MMD {
		for _, mmd := range row {
			scaled[i] = append(scaled[i], 1000*mmd)
		}
	}
	const note = "The squared MMD between each two groups, times 1,000. A feed reports drift above 6."
	heatMap := chart.HeatMap{Names: r.groups, Values: scaled, Decimals: 1}
	r.addFigure(title, note, square(len(scaled)), heatMap.SVG)
}
