// Package chart draws the README's chart of accuracy against speed.
package chart

import (
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
)

// A Panel plots some tools' scores against their speed.
type Panel struct {
	Title  string
	Points []Point
}

// A Point is one tool. Its rate is in texts per CPU second.
type Point struct {
	Name        string
	IsOurs      bool
	Score, Rate float64
}

const (
	chartWidth, panelHeight = 800, 340
	grey, blue, gridColour  = "#56626d", "#0072b2", "#e3e7eb"
)

// SVG draws some panels, one above the other.
func SVG(panels ...Panel) string {
	var b strings.Builder
	height := len(panels)*panelHeight + 30
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`, chartWidth, height)
	fmt.Fprintf(&b, `<rect width="%d" height="%d" fill="#fff"/>`+"\n", chartWidth, height)
	for i, p := range panels {
		p.draw(&b, i*panelHeight)
	}
	writeText(&b, image.Pt(chartWidth/2, height-14), "middle", grey, "texts per CPU second; labeltide's settings are blue")
	return b.String() + "</svg>\n"
}

func writeText(b *strings.Builder, at image.Point, anchor, colour string, text any) {
	fmt.Fprintf(b, `<text x="%d" y="%d" text-anchor="%s" fill="%s">%v</text>`+"\n", at.X, at.Y, anchor, colour, text)
}

func (p Panel) draw(b *strings.Builder, top int) {
	const left, pixelsPerTenfold = 60, 160
	lowest := 100.0
	for _, point := range p.Points {
		lowest = min(lowest, 10*math.Floor(point.Score/10))
	}
	bottom := top + panelHeight - 30
	x := func(rate float64) int { return left + int((math.Log10(rate)-1)*pixelsPerTenfold) }
	y := func(score float64) int { return bottom - int((score-lowest)/(97-lowest)*(panelHeight-65)) }

	writeText(b, image.Pt(left, top+22), "start", "#000", p.Title)
	for score := lowest; score < 100; score += 10 {
		fmt.Fprintf(b, `<path d="M%d %dH%d" stroke="%s"/>`, left, y(score), chartWidth-10, gridColour)
		writeText(b, image.Pt(left-8, y(score)+4), "end", grey, fmt.Sprint(score, "%"))
	}
	for rate := 10; rate <= 100_000; rate *= 10 {
		fmt.Fprintf(b, `<path d="M%d %dV%d" stroke="%s"/>`, x(float64(rate)), top+35, bottom, gridColour)
		writeText(b, image.Pt(x(float64(rate)), bottom+18), "middle", grey, rate)
	}

	var taken []image.Rectangle
	for _, point := range p.Points {
		at := image.Pt(x(point.Rate), y(point.Score))
		taken = append(taken, image.Rect(-5, -5, 5, 5).Add(at))
	}
	for _, point := range p.Points {
		colour := grey
		if point.IsOurs {
			colour = blue
		}
		at := image.Pt(x(point.Rate), y(point.Score))
		fmt.Fprintf(b, `<circle cx="%d" cy="%d" r="5" fill="%s"/>`, at.X, at.Y, colour)
		box := placeName(point.Name, at, taken)
		taken = append(taken, box)
		writeText(b, image.Pt((box.Min.X+box.Max.X)/2, box.Max.Y-3), "middle", colour, point.Name)
	}
}

// placeName returns the first free place for a point's name: above it, below it, or at either side.
func placeName(name string, at image.Point, taken []image.Rectangle) image.Rectangle {
	const height, gap = 14, 7
	width := 7 * len(name)
	corners := []image.Point{{-width / 2, -gap - height}, {-width / 2, gap}, {gap, -height / 2}, {-gap - width, -height / 2}}
	var box image.Rectangle
	for _, corner := range corners {
		box = image.Rect(0, 0, width, height).Add(at).Add(corner)
		if box.Max.X < chartWidth && !slices.ContainsFunc(taken, box.Overlaps) {
			break
		}
	}
	return box
}
