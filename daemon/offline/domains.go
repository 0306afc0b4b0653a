package offline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"labeltide/ingest/record"
)

// sourceDomain is the name of the domain whose rows keep their labels. No file's own domain is named so.
const sourceDomain = "\x00source"

// givenShare of a domain goes to the method, which validates on a sixth of that. So the split is the paper's 5:1:4.
const givenShare = 0.6

// A domain of the paper's protocol is split into rows that the method is given, and rows that test it.
type domain struct {
	name        string
	given, test []record.Record
}

// A timedRow's time is zero if domains do not go by time.
type timedRow struct {
	record.Record
	at time.Time
}

// readDomains returns the source domain, and the targets in order. Each row has its domain's name in its Domain.
func readDomains(ctx context.Context, files []File, options EvalOptions, random *rand.Rand) (source domain, targets []domain, err error) {
	starts, err := parseStarts(options.Domains)
	if err != nil {
		return source, nil, err
	}
	by := grouping(options.By)
	rows, err := readInTimeOrder(ctx, files, by, len(starts) > 0 || by.isPeriod())
	if err != nil {
		return source, nil, err
	}
	first, err := parseFirst(options.First)
	if err != nil {
		return source, nil, err
	}
	if len(starts) > 0 {
		nameByStarts(rows, starts, options.Domains)
	} else {
		nameFirstAsSource(rows, first.of(len(rows)))
	}

	var domains []domain
	for _, members := range groupByDomain(rows) {
		domains = append(domains, splitAtRandom(members, random))
	}
	if len(domains) < 2 || domains[0].name != sourceDomain {
		return source, nil, errors.New("the protocol needs a source domain and a later one: see --first and --domains")
	}
	return domains[0], domains[1:], nil
}

// parseStarts reads the dates at which the target domains start.
func parseStarts(dates []string) ([]time.Time, error) {
	starts := make([]time.Time, len(dates))
	for i, date := range dates {
		start, err := record.ParseTime(date)
		isInOrder := i == 0 || start.After(starts[i-1])
		if err != nil || !isInOrder {
			return nil, fmt.Errorf("--domains: %.40q is not a date after the one before it", date)
		}
		starts[i] = start
	}
	return starts, nil
}

// readInTimeOrder returns all rows, each with its group for its Domain. Without needsTimes they stay in the files' order.
func readInTimeOrder(ctx context.Context, files []File, by grouping, needsTimes bool) ([]timedRow, error) {
	var rows []timedRow
	for _, source := range files {
		records, err := source.readAll(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			row := timedRow{Record: r}
			if row.Err == nil && needsTimes {
				row.at, row.Err = record.ParseTime(r.Time)
			}
			if row.Err == nil {
				row.Domain, row.Err = by.nameOfGroup(source.Name, &r)
			}
			if row.Err != nil {
				return nil, row.ErrorIn(source.Name)
			}
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b timedRow) int { return a.at.Compare(b.at) })
	return rows, nil
}

// nameByStarts puts each row into the last domain that has started by its time, or else into the source.
func nameByStarts(rows []timedRow, starts []time.Time, names []string) {
	for i := range rows {
		row := &rows[i]
		row.Domain = sourceDomain
		for target, start := range starts {
			if !row.at.Before(start) {
				row.Domain = names[target]
			}
		}
	}
}

func nameFirstAsSource(rows []timedRow, first int) {
	for i := range min(first, len(rows)) {
		rows[i].Domain = sourceDomain
	}
}

// groupByDomain returns each domain's rows, with the domains in the order of their first rows.
func groupByDomain(rows []timedRow) (groups [][]record.Record) {
	places := map[string]int{}
	for _, row := range rows {
		place, seen := places[row.Domain]
		if !seen {
			place = len(groups)
			places[row.Domain] = place
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], row.Record)
	}
	return groups
}

// splitAtRandom splits one domain's rows. Both parts stay in order.
func splitAtRandom(rows []record.Record, random *rand.Rand) domain {
	d := domain{name: rows[0].Domain}
	given := int(math.Round(givenShare * float64(len(rows))))
	for i, rank := range random.Perm(len(rows)) {
		if rank < given {
			d.given = append(d.given, rows[i])
		} else {
			d.test = append(d.test, rows[i])
		}
	}
	return d
}
