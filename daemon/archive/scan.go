package archive

import (
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"labeltide/daemon/api/wire"
)

// A Renamer gives today's names of labels as they were after a feed's first so many relabels. That of a deleted one is empty.
type Renamer func(labels []string, relabels int) []string

// A scan goes through the results that meet a query.
type scan struct {
	query    *wire.Query
	rename   Renamer
	from, to int64
	words    *wordSearch
	ids      map[string]bool

	stored uint64 // all results, whether they meet it or not

	// Memory that is used again.
	candidates []int
	labels     []string
}

func newScan(query *wire.Query, rename Renamer) *scan {
	s := &scan{query: query, rename: rename, from: nanoseconds(query.From), to: math.MaxInt64, words: newWordSearch(query.Words)}
	if !query.To.IsZero() {
		s.to = nanoseconds(query.To)
	}
	s.ids = map[string]bool{}
	for _, id := range query.IDs {
		s.ids[id] = true
	}
	return s
}

// nanoseconds gives the lowest or the highest number for a time that is too far from 1970.
func nanoseconds(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

// run passes each segment's matches to a function, the last that came first. They are valid until it returns.
func (s *scan) run(ctx context.Context, a *Archive, use func(matches iter.Seq2[*namedBlock, int])) error {
	if err := a.Flush(); err != nil { // What has been stored can be read all the same.
		a.options.Log.Warn("the latest results were not stored", "cause", err)
	}
	return a.readNewestFirst(func(blocks []*storedBlock) error {
		use(func(yield func(*namedBlock, int) bool) {
			for _, stored := range slices.Backward(blocks) {
				if !s.visitBlock(stored, yield) {
					return
				}
			}
		})
		return ctx.Err()
	})
}

func (s *scan) visitBlock(stored *storedBlock, yield func(b *namedBlock, row int) bool) (goOn bool) {
	h := &stored.head
	s.stored += uint64(h.Count)
	if h.Count == 0 || h.Latest < s.from || h.Earliest >= s.to {
		return true
	}
	b := &namedBlock{storedBlock: stored, names: s.rename(h.Labels, h.Relabels)}
	s.candidates = s.words.appendCandidates(s.candidates[:0], stored)
	for _, row := range slices.Backward(s.candidates) {
		matches := s.hasRow(b, row) && s.hasID(b, row) && s.hasLabel(b, row) && s.words.matches(stored, row) && s.hasFields(b, row)
		if matches && !yield(b, row) {
			return false
		}
	}
	return true
}

func (s *scan) hasRow(b *namedBlock, row int) bool {
	written := b.place(row).Written
	confidence := b.confidence(row)
	isTooSure := s.query.MaxConfidence != nil && confidence > *s.query.MaxConfidence
	return written >= s.from && written < s.to && confidence >= s.query.MinConfidence && !isTooSure
}

func (s *scan) hasID(b *namedBlock, row int) bool {
	return len(s.ids) == 0 || s.ids[string(b.cell(idColumn, row))]
}

// labelsOf returns a result's, which are valid until the next call.
func (s *scan) labelsOf(b *namedBlock, row int) []string {
	s.labels = b.appendLabels(s.labels[:0], row)
	return s.labels
}

func (s *scan) hasLabel(b *namedBlock, row int) bool {
	switch s.query.Label {
	case "":
		return true
	case wire.NoLabel:
		return len(s.labelsOf(b, row)) == 0
	}
	return slices.Contains(s.labelsOf(b, row), s.query.Label)
}

func (s *scan) hasFields(b *namedBlock, row int) bool {
	for _, field := range s.query.Fields {
		if fieldValue(b.cell(fieldsColumn, row), field.Name) != tidy(field.Value) {
			return false
		}
	}
	return true
}

// fieldValue returns a kept field as text. One that is missing or null is empty.
func fieldValue(members []byte, name string) (value string) {
	gjson.Parse(asObject(members)).ForEach(func(key, member gjson.Result) bool {
		if key.Str == name {
			value = member.String()
		}
		return key.Str != name
	})
	return tidy(value)
}

// tidy makes values equal that look so.
func tidy(value string) string { return norm.NFC.String(strings.TrimSpace(value)) }
