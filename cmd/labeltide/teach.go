package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/offline"
	"labeltide/daemon/pace"
	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
)

func teachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "teach FILE|-",
		Short: "Give a running daemon true labels, by text or by id",
		Long:  "Give a running daemon true labels, by text or by id. It waits until they are stored, and fails if any is refused.",
	}
	newLabels := cmd.Flags().StringArray("new", nil, "a `label` that is meant as a new one, although it looks like a slip; may be repeated")
	return publishCommand(cmd, true, func(t target, source offline.File) error {
		lesson := &lesson{target: t, newLabels: *newLabels}
		err := lesson.teachFile(source)
		refused := len(lesson.receipt.Refused)
		all := lesson.receipt.Stored + refused
		if err == nil && all == 0 {
			return fmt.Errorf("%s has no labels: if their field or column has another name, give it with --label-field", source.Name)
		}
		lesson.report(t.ErrOrStderr())
		if refused > 0 {
			err = errors.Join(fmt.Errorf("%d of %d labels were refused", refused, all), err)
		}
		return err
	})
}

// A lesson is one run of teach.
type lesson struct {
	target
	newLabels []string

	receipt    wire.Receipt
	unlabelled []int // lines
}

// teachFile reads a file whole, to know which spelling of a new label is the commonest. A pipe is taught as it arrives.
func (l *lesson) teachFile(source offline.File) error {
	if source.Name == offline.StandardInput {
		return source.Read(l.Context(), l.teach)
	}
	var all []record.Record
	readErr := source.Read(l.Context(), func(records []record.Record) error {
		all = append(all, records...)
		return nil
	})
	for i := range all {
		all[i].File = source.Name
	}
	recipe.Respell(all)
	if err := recipe.CheckUnjoined(all, slices.Concat(l.feed.Labels, l.newLabels)); err != nil {
		return err
	}
	return errors.Join(l.teach(all), readErr)
}

func (l *lesson) teach(records []record.Record) error {
	records, wrong := upToError(records)
	records = l.withoutSlips(l.withLabels(records))
	defer l.explainWaiting()()
	receipt, err := l.client.Teach(l.Context(), l.feed.Name, records)
	l.receipt.Stored += receipt.Stored
	l.receipt.Corrected += receipt.Corrected
	l.receipt.Refused = append(l.receipt.Refused, receipt.Refused...)
	l.receipt.Added = append(l.receipt.Added, receipt.Added...)
	return errors.Join(err, wrong)
}

// withLabels leaves out the rows that a person has not got to yet, and marks the labels that are declared new.
func (l *lesson) withLabels(records []record.Record) (labelled []record.Record) {
	for _, r := range records {
		if !r.HasLabels() {
			l.unlabelled = append(l.unlabelled, r.Line)
			continue
		}
		for _, label := range r.AllLabels() {
			r.IsNew = r.IsNew || slices.ContainsFunc(l.newLabels, recipe.SameLabel(label))
		}
		labelled = append(labelled, r)
	}
	return labelled
}

// withoutSlips refuses the rarer spellings of new labels here, since the daemon sees only one message at a time.
func (l *lesson) withoutSlips(records []record.Record) (meant []record.Record) {
	known := slices.Concat(l.feed.Labels, l.receipt.Added)
	spellings := recipe.RankSpellings(records, known)
	for _, r := range records {
		var objection error
		for _, label := range r.AllLabels() {
			if len(spellings) > 0 && !r.IsNew && !slices.ContainsFunc(known, recipe.SameLabel(label)) {
				objection = cmp.Or(objection, spellings.Objection(label))
			}
		}
		if objection == nil {
			meant = append(meant, r)
		} else {
			l.receipt.Refused = append(l.receipt.Refused, wire.Refused{Line: r.Line, Cause: objection.Error()})
		}
	}
	return meant
}

// explainWaiting says what the labels wait for if they take long. It returns a function to call when they are done.
func (l *lesson) explainWaiting() (done func()) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithCancel(l.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for pace.Sleep(ctx, patience) {
			feed, err := l.client.Feed(ctx, l.feed.Name)
			if cause := whyLabelsWait(&feed); err == nil && cause != "" {
				fmt.Fprintln(l.ErrOrStderr(), "waiting:", cause)
				return
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func whyLabelsWait(feed *wire.FeedStatus) string {
	if len(feed.Problems) > 0 {
		return strings.Join(feed.Problems, "; ")
	}
	if feed.Backlog != nil && *feed.Backlog > 0 {
		return fmt.Sprintf("labels are stored after the input that came before them, and %d messages wait for a result", *feed.Backlog)
	}
	return ""
}

// report gives each cause of a refusal once, with the first lines that it is for.
func (l *lesson) report(out io.Writer) {
	const mostCauses = 10
	fmt.Fprintf(out, "stored %s in feed %s\n", english.Plural(l.receipt.Stored, "label", ""), l.feed.Name)
	if l.receipt.Corrected > 0 {
		fmt.Fprintf(out, "%d of them replaced an earlier label of their text\n", l.receipt.Corrected)
	}
	for _, label := range l.receipt.Added {
		fmt.Fprintf(out, "added the new label %q: if that is a slip, use `labeltide labels merge` or `labeltide labels delete`\n", label)
	}
	if l.unlabelled != nil {
		fmt.Fprintf(out, "skipped %s with no label, on line %s\n", english.Plural(len(l.unlabelled), "row", ""), firstLines(l.unlabelled))
	}
	var causes []string
	lines := map[string][]int{}
	for _, refused := range l.receipt.Refused {
		if lines[refused.Cause] == nil {
			causes = append(causes, refused.Cause)
		}
		lines[refused.Cause] = append(lines[refused.Cause], refused.Line)
	}
	for _, cause := range causes[:min(mostCauses, len(causes))] {
		fmt.Fprintf(out, "refused on line %s: %s\n", firstLines(lines[cause]), cause)
	}
	if len(causes) > mostCauses {
		fmt.Fprintf(out, "there are %d more causes\n", len(causes)-mostCauses)
	}
}

func firstLines(lines []int) string {
	const most = 5
	var numbers []string
	for _, line := range lines[:min(most, len(lines))] {
		numbers = append(numbers, strconv.Itoa(line))
	}
	list := strings.Join(numbers, ", ")
	if len(lines) > most {
		list += fmt.Sprintf(" and %d more", len(lines)-most)
	}
	return list
}
