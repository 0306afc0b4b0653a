// Package workload makes the benchmarks' inputs: streams of other shapes, scripts and sizes than the public ones.
package workload

import (
	"cmp"
	"fmt"
	"html"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"labeltide/ingest/record"
	"labeltide/learn/learntest"
)

// Endless returns the nth text of a stream that never repeats itself, since a feed does not learn from repeats.
// After the first lap through the rows, it joins the start of one to the end of another.
func Endless(rows []record.Record, n int) string {
	const stride = 106 // even, so that the adverts of WithSpam meet each other
	lap := n / len(rows)
	first := rows[n%len(rows)].Text
	second := rows[(n+lap*stride)%len(rows)].Text
	return fmt.Sprint(first[:middle(first)], second[middle(second):], " n", n)
}

// middle is the last space in a text's first half, or else the character at its middle.
func middle(text string) int {
	half := len(text) / 2
	if space := strings.LastIndexByte(text[:half], ' '); space > 0 {
		return space
	}
	for half > 0 && !utf8.RuneStart(text[half]) {
		half--
	}
	return half
}

// WithShare drops rows at random until the commonest label has a share.
func WithShare(rows []record.Record, share float64) (kept []record.Record) {
	sizes := map[string]float64{}
	commonest := rows[0].Label
	for _, r := range rows {
		sizes[r.Label]++
		if sizes[r.Label] > sizes[commonest] {
			commonest = r.Label
		}
	}
	odds := sizes[commonest] / (float64(len(rows)) - sizes[commonest])
	wanted := share / (1 - share)
	rng := rand.New(rand.NewPCG(1, 1))
	for _, r := range rows {
		chance := odds / wanted
		if r.Label == commonest {
			chance = wanted / odds
		}
		if rng.Float64() < chance {
			kept = append(kept, r)
		}
	}
	return kept
}

// WithSpam puts an advert before each row. The adverts differ only in a number.
func WithSpam(rows []record.Record) (mixed []record.Record) {
	for i, r := range rows {
		advert := fmt.Sprint("Best deals in town, we love our wonderful guests! Use code ", i)
		mixed = append(mixed, record.Record{Text: advert}, r)
	}
	return mixed
}

// WithLabels keeps the rows of the first labels that occur.
func WithLabels(rows []record.Record, count int) (kept []record.Record) {
	var labels []string
	for _, r := range rows {
		if len(labels) < count && !slices.Contains(labels, r.Label) {
			labels = append(labels, r.Label)
		}
		if slices.Contains(labels, r.Label) {
			kept = append(kept, r)
		}
	}
	return kept
}

// Lengthened returns a number of rows. Those beyond the given ones join two that have the same label.
func Lengthened(rows []record.Record, count int) (long []record.Record) {
	byLabel := map[string][]record.Record{}
	for _, r := range rows {
		key := fmt.Sprint(r.AllLabels())
		byLabel[key] = append(byLabel[key], r)
	}
	used := map[string]int{}
	for n := range count {
		r := rows[n%len(rows)]
		key := fmt.Sprint(r.AllLabels())
		r.Text = Endless(byLabel[key], used[key])
		used[key]++
		long = append(long, r)
	}
	return long
}

// Documents joins rows into texts of at least a size in bytes.
func Documents(rows []record.Record, count, size int) (documents []record.Record) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		var text strings.Builder
		for text.Len() < size {
			text.WriteString(rows[random.IntN(len(rows))].Text + "\n")
		}
		documents = append(documents, record.Record{Text: text.String(), Label: rows[i].Label})
	}
	return documents
}

// Cyrillic replaces the letters, which keeps the lengths and repetition of real words.
func Cyrillic(rows []record.Record) []record.Record {
	return rewritten(rows, func(text string) string { return withLetters(text, 'а') })
}

// Chinese does the same for half of each text, and drops the spaces.
func Chinese(rows []record.Record) []record.Record {
	return rewritten(rows, func(text string) string {
		return strings.ReplaceAll(withLetters(text[:middle(text)], '一'), " ", "")
	})
}

func withLetters(text string, first rune) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' {
			return first + r - 'a'
		}
		return r
	}, strings.ToLower(text))
}

// Mail sets each sentence in a table cell with inline styles, as mail programs do.
func Mail(rows []record.Record) []record.Record {
	return rewritten(rows, func(text string) string {
		var page strings.Builder
		page.WriteString(`<html><head><style>td { padding: 4px }</style></head><body><table>`)
		for sentence := range strings.SplitAfterSeq(text, ". ") {
			fmt.Fprintf(&page, `<tr><td style="font-family: Arial; color: #333333">%s&nbsp;</td></tr>`, html.EscapeString(sentence))
		}
		return page.String() + "</table></body></html>"
	})
}

func rewritten(rows []record.Record, rewrite func(string) string) (changed []record.Record) {
	for _, r := range rows {
		changed = append(changed, record.Record{Text: rewrite(r.Text), Label: r.Label})
	}
	return changed
}

// Invented returns short texts with any number of labels.
func Invented(count, labels int) (rows []record.Record) {
	for _, e := range learntest.NewStream(labels, 1).Take(count) {
		rows = append(rows, record.Record{Text: e.Text, Label: fmt.Sprint(e.Class)})
	}
	return rows
}

// SourceCode returns the paragraphs of the Go files in some packages under a folder, shuffled, with the package as the label.
func SourceCode(root string, packages ...string) (rows []record.Record, err error) {
	const longest = 4000
	for _, name := range packages {
		files := os.DirFS(filepath.Join(root, name))
		paths, globErr := fs.Glob(files, "*.go")
		for _, path := range paths {
			source, readErr := fs.ReadFile(files, path)
			err = cmp.Or(err, readErr)
			for paragraph := range strings.SplitSeq(string(source), "\n\n") {
				if paragraph != "" && len(paragraph) <= longest {
					rows = append(rows, record.Record{Text: paragraph, Label: name})
				}
			}
		}
		err = cmp.Or(err, globErr)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows, err
}
