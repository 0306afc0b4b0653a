package daemon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/score"
	"labeltide/learn/watch"
)

// EvalOptions say how a labelled stream is scored.
type EvalOptions struct {
	First       string // how many rows keep their labels: "700" or "0.5%"
	By          string // domain, file, year, quarter, month, week or day
	Ask         string // the share of the other rows whose labels the feed may ask for, such as "1%"
	AskAtRandom bool   // in place of its own choice
}

// An Evaluation scores each model on the rows whose labels were hidden.
type Evaluation struct {
	Method   string     `json:"method"`
	Labels   []string   `json:"labels"`
	Labelled int        `json:"labelled"`
	Models   []string   `json:"models"` // the method's answer first
	Overall  Group      `json:"overall"`
	Groups   []*Group   `json:"groups"` // in the order of their first rows
	Asked    int        `json:"asked"`
	Events   []RowEvent `json:"events"`
	// MMD is between each two groups, if they are few.
	MMD [][]float64 `json:"mmd,omitempty"`
}

// A RowEvent is an event, with the number of the scored row by which it had happened.
type RowEvent struct {
	Row     int            `json:"row"`
	Kind    string         `json:"event"`
	Message string         `json:"message"`
	Details map[string]any `json:"details"`
}

// A Group is a domain or period.
type Group struct {
	Name   string                   `json:"name"`
	Rows   int                      `json:"rows"`
	Scores map[string]score.Summary `json:"scores"` // by model

	tallies  []*score.Tally
	language watch.Sample
}

const maxGroups, maxMatrix, maxEvents = 5000, 40, 1000

type evaluator struct {
	Evaluation
	options EvalOptions
	labels  *learn.LabelSet
	engine  *learn.Engine
	frozen  *learn.Snapshot
	byName  map[string]*Group
	unseen  map[string]int // classes of the labels that the model was never told of
	feed    *config.Feed
	watcher watch.Watcher
	block   []ingest.Record // rows that wait for their block to fill
	files   []string        // of those rows
	random  *rand.Rand
}

// Evaluate runs the files as one stream. The first rows teach, and of the others the engine sees only the texts.
func (r *FileRun) Evaluate(ctx context.Context, files []File, options EvalOptions) (*Evaluation, error) {
	if _, known := periods[options.By]; !known && options.By != "domain" && options.By != "file" {
		return nil, fmt.Errorf("--by %q: use domain, file, %s", options.By, strings.Join(sortedKeys(periods), ", "))
	}
	first, err := firstRows(ctx, files, options.First)
	if err != nil {
		return nil, err
	}
	e := &evaluator{options: options, byName: map[string]*Group{}, unseen: map[string]int{}}
	if options.Ask != "" {
		percent, err := strconv.ParseFloat(strings.TrimSuffix(options.Ask, "%"), 64)
		if e.watcher.Asker.Share = percent / 100; err != nil || !(percent >= 0 && percent <= 100) || !strings.HasSuffix(options.Ask, "%") {
			return nil, fmt.Errorf("--ask %q: give a share, such as 1%%", options.Ask)
		}
	}
	e.feed, e.random = r.Feed, rand.New(rand.NewPCG(r.Feed.Seed, 0))
	var teaching []ingest.Record
	for _, file := range files {
		err := file.Read(ctx, func(records []ingest.Record) error {
			for i := range records {
				if err := lineError(file.Name, &records[i]); err != nil {
					return err
				}
			}
			for ; first > 0 && len(records) > 0; first, records = first-1, records[1:] {
				if records[0].Label != "" {
					teaching = append(teaching, records[0])
				}
			}
			if len(records) > 0 && e.engine == nil {
				if err := e.start(ctx, r, teaching); err != nil {
					return err
				}
			}
			return e.add(file.Name, records)
		})
		if err != nil {
			return nil, err
		}
	}
	if err := e.flush(); err != nil {
		return nil, err
	}
	if e.Overall.Rows == 0 {
		return nil, fmt.Errorf("nothing to score: after the labelled rows, none has a %q field", r.Feed.Input.Label)
	}
	for _, group := range append(e.Groups, &e.Overall) {
		for i, tally := range group.tallies {
			group.Scores[e.Models[i]] = tally.Summary()
		}
	}
	for i := 0; len(e.Groups) > 1 && len(e.Groups) <= maxMatrix && i < len(e.Groups); i++ {
		row := make([]float64, len(e.Groups))
		for j, other := range e.Groups {
			if i != j {
				row[j] = max(0, watch.MMD(&e.Groups[i].language, &other.language))
			}
		}
		e.MMD = append(e.MMD, row)
	}
	return &e.Evaluation, nil
}

func firstRows(ctx context.Context, files []File, first string) (int, error) {
	number, isShare := strings.CutSuffix(first, "%")
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || !(n >= 0 && n < math.MaxInt32) || isShare && n >= 100 || !isShare && n != math.Floor(n) {
		return 0, fmt.Errorf("--first %q: give a number of rows, such as 700, or a share, such as 0.5%%", first)
	}
	if !isShare || n == 0 {
		return int(n), nil
	}
	rows := 0
	for _, file := range files {
		if file.Name == "-" {
			return 0, errors.New("standard input cannot be counted first: give --first a number of rows")
		}
		if err := file.Read(ctx, func(records []ingest.Record) error { rows += len(records); return nil }); err != nil {
			return 0, err
		}
	}
	return int(math.Ceil(float64(rows) * n / 100)), nil
}

