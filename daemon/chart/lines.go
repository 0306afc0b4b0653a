package chart

import (
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"
)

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

// SVG draws the chart.
func (c *Lines) SVG(look Look) ([]byte, error) {
	theme := look.theme()
	painter := look.newPainter(theme)
	var err error
	if c.Shares {
		err = painter.BarChart(c.asStackedBars(look, theme))
	} else {
		err = painter.LineChart(c.asLines(look, theme))
	}
	if err != nil {
		return nil, err
	}
	return painter.Bytes()
}

func (c *Lines) asLines(look Look, theme charts.ColorPalette) charts.LineChartOption {
	lines := charts.NewLineChartOptionWithData(c.values())
	lines.Theme = theme
	lines.Padding = padding
	lines.Legend = c.legend()
	lines.XAxis = c.xAxis(look)
	lines.YAxis = []charts.YAxisOption{c.yAxis()}
	lines.LineStrokeWidth = 1.6
	lines.Symbol = charts.Symbol{Shape: charts.SymbolDot, Size: 1.4}
	return lines
}

func (c *Lines) asStackedBars(look Look, theme charts.ColorPalette) charts.BarChartOption {
	bars := charts.NewBarChartOptionWithData(c.values())
	bars.Theme = theme
	bars.Padding = padding
	bars.Legend = c.legend()
	bars.CategoryAxis = c.xAxis(look)
	bars.ValueAxis = []charts.YAxisOption{c.yAxis()}
	bars.StackSeries = new(true)
	return bars
}

// values returns a row for each series, with gaps marked as the library wants them.
func (c *Lines) values() (rows [][]float64) {
	for _, series := range c.Series {
		row := slices.Clone(series.Values)
		for i, value := range row {
			if math.IsNaN(value) {
				row[i] = charts.GetNullValue()
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (c *Lines) legend() charts.LegendOption {
	var names []string
	for _, series := range c.Series {
		names = append(names, caption(series.Name))
	}
	return charts.LegendOption{SeriesNames: names, FontStyle: smallFont, Offset: charts.OffsetLeft, Symbol: charts.SymbolSquare}
}

func (c *Lines) xAxis(look Look) charts.XAxisOption {
	const pixelsPerLabel = 130
	room := max(2, look.Width/pixelsPerLabel)
	return charts.XAxisOption{Labels: captions(c.Axis), LabelFontStyle: smallFont, LabelCount: min(len(c.Axis), room)}
}

func (c *Lines) yAxis() charts.YAxisOption {
	bottom, top := c.yRange()
	format := func(value float64) string {
		rounded := math.Round(value*1e4) / 1e4
		return humanize.Commaf(rounded) + c.Unit
	}
	return charts.YAxisOption{Min: &bottom, Max: &top, LabelCount: 5, LabelFontStyle: smallFont, ValueFormatter: format}
}

// yRange returns ends for the axis whose quarters are short numbers.
func (c *Lines) yRange() (bottom, top float64) {
	lowest, highest := c.extremes()
	switch {
	case c.Percent:
		const step, highestBottom = 20, 60
		return min(step*math.Floor(lowest/step), highestBottom), 100
	case c.Shares:
		return 0, 100
	case highest <= 0:
		return 0, 1
	}
	return 0, roundedUp(highest)
}

// extremes are infinite if there is no value.
func (c *Lines) extremes() (lowest, highest float64) {
	lowest = math.Inf(1)
	highest = math.Inf(-1)
	for _, series := range c.Series {
		for _, value := range series.Values {
			if !math.IsNaN(value) {
				lowest = min(lowest, value)
				highest = max(highest, value)
			}
		}
	}
	return lowest, highest
}

// roundedUp returns a number at or above a positive x whose quarters are short.
func roundedUp(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if step*unit >= x {
			return step * unit
		}
	}
	return 10 * unit
}
