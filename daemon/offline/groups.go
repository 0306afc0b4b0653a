package offline

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"labeltide/ingest/record"
)

// A grouping is EvalOptions.By: one of these two, or one of the periods.
type grouping string

const (
	byDomain grouping = "domain"
	byFile   grouping = "file"
)

// periods name the period that a time is in.
var periods = map[string]func(time.Time) string{
	"year":    func(t time.Time) string { return t.Format("2006") },
	"quarter": func(t time.Time) string { return fmt.Sprintf("%d-Q%d", t.Year(), (t.Month()+2)/3) },
	"month":   func(t time.Time) string { return t.Format("2006-01") },
	"day":     func(t time.Time) string { return t.Format(time.DateOnly) },
	"week": func(t time.Time) string {
		year, week := t.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week)
	},
}

func (by grouping) isPeriod() bool { return periods[string(by)] != nil }

func (by grouping) check() error {
	if by == byDomain || by == byFile || by.isPeriod() {
		return nil
	}
	return fmt.Errorf("--by %q: use domain, file, %s", by, strings.Join(slices.Sorted(maps.Keys(periods)), ", "))
}

// nameOfGroup takes the file for the domain of a record that has none.
func (by grouping) nameOfGroup(file string, r *record.Record) (string, error) {
	if nameOfPeriod := periods[string(by)]; nameOfPeriod != nil {
		t, err := record.ParseTime(r.Time)
		return nameOfPeriod(t), err
	}
	if by == byFile || r.Domain == "" {
		return filepath.Base(file), nil
	}
	return r.Domain, nil
}