func (e *evaluator) start(ctx context.Context, r *FileRun, teaching []ingest.Record) error {
	recipe, engine, err := r.start(ctx, teaching)
	if err != nil {
		return err
	}
	e.labels, e.engine, e.frozen = recipe.labels, engine, engine.Snapshot()
	e.Method, e.Labels, e.Labelled = recipe.Method, recipe.Labels, len(recipe.examples)
	e.Models = append(append([]string{e.Method}, e.frozen.Voters...), "frozen")
	e.Overall = *e.newGroup("overall")
	return nil
}

func (e *evaluator) newGroup(name string) *Group {
	group := &Group{Name: name, Scores: map[string]score.Summary{}}
	for range e.Models {
		group.tallies = append(group.tallies, &score.Tally{MinConfidence: e.feed.MinConfidence})
	}
	return group
}

// Rows go to the engine in blocks of a fixed size, so that the labels that it asks for reach it at the same places
// however the file is read.
const evalBlock = 100

func (e *evaluator) add(file string, records []ingest.Record) error {
	for _, r := range records {
		if e.block, e.files = append(e.block, r), append(e.files, file); len(e.block) == evalBlock {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *evaluator) flush() error {
	if len(e.block) == 0 {
		return nil
	}
	batch := batchOf(e.block)
	e.engine.Learn(batch)
	frozen := slices.Clone(batch)
	e.frozen.Fill(frozen)
	for i := range e.block {
		r := &e.block[i]
		if r.Label != "" && batch[i].Class != learn.NoClass {
			if r.Err = e.score(e.files[i], r, &batch[i], &frozen[i]); r.Err != nil {
				return lineError(e.files[i], r)
			}
		}
		// The asker hands back a prediction, so its id carries the hidden label there. Surges name no examples here.
		batch[i].ID = r.Label
	}

	events, asks := e.watcher.Observe(batch, e.Labels)
	for _, event := range append(e.engine.Events(), events...) {
		if delete(event.Details, "examples"); len(e.Events) < maxEvents {
			e.Events = append(e.Events, RowEvent{e.Overall.Rows, event.Kind, event.Message, event.Details})
		}
	}
	var answers []learn.Example
	for _, p := range asks {
		if e.options.AskAtRandom {
			p = &batch[e.random.IntN(len(batch))]
		}
		if class, known := e.labels.Class(p.ID); known && !e.engine.Frozen {
			answers = append(answers, learn.Example{Text: p.Text, Class: class})
		}
	}
	e.engine.Teach(answers)
	e.Asked, e.block, e.files = e.Asked+len(answers), e.block[:0], e.files[:0]
	return nil
}

func (e *evaluator) score(file string, r *ingest.Record, p, frozen *learn.Prediction) error {
	group, err := e.groupOf(file, r)
	if err != nil {
		return err
	}
	truth := e.classOf(r.Label)
	if truth >= learn.MaxLabels {
		return fmt.Errorf("more than %d different labels", learn.MaxLabels)
	}
	if len(e.Groups) <= maxMatrix && !p.Repeat {
		group.language.Add(p.Doc)
	}
	for _, g := range []*Group{group, &e.Overall} {
		g.Rows++
		g.tallies[0].Add(truth, p.Scores)
		for voter := range e.frozen.Voters {
			g.tallies[1+voter].Add(truth, p.Vote(voter))
		}
		g.tallies[len(g.tallies)-1].Add(truth, frozen.Scores)
	}
	return nil
}

// classOf numbers a label that the first rows lack after the model's classes. Its rows count as errors.
func (e *evaluator) classOf(label string) int {
	class, known := e.labels.Class(label)
	if !known {
		if class, known = e.unseen[learn.Fold(label)]; !known {
			class = len(e.Labels) + len(e.unseen)
			e.unseen[learn.Fold(label)] = class
		}
	}
	return class
}

func (e *evaluator) groupOf(file string, r *ingest.Record) (*Group, error) {
	name := r.Domain
	if period := periods[e.options.By]; period != nil {
		t, err := ingest.ParseTime(r.Time)
		if err != nil {
			return nil, err
		}
		name = period(t)
	} else if name == "" || e.options.By == "file" {
		name = filepath.Base(file)
	}
	if e.byName[name] == nil {
		if len(e.Groups) == maxGroups {
			return nil, fmt.Errorf("more than %d groups: choose a coarser --by", maxGroups)
		}
		e.byName[name] = e.newGroup(name)
		e.Groups = append(e.Groups, e.byName[name])
	}
	return e.byName[name], nil
}

var periods = map[string]func(time.Time) string{
	"year":    func(t time.Time) string { return t.Format("2006") },
	"quarter": func(t time.Time) string { return fmt.Sprintf("%d-Q%d", t.Year(), (t.Month()+2)/3) },
	"month":   func(t time.Time) string { return t.Format("2006-01") },
	"day":     func(t time.Time) string { return t.Format(time.DateOnly) },
	"week": func(t time.Time) string {
		year, week := t.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week)
	},
}
