package archive

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"labeltide/learn"
	"labeltide/learn/text"
)

// A result's words are stored as the upper halves of their tokens, so a search has the model's own idea of a word: letter case
// and English endings do not count, and scripts without spaces work. Two words share a hash about once in four billion pairs.

const wordBytes = 4

func appendWords(data []byte, doc text.Doc) []byte {
	for _, token := range doc {
		data = order.AppendUint32(data, uint32(token.Bare()>>32))
	}
	return data
}

// A wordWriter has room for the tokens of a text.
type wordWriter struct{ room text.Doc }

func (w *wordWriter) tokensOf(s string) text.Doc {
	w.room = text.Append(w.room[:0], s)
	return w.room
}

// appendAll adds a text's words, and then the names that it mentions, which to a model are all the same word.
func (w *wordWriter) appendAll(data []byte, p *learn.Prediction) []byte {
	doc := p.Doc
	if hasBannedWords := p.Allowed().Text != p.Text; doc == nil || hasBannedWords {
		doc = w.tokensOf(p.Example().Whole())
	}
	return w.appendMentions(appendWords(data, doc), p.Text)
}

func (w *wordWriter) appendMentions(data []byte, s string) []byte {
	endsName := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, rest, found := strings.Cut(s, "@"); found; _, rest, found = strings.Cut(rest, "@") {
		name := rest
		if end := strings.IndexFunc(rest, endsName); end >= 0 {
			name = rest[:end]
		}
		data = appendWords(data, w.tokensOf(strings.ToLower(name)))
	}
	return data
}

// A wordSearch is the words of a query.
type wordSearch struct {
	// runs are words that have to follow one another: a single one, or a phrase in quotes. The likely rarest comes first.
	runs [][]byte
	// literals are in lower case. They have to stand in the text as they are, since tokens do not tell them from others.
	literals [][]byte
}

func newWordSearch(query string) *wordSearch {
	s := &wordSearch{}
	var common [][]byte
	query = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`).Replace(query)
	for i, part := range strings.Split(query, `"`) {
		if phrase := text.Append(nil, part); i%2 == 1 && len(phrase) > 0 {
			s.runs = append(s.runs, appendWords(nil, phrase))
		}
		for term := range strings.FieldsSeq(part) {
			doc := text.Append(nil, term)
			if len(doc) == 0 || strings.Contains(term, "@") || strings.Contains(term, "://") || strings.ContainsFunc(term, unicode.IsDigit) {
				s.literals = append(s.literals, []byte(strings.ToLower(term)))
			}
			s.runs = slices.AppendSeq(s.runs, slices.Chunk(new(wordWriter).appendMentions(nil, term), wordBytes))
			for j, token := range doc {
				if token.Is(text.Stop) {
					common = append(common, appendWords(nil, doc[j:j+1]))
				} else {
					s.runs = append(s.runs, appendWords(nil, doc[j:j+1]))
				}
			}
		}
	}
	s.runs = append(s.runs, common...)
	return s
}

// indexOfRun returns where some words follow one another among others, or -1.
func indexOfRun(words, run []byte) int {
	for from := 0; ; from++ {
		found := bytes.Index(words[from:], run)
		if found < 0 {
			return -1
		}
		from += found
		if from%wordBytes == 0 {
			return from
		}
	}
}

// appendCandidates adds the rows that may match, in order. It looks through all of a block's words at once, which is faster
// than by the row.
func (s *wordSearch) appendCandidates(candidates []int, b *storedBlock) []int {
	if len(s.runs) == 0 {
		for row := range b.head.Count {
			candidates = append(candidates, row)
		}
		return candidates
	}
	words := b.column(wordColumn)
	for from := 0; ; {
		found := indexOfRun(words.data[from:], s.runs[0])
		if found < 0 {
			return candidates
		}
		row := words.rowAt(from + found)
		candidates = append(candidates, row)
		from = words.end(row)
	}
}

func (s *wordSearch) matches(b *storedBlock, row int) bool {
	for _, run := range s.runs {
		if indexOfRun(b.cell(wordColumn, row), run) < 0 {
			return false
		}
	}
	for _, literal := range s.literals {
		if !bytes.Contains(bytes.ToLower(b.cell(textColumn, row)), literal) {
			return false
		}
	}
	return true
}
