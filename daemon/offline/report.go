package offline

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"labeltide/daemon/chart"
	"labeltide/learn/score"
)

//go:embed report.html
var reportHTML string

type report struct {
	Files   string
	First   *Evaluation
	Seeds   int
	Totals  []chart.Series
	Figures []figure

	groups []string
	err    error
}

// A figure's chart is an image, so that nothing in a label can act on the page.
type figure struct {
	Title, Note string
	Image       template.URL
	Width       int
}

func (r *report) add(title, note string, look chart.Look, draw func(chart.Look) ([]byte, error)) {
	svg, err := draw(look)
	image := template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))
	r.Figures, r.err = append(r.Figures, figure{title, note, image, look.Width}), errors.Join(r.err, err)
}

var wide = chart.Look{Width: 900, Height: 280}

// WriteReport writes evaluations of some files as one page, which loads nothing.
func WriteReport(w io.Writer, files []string, all []Comparison) error {
	r := &report{First: all[0].Runs[0], Seeds: len(all[0].Runs)}
	for _, name := range files {
		r.Files = strings.TrimPrefix(r.Files+", "+filepath.Base(name), ", ")
	}
	for _, group := range r.First.Groups {
		r.groups = append(r.groups, group.Name)
	}
	r.addScores(all)
	r.addMix("True labels", r.First, func(g *Group) map[string]uint64 { return g.True })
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
	return template.Must(template.New("").Parse(reportHTML)).Execute(w, r)
}

// addScores compares the methods, or one method with its own parts and its first model.
func (r *report) addScores(all []Comparison) {
	accuracy, f1 := chart.Lines{Axis: r.groups, Unit: "%", Percent: true}, chart.Lines{Axis: r.groups, Unit: "%", Percent: true}
	for _, c := range all {
		models := []string{c.Method}
		if len(all) == 1 {
			models = r.First.Models
		}
		for _, model := range models {
			mean := func(group string) (sum score.Summary) {
				for _, run := range c.Runs {
					scores := run.Overall.Scores[model]
					if i := slices.IndexFunc(run.Groups, func(g *Group) bool { return g.Name == group }); i >= 0 {
						scores = run.Groups[i].Scores[model]
					}
					sum.Accuracy += 100 * scores.Accuracy / float64(len(c.Runs))
					sum.MacroF1 += 100 * scores.MacroF1 / float64(len(c.Runs))
				}
				return sum
			}
			a, f, fAvg, overall := chart.Series{Name: model}, chart.Series{Name: model}, 0.0, mean("")
			for _, group := range r.groups {
				scores := mean(group)
				a.Values, f.Values = append(a.Values, scores.Accuracy), append(f.Values, scores.MacroF1)
				fAvg += scores.MacroF1 / float64(len(r.groups))
			}
			accuracy.Series, f1.Series = append(accuracy.Series, a), append(f1.Series, f)
			r.Totals = append(r.Totals, chart.Series{Name: model, Values: []float64{overall.Accuracy, overall.MacroF1, fAvg}})
		}
	}
	note := ""
	if len(r.groups) == 1 {
		note = "All rows are in one group. With --by month, or another period, this shows the scores over time."
	}
	r.add("Accuracy", note, wide, accuracy.SVG)
	r.add("Macro-F1", "", wide, f1.SVG)
}

func (r *report) addMix(title string, e *Evaluation, of func(*Group) map[string]uint64) {
	var (
		axis   []string
		counts []map[string]uint64
	)
	for _, group := range e.Groups {
		axis, counts = append(axis, group.Name), append(counts, of(group))
	}
	r.add(title, "", wide, chart.Mix(axis, counts, r.labels(r.First)...).SVG)
}

// labels returns those that are true or given, the most frequent first.
func (r *report) labels(e *Evaluation) []string {
	labels := slices.Compact(slices.Sorted(slices.Values(append(sortedKeys(e.Overall.True), sortedKeys(e.Overall.Given)...))))
	slices.SortStableFunc(labels, func(a, b string) int { return cmp.Compare(e.Overall.True[b], e.Overall.True[a]) })
	return labels
}

func square(n int) chart.Look {
	return chart.Look{Width: min(900, 260+60*n), Height: min(800, 160+44*n)}
}

func (r *report) addConfusion(e *Evaluation) {
	labels, note := r.labels(e), ""
	if len(labels) > maxMatrix {
		labels, note = labels[:maxMatrix], fmt.Sprintf("For the %d most frequent labels.", maxMatrix)
	}
	counts := make([][]float64, len(labels))
	for i, truth := range labels {
		for _, given := range labels {
			counts[i] = append(counts[i], float64(e.Confusion[truth][given]))
		}
	}
	r.add("Confusion matrix of "+e.Method, note, square(len(labels)), (&chart.HeatMap{Names: labels, Rows: "true", Columns: "given", Values: counts}).SVG)
}

func (r *report) addMMD() {
	const title = "How the groups' language differs"
	if r.First.MMD == nil {
		r.Figures = append(r.Figures, figure{Title: title, Note: fmt.Sprintf("This needs from 2 to %d groups: choose another --by.", maxMatrix)})
		return
	}
	scaled := make([][]float64, len(r.groups))
	for i, row := range r.First.MMD {
		for _, mmd := range row {
			scaled[i] = append(scaled[i], 1000*mmd)
		}
	}
	r.add(title, "The squared MMD between each two groups, times 1,000. A feed reports drift above 6.",
		square(len(scaled)), (&chart.HeatMap{Names: r.groups, Values: scaled, Decimals: 1}).SVG)
}
