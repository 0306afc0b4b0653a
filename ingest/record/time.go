package record

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// The orders of a date such as 01/02/2024.
const (
	DayFirst   = "day-first"
	MonthFirst = "month-first"
)

// earliestYear keeps a stray number from passing for a year.
const earliestYear = 1900

// errNotATime is given its value and advice by ParseTime.
var errNotATime = errors.New("not a time")

// ParseTime reads a record's time in any of the usual spellings, and returns it in UTC. A time without a zone is in UTC,
// whatever the machine's zone. It does not guess whether 01/02/2024 is in January or February, or what zone IST is.
func ParseTime(s string) (time.Time, error) {
	if s == "" {
		return time.Time{}, errors.New("the record has no time")
	}
	if t, ok := parseRFC3339(s); ok {
		return t.UTC(), nil
	}
	trimmed := strings.TrimSpace(s)
	if t, ok := parseCount(trimmed); ok {
		return t.UTC(), nil
	}
	spelled, err := yearFirst(trimmed, "")
	if err != nil {
		return time.Time{}, err
	}
	t, err := parseSpelled(spelled)
	if errors.Is(err, errNotATime) {
		return time.Time{}, fmt.Errorf("%.40q is not a time: write it as 2024-02-01 or 2024-02-01T09:30:00Z", s)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("the time %.60q %w", s, err)
	}
	return t, nil
}

// parseRFC3339 is a short cut for the most common spelling. It looks for the T first, since a failure of time.Parse is slow.
func parseRFC3339(s string) (t time.Time, ok bool) {
	const dateLength = len(time.DateOnly)
	if len(s) <= dateLength || s[dateLength] != 'T' {
		return t, false
	}
	t, err := time.Parse(time.RFC3339, s)
	return t, err == nil
}

// unixUnits gives the unit of a Unix time by its number of digits, which hold from 2001 to 2286.
var unixUnits = map[int]time.Duration{10: time.Second, 13: time.Millisecond, 16: time.Microsecond, 19: time.Nanosecond}

// parseCount reads a time that is a count since an epoch, with or without a fraction.
func parseCount(s string) (t time.Time, ok bool) {
	whole, fraction, hasFraction := strings.Cut(s, ".")
	if !isDigits(whole) || hasFraction && !isDigits(fraction) {
		return t, false
	}
	count, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return t, false
	}

	// A spreadsheet writes a date that has lost its format as days. These are the years from 1954 to 2091.
	if len(whole) == 5 && count >= 20_000 && count < 70_000 {
		days, _ := strconv.ParseFloat(s, 64) // It is digits.
		t, err = excelize.ExcelDateToTime(days, false)
		return t, err == nil
	}

	unit, ok := unixUnits[len(whole)]
	if !ok {
		return t, false
	}
	perSecond := int64(time.Second / unit)
	t = time.Unix(count/perSecond, count%perSecond*int64(unit))
	for _, digit := range fraction {
		unit /= 10
		t = t.Add(time.Duration(digit-'0') * unit)
	}
	return t, true
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isDigits(s string) bool { return s != "" && leadingDigits(s) == len(s) }

func leadingDigits(s string) (n int) {
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

// yearLast matches the day and month in either order, the separator between them, and the year.
var yearLast = regexp.MustCompile(`^(\d\d?)([./-]) ?(\d\d?)[./-] ?(\d{4}|\d\d)\b,?`)

// yearFirst rewrites a date that ends with its year, such as 13/02/2024, as 2024-02-13. It leaves any other as it is.
func yearFirst(s, order string) (string, error) {
	if digits := leadingDigits(s); digits != 1 && digits != 2 { // This spares most times the pattern, which is slow.
		return s, nil
	}
	match := yearLast.FindStringSubmatch(s)
	if match == nil {
		return s, nil
	}
	first := twoDigits(match[1])
	separator := match[2]
	second := twoDigits(match[3])
	year := fullYear(match[4])
	rest := s[len(match[0]):]

	if order == "" {
		order = evidentOrder(first, second, separator)
	}
	switch order {
	case "":
		return s, fmt.Errorf("the time %.40q could have the day or the month first: write it as 2024-02-01, or give --dates %s or %s",
			s, DayFirst, MonthFirst)
	case MonthFirst:
		return year + "-" + first + "-" + second + rest, nil
	}
	return year + "-" + second + "-" + first + rest, nil
}

// twoDigits pads a number, so that it also compares as a string.
func twoDigits(number string) string {
	if len(number) == 1 {
		return "0" + number
	}
	return number
}

// evidentOrder returns the only order that a date allows, or "". Dots mean that the day is first.
func evidentOrder(first, second, separator string) string {
	const lastMonth = "12"
	switch {
	case second > lastMonth:
		return MonthFirst
	case first > lastMonth, first == second, separator == ".":
		return DayFirst
	}
	return ""
}

// fullYear takes a year of two digits for one from 1969 to 2068, as the time package does.
func fullYear(year string) string {
	switch {
	case len(year) > 2:
		return year
	case year >= "69":
		return "19" + year
	}
	return "20" + year
}
