package show

import (
	"fmt"
	"io"
	"strings"

	"labeltide/daemon/api/wire"
)

// Subjects prints each with its examples, and says what can be done with them.
func Subjects(out io.Writer, subjects []wire.Subject) error {
	if len(subjects) == 0 {
		_, err := fmt.Fprintln(out, "no new subject waits")
		return err
	}
	for _, s := range subjects {
		fmt.Fprintf(out, "subject %d, in %d of %d texts: %s\n", s.ID, s.Texts, s.Among, Printable(strings.Join(s.Words, ", ")))
		for _, e := range s.Examples {
			fmt.Fprintf(out, "%4d  %.200s\n", e.Number, Printable(e.Text))
		}
		fmt.Fprintln(out)
	}
	_, err := fmt.Fprintf(out, "to make one a label: labeltide subjects name %d LABEL --all, or with --except 2,5\n", subjects[len(subjects)-1].ID)
	return err
}

// printFeedShape says how many labels a text gets, and what the feed has noticed.
func printFeedShape(table io.Writer, f *wire.FeedStatus) {
	if f.MultiLabel {
		fmt.Fprintln(table, "  a text has\tany number of labels")
	} else if f.AllowNone {
		fmt.Fprintln(table, "  a text has\tone label or none")
	}
	if p := f.Precision; p != nil {
		fmt.Fprintf(table, "  precision\t%.4g%%, which %.0f%% of recent answers meet, going by %d true labels\n",
			100*p.Target, 100*p.Answered, p.TrueLabels)
	}
	if f.Subjects > 0 {
		fmt.Fprintf(table, "  new subjects\t%d: see `labeltide subjects`\n", f.Subjects)
	}
}
