// Package chart draws the SVG charts of reports.
package chart

import (
	"strings"
	"unicode/utf8"

	"github.com/go-analyze/charts"
)

// A Look is a chart's size.
type Look struct {
	Width, Height int
}

// MostSeries is the number that have colours of their own.
const MostSeries = 8

// The colours of Okabe and Ito, which people with colour blindness can tell apart.
var palette = [MostSeries]string{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"}

var (
	smallFont = charts.FontStyle{FontSize: 9}
	padding   = charts.NewBoxEqual(6)
)

func (Look) theme() charts.ColorPalette {
	text := charts.ColorFromHex("#4a5560")
	grid := charts.ColorFromHex("#e3e7eb")
	options := charts.ThemeOption{
		TextColor:          text,
		AxisStrokeColor:    grid,
		AxisSplitLineColor: grid,
		BackgroundColor:    charts.ColorTransparent,
	}
	for _, colour := range palette {
		options.SeriesColors = append(options.SeriesColors, charts.ColorFromHex(colour))
	}
	return charts.MakeTheme(options)
}

func (l Look) newPainter(theme charts.ColorPalette) *charts.Painter {
	return charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: l.Width, Height: l.Height, Theme: theme})
}

// caption shortens a long name. It leaves space after it, since a browser's font may be wider than the one that the chart is
// measured in.
func caption(name string) string {
	const longest = 22 // characters
	if runes := []rune(name); len(runes) > longest {
		name = string(runes[:longest-1]) + "…"
	}
	return name + strings.Repeat("\u00a0", utf8.RuneCountInString(name)/4)
}

func captions(names []string) (all []string) {
	for _, name := range names {
		all = append(all, caption(name))
	}
	return all
}
