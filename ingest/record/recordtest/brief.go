// Package recordtest describes records for tests.
package recordtest

import (
	"fmt"
	"strings"

	"labeltide/ingest/record"
)

// Brief writes each record as id|text|label, or !line for one that could not be read.
func Brief(records []record.Record) string {
	var parts []string
	for _, r := range records {
		if r.Err != nil {
			parts = append(parts, fmt.Sprint("!", r.Line))
		} else {
			parts = append(parts, strings.TrimSuffix(r.ID+"|"+r.Text+"|"+r.Label, "|"))
		}
	}
	return strings.Join(parts, " ; ")
}
