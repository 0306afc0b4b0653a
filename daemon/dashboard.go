package daemon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"labeltide/daemon/chart"
)

// getFeeds tells either token what it needs to classify and label.
func (d *daemon) getFeeds(w http.ResponseWriter, r *http.Request) {
	type listed struct {
		Name   string   `json:"name"`
		Labels []string `json:"labels"`
	}
	feeds := []listed{}
	for _, f := range d.feeds() {
		feeds = append(feeds, listed{f.Name, f.model.Load().Labels})
	}
	writeJSON(w, map[string]any{"role": d.roleOf(r), "feeds": feeds})
}

// An Ask is a text that a feed would like a label for.
type Ask struct {
	ID         string  `json:"id"`
	Text       string  `json:"text"`
	Target     string  `json:"target,omitempty"`
	Guess      string  `json:"guess"`
	Confidence float32 `json:"confidence"`
}

// getAsks returns the newest that have no true label yet.
func getAsks(w http.ResponseWriter, r *http.Request, f *feed, _ []byte) (int, error) {
	const most, furthest = 20, 2000
	streams := f.streams.Load()
	if streams == nil {
		return http.StatusServiceUnavailable, errNotAttached
	}
	asks, before := []Ask{}, r.URL.Query().Get("before")
	end, err := streams.ask.End(r.Context())
	if sequence, parseErr := strconv.ParseUint(before, 10, 64); parseErr == nil {
		end.Sequence = min(end.Sequence, max(1, sequence)-1)
	}
	at := end.Sequence
	for ; err == nil && at > 0 && end.Sequence-at < furthest && len(asks) < most; at-- {
		m, nextErr := streams.ask.Next(r.Context(), at)
		var ask Ask
		if err = nextErr; m != nil && m.Sequence == at && json.Unmarshal(m.Data, &ask) == nil {
			var labelled bool
			if labelled, err = f.store.HasLabel(ask.Text, ask.Target); !labelled {
				asks = append(asks, ask)
			}
		}
	}
	if err == nil {
		writeJSON(w, map[string]any{"asks": asks, "before": at + 1})
	}
	return http.StatusServiceUnavailable, err
}

// getJournal returns the newest entries of the log or the events, oldest first.
func getJournal(name string) feedHandler {
	return func(w http.ResponseWriter, r *http.Request, f *feed, _ []byte) (int, error) {
		most, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("last"), strconv.Itoa(math.MaxInt32)))
		if err != nil {
			return http.StatusBadRequest, errors.New("last must be a number")
		}
		entries, err := f.journal(name).Newest(most, time.Time{})
		if err == nil {
			writeJSON(w, append([]json.RawMessage{}, entries...))
		}
		return http.StatusInternalServerError, err
	}
}

func spanOf(r *http.Request) (time.Duration, error) {
	span, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("span"), "1h"))
	if err != nil || span < time.Minute || span > MaxHistory {
		return 0, errors.New(`span must be a duration from "1m" to "720h"`)
	}
	return span, nil
}

func getHistory(w http.ResponseWriter, r *http.Request, f *feed, _ []byte) (int, error) {
	span, err := spanOf(r)
	if err == nil {
		writeJSON(w, f.history.last(span, 720))
	}
	return http.StatusBadRequest, err
}

// A measure gives a chart's value for a point, or NaN.
type measure struct {
	name string
	of   func(*Point) float64
}

func ifBusy(of func(*Point) float64) func(*Point) float64 {
	return func(p *Point) float64 {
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

var measures = map[string][]measure{
	"throughput": {{"records a second", func(p *Point) float64 { // The last period is not over.
		return float64(p.Records) / min(float64(p.Seconds), max(1, time.Since(time.Unix(p.Start, 0)).Seconds()))
	}}},
	"latency": {
		{"mean, ms", ifBusy(func(p *Point) float64 { return 1000 * p.Latency / float64(p.Messages) })},
		{"longest, ms", ifBusy(func(p *Point) float64 { return 1000 * p.LongestLatency })},
	},
	"lag": {
		{"unanswered", ifBusy(func(p *Point) float64 { return float64(p.Backlog) })},
		{"unlearned", ifBusy(func(p *Point) float64 { return float64(p.LearnerLag) })},
	},
	"drift": {{"MMD × 1000", ifBusy(func(p *Point) float64 { return 1000 * p.Drift })}},
	"accuracy": {
		{"live", func(p *Point) float64 { return percent(p.Accuracy) }},
		{"frozen", func(p *Point) float64 { return percent(p.FrozenAccuracy) }},
	},
}

// getChart answers 204 if there is nothing to draw.
func getChart(w http.ResponseWriter, r *http.Request, f *feed, _ []byte) (int, error) {
	name, query := r.PathValue("chart"), r.URL.Query()
	span, err := spanOf(r)
	if err != nil {
		return http.StatusBadRequest, err
	} else if name != "labels" && measures[name] == nil {
		return http.StatusNotFound, fmt.Errorf("there is no chart %.40q, only labels and %v", name, sortedKeys(measures))
	}
	width, _ := strconv.Atoi(query.Get("width"))
	offset, _ := strconv.Atoi(query.Get("utc_offset"))
	look, layout := chart.Look{Width: min(2000, max(260, width)), Height: 200, Dark: query.Get("theme") == "dark"}, "15:04"
	if span > 24*time.Hour {
		layout = "2 Jan 15:04"
	}
	var (
		axis   []string
		counts []map[string]uint64
	)
	points := f.history.last(span, min(72, look.Width/12))
	for _, p := range points {
		axis, counts = append(axis, time.Unix(p.Start, 0).In(time.FixedZone("", 60*offset)).Format(layout)), append(counts, p.Labels)
	}
	lines := chart.Mix(axis, counts)
	if name != "labels" {
		lines = &chart.Lines{Axis: axis, Percent: name == "accuracy"}
		for _, m := range measures[name] {
			series := chart.Series{Name: m.name}
			for i := range points {
				series.Values = append(series.Values, m.of(&points[i]))
			}
			if slices.ContainsFunc(series.Values, func(v float64) bool { return v > 0 || v == 0 && name != "throughput" }) {
				lines.Series = append(lines.Series, series)
			}
		}
	}
	if len(lines.Series) == 0 {
		w.WriteHeader(http.StatusNoContent)
		return 0, nil
	}
	svg, err := lines.SVG(look)
	if err == nil {
		w.Header().Set("Content-Type", "image/svg+xml")
		_, _ = w.Write(svg)
	}
	return http.StatusInternalServerError, err
}
