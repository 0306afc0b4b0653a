// Package chart draws the SVG charts of the dashboard and of reports.
package chart

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"
)

// A Look is a chart's size and theme.
type Look struct {
	Width, Height int
	Dark          bool
}

// A Series has a value for each place on the axis. NaN leaves a gap.
type Series struct {
	Name   string
	Values []float64
}

// Lines is a chart of some series.
type Lines struct {
	Axis    []string
	Series  []Series
	Unit    string // after each number
	Shares  bool   // the series are percentages that add up, and are stacked
	Percent bool   // the axis ends at 100, and starts near the lowest value
}

// The colours of Okabe and Ito, which people with colour blindness can tell apart.
var palette = []string{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"}

// MostSeries is the number that have colours of their own.
const MostSeries = 8

func (l Look) painter() (*charts.Painter, charts.ColorPalette) {
	text, grid := charts.ColorFromHex("#4a5560"), charts.ColorFromHex("#e3e7eb")
	if l.Dark {
		text, grid = charts.ColorFromHex("#b4bec8"), charts.ColorFromHex("#333c45")
	}
	options := charts.ThemeOption{IsDarkMode: l.Dark, TextColor: text, AxisStrokeColor: grid, AxisSplitLineColor: grid, BackgroundColor: charts.ColorTransparent}
	for _, colour := range palette {
		options.SeriesColors = append(options.SeriesColors, charts.ColorFromHex(colour))
	}
	theme := charts.MakeTheme(options)
	return charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: l.Width, Height: l.Height, Theme: theme}), theme
}

var small = charts.FontStyle{FontSize: 9}

func short(name string) string {
	if runes := []rune(name); len(runes) > 22 {
		return string(runes[:21]) + "…"
	}
	return name
}

// roomy leaves space after a name, since a browser's font may be wider than the one that the chart is measured in.
func roomy(name string) string {
	name = short(name)
	return name + strings.Repeat("\u00a0", utf8.RuneCountInString(name)/4)
}

func shortened(names []string) (out []string) {
	for _, name := range names {
		out = append(out, roomy(name))
	}
	return out
}

// SVG draws the chart.
func (c *Lines) SVG(look Look) ([]byte, error) {
	painter, theme := look.painter()
	var (
		values [][]float64
		names  []string
		top    float64
		bottom = 75.0
	)
	for _, series := range c.Series {
		row := slices.Clone(series.Values)
		for i, v := range row {
			if math.IsNaN(v) {
				row[i] = charts.GetNullValue()
			} else {
				top, bottom = max(top, v), min(bottom, v)
			}
		}
		values, names = append(values, row), append(names, roomy(series.Name))
	}
	o := charts.NewLineChartOptionWithData(values)
	o.Theme, o.Padding, o.LineStrokeWidth, o.Symbol = theme, charts.NewBoxEqual(6), 1.6, charts.Symbol{Shape: charts.SymbolDot, Size: 1.4}
	o.Legend = charts.LegendOption{SeriesNames: names, FontStyle: small, Offset: charts.OffsetLeft, Symbol: charts.SymbolSquare}
	o.XAxis = charts.XAxisOption{Labels: shortened(c.Axis), LabelFontStyle: small, LabelCount: min(len(c.Axis), max(2, look.Width/130))}
	if bottom = 20 * math.Floor(bottom/20); !c.Percent {
		bottom = 0
	}
	if c.Shares || c.Percent {
		top = 100
	} else if top = roundedUp(top); top == 0 {
		top = 1
	}
	o.YAxis = []charts.YAxisOption{{Min: &bottom, Max: &top, LabelCount: 5, LabelFontStyle: small, ValueFormatter: func(v float64) string {
		return humanize.Commaf(math.Round(v*1e4)/1e4) + c.Unit
	}}}
	var err error
	if c.Shares {
		bars := charts.NewBarChartOptionWithData(values)
		bars.Theme, bars.Padding, bars.Legend, bars.CategoryAxis, bars.ValueAxis, bars.StackSeries = theme, o.Padding, o.Legend, o.XAxis, o.YAxis, new(true)
		err = painter.BarChart(bars)
	} else {
		err = painter.LineChart(o)
	}
	if err != nil {
		return nil, err
	}
	return painter.Bytes()
}

// roundedUp returns a number at or above x whose quarters are short.
func roundedUp(x float64) float64 {
	if x <= 0 {
		return 0
	}
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if step*unit >= x {
			return step * unit
		}
	}
	return 10 * unit
}

// Mix returns each label's share of the counts at each place. The rarest labels are shown as one. Those that are named
// keep their colours where they do not occur.
func Mix(axis []string, counts []map[string]uint64, named ...string) *Lines {
	totals, sums := map[string]uint64{}, make([]float64, len(counts))
	for _, label := range named {
		totals[label] = 0
	}
	for i, of := range counts {
		for label, n := range of {
			totals[label], sums[i] = totals[label]+n, sums[i]+float64(n)
		}
	}
	labels := slices.Sorted(maps.Keys(totals))
	if len(labels) > MostSeries {
		slices.SortStableFunc(labels, func(a, b string) int { return cmp.Compare(totals[b], totals[a]) })
		slices.Sort(labels[:MostSeries-1])
	}
	c := &Lines{Axis: axis, Unit: "%", Shares: true}
	for rank, label := range labels {
		if rank < MostSeries {
			c.Series = append(c.Series, Series{label, make([]float64, len(counts))})
		} else {
			c.Series[MostSeries-1].Name = "all others"
		}
		for i, of := range counts {
			c.Series[min(rank, MostSeries-1)].Values[i] += 100 * float64(of[label]) / max(1, sums[i])
		}
	}
	return c
}

// A HeatMap is a square matrix.
type HeatMap struct {
	Names         []string
	Rows, Columns string // what they stand for
	Values        [][]float64
	Decimals      int
}

// SVG draws it, with its values if there is room for them.
func (h *HeatMap) SVG(look Look) ([]byte, error) {
	names := h.Names
	painter, theme := look.painter()
	o := charts.NewHeatMapOptionWithData(h.Values)
	o.Theme, o.Padding, o.ScaleMinValue = theme.WithSeriesColors([]charts.Color{charts.ColorFromHex("#56b4e9")}), charts.NewBoxEqual(6), new(0.0)
	o.YAxis = charts.HeatMapAxis{Title: h.Rows, TitleFontStyle: small, Labels: shortened(names), LabelFontStyle: small, LabelCount: len(names)}
	o.XAxis = o.YAxis
	if o.XAxis.Title = h.Columns; len(names) > 4 {
		o.XAxis.LabelRotation = charts.DegreesToRadians(45)
	}
	o.ValuesLabel = charts.SeriesLabel{Show: new(len(names) <= 16), FontStyle: charts.FontStyle{FontSize: 9, FontColor: charts.ColorBlack},
		ValueFormatter: func(v float64) string { return strconv.FormatFloat(v, 'f', h.Decimals, 64) }}
	if err := painter.HeatMapChart(o); err != nil {
		return nil, err
	}
	return painter.Bytes()
}
