package offline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"labeltide/daemon/config"
)

// EvalOptions say how a labelled stream is scored.
type EvalOptions struct {
	First       string   // how many rows keep their labels: "700" or "0.5%"
	By          string   // domain, file, year, quarter, month, week or day
	Ask         string   // the share of the other rows whose labels the feed may ask for, such as "1%"
	Protocol    string   // "stream", or "paper" for that of Chuang et al.
	Domains     []string // the dates at which the paper's target domains start, in place of First and By
	AskAtRandom bool     // in place of its own choice
	Shuffle     bool     // the rows, by the seed
	Folds       int      // to cross-validate on, in place of First; or 0
}

// Evaluate runs the files as one stream. The first rows teach, and of the others the engine sees only the texts.
func (r *FileRun) Evaluate(ctx context.Context, files []File, options EvalOptions) (*Evaluation, error) {
	if err := grouping(options.By).check(); err != nil {
		return nil, err
	}
	askShare, err := parseAsk(options.Ask)
	if err != nil {
		return nil, err
	}
	if options.AskAtRandom && options.Ask == "" {
		return nil, errors.New("--ask-at-random cannot apply without --ask")
	}
	random := rand.New(rand.NewPCG(r.Feed.Seed, 0))
	switch options.Protocol {
	case "", "stream":
		stream := &streamProtocol{run: r, options: options, random: random}
		stream.watcher.Asker.Share = askShare
		return stream.evaluate(ctx, files)
	case "paper":
		return r.evaluateAsPaper(ctx, files, options, random)
	}
	return nil, fmt.Errorf("--protocol %q: use stream or paper", options.Protocol)
}

// parseAsk returns EvalOptions.Ask as a share from 0 to 1.
func parseAsk(ask string) (float64, error) {
	if ask == "" {
		return 0, nil
	}
	number, isPercent := strings.CutSuffix(ask, "%")
	percent, err := strconv.ParseFloat(number, 64)
	inRange := percent >= 0 && percent <= 100 // NaN is not.
	if err != nil || !isPercent || !inRange {
		return 0, fmt.Errorf("--ask %q: give a share, such as 1%%", ask)
	}
	return percent / 100, nil
}

// firstRows is EvalOptions.First: a number of rows, or a percentage of them. The other one is 0.
type firstRows struct {
	rows    int
	percent float64
}

func parseFirst(first string) (firstRows, error) {
	number, isPercent := strings.CutSuffix(first, "%")
	n, err := strconv.ParseFloat(number, 64)
	if err == nil && n >= 0 {
		if isPercent && n < 100 {
			return firstRows{percent: n}, nil
		}
		if !isPercent && n < math.MaxInt32 && n == math.Floor(n) {
			return firstRows{rows: int(n)}, nil
		}
	}
	return firstRows{}, fmt.Errorf("--first %q: give a number of rows, such as 700, or a share, such as 0.5%%", first)
}

// of returns how many of so many rows keep their labels.
func (f firstRows) of(total int) int {
	if f.percent == 0 {
		return f.rows
	}
	return int(math.Ceil(float64(total) * f.percent / 100))
}

// A Comparison is one method's evaluations, one for each seed and fold.
type Comparison struct {
	Method string        `json:"method"`
	Runs   []*Evaluation `json:"runs"`
	// Findings are those of the first seed, on all its folds.
	Findings
}

// Compare evaluates each method with so many seeds, from the feed's own on.
func (r *FileRun) Compare(ctx context.Context, files []File, feeds []*config.Feed, seeds int, options EvalOptions) ([]Comparison, error) {
	severalRuns := len(feeds)*seeds > 1
	if severalRuns {
		if err := holdStandardInput(ctx, files); err != nil {
			return nil, err
		}
	}
	var all []Comparison
	for _, feed := range feeds {
		comparison := Comparison{Method: feed.Method}
		for i := range uint64(seeds) {
			seeded := *feed
			seeded.Seed += i
			evaluations, err := r.withFeed(&seeded).evaluateInOrders(ctx, files, options)
			if err != nil {
				return nil, err
			}
			if i == 0 {
				comparison.Findings = findingsOf(evaluations)
			}
			comparison.Runs = append(comparison.Runs, evaluations...)
			for _, evaluation := range evaluations {
				if severalRuns {
					r.Log.Info("evaluated", "method", feed.Method, "seed", seeded.Seed, "f_avg", fmt.Sprintf("%.3f", evaluation.FAvg))
				}
			}
		}
		all = append(all, comparison)
	}
	return all, nil
}

// holdStandardInput replaces it among the files by a copy that can be read again.
func holdStandardInput(ctx context.Context, files []File) error {
	for i, source := range files {
		if source.Name != StandardInput {
			continue
		}
		records, err := source.readAll(ctx)
		if err != nil {
			return err
		}
		files[i] = InMemory("standard input", records)
	}
	return nil
}
