package dashboard

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/chart"
)

// A measure gives a chart's value for a point, or NaN.
type measure struct {
	name string
	of   func(*wire.Point) float64
}

func ifBusy(of func(*wire.Point) float64) func(*wire.Point) float64 {
	return func(p *wire.Point) float64 {
		if p.Messages == 0 {
			return math.NaN()
		}
		return of(p)
	}
}

func percent(share *float64) float64 {
	if share == nil {
		return math.NaN()
	}
	return 100 * *share
}

func recordsASecond(p *wire.Point) float64 {
	elapsed := max(1, time.Since(time.Unix(p.Start, 0)).Seconds()) // The last period is not over.
	return float64(p.Records) / min(float64(p.Seconds), elapsed)
}

var measures = map[string][]measure{
	"throughput": {{"records a second", recordsASecond}},
	"latency": {
		{"mean, ms", ifBusy(func(p *wire.Point) float64 { return 1000 * p.Latency / float64(p.Messages) })},
		{"longest, ms", ifBusy(func(p *wire.Point) float64 { return 1000 * p.LongestLatency })},
	},
	"lag": {
		{"unanswered", ifBusy(func(p *wire.Point) float64 { return float64(p.Backlog) })},
		{"unlearned", ifBusy(func(p *wire.Point) float64 { return float64(p.LearnerLag) })},
	},
	"drift": {{"MMD × 1000", ifBusy(func(p *wire.Point) float64 { return 1000 * p.Drift })}},
	"accuracy": {
		{"live", func(p *wire.Point) float64 { return percent(p.Accuracy) }},
		{"frozen", func(p *wire.Point) float64 { return percent(p.FrozenAccuracy) }},
	},
}

// A Chart is one of a feed's history, as a browser asks for it.
type Chart struct {
	Name           string // "labels", or one of the measures
	Span           time.Duration
	Width          int
	Dark           bool
	MinutesFromUTC int
}

// Draw returns SVG, or nil if there is nothing to draw.
func (c *Chart) Draw(history func(span time.Duration, most int) []wire.Point) ([]byte, error) {
	const mostPoints, leastPixels = 72, 12
	if c.Name != "labels" && measures[c.Name] == nil {
		err := fmt.Errorf("there is no chart %.40q, only labels and %v", c.Name, slices.Sorted(maps.Keys(measures)))
		return nil, wire.WithStatus(http.StatusNotFound, err)
	}
	look := chart.Look{Width: min(2000, max(260, c.Width)), Height: 200, Dark: c.Dark}
	lines := c.lines(history(c.Span, min(mostPoints, look.Width/leastPixels)))
	if len(lines.Series) == 0 {
		return nil, nil
	}
	return lines.SVG(look)
}

func (c *Chart) lines(points []wire.Point) *chart.Lines {
	layout := "15:04"
	if c.Span > 24*time.Hour {
		layout = "2 Jan 15:04"
	}
	zone := time.FixedZone("", 60*c.MinutesFromUTC)
	var (
		axis   []string
		counts []map[string]uint64
	)
	for _, p := range points {
		axis = append(axis, time.Unix(p.Start, 0).In(zone).Format(layout))
		counts = append(counts, p.Labels)
	}
	if c.Name == "labels" {
		return chart.Mix(axis, counts)
	}

	lines := &chart.Lines{Axis: axis, Percent: c.Name == "accuracy"}
	isWorthDrawing := func(v float64) bool { return v > 0 || v == 0 && c.Name != "throughput" }
	for _, m := range measures[c.Name] {
		series := chart.Series{Name: m.name}
		for i := range points {
			series.Values = append(series.Values, m.of(&points[i]))
		}
		if slices.ContainsFunc(series.Values, isWorthDrawing) {
			lines.Series = append(lines.Series, series)
		}
	}
	return lines
}
