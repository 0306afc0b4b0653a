package show

import (
	"fmt"
	"io"
	"time"

	"labeltide/daemon/api/wire"
)

// Checkpoints prints a feed's, newest first.
func Checkpoints(out io.Writer, checkpoints []wire.Checkpoint) error {
	table := NewTable(out)
	fmt.Fprintln(table, "CHECKPOINT\tTIME\tREASON\tSNAPSHOT\tRECORDS\tTRUE LABELS\tMETHOD\tLABELS\t")
	for _, c := range checkpoints {
		note := ""
		if c.Serves {
			note = "serves"
		} else if c.Undone {
			note = "rolled back from"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%d\t%d\t%s\t%d\t%s\n",
			c.ID, c.Time.Local().Format(time.DateTime), c.Reason, c.Snapshot, c.Records, c.TrueLabels, c.Method, len(c.Labels), note)
	}
	return table.Flush()
}
