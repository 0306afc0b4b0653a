package summary

import (
	"fmt"
	"slices"
	"time"
)

// A unit is a length of period. Its periods are those of a zone's clock and calendar, so a day may have 23 or 25 hours.
type unit struct {
	name   string
	length time.Duration // about
}

const day = 24 * time.Hour

var units = []unit{
	{"minute", time.Minute}, {"quarter", 15 * time.Minute}, {"hour", time.Hour}, {"day", day}, {"week", 7 * day}, {"month", 30 * day},
	{"year", 365 * day},
}

const (
	fittingPeriods = 100
	mostPeriods    = 5000
)

// chooseUnit returns the one of a name, or without a name the shortest that fits. No unit may be shorter than a grain.
func chooseUnit(name string, span, grain time.Duration) (unit, error) {
	if name == "" {
		fits := func(u unit) bool { return u.length >= grain && span <= fittingPeriods*u.length || u.name == "year" }
		return units[slices.IndexFunc(units, fits)], nil
	}
	named := slices.IndexFunc(units, func(u unit) bool { return u.name == name })
	switch {
	case named < 0:
		return unit{}, fmt.Errorf("by must be minute, quarter (of an hour), hour, day, week, month or year, not %.30q", name)
	case units[named].length < grain:
		return unit{}, fmt.Errorf("counts by %s are no longer kept for so early a time: ask for longer periods, or a later span", name)
	case span/units[named].length > mostPeriods:
		return unit{}, fmt.Errorf("by %s that would be more than %d periods: ask for longer ones, or a shorter span", name, mostPeriods)
	}
	return units[named], nil
}

// start returns that of the period which has a time, in its zone.
func (u unit) start(t time.Time) time.Time {
	year, month, date := t.Date()
	switch u.name {
	case "day":
		return startOfDay(year, month, date, t.Location())
	case "week":
		sinceMonday := int(t.Weekday()+6) % 7
		return startOfDay(year, month, date-sinceMonday, t.Location())
	case "month":
		return startOfDay(year, month, 1, t.Location())
	case "year":
		return startOfDay(year, time.January, 1, t.Location())
	}
	intoHour := time.Duration(t.Minute()) * time.Minute
	return t.Truncate(time.Minute).Add(-(intoHour % u.length))
}

// startOfDay allows for a clock that jumps over midnight.
func startOfDay(year int, month time.Month, date int, zone *time.Location) time.Time {
	start := time.Date(year, month, date, 0, 0, 0, 0, zone)
	if start.Hour() == 23 {
		return start.Add(time.Hour)
	}
	return start
}

// next returns the start of the period after the one that has a time.
func (u unit) next(t time.Time) time.Time {
	for later := t.Add(u.length / 2); ; later = later.Add(u.length / 2) {
		if start := u.start(later); start.After(t) {
			return start
		}
	}
}

// bounds returns the ends of a span, and the starts of the periods between them.
func (u unit) bounds(from, to time.Time) []time.Time {
	bounds := []time.Time{from}
	for at := u.next(from); at.Before(to); at = u.next(at) {
		bounds = append(bounds, at)
	}
	return append(bounds, to)
}
