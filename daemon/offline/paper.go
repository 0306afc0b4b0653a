package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"labeltide/daemon/config"
	"labeltide/daemon/results"
	"labeltide/ingest/record"
)

// A domain is a period's rows. Six tenths are given to the method, which validates on a sixth of those, and the rest test it.
type domain struct{ given, test []record.Record }

// paper is the protocol of Chuang et al. (2023). A domain's test rows are scored by the model that has learned from the
// domains before it.
func (e *evaluator) paper(ctx context.Context, files []File) error {
	if e.options.Ask != "" {
		return errors.New("--ask does not go with the paper's protocol")
	}
	domains, err := e.domains(ctx, files)
	if err != nil {
		return err
	}
	feed := *e.run.Feed
	feed.Step, e.options.By = config.StepByCaller, "domain"
	e.run = &FileRun{&feed, e.run.Pool}

	teaching, targets := domains[0].given, domains[1:]
	var later []record.Record
	for _, d := range targets {
		later = append(later, d.given...)
	}
	if feed.Traits().ReadsTrueLabels {
		teaching = append(teaching, later...)
	}
	if err := e.start(ctx, slices.DeleteFunc(teaching, func(r record.Record) bool { return r.Label == "" })); err != nil {
		return err
	}
	learns := feed.Traits().Adapts
	if feed.Traits().WholeFile {
		e.engine.Learn(results.BatchOf(later))
		e.engine.EndStep()
	}
	for i, d := range targets {
		if err := e.test(ctx, d.test); err != nil {
			return err
		}
		if learns && i < len(targets)-1 {
			if err := e.engine.Label(ctx, results.BatchOf(d.given), nil); err != nil {
				return err
			}
			e.engine.EndStep()
		}
	}
	return nil
}

func (e *evaluator) test(ctx context.Context, rows []record.Record) error {
	snapshot, batch := e.engine.Snapshot(), results.BatchOf(rows)
	snapshot.Fill(batch)
	if err := snapshot.ConsultUpToShares(ctx, batch, &e.routers); err != nil {
		return err
	}
	return e.scoreAll(ctx, make([]string, len(rows)), rows, batch)
}

// domains returns the source domain, and then the targets. It names each row's in its Domain.
func (e *evaluator) domains(ctx context.Context, files []File) ([]domain, error) {
	rows, err := e.inOrder(ctx, files)
	if err != nil {
		return nil, err
	}
	var domains []domain
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].Domain == rows[0].Domain {
			n++
		}
		var d domain
		given := int(math.Round(0.6 * float64(n)))
		for i, place := range e.random.Perm(n) { // Both parts stay in order.
			if place < given {
				d.given = append(d.given, rows[i])
			} else {
				d.test = append(d.test, rows[i])
			}
		}
		domains, rows = append(domains, d), rows[n:]
	}
	if len(domains) < 2 || domains[0].given[0].Domain != sourceDomain {
		return nil, errors.New("the protocol needs a source domain and a later one: see --first and --domains")
	}
	return domains, nil
}

const sourceDomain = "\x00source"

type timedRow struct {
	record.Record
	at time.Time
}

// inOrder returns the rows of the source and of each target in turn: by time where the domains are periods.
func (e *evaluator) inOrder(ctx context.Context, files []File) ([]record.Record, error) {
	starts := make([]time.Time, len(e.options.Domains))
	for i, date := range e.options.Domains {
		var err error
		if starts[i], err = record.ParseTime(date); err != nil || i > 0 && !starts[i].After(starts[i-1]) {
			return nil, fmt.Errorf("--domains: %.40q is not a date after the one before it", date)
		}
	}
	var timed []timedRow
	for _, source := range files {
		records, err := source.readAll(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			row := timedRow{Record: r}
			if row.Err == nil && (len(starts) > 0 || periods[e.options.By] != nil) {
				row.at, row.Err = record.ParseTime(r.Time)
			}
			if row.Err == nil {
				row.Domain, row.Err = e.nameOfGroup(source.Name, &r)
			}
			if err := row.Record.ErrorIn(source.Name); err != nil {
				return nil, err
			}
			timed = append(timed, row)
		}
	}
	slices.SortStableFunc(timed, func(a, b timedRow) int { return a.at.Compare(b.at) })
	rows, place := make([]record.Record, len(timed)), map[string]int{}
	first, err := firstRows(ctx, []File{InMemory("", rows)}, e.options.First)
	for i, row := range timed {
		if begun := slices.IndexFunc(append(starts, row.at.Add(1)), row.at.Before); begun > 0 {
			row.Domain = e.options.Domains[begun-1]
		} else if len(starts) > 0 || i < first {
			row.Domain = sourceDomain
		}
		rows[i], place[row.Domain] = row.Record, cmp.Or(place[row.Domain], len(place)+1)
	}
	slices.SortStableFunc(rows, func(a, b record.Record) int { return place[a.Domain] - place[b.Domain] })
	return rows, err
}

// A Comparison is one method's evaluations, one for each seed.
type Comparison struct {
	Method string        `json:"method"`
	Runs   []*Evaluation `json:"runs"`
}

// Compare evaluates each method with so many seeds, from the feed's own on.
func (r *FileRun) Compare(ctx context.Context, files []File, feeds []*config.Feed, seeds int, options EvalOptions) (all []Comparison, err error) {
	for i, source := range files {
		if source.Name == "-" && len(feeds)*seeds > 1 {
			records, err := source.readAll(ctx)
			if err != nil {
				return nil, err
			}
			files[i] = InMemory("standard input", records)
		}
	}
	for _, feed := range feeds {
		c := Comparison{Method: feed.Method}
		for seed := range uint64(seeds) {
			seeded := *feed
			seeded.Seed += seed
			evaluation, err := (&FileRun{&seeded, r.Pool}).Evaluate(ctx, files, options)
			if err != nil {
				return nil, err
			}
			if c.Runs = append(c.Runs, evaluation); len(feeds)*seeds > 1 {
				r.Log.Info("evaluated", "method", feed.Method, "seed", seeded.Seed, "f_avg", fmt.Sprintf("%.3f", evaluation.FAvg))
			}
		}
		all = append(all, c)
	}
	return all, nil
}
