package results

import (
	"time"

	"labeltide/ingest/record"
	"labeltide/learn"
)

// SetTimes gives each prediction its record's own time, but none later than when the records came, in Unix nanoseconds.
// A method that steps by time needs it as part of what it stores.
func SetTimes(batch []learn.Prediction, records []record.Record, came int64, stepsByTime bool) {
	for i := range batch {
		batch[i].Written = writtenAt(&records[i], came)
		if stepsByTime {
			batch[i].Time = batch[i].Written
		}
	}
}

// earliest is well within what nanoseconds since 1970 can say. Programs write the year 1 for a time that they do not have.
var earliest = time.Date(1700, time.January, 1, 0, 0, 0, 0, time.UTC)

func writtenAt(r *record.Record, came int64) int64 {
	if r.Time == "" {
		return came
	}
	own, err := record.ParseTime(r.Time)
	if err != nil || own.Before(earliest) || own.After(time.Unix(0, came)) {
		return came
	}
	return own.UnixNano()
}
