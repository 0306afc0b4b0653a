package show

import (
	"fmt"
	"io"
	"math"

	"labeltide/daemon/offline"
	"labeltide/learn/score"
)

// Evaluation prints one run's scores.
func Evaluation(out io.Writer, e *offline.Evaluation) error {
	fmt.Fprintf(out, "%s: %d labels, %d labelled rows, %d asked for, %d scored, F-avg %.1f\n\n",
		e.Method, len(e.Labels), e.Labelled, e.Asked, e.Overall.Rows, e.FAvg*100)
	table := NewTable(out)
	printGroupScores(table, e)
	printReach(table, e)
	printMarks(table, e.Marks)
	printDoubts(table, e.Doubts)
	printMMD(table, e)
	printRowEvents(table, e.Events)
	return table.Flush()
}

// printGroupScores has a line for each group and model.
func printGroupScores(table io.Writer, e *offline.Evaluation) {
	abstains := e.Overall.Scores[e.Method].Answered < 1
	first, last := "ACCURACY", "THEIR ACCURACY"
	if e.MultiLabel {
		first, last = "MICRO-F1\tALL RIGHT", "PRECISION"
	}
	fmt.Fprintf(table, "GROUP\tROWS\tMODEL\t%s\tMACRO-F1\tAUC\tCALIBRATION ERROR", first)
	if abstains {
		fmt.Fprint(table, "\tANSWERED\t", last)
	}
	fmt.Fprintln(table)
	groups := []*offline.Group{&e.Overall}
	if len(e.Groups) > 1 {
		groups = append(groups, e.Groups...)
	}
	for _, group := range groups {
		groupCells := fmt.Sprintf("%s\t%d", Printable(group.Name), group.Rows)
		for _, model := range e.Models {
			cells := scoreCells(group.Scores[model], abstains)
			if e.MultiLabel {
				cells = fmt.Sprintf("%.1f\t%s", 100*group.Scores[model].MicroF1, cells)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", groupCells, model, cells)
			groupCells = "\t" // Only a group's first line names it.
		}
	}
}

func scoreCells(s score.Summary, withAnswered bool) string {
	auc := "-"
	if s.AUC != nil {
		auc = fmt.Sprintf("%.1f", *s.AUC*100)
	}
	line := fmt.Sprintf("%.1f\t%.1f\t%s\t%.1f", s.Accuracy*100, s.MacroF1*100, auc, s.CalibrationError*100)
	if withAnswered {
		line += fmt.Sprintf("\t%.1f\t%.1f", s.Answered*100, s.AnsweredAccuracy*100)
	}
	return line
}

// printReach says how much could have been answered at each precision.
func printReach(table io.Writer, e *offline.Evaluation) {
	precisions, answered := "\nAT A PRECISION OF", "answered"
	if e.MultiLabel {
		answered = "labels found"
	}
	for _, reach := range e.Reach {
		precisions += fmt.Sprintf("\t%.0f", 100*reach.Precision)
		answered += fmt.Sprintf("\t%.1f", 100*reach.Answered)
	}
	fmt.Fprintf(table, "%s\n%s\n", precisions, answered)
}

func printMMD(table io.Writer, e *offline.Evaluation) {
	if e.MMD == nil {
		return
	}
	fmt.Fprint(table, "\nMMD × 1000")
	for i := range e.MMD {
		fmt.Fprintf(table, "\t%d", i+1)
	}
	for i, row := range e.MMD {
		fmt.Fprintf(table, "\n%d %s", i+1, Printable(e.Groups[i].Name))
		for _, mmd := range row {
			fmt.Fprintf(table, "\t%.1f", mmd*1000)
		}
	}
	fmt.Fprintln(table)
}

func printRowEvents(table io.Writer, events []offline.RowEvent) {
	const mostShown = 20
	if len(events) == 0 {
		return
	}
	fmt.Fprintln(table, "\nROW\tEVENT")
	for _, event := range events[:min(mostShown, len(events))] {
		fmt.Fprintf(table, "%d\t%s", event.Row, Printable(event.Message))
		if event.Kind == "drift" {
			words := fmt.Sprint("; rose: ", event.Details["rose"], ", fell: ", event.Details["fell"])
			fmt.Fprint(table, Printable(words))
		}
		fmt.Fprintln(table)
	}
	if len(events) > mostShown {
		fmt.Fprintf(table, "\tand %d more, which --json lists\n", len(events)-mostShown)
	}
}

// A comparedScore is a line of a comparison.
type comparedScore struct {
	name       string
	withSpread bool
	of         func(*offline.Evaluation) float64
}

// Comparison has a column for each method, with means over its seeds.
func Comparison(out io.Writer, all []offline.Comparison) error {
	table := NewTable(out)
	for _, c := range all {
		fmt.Fprintf(table, "\t%s", c.Method)
	}
	fmt.Fprintln(table)
	for _, line := range comparedScores(all[0].Runs[0]) {
		fmt.Fprint(table, line.name)
		for _, c := range all {
			fmt.Fprintf(table, "\t%s", line.cell(c.Runs))
		}
		fmt.Fprintln(table)
	}
	if len(all) == 1 {
		printMarks(table, all[0].Marks)
		printDoubts(table, all[0].Doubts)
	}
	return table.Flush()
}

func comparedScores(first *offline.Evaluation) []comparedScore {
	lines := []comparedScore{
		{name: "F-avg", withSpread: true, of: func(e *offline.Evaluation) float64 { return e.FAvg }},
		{name: "macro-F1", withSpread: true, of: func(e *offline.Evaluation) float64 { return e.Overall.Scores[e.Method].MacroF1 }},
		{name: "accuracy", withSpread: true, of: func(e *offline.Evaluation) float64 { return e.Overall.Scores[e.Method].Accuracy }},
	}
	if first.MultiLabel {
		microF1 := func(e *offline.Evaluation) float64 { return e.Overall.Scores[e.Method].MicroF1 }
		lines = append(lines, comparedScore{name: "micro-F1", withSpread: true, of: microF1})
	}
	for _, group := range first.Groups {
		macroF1 := func(e *offline.Evaluation) float64 {
			same := e.Group(group.Name)
			if same == nil {
				return math.NaN()
			}
			return same.Scores[e.Method].MacroF1
		}
		lines = append(lines, comparedScore{name: "macro-F1 in " + Printable(group.Name), of: macroF1})
	}
	return lines
}

// cell returns the score's mean over some runs as a percentage, and perhaps its sample standard deviation.
func (s comparedScore) cell(runs []*offline.Evaluation) string {
	var sum, squares float64
	for _, run := range runs {
		value := s.of(run)
		sum += value
		squares += value * value
	}
	n := float64(len(runs))
	mean := fmt.Sprintf("%.1f", 100*sum/n)
	if !s.withSpread || n == 1 {
		return mean
	}
	variance := max(0, squares-sum*sum/n) / (n - 1)
	return fmt.Sprintf("%s ± %.1f", mean, 100*math.Sqrt(variance))
}
