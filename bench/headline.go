package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strings"

	"labeltide/ingest/record"
)

var chartFile = flag.String("chart", "docs/headline.svg", "where the headline benchmark draws its chart")

type point struct {
	name           string
	ours           bool
	accuracy, rate float64
}

// benchHeadline gives every tool the same labels. The slow ones get an even sample of the stream.
func benchHeadline() {
	const oneIn = 25
	all, encoder := readStreams("yelp", "imdb", "sst2"), openEncoder()
	labelled, rows := all[:firstLabels], all[firstLabels:]
	var (
		sample []record.Record
		points []point
	)
	for i := 0; i < len(rows); i += oneIn {
		sample = append(sample, rows[i])
	}
	add := func(name string, ours bool, rows []record.Record, said []string, cpu float64) {
		points = append(points, point{name, ours, accuracy(rows, said), float64(len(rows)) / cpu})
		report(name, "texts/CPU s", float64(len(rows))/cpu, "", 0, fmt.Sprintf("%.1f%% accurate on %d rows", accuracy(rows, said), len(rows)))
	}
	for _, c := range []struct {
		name  string
		rows  []record.Record
		flags []string
	}{
		{"frozen", rows, []string{"--frozen"}}, {"no teacher", rows, nil}, {"10% teacher", rows, []string{"--encoder", *encoderName}},
		{"full encoder", sample, []string{"--encoder", *encoderName, "--teacher-share", "1"}},
	} {
		run := classify(labelled, c.rows, c.flags...) // The peers' training is not timed, so neither is ours.
		add("labeltide, "+c.name, true, c.rows, run.said, run.cpu-classify(labelled, c.rows[:1], c.flags...).cpu)
	}
	for _, c := range []struct {
		name, job string
		rows      []record.Record
	}{
		{"fastText", "fast_text", rows}, {"Vowpal Wabbit", "vowpal", rows}, {"TF-IDF", "tfidf", rows},
		{"River", "river_bayes", sample}, {"VADER", "vader", sample}, {"ONNX Runtime encoder", "onnx_head", sample},
	} {
		var run struct {
			CPU  float64
			Said []string
		}
		runPython(&run, map[string]any{
			"labelled": labelled, "records": c.rows, "scratch": scratch, "folder": encoder.Dir(), "prefix": encoder.Prefix,
		}, "bench.peers.headline", c.job)
		add(c.name, false, c.rows, run.Said, run.CPU)
	}
	check(os.WriteFile(*chartFile, []byte(scatter(points)), 0o644))
}

func scatter(points []point) string {
	x := func(rate float64) float64 { return 60 + (math.Log10(rate)-1)*150 }
	y := func(accuracy float64) float64 { return 330 - (accuracy-55)*8.5 }
	var b strings.Builder
	text := func(x, y float64, anchor, colour string, s any) {
		fmt.Fprintf(&b, `<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%v</text>`+"\n", x, y, anchor, colour, s)
	}
	const grey, blue = "#56626d", "#0072b2"
	b.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="780" height="380" font-family="sans-serif" font-size="13">` +
		`<rect width="780" height="380" fill="#fff"/>` + "\n")
	for accuracy := 60.0; accuracy <= 90; accuracy += 10 {
		fmt.Fprintf(&b, `<path d="M60 %.0fH770" stroke="#e3e7eb"/>`, y(accuracy))
		text(52, y(accuracy)+4, "end", grey, fmt.Sprint(accuracy, "%"))
	}
	for rate := 10; rate <= 100_000; rate *= 10 {
		fmt.Fprintf(&b, `<path d="M%.0f 15V330" stroke="#e3e7eb"/>`, x(float64(rate)))
		text(x(float64(rate)), 348, "middle", grey, rate)
	}
	text(415, 370, "middle", grey, "accuracy against texts per CPU second")
	for _, p := range points {
		colour, anchor, right, down := grey, "middle", 0.0, 19.0
		if p.ours {
			colour, down = blue, -10
		} else if p.rate < 100 || p.rate > 50_000 { // Below these, an axis or a neighbour is in the way.
			anchor, right, down = "start", 9, 4
		}
		fmt.Fprintf(&b, `<circle cx="%.0f" cy="%.0f" r="5" fill="%s"/>`, x(p.rate), y(p.accuracy), colour)
		text(x(p.rate)+right, y(p.accuracy)+down, anchor, colour, p.name)
	}
	return b.String() + "</svg>\n"
}
