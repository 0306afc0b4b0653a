package file

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"labeltide/ingest/record"
)

// The formats of a file, beside those that a message has too.
const (
	FormatCSV      = "csv"
	FormatTSV      = "tsv"
	FormatJSONL    = "jsonl"
	FormatFastText = "fasttext"
	FormatParquet  = "parquet"
	FormatWorkbook = "xlsx"
)

// Formats lists what Options.Format may be, beside record.FormatAuto.
var Formats = []string{record.FormatJSON, FormatJSONL, FormatCSV, FormatTSV, FormatFastText, record.FormatText, FormatParquet, FormatWorkbook}

// FormatOfName is empty if a file's name does not tell.
func FormatOfName(name string) string {
	name = strings.ToLower(name)
	name = strings.TrimSuffix(name, ".gz")
	name = strings.TrimSuffix(name, ".zst")
	byExtension := map[string]string{
		".csv": FormatCSV, ".tsv": FormatTSV, ".json": record.FormatJSON, ".jsonl": FormatJSONL, ".ndjson": FormatJSONL,
		".parquet": FormatParquet, ".xlsx": FormatWorkbook,
	}
	return byExtension[filepath.Ext(name)]
}

// markup matches the first line of XML, HTML, RTF or PDF. A text such as "<3 you" or "<user> thanks" is none.
var markup = regexp.MustCompile(`(?i)^\s*(<\?xml|<!doctype|<!--|<html|<rss|<[a-z][^<>]*>(.*</[\w:-]+>)?\s*$|\{\\rtf|%PDF-)`)

// formatOf goes by the options, then by a text file's name, and then by its first lines. It refuses what would be labelled
// line by line, although its lines are no texts.
func (f *reader) formatOf(name, head string) (string, error) {
	if f.options.Format != "" {
		return f.options.Format, nil
	}
	named := FormatOfName(name)
	switch {
	case named == FormatParquet || named == FormatWorkbook:
		return named, nil
	case markup.MatchString(head):
		return "", fmt.Errorf("it is XML, HTML or other markup, which starts with %.40q: save its texts as CSV or JSON Lines%s",
			strings.TrimSpace(head), f.orAsLines())
	case strings.HasPrefix(strings.TrimSpace(head), fastTextPrefix):
		return FormatFastText, nil
	case named != "":
		return named, nil
	case record.LooksLikeJSON(head) || isListOfStrings(head):
		return record.FormatJSON, nil
	}
	return f.tableOrLines(head)
}

// orAsLines ends a refusal. A labelled file has no such way out, since plain lines have no labels.
func (f *reader) orAsLines() string {
	if f.options.FlagPrefix != "" {
		return ""
	}
	return ", or give --format text if each line is a text"
}

// sampleLines is how many lines tell a table from texts that happen to have a comma.
const sampleLines = 4

// tableOrLines reads beyond the first line only if that may be a table's, so that a pipe of texts is not kept waiting.
func (f *reader) tableOrLines(head string) (string, error) {
	h := f.findHeader(head)
	hasTextColumn := len(h.names) > 1
	if hasTextColumn && looksLikeNames(h.names, head) || f.numbersColumns() {
		return FormatCSV, nil
	}
	names := cellsOfWidest(head)
	mayBeTable := hasTextColumn || strings.Contains(strings.TrimSpace(head), "\t") || len(names) > 1 && looksLikeNames(names, head)
	if !mayBeTable {
		if len(h.names) == 1 && f.isRequired(h.names[0]) {
			return FormatCSV, nil
		}
		return f.linesOrTitledTable()
	}
	sample, err := f.text.peekLines(sampleLines)
	if err != nil {
		return "", err
	}
	separator, rows := evenSeparator(sample)
	switch {
	case rows < 2:
		return f.linesOrTitledTable()
	case hasTextColumn:
		return FormatCSV, nil
	}
	names, _ = newCSVReader(head, separator).Read() // It has just been read as a part of the sample.
	return "", fmt.Errorf("it looks like a table, but %w%s", f.noTextColumn(names), f.orAsLines())
}

// linesOrTitledTable looks further down for a header only if a flag has named a column. Lines may have fastText's labels.
func (f *reader) linesOrTitledTable() (string, error) {
	if len(f.options.Required) == 0 {
		return record.FormatAuto, nil
	}
	return FormatCSV, nil
}

var columnName = regexp.MustCompile(`^[\pL_#][\pL\pN_.:/()-]*( [\pL\pN_.:/()-]+){0,2}$`)

// looksLikeNames tells a header from a sentence, which has a space after each comma.
func looksLikeNames(cells []string, line string) bool {
	isOtherwise := func(cell string) bool { return cell != "" && !columnName.MatchString(cell) }
	if strings.Contains(line, ", ") || strings.Contains(line, "; ") {
		return false
	}
	return !slices.ContainsFunc(cells, isOtherwise)
}

// cellsOfWidest splits a line by the separator that gives the most cells.
func cellsOfWidest(line string) (widest []string) {
	for _, separator := range separators {
		cells, _ := newCSVReader(line, separator).Read() // A cell in quotes may go on in the next line.
		if len(cells) > len(widest) {
			widest = cells
		}
	}
	return widest
}

// evenSeparator returns the first separator that gives each line as many cells, and more than one. It also returns the number of
// those rows, which is 0 if there is no such separator.
func evenSeparator(lines string) (separator rune, rows int) {
	for _, separator := range "\t;|," { // Texts are likelier to have the later ones.
		reader := newCSVReader(lines, separator)
		reader.LazyQuotes = true
		reader.FieldsPerRecord = 0 // as many as the first row has
		all, err := reader.ReadAll()
		if err == nil && len(all) > 0 && len(all[0]) > 1 {
			return separator, len(all)
		}
	}
	return 0, 0
}
