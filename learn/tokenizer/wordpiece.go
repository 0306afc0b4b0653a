package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// wordPiece is BERT's tokenizer. It normalises and splits a text as it reads it.
type wordPiece struct {
	bertNormaliser
	continuation string // marks a piece within a word; usually ##
	maxWordRunes int
	trie         trie
	short        shortWords
	later        int32 // the node from which pieces within a word start
	unknown      int32
	ascii        [256]byte // what becomes of a byte: one of the kinds below, or itself in the word
}

const (
	isSpace byte = iota
	isMark       // punctuation, which is a word by itself
	isOther      // needs the general path
)

func newWordPiece(file *File, pieces []string, unknown int32) (*wordPiece, error) {
	const longestWord = 1000
	m := &file.Model
	switch {
	case file.Normaliser.Type() != bertNormaliserType || file.Splitter.Type() != "BertPreTokenizer":
		return nil, errors.New("its tokenizer is a WordPiece that does not normalise and split text as BERT's does")
	case m.MaxWordRunes < 1 || m.MaxWordRunes > longestWord:
		return nil, errDamaged
	case unknown == None:
		return nil, fmt.Errorf("its vocabulary lacks %.40s", m.Unknown)
	}
	pieces = withoutAddedWords(pieces, file.Added)
	t := &wordPiece{
		bertNormaliser: bertNormaliserOf(file.Normaliser), continuation: m.Continuation, maxWordRunes: m.MaxWordRunes,
		trie: newTrie(pieces), short: newShortWords(pieces), unknown: unknown,
	}
	t.later = t.trie.walk(m.Continuation)
	for b := range t.ascii {
		switch r := rune(b); {
		case r >= utf8.RuneSelf || isDropped(r):
			t.ascii[b] = isOther
		case r <= ' ':
			t.ascii[b] = isSpace
		case isPunctuation(r):
			t.ascii[b] = isMark
		case t.Lowercase:
			t.ascii[b] = strings.ToLower(string(r))[0]
		default:
			t.ascii[b] = byte(b)
		}
	}
	return t, nil
}

// withoutAddedWords leaves out those that follow the model's own pieces.
func withoutAddedWords(pieces []string, added []Added) []string {
	isAdded := map[int]bool{}
	for _, word := range added {
		isAdded[int(word.ID)] = !word.Special
	}
	for isAdded[len(pieces)-1] {
		pieces = pieces[:len(pieces)-1]
	}
	return pieces
}

func (t *wordPiece) spelling(piece string) string { return strings.TrimPrefix(piece, t.continuation) }

func (t *wordPiece) append(ids []int32, text string) []int32 {
	var room [128]byte
	for i := 0; i < len(text); {
		if i+shortBytes < len(text) {
			letters, n := firstLetters(text[i:], t.Lowercase)
			word := t.short.find(letters)
			if after := t.ascii[text[i+n]]; word.letters != 0 && after < isOther && n <= t.maxWordRunes {
				ids = append(ids, word.id)
				i += n + int(isMark-after) // A space is passed over, and a mark is read next.
				continue
			}
		}

		// Most other words are ASCII and a single piece too, so the walk down the trie goes along with the reading.
		start := i
		at := int32(root)
		for ; i < len(text) && t.ascii[text[i]] > isOther; i++ {
			at = t.trie.next(at, t.ascii[text[i]])
		}
		if i < len(text) && t.ascii[text[i]] == isOther {
			for i < len(text) && t.ascii[text[i]] != isSpace {
				i++
			}
			ids = t.appendUnicode(ids, text[start:i])
			continue
		}
		if id := t.trie[at].id; id >= 0 && i > start && i-start <= t.maxWordRunes {
			ids = append(ids, id)
		} else if i > start {
			word := room[:0]
			for _, b := range []byte(text[start:min(i, start+t.maxWordRunes+1)]) {
				word = append(word, t.ascii[b])
			}
			ids = t.appendWord(ids, word)
		}
		if i < len(text) && t.ascii[text[i]] == isMark {
			ids = t.appendWord(ids, append(room[:0], text[i]))
		}
		i++
	}
	return ids
}

// appendWord takes the longest piece each time. A word that cannot be finished is unknown as a whole.
func (t *wordPiece) appendWord(ids []int32, word []byte) []int32 {
	before := len(ids)
	if len(word) > t.maxWordRunes && utf8.RuneCount(word) > t.maxWordRunes {
		return append(ids, t.unknown)
	}
	for at := int32(root); len(word) > 0; at = t.later {
		id, length := longestPiece(t.trie, at, word)
		if id == None {
			return append(ids[:before], t.unknown)
		}
		ids = append(ids, id)
		word = word[length:]
	}
	return ids
}
