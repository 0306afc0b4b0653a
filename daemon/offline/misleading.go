package offline

import (
	"errors"
	"fmt"
	"strings"

	"labeltide/ingest/record"
	"labeltide/learn"
)

// Files whose scores would mislead, and what is said about them.

const howToShuffle = "give --shuffle, or cross-validate with --folds 5"

// A labelOrder follows how often the label changes from one row to the next.
type labelOrder struct {
	rows, runs int
	last       string
	labels     map[string]bool
}

func (o *labelOrder) add(records []record.Record) {
	for i := range records {
		label := records[i].Label
		if label == "" {
			continue
		}
		o.rows++
		if strings.EqualFold(label, o.last) {
			continue
		}
		o.runs++
		o.last = label
		if o.labels == nil {
			o.labels = map[string]bool{}
		}
		if len(o.labels) < learn.MaxLabels {
			o.labels[strings.ToLower(label)] = true
		}
	}
}

// isSorted reports whether each label's rows stand together, with too many rows for chance.
func (o *labelOrder) isSorted() bool {
	const leastRowsEach = 5
	return o.runs > 1 && o.runs == len(o.labels) && o.rows >= leastRowsEach*o.runs
}

// checkFirstRows refuses first rows that have one label, if nothing else brings a second.
func (r *FileRun) checkFirstRows(rows []record.Record) error {
	if len(rows) == 0 || len(r.Feed.Labelled) > 0 || len(r.Feed.NamedLabels()) > 0 {
		return nil
	}
	for _, row := range rows {
		if row.Label == "" || learn.Fold(row.Label) != learn.Fold(rows[0].Label) {
			return nil
		}
	}
	return fmt.Errorf("the first %d rows lack every label but %.60q: raise --first, or if the file is sorted by label, %s",
		len(rows), rows[0].Label, howToShuffle)
}

// checkTargets refuses rows whose target is the label by another name, such as its number. The model reads the target.
func checkTargets(rows []record.Record) error {
	const leastRowsEach = 5
	labelOf := map[string]string{}
	targetOf := map[string]string{}
	for _, row := range rows {
		if labelOf[row.Target] == "" && targetOf[row.Label] == "" {
			labelOf[row.Target] = row.Label
			targetOf[row.Label] = row.Target
		}
		if row.Target == "" || labelOf[row.Target] != row.Label {
			return nil
		}
	}
	if len(labelOf) < 2 || len(rows) < leastRowsEach*len(labelOf) {
		return nil
	}
	return errors.New(`each label has a target of its own, so the model would read the answer there: leave that column out with --target-field ""`)
}

// checkUnseen returns an error if no scored row has one of the model's labels, and a warning if some have not.
func (s *scorer) checkUnseen() (warning string, err error) {
	unseen := s.classNames[len(s.result.Labels):]
	if len(unseen) == 0 {
		return "", nil
	}
	var rows uint64
	for _, label := range unseen {
		rows += s.result.Overall.True[label]
	}
	advice := "name the same labels in both files"
	switch {
	case s.result.Labelled == 0:
		advice = "let the first rows teach it with --first N, or give examples with --labelled"
	case len(s.feed.Labelled) == 0:
		advice = "the first rows lack them, so raise --first, or " + howToShuffle
	}
	const mostShown = 10
	finding := fmt.Sprintf("have the labels %.40q, which are not among the model's %.40q",
		unseen[:min(mostShown, len(unseen))], s.result.Labels[:min(mostShown, len(s.result.Labels))])
	if s.result.MultiLabel {
		return fmt.Sprintf("%d labels count as missed, since rows %s: %s", rows, finding, advice), nil
	}
	if rows == uint64(s.result.Overall.Rows) {
		return "", fmt.Errorf("all scored rows %s: %s", finding, advice)
	}
	return fmt.Sprintf("%d of %d scored rows count as wrong, since they %s: %s", rows, s.result.Overall.Rows, finding, advice), nil
}
