package record

import (
	"fmt"
	"strings"
	"time"
)

// zoneHours has the hours ahead of UTC of the abbreviations that have one common meaning. CST and the other North American
// ones are as RFC 2822 defines them. IST, BST and AST each have several meanings, and MSK has changed its offset.
var zoneHours = map[string]float64{
	"z": 0, "ut": 0, "utc": 0, "gmt": 0,

	"est": -5, "edt": -4,
	"cst": -6, "cdt": -5,
	"mst": -7, "mdt": -6,
	"pst": -8, "pdt": -7,
	"akst": -9, "akdt": -8,
	"hst": -10,

	"wet": 0, "west": 1,
	"cet": 1, "cest": 2,
	"eet": 2, "eest": 3,

	"sast": 2,
	"hkt":  8,
	"sgt":  8,
	"jst":  9,
	"kst":  9,

	"awst": 8,
	"acst": 9.5, "acdt": 10.5,
	"aest": 10, "aedt": 11,
	"nzst": 12, "nzdt": 13,
}

// zoneOffset returns how far a time is ahead of UTC. A numeric offset wins over a zone's name.
func zoneOffset(offset, zone string) (time.Duration, error) {
	hasReversedSign := zone == "etc gmt" // The zone Etc/GMT+5 is five hours behind UTC.
	if offset != "" && !hasReversedSign {
		return parseOffset(offset)
	}
	if zone == "" {
		return 0, nil
	}
	hours, known := zoneHours[zone]
	if !known {
		return 0, fmt.Errorf("has the zone %.40q, which is unknown or has several meanings: write its offset, as in 2024-02-01T09:30:00+05:30",
			strings.ToUpper(zone))
	}
	return time.Duration(hours * float64(time.Hour)), nil
}

// parseOffset reads +01:00, +0100, +100, +01 and +1.
func parseOffset(offset string) (time.Duration, error) {
	digits := offset[1:]
	if len(digits) == 3 && isDigits(digits) {
		digits = "0" + digits
	}
	size, ok := parseClock(digits)
	if !ok {
		return 0, errNotATime
	}
	if offset[0] == '-' {
		return -size, nil
	}
	return size, nil
}
