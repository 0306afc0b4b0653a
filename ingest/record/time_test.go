package record_test

import (
	"strings"
	"testing"
	"time"

	"labeltide/ingest/record"
)

// spellings lists, for each time in UTC, some ways to write it.
var spellings = map[string][]string{
	"2024-02-13T09:30:00Z": {
		"2024-02-13T09:30:00Z", "2024-02-13t09:30:00z", "2024-02-13T09:30:00", "2024-02-13T09:30", "2024-02-13T09:30Z",
		"2024-02-13 09:30:00", " 2024-02-13  9:30 ", "2024/2/13 9:30", "2024.02.13 09:30", "2024:02:13 09:30:00",
		"2024-02-13_09:30:00", "20240213093000", "20240213T093000Z", "20240213T0130-0800", "240213 09:30:00",
		"2024年2月13日 09:30",

		"13/02/2024 09:30", "2/13/24 9:30 AM", "13.2.2024, 09:30",
		"Feb 13, 2024 9:30am", "February 13th, 2024 at 9:30\u202fa.m.", "Tuesday, 13 February 2024 09:30",

		"Tue, 13 Feb 2024 10:30:00 +0100",                                  // RFC 2822
		"Tue, 13 Feb 2024 09:30:00 GMT",                                    // RFC 1123
		"13 Feb 24 04:30 EST",                                              // RFC 822
		"Tuesday, 13-Feb-24 09:30:00 UTC",                                  // RFC 850
		"Tue Feb 13 09:30:00 +0000 2024",                                   // Twitter
		"Tue Feb 13 01:30:00 PST 2024",                                     // date(1)
		"13/Feb/2024:02:30:00 -0700",                                       // Apache
		"2024-02-13 10:30:00 +0100 CET m=+0.000012",                        // Go
		"2024-02-13 12:30:00 +0300 +03",                                    // Go, in a zone without a name
		"2024-02-13 10:30:00+01",                                           // PostgreSQL
		"2024-02-13T10:30+01:00[Europe/Berlin]",                            // Java
		"Tue Feb 13 2024 10:30:00 GMT+0100 (Mitteleuropäische Normalzeit)", // JavaScript

		"1707816600", "1707816600000", "1707816600000000", "1707816600000000000", "45335.395833333336",

		"2024-02-13 10:30 CET", "2024-02-13 11:30 cest", "2024-02-13 18:30 JST", "2024-02-13 20:00 ACDT",
		"2024-02-13 03:30 CST", "2024-02-13 1:30 AM (PST)", "2024-02-12 11:30pm HST",

		// An offset wins over a name.
		"2024-02-13 15:00:00 +0530 IST", "2024-02-13 17:30:00 +0800 CST", "2024-02-13 15:00 UTC+5:30", "2024-02-13 01:30 GMT-8",
		"2024-02-13 17:30 CST (UTC+8)", "2024-02-13 04:30-05:00[Etc/GMT+5]",
	},
	"2024-02-13T09:30:00.25Z": {
		"2024-02-13T10:30:00.25+01:00", "2024-02-13 09:30:00.250", "2024-02-13 09:30:00,250", "2024-02-13 09:30:00:250",
		"1707816600.250000", "1707816600250", "1707816600250000", "1707816600250000000",
	},
	"2024-02-13T00:00:00Z": {
		"2024-02-13", "2024/02/13", "20240213", "13 Feb 2024", "13-Feb-24", "2024-Feb-13", "Feb. 13, '24", "Tue Feb 13 2024",
		"the 13th of February 2024", "13.02.2024", "02/13/2024", "45335", "2024-02-13Z", "Feb 13 2024 12:00 AM",
	},
	"2024-02-13T12:00:00Z": {"Feb 13 2024 12:00 PM", "Feb 13, 2024 12pm", "2024-02-13T12", "2024-02-13 12"},
	"2024-02-13T21:00:00Z": {"Feb 13, 2024 9 PM", "2024-02-13 21:00:00 PM"},
	"2024-02-01T00:00:00Z": {"2024-02", "2024/02", "February 2024", "01.02.2024", "1st Feb 2024"},
	"2024-01-01T00:00:00Z": {"2024", "1/1/2024"},
	"1999-09-03T00:00:00Z": {"Sept 3rd, 1999", "3-Sep-99", "3.9.99"},
}

func TestTimesAreTheSameInEveryZone(t *testing.T) {
	machineZone := time.Local
	t.Cleanup(func() { time.Local = machineZone })
	for _, zone := range []*time.Location{time.UTC, time.FixedZone("CST", 8*3600), time.FixedZone("IST", 2*3600)} {
		time.Local = zone
		for want, all := range spellings {
			for _, s := range all {
				got, err := record.ParseTime(s)
				if err != nil || got.Format(time.RFC3339Nano) != want {
					t.Errorf("%q on a machine in %s: got %v, %v, want %s", s, zone, got, err, want)
				}
			}
		}
		if got, err := record.ParseTime("2024-02-13 09:30 IST"); err == nil {
			t.Errorf("on a machine in %s, IST gave %v", zone, got)
		}
	}
}

func TestTimesThatAreRefused(t *testing.T) {
	for want, all := range map[string][]string{
		"has no time":                {""},
		"or give --dates day-first":  {"01/02/2024", "1-2-24 09:30"},
		`the zone "IST"`:             {"2024-02-13 09:30:00 IST", "Tue Feb 13 09:30:00 IST 2024", "2024-02-13 09:30 (IST)"},
		`the zone "AT"`:              {"2024-02-13 09:30 AT"},
		`the zone "AMT"`:             {"2024-02-13 09:30 AMT"},
		`the zone "ETC/GMT+5"`:       {"2024-02-13 09:30 [Etc/GMT+5]"},
		`the zone "ETC GMT"`:         {"2024-02-13 09:30 Etc/GMT+5"},
		"meanings: write its offset": {"13 Feb 2024 09:30 BST", "2024-02-13 09:30 Europe/Berlin", "2024-02-13 09:30 GMT Daylight Time"},
		"is not a time: write it as 2": {
			"soon", "453", "202402", "123456789012", "9:30", "Feb 13", "Feb 13 09:30:00", "13 Foo 2024", "2024-02 09:15",
			"2024-02-30", "2024-13-01", "31/31/2024", "0024-02-13", "2024-02-13 25:00", "2024-02-13 13:00 AM",
			"2024-02-13 09:30 +25:00", "2024-02-13 09:30 +0100 +0200", "2024-02-13 09:30 - 10:30",
		},
	} {
		for _, s := range all {
			got, err := record.ParseTime(s)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, %v, want an error with %q", s, got, err, want)
			}
		}
	}
}

func TestTheOrderOfDates(t *testing.T) {
	for order, want := range map[string]string{record.DayFirst: "2024-02-01 9:30", record.MonthFirst: "2024-01-02 9:30"} {
		shape := record.DefaultShape()
		shape.Dates = order
		r := record.NewDecoder(shape, false).Object(`{"text":"a","time":"01/02/24 9:30"}`, 1)
		if r.Time != want {
			t.Errorf("%s: got %q, want %q", order, r.Time, want)
		}
	}
}

func FuzzTime(f *testing.F) {
	for _, all := range spellings {
		for _, seed := range all {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, s string) {
		parsed, err := record.ParseTime(s)
		if err == nil && parsed.Location() != time.UTC {
			t.Errorf("%q gave %v", s, parsed)
		}
	})
}
