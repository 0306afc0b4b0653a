package offline

import (
	"fmt"
	"path/filepath"
	"time"

	"labeltide/ingest/record"
)

func (e *evaluator) nameOfGroup(file string, r *record.Record) (string, error) {
	if period := periods[e.options.By]; period != nil {
		t, err := record.ParseTime(r.Time)
		return period(t), err
	} else if r.Domain == "" || e.options.By == "file" {
		return filepath.Base(file), nil
	}
	return r.Domain, nil
}

func (e *evaluator) groupOf(file string, r *record.Record) (*Group, error) {
	name, err := e.nameOfGroup(file, r)
	if err != nil {
		return nil, err
	}
	if e.byName[name] == nil {
		if len(e.Groups) == maxGroups {
			return nil, fmt.Errorf("more than %d groups: choose a coarser --by", maxGroups)
		}
		e.byName[name] = e.newGroup(name)
		e.Groups = append(e.Groups, e.byName[name])
	}
	return e.byName[name], nil
}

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
