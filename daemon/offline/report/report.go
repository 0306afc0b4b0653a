// Package report writes evaluations as one HTML page, with its charts inside.
package report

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
	"labeltide/daemon/offline"
	"labeltide/learn/score"
)

//go:embed report.html
var reportHTML string

// A page is what report.html shows.
type page struct {
	Files   string
	First   *offline.Evaluation // of the first method and seed
	Seeds   int
	Totals  []chart.Series // for each model: accuracy, macro-F1 and F-avg
	Figures []figure
	Methods []offline.Comparison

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

// Write writes evaluations of some files as one page, which loads nothing.
func Write(w io.Writer, files []string, all []offline.Comparison) error {
	first := all[0].Runs[0]
	p := &page{Files: baseNames(files), First: first, Seeds: len(all[0].Runs), Methods: all, groups: groupNames(first)}
	p.addScores(all)
	p.addMix("True labels", first, func(g *offline.Group) map[string]uint64 { return g.True })
	for _, c := range all {
		p.addMix("Labels given by "+c.Method, c.Runs[0], func(g *offline.Group) map[string]uint64 { return g.Given })
	}
	for _, c := range all {
		p.addConfusion(c.Runs[0])
	}
	p.addMMD()
	if p.err != nil {
		return p.err
	}
	page := template.Must(template.New("").Funcs(reportFuncs).Parse(reportHTML))
	return page.Execute(w, p)
}

func baseNames(files []string) string {
	var names []string
	for _, file := range files {
		names = append(names, filepath.Base(file))
	}
	return strings.Join(names, ", ")
}

func groupNames(e *offline.Evaluation) (names []string) {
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

func (p *page) addFigure(title, note string, look chart.Look, draw func(chart.Look) ([]byte, error)) {
	svg, err := draw(look)
	p.err = errors.Join(p.err, err)
	image := template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))
	p.Figures = append(p.Figures, figure{Title: title, Note: note, Image: image, Width: look.Width})
}

// addScores compares the methods, or one method with its own parts and its first model.
func (p *page) addScores(all []offline.Comparison) {
	accuracyChart := chart.Lines{Axis: p.groups, Unit: "%", Percent: true}
	macroF1Chart := accuracyChart
	for _, c := range all {
		models := []string{c.Method}
		if len(all) == 1 {
			models = p.First.Models
		}
		for _, model := range models {
			accuracy, macroF1 := p.scoresByGroup(c.Runs, model)
			accuracyChart.Series = append(accuracyChart.Series, chart.Series{Name: model, Values: accuracy})
			macroF1Chart.Series = append(macroF1Chart.Series, chart.Series{Name: model, Values: macroF1})

			overall := meanPercent(c.Runs, model, func(e *offline.Evaluation) *offline.Group { return &e.Overall })
			totals := []float64{overall.Accuracy, overall.MacroF1, mean(macroF1)}
			p.Totals = append(p.Totals, chart.Series{Name: model, Values: totals})
		}
	}
	note := ""
	if len(p.groups) == 1 {
		note = "All rows are in one group. With --by month, or another period, this shows the scores over time."
	}
	p.addFigure("Accuracy", note, wide, accuracyChart.SVG)
	p.addFigure("Macro-F1", "", wide, macroF1Chart.SVG)
}

// scoresByGroup returns a model's scores in each of the report's groups. A run that lacks a group counts with its overall scores.
func (p *page) scoresByGroup(runs []*offline.Evaluation, model string) (accuracy, macroF1 []float64) {
	for _, name := range p.groups {
		scores := meanPercent(runs, model, func(e *offline.Evaluation) *offline.Group { return cmp.Or(e.Group(name), &e.Overall) })
		accuracy = append(accuracy, scores.Accuracy)
		macroF1 = append(macroF1, scores.MacroF1)
	}
	return accuracy, macroF1
}

// meanPercent returns a model's accuracy and macro-F1 in one group, as percentages and means over the runs.
func meanPercent(runs []*offline.Evaluation, model string, groupOf func(*offline.Evaluation) *offline.Group) (means score.Summary) {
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

func (p *page) addMix(title string, e *offline.Evaluation, countsOf func(*offline.Group) map[string]uint64) {
	var counts []map[string]uint64
	for _, group := range e.Groups {
		counts = append(counts, countsOf(group))
	}
	mix := chart.Mix(groupNames(e), counts, labelsByFrequency(p.First)...)
	p.addFigure(title, "", wide, mix.SVG)
}

// labelsByFrequency returns those that are true or given, with the one that is most often true first.
func labelsByFrequency(e *offline.Evaluation) []string {
	labels := slices.Collect(maps.Keys(e.Overall.True))
	labels = slices.AppendSeq(labels, maps.Keys(e.Overall.Given))
	slices.Sort(labels)
	labels = slices.Compact(labels)
	slices.SortStableFunc(labels, func(a, b string) int { return cmp.Compare(e.Overall.True[b], e.Overall.True[a]) })
	return labels
}

func (p *page) addConfusion(e *offline.Evaluation) {
	labels := labelsByFrequency(e)
	note := ""
	if len(labels) > offline.MaxMatrix {
		labels = labels[:offline.MaxMatrix]
		note = fmt.Sprintf("For the %d most frequent labels.", offline.MaxMatrix)
	}
	counts := make([][]float64, len(labels))
	for i, truth := range labels {
		for _, given := range labels {
			counts[i] = append(counts[i], float64(e.Confusion[truth][given]))
		}
	}
	heatMap := chart.HeatMap{Names: labels, Rows: "true", Columns: "given", Values: counts}
	p.addFigure("Confusion matrix of "+e.Method, note, square(len(labels)), heatMap.SVG)
}

func (p *page) addMMD() {
	const title = "How the groups' language differs"
	if p.First.MMD == nil {
		note := fmt.Sprintf("This needs from 2 to %d groups: choose another --by.", offline.MaxMatrix)
		p.Figures = append(p.Figures, figure{Title: title, Note: note})
		return
	}
	scaled := make([][]float64, len(p.groups))
	for i, row := range p.First.MMD {
		for _, mmd := range row {
			scaled[i] = append(scaled[i], 1000*mmd)
		}
	}
	const note = "The squared MMD between each two groups, times 1,000. A feed reports drift above 6."
	heatMap := chart.HeatMap{Names: p.groups, Values: scaled, Decimals: 1}
	p.addFigure(title, note, square(len(scaled)), heatMap.SVG)
}
