package show

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/marks"
)

const (
	toTheMinute = "2006-01-02 15:04"
	noLabel     = "(none)"
)

// excerpt is the start of a text, on one line.
func excerpt(text string, mostCharacters int) string {
	return strings.ReplaceAll(Printable(marks.Excerpt(text, mostCharacters)), `\"`, `"`)
}

func labelList(labels []string) string { return cmp.Or(Printable(strings.Join(labels, ", ")), noLabel) }

// Results prints a page of them.
func Results(out io.Writer, page *wire.Results, zone *time.Location) error {
	table := NewTable(out)
	if len(page.Results) > 0 {
		fmt.Fprintln(table, "TIME\tID\tLABEL\tCONFIDENCE\tTEXT")
	}
	for _, r := range page.Results {
		label := labelList(r.Labels)
		if r.Truth != nil {
			label += " → " + labelList(r.Truth)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t%s\n", r.Time.In(zone).Format(toTheMinute), excerpt(r.ID, 40), label, r.Confidence, excerpt(r.Text, 200))
	}
	fmt.Fprintf(table, "%d of the %d stored results match.\n", page.Total, page.Stored)
	if page.Next != "" {
		fmt.Fprintf(table, "For the next page add --next=%s, and for all of them --json or -o FILE.\n", page.Next)
	}
	printMissing(table, page.Missing)
	return table.Flush()
}

func printMissing(out io.Writer, daemons []string) {
	for _, name := range daemons {
		fmt.Fprintf(out, "This leaves out a daemon that does not answer: %s\n", Printable(name))
	}
}

// Summary prints one.
func Summary(out io.Writer, s *wire.Summary, zone *time.Location) error {
	table := NewTable(out)
	if s.By == "" || s.First.IsZero() {
		fmt.Fprintf(table, "%d records\n", s.Records)
	} else {
		fmt.Fprintf(table, "%d records from %s up to %s (%s)\n", s.Records, s.Start.In(zone).Format(toTheMinute), s.End.In(zone).Format(toTheMinute), zone)
	}
	printMissing(table, s.Missing)
	if s.Records == 0 && !s.First.IsZero() {
		fmt.Fprintf(table, "There are some from %s to %s.\n", s.First.In(zone).Format(toTheMinute), s.Last.In(zone).Format(toTheMinute))
	}
	if s.Records == 0 {
		return table.Flush()
	}
	labels := commonestFirst(s.Labels)
	printShares(table, s, labels)
	mix := mixColumns{labels: labels[:min(len(labels), mostMixColumns)], hasOthers: len(labels) > mostMixColumns, hasNone: s.Unlabelled > 0}
	printPeriods(table, s, mix, zone)
	printGroups(table, s, mix)
	printEvents(table, s, zone)
	for _, label := range labels {
		if len(s.Typical[label]) > 0 {
			fmt.Fprintf(table, "\nTypical of %s:\n", Printable(label))
		}
		for _, r := range s.Typical[label] {
			fmt.Fprintf(table, "  %s\n", excerpt(r.Text, 200))
		}
	}
	return table.Flush()
}

func commonestFirst(counts map[string]uint64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

func shareOf(part, whole uint64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

func printShares(table io.Writer, s *wire.Summary, labels []string) {
	header := "\nLABEL\tRECORDS\tSHARE"
	trueShares := map[string]string{}
	for _, share := range s.Shares {
		trueShares[share.Label] = "\t" + marks.Percent(share.True)
		if s.Labels[share.Label] == 0 { // The feed may have missed it altogether.
			labels = append(slices.Clip(labels), share.Label)
		}
	}
	if s.Shares != nil {
		header += "\tTRUE SHARE"
	}
	fmt.Fprintln(table, header)
	for _, label := range labels {
		fmt.Fprintf(table, "%s\t%d\t%s%s\n", Printable(label), s.Labels[label], shareOf(s.Labels[label], s.Records), trueShares[label])
	}
	if s.Unlabelled > 0 {
		fmt.Fprintf(table, "%s\t%d\t%s\n", noLabel, s.Unlabelled, shareOf(s.Unlabelled, s.Records))
	}
	if s.Shares == nil {
		fmt.Fprintln(table, "These are the model's counts, which can be far off. On a feed, `labeltide label --sample` gives the true shares.")
	}
}

// mostMixColumns is how many labels have a column of their own beside a period or a group.
const mostMixColumns = 5

type mixColumns struct {
	labels             []string
	hasOthers, hasNone bool
}

func (m mixColumns) header(first string) string {
	cells := []string{first, "RECORDS"}
	for _, label := range m.labels {
		cells = append(cells, excerpt(label, 24))
	}
	if m.hasOthers {
		cells = append(cells, "(others)")
	}
	if m.hasNone {
		cells = append(cells, noLabel)
	}
	return strings.Join(cells, "\t")
}

func (m mixColumns) row(first string, counts *wire.Counts) string {
	cells := []string{first, fmt.Sprint(counts.Records)}
	var others uint64
	for _, n := range counts.Labels {
		others += n
	}
	for _, label := range m.labels {
		cells = append(cells, shareOf(counts.Labels[label], counts.Records))
		others -= counts.Labels[label]
	}
	if m.hasOthers {
		cells = append(cells, shareOf(others, counts.Records))
	}
	if m.hasNone {
		cells = append(cells, shareOf(counts.Unlabelled, counts.Records))
	}
	return strings.Join(cells, "\t")
}

func printPeriods(table io.Writer, s *wire.Summary, mix mixColumns, zone *time.Location) {
	if len(s.Periods) < 2 {
		return
	}
	layouts := map[string]string{"day": time.DateOnly, "week": time.DateOnly, "month": "2006-01", "year": "2006"}
	layout := cmp.Or(layouts[s.By], toTheMinute+" MST")
	fmt.Fprintln(table, "\n"+mix.header(strings.ToUpper(s.By)))
	for _, period := range s.Periods {
		if period.Records > 0 {
			fmt.Fprintln(table, mix.row(period.Start.In(zone).Format(layout), &period.Counts))
		}
	}
}

func printGroups(table io.Writer, s *wire.Summary, mix mixColumns) {
	const most = 50
	if s.Split == "" {
		return
	}
	fmt.Fprintln(table, "\n"+mix.header(Printable(s.Split)))
	var stored uint64
	for i, group := range s.Groups {
		stored += group.Records
		if i < most {
			fmt.Fprintln(table, mix.row(cmp.Or(excerpt(group.Value, 40), "(empty)"), &group.Counts))
		}
	}
	if len(s.Groups) > most {
		fmt.Fprintf(table, "--json has the %d smaller groups too.\n", len(s.Groups)-most)
	}
	if stored < s.Records {
		fmt.Fprintf(table, "These are of the %d records whose results are still stored.\n", stored)
	}
}

func printEvents(table io.Writer, s *wire.Summary, zone *time.Location) {
	if len(s.Events) > 0 {
		fmt.Fprintln(table, "\nEvents:")
	}
	for _, event := range s.Events {
		members := gjson.GetManyBytes(event, "time", "event", "message")
		when := ""
		if s.By != "" {
			when = members[0].Time().In(zone).Format(toTheMinute) + "\t"
		}
		fmt.Fprintf(table, "  %s%s\t%s\n", when, members[1].Str, excerpt(members[2].Str, 200))
	}
}
