package wire

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"labeltide/ingest/record"
)

// A Span is the records whose own time is from From up to To. A zero time leaves that end open.
type Span struct{ From, To time.Time }

// A Query picks stored results. They have to meet all that it says.
type Query struct {
	Span
	Words         string
	Label         string // or NoLabel
	MinConfidence float32
	MaxConfidence *float32
	IDs           []string // any of them
	Fields        []Field
	Zone          *time.Location `cbor:"-"` // in which the span was written
}

// A Field is a kept one, with the value that it is to have.
type Field struct{ Name, Value string }

// A ParameterError says what is wrong with one of a request's.
type ParameterError struct{ Name, Cause string }

func (e *ParameterError) Error() string { return e.Name + ": " + e.Cause }

// The limits on a query.
const (
	mostWordBytes = 1000
	mostIDs       = 1000
	mostFields    = 20
)

// ParseQuery reads the parameters of a request for results.
func ParseQuery(values url.Values) (q Query, err error) {
	q = Query{Words: values.Get("words"), Label: values.Get("label"), IDs: values["id"]}
	if len(q.Words) > mostWordBytes || len(q.IDs) > mostIDs || len(values["field"]) > mostFields {
		return q, fmt.Errorf("a search may have up to %d bytes of words, %d ids and %d fields", mostWordBytes, mostIDs, mostFields)
	}
	for _, field := range values["field"] {
		name, value, hasValue := strings.Cut(field, "=")
		if !hasValue {
			return q, &ParameterError{"field", fmt.Sprintf("write it as NAME=VALUE, not %.70q", field)}
		}
		q.Fields = append(q.Fields, Field{name, value})
	}
	if q.Span, q.Zone, err = ParseSpan(values); err != nil {
		return q, err
	}
	if q.MinConfidence, err = parseConfidence(values, "min_confidence"); err != nil || values.Get("max_confidence") == "" {
		return q, err
	}
	most, err := parseConfidence(values, "max_confidence")
	q.MaxConfidence = &most
	return q, err
}

func parseConfidence(values url.Values, name string) (float32, error) {
	confidence, err := strconv.ParseFloat(cmp.Or(values.Get(name), "0"), 32)
	if isShare := confidence >= 0 && confidence <= 1; err != nil || !isShare {
		return 0, &ParameterError{name, "must be a number from 0 to 1"}
	}
	return float32(confidence), nil
}

// ParseSpan reads the parameters from, to and zone.
func ParseSpan(values url.Values) (span Span, zone *time.Location, err error) {
	if zone, err = time.LoadLocation(values.Get("zone")); err != nil {
		return span, nil, &ParameterError{"zone", fmt.Sprintf("must be a name such as Europe/Berlin, not %.70q", values.Get("zone"))}
	}
	if span.From, err = parseMoment(values.Get("from"), zone); err != nil {
		return span, nil, &ParameterError{"from", err.Error()}
	}
	if span.To, err = parseMoment(values.Get("to"), zone); err != nil {
		return span, nil, &ParameterError{"to", err.Error()}
	}
	if !span.To.IsZero() && !span.From.Before(span.To) {
		return span, nil, &ParameterError{"to", "must be after the span's start, since it is the first moment that does not count"}
	}
	return span, zone, nil
}

// parseMoment reads a time in a zone, or how long ago it was, such as "90m" or "7d".
func parseMoment(s string, zone *time.Location) (time.Time, error) {
	if s == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16); err == nil && strings.HasSuffix(s, "d") {
		return time.Now().In(zone).AddDate(0, 0, -int(days)), nil
	}
	if ago, err := time.ParseDuration(s); err == nil {
		return time.Now().Add(-ago.Abs()), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(s, "T", " ", 1), zone); err == nil {
			return t, nil
		}
	}
	return record.ParseTime(s)
}

// Has reports whether a time lies in the span.
func (s Span) Has(t time.Time) bool { return !t.Before(s.From) && (s.To.IsZero() || t.Before(s.To)) }

// A SummaryRequest says what a summary is of.
type SummaryRequest struct {
	Span
	Zone    *time.Location
	By      string // or empty, for what fits
	Split   string // a kept field, or empty
	Typical int    // texts for each label
}

// ParseSummaryRequest reads the parameters of a request for a summary.
func ParseSummaryRequest(values url.Values) (r SummaryRequest, err error) {
	const mostTypical = 20
	r = SummaryRequest{By: values.Get("by"), Split: values.Get("split")}
	r.Typical, err = strconv.Atoi(cmp.Or(values.Get("typical"), "0"))
	if err != nil || r.Typical < 0 || r.Typical > mostTypical {
		return r, &ParameterError{"typical", fmt.Sprint("must be a number from 0 to ", mostTypical)}
	}
	r.Span, r.Zone, err = ParseSpan(values)
	return r, err
}
