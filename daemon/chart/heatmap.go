package chart

import (
	"strconv"

	"github.com/go-analyze/charts"
)

// A HeatMap is a square matrix.
type HeatMap struct {
	Names         []string
	Rows, Columns string // what they stand for
	Values        [][]float64
	Decimals      int
}

// How many names leave room for more.
const (
	mostLevelNames      = 4  // for writing them level under the columns
	mostNamesWithValues = 16 // for writing each cell's value
)

// SVG draws it, with its values if there is room for them.
func (h *HeatMap) SVG(look Look) ([]byte, error) {
	theme := look.theme()
	options := charts.NewHeatMapOptionWithData(h.Values)
	options.Theme = theme.WithSeriesColors([]charts.Color{charts.ColorFromHex("#56b4e9")})
	options.Padding = padding
	options.ScaleMinValue = new(0.0)
	options.YAxis = h.axis(h.Rows)
	options.XAxis = h.axis(h.Columns)
	if len(h.Names) > mostLevelNames {
		options.XAxis.LabelRotation = charts.DegreesToRadians(45)
	}
	options.ValuesLabel = charts.SeriesLabel{
		Show:           new(len(h.Names) <= mostNamesWithValues),
		FontStyle:      charts.FontStyle{FontSize: smallFont.FontSize, FontColor: charts.ColorBlack},
		ValueFormatter: func(value float64) string { return strconv.FormatFloat(value, 'f', h.Decimals, 64) },
	}
	painter := look.newPainter(theme)
	if err := painter.HeatMapChart(options); err != nil {
		return nil, err
	}
	return painter.Bytes()
}

func (h *HeatMap) axis(title string) charts.HeatMapAxis {
	return charts.HeatMapAxis{
		Title:          title,
		TitleFontStyle: smallFont,
		Labels:         captions(h.Names),
		LabelFontStyle: smallFont,
		LabelCount:     len(h.Names),
	}
}
