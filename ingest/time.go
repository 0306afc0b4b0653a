package ingest

import (
	"errors"
	"fmt"
	"time"

	"github.com/araddon/dateparse"
)

// ParseTime reads a record's time in any of the usual spellings, and returns it in UTC. It does not guess whether
// 01/02/2024 is in January or February.
func ParseTime(s string) (time.Time, error) {
	if s == "" {
		return time.Time{}, errors.New("the record has no time")
	}
	t, err := time.Parse(time.RFC3339, s)
	if err != nil {
		t, err = dateparse.ParseStrict(s)
	}
	if errors.Is(err, dateparse.ErrAmbiguousMMDD) {
		return t, fmt.Errorf("the time %.40q could have the day or the month first: write it as 2024-02-01", s)
	} else if err != nil || t.Year() < 1900 {
		return t, fmt.Errorf("%.40q is not a time: write it as 2024-02-01 or 2024-02-01T09:30:00Z", s)
	}
	return t.UTC(), nil
}
