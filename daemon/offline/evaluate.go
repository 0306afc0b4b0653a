package offline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/score"
	"labeltide/learn/watch"
)

// EvalOptions say how a labelled stream is scored.
type EvalOptions struct {
	First       string   // how many rows keep their labels: "700" or "0.5%"
	By          string   // domain, file, year, quarter, month, week or day
	Ask         string   // the share of the other rows whose labels the feed may ask for, such as "1%"
	Protocol    string   // "stream", or "paper" for that of Chuang et al.
	Domains     []string // the dates at which the paper's target domains start, in place of First and By
	AskAtRandom bool     // in place of its own choice
}

// An Evaluation scores each model on the rows whose labels were hidden.
type Evaluation struct {
	Method   string     `json:"method"`
	Labels   []string   `json:"labels"`
	Labelled int        `json:"labelled"`
	Models   []string   `json:"models"` // the method's answer first
	Overall  Group      `json:"overall"`
	Groups   []*Group   `json:"groups"` // in the order of their first rows
	FAvg     float64    `json:"f_avg"`  // the mean of the groups' macro-F1
	Asked    int        `json:"asked"`
	Events   []RowEvent `json:"events"`
	// MMD is between each two groups, if they are few.
	MMD [][]float64 `json:"mmd,omitempty"`
	// Confusion counts rows by their true label, and then by the one that they were given.
	Confusion map[string]map[string]uint64 `json:"confusion"`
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
	// Rows by their true label, and by the one that they were given.
	True  map[string]uint64 `json:"true"`
	Given map[string]uint64 `json:"given"`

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
	names   []string       // of all classes
	run     *FileRun
	routers [learn.MaxTeachers]learn.Router // for the rows that the engine does not see
	watcher watch.Watcher
	block   []record.Record // rows that wait for their block to fill
	files   []string        // of those rows
	random  *rand.Rand
}

// Evaluate runs the files as one stream. The first rows teach, and of the others the engine sees only the texts.
func (r *FileRun) Evaluate(ctx context.Context, files []File, options EvalOptions) (*Evaluation, error) {
	if _, known := periods[options.By]; !known && options.By != "domain" && options.By != "file" {
		return nil, fmt.Errorf("--by %q: use domain, file, %s", options.By, strings.Join(sortedKeys(periods), ", "))
	}
	e := &evaluator{run: r, options: options, byName: map[string]*Group{}, unseen: map[string]int{}}
	if options.Ask != "" {
		percent, err := strconv.ParseFloat(strings.TrimSuffix(options.Ask, "%"), 64)
		if e.watcher.Asker.Share = percent / 100; err != nil || !(percent >= 0 && percent <= 100) || !strings.HasSuffix(options.Ask, "%") {
			return nil, fmt.Errorf("--ask %q: give a share, such as 1%%", options.Ask)
		}
	}
	e.random = rand.New(rand.NewPCG(r.Feed.Seed, 0))
	protocol := map[string]func(context.Context, []File) error{"": e.stream, "stream": e.stream, "paper": e.paper}[options.Protocol]
	if protocol == nil {
		return nil, fmt.Errorf("--protocol %q: use stream or paper", options.Protocol)
	}
	if err := protocol(ctx, files); err != nil {
		return nil, err
	}
	return e.summary()
}

func (e *evaluator) stream(ctx context.Context, files []File) error {
	first, err := firstRows(ctx, files, e.options.First)
	if err != nil {
		return err
	}
	var teaching []record.Record
	for _, source := range files {
		err := source.Read(ctx, func(records []record.Record) error {
			for i := range records {
				if r := &records[i]; r.Err == nil && r.Label != "" {
					r.Err = recipe.CheckName(r.Label)
				}
				if err := records[i].ErrorIn(source.Name); err != nil {
					return err
				}
			}
			for ; first > 0 && len(records) > 0; first, records = first-1, records[1:] {
				if records[0].Label != "" {
					teaching = append(teaching, records[0])
				}
			}
			if len(records) > 0 && e.engine == nil {
				if err := e.start(ctx, teaching); err != nil {
					return err
				}
			}
			return e.add(ctx, source.Name, records)
		})
		if err != nil {
			return err
		}
	}
	return e.flush(ctx)
}

