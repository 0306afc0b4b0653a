package recipe

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/state"
)

// ReadLabelled returns the rows of a feed's labelled files that have a text and a label. The file /dev/null says that there are none.
func ReadLabelled(ctx context.Context, feed *config.Feed, log *slog.Logger) ([]record.Record, error) {
	return readLabelledFiles(ctx, feed, feed.Labelled, log)
}

// ReadHeldOut does the same for its held-out files, which have the shape of the labelled ones.
func ReadHeldOut(ctx context.Context, feed *config.Feed, log *slog.Logger) ([]record.Record, error) {
	return readLabelledFiles(ctx, feed, feed.HeldOut, log)
}

func readLabelledFiles(ctx context.Context, feed *config.Feed, paths []string, log *slog.Logger) ([]record.Record, error) {
	options := feed.LabelledOptions()
	options.Note = func(message string) { log.Warn(message) }
	var all []record.Record
	for _, path := range paths {
		if path == os.DevNull {
			continue
		}
		rows, err := readLabelledFile(ctx, path, options)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	Respell(all)
	return all, CheckUnjoined(all, feed.NamedLabels())
}

func readLabelledFile(ctx context.Context, path string, options file.Options) (rows []record.Record, err error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	err = file.Read(ctx, path, opened, options, func(records []record.Record) error {
		if err := CheckRecords(path, records); err != nil {
			return err
		}
		for _, r := range records {
			if r.HasLabels() && strings.TrimSpace(r.Text) != "" {
				rows = append(rows, r)
			}
		}
		return nil
	})
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("%s: no row has both a text and a label", path)
	}
	return rows, err
}

// CheckRecords notes their file in some records. It returns an error for the first that could not be read, or whose label cannot be one.
func CheckRecords(path string, records []record.Record) error {
	for i := range records {
		r := &records[i]
		r.File = path
		eachLabelOf(r, func(label *string) {
			if r.Err == nil {
				r.Err = CheckName(*label)
			}
		})
		if r.Err != nil {
			return r.ErrorIn(path)
		}
	}
	return nil
}

func eachLabelOf(r *record.Record, use func(label *string)) {
	if r.Label != "" {
		use(&r.Label)
	}
	for i := range r.Labels {
		use(&r.Labels[i])
	}
	for i := range r.NotLabels {
		use(&r.NotLabels[i])
	}
}

// Respell gives each label its commonest spelling among some records, or of those that are as common, the first.
func Respell(records []record.Record) {
	counts := map[string]int{}
	var spellings []string
	for i := range records {
		eachLabelOf(&records[i], func(label *string) {
			if counts[*label] == 0 {
				spellings = append(spellings, *label)
			}
			counts[*label]++
		})
	}
	slices.SortStableFunc(spellings, func(a, b string) int { return counts[b] - counts[a] })
	byFold := map[string]string{}
	commonest := map[string]string{}
	for _, spelling := range spellings {
		folded := learn.Fold(spelling)
		if byFold[folded] == "" {
			byFold[folded] = spelling
		}
		commonest[spelling] = byFold[folded]
	}
	for i := range records {
		eachLabelOf(&records[i], func(label *string) { *label = commonest[*label] })
	}
}

// CheckUnjoined refuses a label that is made of others, such as billing#bug, unless it is among those that are named.
func CheckUnjoined(records []record.Record, named []string) error {
	isKnown := map[string]bool{}
	var firsts []record.Record // one for each label
	for i := range records {
		eachLabelOf(&records[i], func(label *string) {
			if !isKnown[*label] {
				firsts = append(firsts, record.Record{Label: *label, File: records[i].File, Line: records[i].Line})
			}
			isKnown[*label] = true
		})
	}
	for _, name := range named {
		isKnown[name] = true
	}
	for _, r := range firsts {
		separator, isJoined := joinedBy(r.Label, isKnown)
		if isJoined && !slices.ContainsFunc(named, SameLabel(r.Label)) {
			r.Err = fmt.Errorf("%.60q seems to hold several labels: give --multi-label --label-separator '%s', or if it is one label, name it with --labels or --new",
				r.Label, separator)
			return r.ErrorIn(r.File)
		}
	}
	return nil
}

// joinedBy goes by whether a label's parts are labels too. One such part is enough beside a sign that few names have in them.
func joinedBy(label string, isKnown map[string]bool) (separator string, isJoined bool) {
	for _, separator := range []string{"#", "|", ";", ","} {
		parts := strings.Split(label, separator)
		if len(parts) < 2 || slices.Contains(parts, "") { // as in C#
			continue
		}
		known := 0
		for _, part := range parts {
			if isKnown[strings.TrimSpace(part)] {
				known++
			}
		}
		if known == len(parts) || known > 0 && separator != "," {
			return separator, true
		}
	}
	return "", false
}

// RowsOf returns the rows of a labelled file's stored copy, less those whose label the config has ruled out.
func RowsOf(feed *config.Feed, kept []state.Label) (rows []record.Record) {
	configured, _ := learn.NewLabelSet(feed.Labels) // It is nil if the config names none.
	ifConfigured := func(name string) string {
		if configured != nil {
			if _, known := configured.Class(name); !known {
				return ""
			}
		}
		return name
	}
	for i, label := range kept {
		if label, isKept := label.Renamed(ifConfigured); isKept {
			row := RecordOf(label)
			row.Line = i + 1
			rows = append(rows, row)
		}
	}
	return rows
}
