package offline

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// evaluateInOrders runs the files as they are, or shuffled, or once for each fold.
func (r *FileRun) evaluateInOrders(ctx context.Context, files []File, options EvalOptions) ([]*Evaluation, error) {
	if !options.Shuffle && options.Folds == 0 {
		evaluation, err := r.Evaluate(ctx, files, options)
		return []*Evaluation{evaluation}, err
	}
	rows, err := readShuffled(ctx, files, r.Feed.Seed)
	if err != nil {
		return nil, err
	}
	if options.Folds == 0 {
		evaluation, err := r.Evaluate(ctx, asFiles(rows), options)
		return []*Evaluation{evaluation}, err
	}
	return r.crossValidate(ctx, withLabels(rows), options)
}

func readShuffled(ctx context.Context, files []File, seed uint64) (rows []record.Record, err error) {
	for _, source := range files {
		records, err := source.readAll(ctx)
		if err != nil {
			return nil, err
		}
		if err := recipe.CheckRecords(source.Name, records); err != nil {
			return nil, err
		}
		rows = append(rows, records...)
	}
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows, nil
}

// asFiles makes a file of each run of rows that came from the same one, so that groups and errors still name it.
func asFiles(rows []record.Record) (files []File) {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].File == rows[0].File {
			n++
		}
		files = append(files, InMemory(rows[0].File, rows[:n]))
		rows = rows[n:]
	}
	return files
}

// crossValidate scores each fold with a model that has the labels of all the others.
func (r *FileRun) crossValidate(ctx context.Context, rows []record.Record, options EvalOptions) (all []*Evaluation, err error) {
	if options.Folds < 2 || options.Folds > len(rows) {
		return nil, fmt.Errorf("--folds %d: give a number from 2 to that of the labelled rows, which is %d", options.Folds, len(rows))
	}
	foldOf := dealFolds(rows, options.Folds)
	for fold := range options.Folds {
		var taught, scored []record.Record
		for i, row := range rows {
			if foldOf[i] == fold {
				scored = append(scored, row)
			} else {
				taught = append(taught, row)
			}
		}
		if scored == nil {
			return nil, fmt.Errorf("--folds %d: there are fewer different texts than that", options.Folds)
		}
		options.First = strconv.Itoa(len(taught))
		evaluation, err := r.Evaluate(ctx, asFiles(append(taught, scored...)), options)
		if err != nil {
			return nil, err
		}
		all = append(all, evaluation)
	}
	return all, nil
}

// dealFolds returns each row's fold. The folds get even shares of each label, and copies of a text stay together, since a model
// that was taught one would know the others.
func dealFolds(rows []record.Record, folds int) []int {
	order := make([]int, len(rows))
	labels := make([]string, len(rows))
	for i := range rows {
		order[i] = i
		labels[i] = learn.Fold(rows[i].Label)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(labels[a], labels[b]) })
	foldOf := make([]int, len(rows))
	foldOfText := map[string]int{}
	for _, i := range order {
		text := learn.Fold(rows[i].Text)
		if _, isDealt := foldOfText[text]; !isDealt {
			foldOfText[text] = len(foldOfText) % folds
		}
		foldOf[i] = foldOfText[text]
	}
	return foldOf
}