func (e *evaluator) summary() (*Evaluation, error) {
	if e.Overall.Rows == 0 {
		return nil, fmt.Errorf("nothing to score: after the labelled rows, none has a %q field", e.run.Feed.Input.Label)
	}
	for _, group := range append(e.Groups, &e.Overall) {
		for i, tally := range group.tallies {
			group.Scores[e.Models[i]] = tally.Summary()
		}
	}
	for _, group := range e.Groups {
		e.FAvg += group.Scores[e.Method].MacroF1 / float64(len(e.Groups))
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
	for _, source := range files {
		if source.Name == "-" {
			return 0, errors.New("standard input cannot be counted first: give --first a number of rows")
		}
		if err := source.Read(ctx, func(records []record.Record) error { rows += len(records); return nil }); err != nil {
			return 0, err
		}
	}
	return int(math.Ceil(float64(rows) * n / 100)), nil
}

func (e *evaluator) start(ctx context.Context, teaching []record.Record) error {
	recipe, engine, err := e.run.start(ctx, teaching)
	if err != nil {
		return err
	}
	e.labels, e.engine, e.frozen = recipe.Set, engine, engine.Snapshot()
	e.Method, e.Labels, e.Labelled = recipe.Method, recipe.Labels, len(recipe.Examples)
	if e.Models = append([]string{e.Method}, e.frozen.Voters...); !e.frozen.NeedsTeacher() {
		e.Models = append(e.Models, "frozen")
	}
	e.Overall, e.names, e.Confusion = *e.newGroup("overall"), slices.Clone(e.Labels), map[string]map[string]uint64{}
	return nil
}

func (e *evaluator) newGroup(name string) *Group {
	group := &Group{Name: name, Scores: map[string]score.Summary{}, True: map[string]uint64{}, Given: map[string]uint64{}}
	for range e.Models {
		group.tallies = append(group.tallies, &score.Tally{MinConfidence: e.run.Feed.MinConfidence})
	}
	return group
}

// Rows go to the engine in blocks of a fixed size, so that the labels that it asks for reach it at the same places
// however the file is read.
const evalBlock = 100

func (e *evaluator) add(ctx context.Context, file string, records []record.Record) error {
	for _, r := range records {
		if e.block, e.files = append(e.block, r), append(e.files, file); len(e.block) == evalBlock && !e.run.Feed.Traits().WholeFile {
			if err := e.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *evaluator) flush(ctx context.Context) error {
	if len(e.block) == 0 {
		return nil
	}
	batch, err := e.run.label(ctx, e.engine, e.block, nil)
	if err == nil {
		err = e.scoreAll(ctx, e.files, e.block, batch)
	}
	if err != nil {
		return err
	}
	for i := range batch { // The asker hands back a prediction, so its id carries the hidden label there.
		batch[i].ID = e.block[i].Label
	}

	events, asks := e.watcher.Observe(batch, e.Labels)
	for _, event := range append(e.engine.Events(), events...) {
		if delete(event.Details, "examples"); len(e.Events) < maxEvents {
			e.Events = append(e.Events, RowEvent{e.Overall.Rows, event.Kind, event.Message, event.Details})
		}
	}
	var answers []learn.Example
	if e.run.Feed.Traits().ReadsTrueLabels {
		asks = asks[:0]
		for i := range batch {
			asks = append(asks, &batch[i])
		}
	}
	for _, p := range asks {
		if e.options.AskAtRandom && !e.run.Feed.Traits().ReadsTrueLabels {
			p = &batch[e.random.IntN(len(batch))]
		}
		if class, known := e.labels.Class(p.ID); known && !e.engine.Frozen {
			answers = append(answers, learn.Example{Text: p.Text, Target: p.Target, Class: class})
		}
	}
	e.engine.Teach(answers)
	e.Asked, e.block, e.files = e.Asked+len(answers), e.block[:0], e.files[:0]
	return nil
}

// scoreAll scores rows, beside what the first model makes of them.
func (e *evaluator) scoreAll(ctx context.Context, files []string, rows []record.Record, batch []learn.Prediction) error {
	frozen := slices.Clone(batch)
	if len(batch) > 0 && batch[len(batch)-1].Snapshot != e.frozen.ID {
		e.frozen.Fill(frozen) // It has the help that teachers have given the method.
	}
	for i := range rows {
		if r := &rows[i]; r.Label != "" && batch[i].Class != learn.NoClass {
			if r.Err = e.score(files[i], r, &batch[i], &frozen[i]); r.Err != nil {
				return r.ErrorIn(files[i])
			}
		}
	}
	return ctx.Err()
}

func (e *evaluator) score(file string, r *record.Record, p, frozen *learn.Prediction) error {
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
	name, given := e.names[truth], e.names[p.Class]
	if e.Confusion[name] == nil {
		e.Confusion[name] = map[string]uint64{}
	}
	e.Confusion[name][given]++
	for _, g := range []*Group{group, &e.Overall} {
		g.Rows++
		g.True[name]++
		g.Given[given]++
		g.tallies[0].Add(truth, p.Scores)
		for voter := range e.frozen.Voters {
			g.tallies[1+voter].Add(truth, p.Vote(voter))
		}
		if !e.frozen.NeedsTeacher() {
			g.tallies[len(g.tallies)-1].Add(truth, frozen.Scores)
		}
	}
	return nil
}

// classOf numbers a label that the first rows lack after the model's classes. Its rows count as errors.
func (e *evaluator) classOf(label string) int {
	class, known := e.labels.Class(label)
	if !known {
		if class, known = e.unseen[learn.Fold(label)]; !known {
			class, e.names = len(e.names), append(e.names, label)
			e.unseen[learn.Fold(label)] = class
		}
	}
	return class
}
