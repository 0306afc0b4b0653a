package record

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/araddon/dateparse"
	"github.com/xuri/excelize/v2"
)

// The orders of a date such as 01/02/2024.
const (
	DayFirst   = "day-first"
	MonthFirst = "month-first"
)

// serial is how a spreadsheet writes a date that has lost its format: as days, here from 1954 to 2091.
var serial = regexp.MustCompile(`^[2-6]\d{4}(\.\d+)?$`)

var yearLast = regexp.MustCompile(`^(\d\d?)([./-]) ?(\d\d?)[./-] ?(\d{4}|\d\d)\b,?(.*)$`)

// yearFirst rewrites a date that ends with its year. Without an order it goes by what the date allows, and dots mean
// that the day is first.
func yearFirst(s, order string) (string, error) {
	parts := yearLast.FindStringSubmatch(s)
	if parts == nil {
		return s, nil
	}
	day, _ := strconv.Atoi(parts[1])
	month, _ := strconv.Atoi(parts[3])
	switch {
	case order == MonthFirst, order == "" && month > 12:
		day, month = month, day
	case order == "" && day <= 12 && day != month && parts[2] != ".":
		return s, fmt.Errorf("the time %.40q could have the day or the month first: write it as 2024-02-01, or give --dates %s or %s", s, DayFirst, MonthFirst)
	}
	year, _ := time.Parse("2006"[4-len(parts[4]):], parts[4]) // It is digits.
	return fmt.Sprintf("%04d-%02d-%02d%s", year.Year(), month, day, parts[5]), nil
}

// ParseTime reads a record's time in any of the usual spellings, and returns it in UTC. It does not guess whether
// 01/02/2024 is in January or February.
func ParseTime(s string) (time.Time, error) {
	if s == "" {
		return time.Time{}, errors.New("the record has no time")
	}
	t, err := time.Parse(time.RFC3339, s)
	if err == nil {
		return t.UTC(), nil
	}
	if serial.MatchString(s) {
		days, _ := strconv.ParseFloat(s, 64)
		return excelize.ExcelDateToTime(days, false)
	}
	spelled, err := yearFirst(s, "")
	if err != nil {
		return t, err
	}
	if t, err = dateparse.ParseStrict(spelled); err != nil || t.Year() < 1900 {
		return t, fmt.Errorf("%.40q is not a time: write it as 2024-02-01 or 2024-02-01T09:30:00Z", s)
	}
	return t.UTC(), nil
}
