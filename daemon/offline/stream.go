package offline

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"

	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/watch"
)

// Rows go to the engine in blocks of a fixed size, so that the labels that it asks for reach it at the same places
// however the file is read.
const blockRows = 100

// The streamProtocol treats files as a daemon treats a feed: it predicts each row, and then learns from it.
type streamProtocol struct {
	run     *FileRun
	options EvalOptions
	random  *rand.Rand
	watcher watch.Watcher
	order   labelOrder

	firstLeft int             // rows still to come that keep their labels
	teaching  []record.Record // those of them that have one

	// These three are nil until the first rows are read.
	engine *learn.Engine
	plan   *recipe.Recipe
	scorer *scorer

	rows   int                      // that were predicted
	hidden map[string]record.Record // those that the watcher may ask for, by their number

	block      []record.Record // rows that wait for their block to fill
	blockFiles []string        // where each of them is from
}

func (s *streamProtocol) evaluate(ctx context.Context, files []File) (*Evaluation, error) {
	var err error
	s.firstLeft, err = countFirst(ctx, files, s.options.First)
	if err != nil {
		return nil, err
	}
	for _, source := range files {
		err := source.Read(ctx, func(records []record.Record) error { return s.add(ctx, source.Name, records) })
		if err != nil {
			return nil, err
		}
	}
	if s.scorer == nil {
		return nil, nothingToScore(s.run.Feed)
	}
	if err := s.finishBlock(ctx); err != nil {
		return nil, err
	}
	if s.order.isSorted() {
		s.scorer.result.Warnings = append(s.scorer.result.Warnings, "the rows are sorted by label, which no real feed is: "+howToShuffle)
	}
	return s.scorer.finish()
}

// countFirst returns how many rows keep their labels. For a percentage it has to read the files through.
func countFirst(ctx context.Context, files []File, option string) (int, error) {
	first, err := parseFirst(option)
	if err != nil || first.percent == 0 {
		return first.rows, err
	}
	total := 0
	for _, source := range files {
		if source.Name == StandardInput {
			return 0, errors.New("standard input cannot be counted first: give --first a number of rows")
		}
		err := source.Read(ctx, func(records []record.Record) error {
			total += len(records)
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return first.of(total), nil
}

// add takes the next records of a file.
func (s *streamProtocol) add(ctx context.Context, file string, records []record.Record) error {
	if err := recipe.CheckRecords(file, records); err != nil {
		return err
	}
	s.order.add(records)
	records = s.takeFirst(records)
	if len(records) > 0 && s.engine == nil {
		if err := s.start(ctx); err != nil {
			return err
		}
	}
	isOneBlock := s.run.Feed.Traits().WholeFile
	for _, r := range records {
		s.block = append(s.block, r)
		s.blockFiles = append(s.blockFiles, file)
		if isOneBlock || len(s.block) < blockRows {
			continue
		}
		if err := s.finishBlock(ctx); err != nil {
			return err
		}
	}
	return nil
}

// takeFirst sets aside the records that keep their labels, and returns the others.
func (s *streamProtocol) takeFirst(records []record.Record) []record.Record {
	n := min(s.firstLeft, len(records))
	s.firstLeft -= n
	s.teaching = append(s.teaching, withLabels(records[:n])...)
	return records[n:]
}

func withLabels(records []record.Record) (labelled []record.Record) {
	for _, r := range records {
		if r.HasLabels() {
			labelled = append(labelled, r)
		}
	}
	return labelled
}

func (s *streamProtocol) start(ctx context.Context) error {
	begun, err := s.run.start(ctx, s.teaching)
	if err != nil {
		return err
	}
	plan := begun.plan
	engine := begun.engine
	s.engine = engine
	s.plan = plan
	s.scorer = newScorer(s.run.Feed, plan, engine.Snapshot(), grouping(s.options.By))
	return nil
}

// finishBlock predicts and scores the rows that wait, and then gives the engine the labels that it has asked for.
func (s *streamProtocol) finishBlock(ctx context.Context) error {
	if len(s.block) == 0 {
		return nil
	}
	batch, err := s.run.label(ctx, s.engine, s.block, nil)
	if err != nil {
		return err
	}
	if err := s.scorer.add(ctx, s.blockFiles, s.block, batch); err != nil {
		return err
	}

	// The watcher asks by handing back a prediction, perhaps of an earlier block. So its id leads to the hidden label.
	hidden := map[string]record.Record{}
	if waiting := s.watcher.Asker.Best; waiting != nil {
		hidden[waiting.ID] = s.hidden[waiting.ID]
	}
	for i := range batch {
		s.rows++
		batch[i].ID = strconv.Itoa(s.rows)
		hidden[batch[i].ID] = s.block[i]
	}
	s.hidden = hidden
	events, asks := s.watcher.Observe(batch, s.scorer.result.Labels)
	s.scorer.addEvents(s.engine.Events())
	s.scorer.addEvents(events)
	s.reveal(s.chooseRevealed(batch, asks))

	s.block = s.block[:0]
	s.blockFiles = s.blockFiles[:0]
	return nil
}

// chooseRevealed returns the rows whose labels the engine gets: those that it asked for, as many at random, or all.
func (s *streamProtocol) chooseRevealed(batch []learn.Prediction, asks []*learn.Prediction) (chosen []*learn.Prediction) {
	switch {
	case s.run.Feed.Traits().ReadsTrueLabels:
		for i := range batch {
			chosen = append(chosen, &batch[i])
		}
	case s.options.AskAtRandom:
		for range asks {
			chosen = append(chosen, &batch[s.random.IntN(len(batch))])
		}
	default:
		chosen = asks
	}
	return chosen
}

// reveal teaches the engine the hidden labels of some rows, as far as it knows those labels.
func (s *streamProtocol) reveal(rows []*learn.Prediction) {
	var examples []learn.Example
	for _, p := range rows {
		row := s.hidden[p.ID]
		if example, isUsable := s.plan.Example(recipe.LabelOf(&row), &recipe.Edits{}); isUsable && !s.engine.Frozen {
			examples = append(examples, example)
		}
	}
	s.engine.Teach(examples)
	s.scorer.result.Asked += len(examples)
}
