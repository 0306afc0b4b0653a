package summary

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/results"
	"labeltide/ingest/record"
	"labeltide/learn"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct {
	*Scratch
	*testing.T
	count int
}

func newFixture(t *testing.T) *fixture {
	scratch := must(NewScratch(slog.Default()))
	t.Cleanup(func() { must(0, scratch.Close()) })
	return &fixture{Scratch: scratch, T: t}
}

func (f *fixture) add(text string, class int, at time.Time) {
	f.count++
	p := &learn.Prediction{Input: learn.Input{Text: text}, Answer: learn.Answer{Class: class, Scores: []float32{0.1, 0.1}}}
	p.Scores[class] = 0.9
	place := results.Place{Written: at.UnixNano(), Stored: int64(f.count)}
	outcome := results.Outcome{Record: &record.Record{Text: text}, Prediction: p, Classes: []int{class}, Place: place}
	must(0, f.Add([]results.Outcome{outcome}, []string{"bad", "good"}))
}

func (f *fixture) summary(parameters string) (*wire.Summary, error) {
	request, err := wire.ParseSummaryRequest(must(url.ParseQuery(parameters)))
	if err != nil {
		return nil, err
	}
	return Of(f.Context(), f.Scratch, &request)
}

func TestEveryRecordLandsInThePeriodOfItsZonesClock(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	f := newFixture(t)
	var times []time.Time
	for range 3000 { // Clocks change in this span, in Santiago at midnight and on Lord Howe by half an hour.
		times = append(times, time.Date(2024, 8, 25, 0, 0, rng.IntN(75*86400), 0, time.UTC))
		f.add("text", 0, times[len(times)-1])
	}
	names := map[string]func(time.Time) string{
		"day":   func(t time.Time) string { return t.Format(time.DateOnly) },
		"week":  func(t time.Time) string { return fmt.Sprint(t.ISOWeek()) },
		"month": func(t time.Time) string { return t.Format("2006-01") },
		"year":  func(t time.Time) string { return t.Format("2006") },
		"hour":  func(t time.Time) string { return t.Format("2006-01-02 15 -0700") },
	}
	for _, zone := range []string{"UTC", "Europe/Berlin", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe"} {
		for by, nameOf := range names {
			if by == "hour" && zone == "Australia/Lord_Howe" {
				continue // Its half hour has no start on the hour.
			}
			location := must(time.LoadLocation(zone))
			want := map[string]uint64{}
			for _, at := range times {
				want[nameOf(at.In(location))]++
			}
			s := must(f.summary("by=" + by + "&zone=" + zone))
			if s.Records != uint64(len(times)) {
				t.Errorf("%s by %s has %d records", zone, by, s.Records)
			}
			for _, period := range s.Periods {
				if name := nameOf(period.Start); period.Records != want[name] {
					t.Errorf("%s in %s has %d records, want %d", name, zone, period.Records, want[name])
				}
			}
		}
	}
}

func TestASpanEndsToTheMinute(t *testing.T) {
	f := newFixture(t)
	for minute := range 120 {
		f.add("text", 0, time.Date(1969, 12, 31, 23, minute, 30, 0, time.UTC))
	}
	s := must(f.summary("from=1969-12-31T23:07&to=1970-01-01 00:52&by=hour"))
	if len(s.Periods) != 2 || s.Periods[0].Records != 53 || s.Periods[1].Records != 52 {
		t.Errorf("%+v", s.Periods)
	}
	for parameters, want := range map[string]string{
		"by=decade": "by must be", "by=minute&from=1960-01-01": "more than 5000 periods", "zone=Mars": "zone: must be", "from=soon": "not a time",
		"from=2020-01-02&to=2020-01-01": "to: must be after", "typical=-1": "typical: must be",
	} {
		if _, err := f.summary(parameters); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", parameters, err)
		}
	}
}

func TestTypicalTextsAreOfTheCommonSubjectsAndDiffer(t *testing.T) {
	f := newFixture(t)
	now := time.Now()
	for i := range 60 {
		f.add(fmt.Sprint("my suitcase was lost at the airport, case ", i), 0, now)
		f.add(fmt.Sprint("lovely crew at the airport, case ", i), 1, now)
		if i%2 == 0 {
			f.add(fmt.Sprint("the flight is delayed again, case ", i), 0, now)
		}
	}
	f.add("utterly horrendous abominable dreadful", 0, now)
	typical := must(f.summary("typical=2")).Typical["bad"]
	if len(typical) != 2 || !strings.Contains(typical[0].Text, "suitcase") || !strings.Contains(typical[1].Text, "delayed") {
		t.Errorf("%+v", typical)
	}
}

func FuzzParameters(f *testing.F) {
	f.Add("from=7d&to=2026-01-01 10:00&zone=Asia/Kolkata&by=day&words=%22a+b&field=a=b&max_confidence=0.5")
	f.Fuzz(func(t *testing.T, parameters string) {
		values, _ := url.ParseQuery(parameters)
		query, err := wire.ParseQuery(values)
		if err == nil && (query.MinConfidence < 0 || query.MinConfidence > 1 || !query.To.IsZero() && !query.Has(query.From)) {
			t.Errorf("it takes %+v", query)
		}
		request, err := wire.ParseSummaryRequest(values)
		if err != nil {
			return
		}
		bounds, err := divide(&wire.Summary{}, &request, &Scratch{})
		for i := 1; err == nil && i < len(bounds); i++ {
			if !bounds[i].After(bounds[i-1]) || i > 2*mostPeriods {
				t.Fatalf("period %d is from %v to %v", i, bounds[i-1], bounds[i])
			}
		}
	})
}
