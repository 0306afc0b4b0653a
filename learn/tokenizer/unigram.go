package tokenizer

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// spaceMark stands for a space in Unigram's pieces.
const spaceMark = "▁"

// unigram is SentencePiece's model, which XLM-R uses. It cuts a word into the pieces whose scores have the highest sum.
type unigram struct {
	trie         trie
	scores       []float64 // by id
	unknown      int32
	unknownScore float64
	dropsSpaces  bool // any run of white space counts as one space
	splits       bool // no piece reaches across a space
	caches       *wordCaches
}

func newUnigram(t *Tokenizer, scores []float64) (*unigram, error) {
	const unknownPenalty = 10
	steps := t.File.Splitter.flattened("pretokenizers")
	dropsSpaces := len(steps) == 2 && steps[0].Type() == "WhitespaceSplit"
	if dropsSpaces {
		steps = steps[1:]
	}
	if len(steps) != 1 || !marksEveryWord(steps[0]) {
		return nil, errors.New("its tokenizer is a Unigram that does not split text as XLM-R's does, which is not supported")
	}
	if t.Unknown < 0 || int(t.Unknown) >= len(scores) {
		return nil, errDamaged
	}
	spelled := slices.Clone(t.Pieces[:len(scores)])
	for id := range spelled {
		if t.special[int32(id)] {
			spelled[id] = ""
		}
	}
	u := &unigram{
		trie: newTrie(spelled), scores: scores, unknown: t.Unknown, unknownScore: slices.Min(scores) - unknownPenalty,
		dropsSpaces: dropsSpaces, splits: steps[0].flag("split", true),
	}
	u.caches = newWordCaches(func() wordCutter { return &pathFinder{unigram: u} })
	return u, nil
}

// marksEveryWord reports whether a step turns spaces into marks, and puts one before the first word too.
func marksEveryWord(step *Step) bool {
	return step.Type() == "Metaspace" && step.text("replacement") == spaceMark &&
		step.flag("add_prefix_space", true) && step.text("prepend_scheme") != "never"
}

func (*unigram) spelling(piece string) string { return strings.ReplaceAll(piece, spaceMark, " ") }

func (u *unigram) append(ids []int32, text string) []int32 {
	cache := u.caches.borrow()
	defer u.caches.giveBack(cache)
	if !u.dropsSpaces {
		return u.appendSpaced(ids, cache, text)
	}
	hasMarks := strings.Contains(text, spaceMark)
	for text != "" {
		n, space := firstField(text)
		if hasMarks {
			ids = u.appendSpaced(ids, cache, text[:n])
		} else if n > 0 {
			ids = cache.append(ids, text, n)
		}
		text = text[n+space:]
	}
	return ids
}

// firstField returns the bytes of a text before its first white space, and those of that one character.
func firstField(text string) (n, space int) {
	for n < len(text) {
		switch byteClasses[text[n]] {
		case spaceClass:
			return n, 1
		case wideClass:
			char, size := utf8.DecodeRuneInString(text[n:])
			if unicode.IsSpace(char) {
				return n, size
			}
			n += size
		default:
			n++
		}
	}
	return n, 0
}

// appendSpaced takes a text in which every space starts a word.
func (u *unigram) appendSpaced(ids []int32, cache *wordCache, text string) []int32 {
	if text == "" {
		return ids
	}
	text = strings.TrimPrefix(u.spelling(text), " ")
	if !u.splits {
		return cache.cutter.cut(ids, strings.ReplaceAll(text, " ", spaceMark))
	}
	for word := range strings.SplitSeq(text, " ") {
		ids = cache.append(ids, word, len(word))
	}
	return ids
}

// A pathFinder cuts one word at a time, by Viterbi's algorithm.
type pathFinder struct {
	*unigram
	word []byte
	best []path // by the number of bytes that they cover
}

// A path is the best way found so far to cut the start of a word.
type path struct {
	score float64
	last  int32 // its last piece
	from  int32 // where that starts
}

// cut takes a word without the mark before it.
func (f *pathFinder) cut(ids []int32, word string) []int32 {
	f.word = append(append(f.word[:0], spaceMark...), word...)
	f.best = append(f.best[:0], path{})
	for range f.word {
		f.best = append(f.best, path{score: math.Inf(-1), last: f.unknown})
	}
	for from := 0; from < len(f.word); {
		_, size := utf8.DecodeRune(f.word[from:])
		f.extend(from, size)
		from += size
	}

	before := len(ids)
	for end := len(f.word); end > 0; end = int(f.best[end].from) {
		id := f.best[end].last
		isSameUnknown := id == f.unknown && len(ids) > before && ids[len(ids)-1] == id
		if !isSameUnknown {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[before:])
	return ids
}

// extend tries each piece that starts at a place, where a character of some size stands.
func (f *pathFinder) extend(from, size int) {
	try := func(end int, id int32, score float64) {
		score += f.best[from].score
		if score > f.best[end].score {
			f.best[end] = path{score, id, int32(from)}
		}
	}
	isCharKnown := false
	at := int32(root)
	for i := from; i < len(f.word); i++ {
		at = f.trie.next(at, f.word[i])
		if at == nowhere {
			break
		}
		if id := f.trie[at].id; id != None {
			try(i+1, id, f.scores[id])
			isCharKnown = isCharKnown || i+1 == from+size
		}
	}
	if !isCharKnown {
		try(from+size, f.unknown, f.unknownScore)
	}
}
