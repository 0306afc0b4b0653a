// Package wordpiece is BERT's tokenizer. It gives the ids that Hugging Face's does, except that a text which spells out a
// special token, such as [SEP], stays text.
package wordpiece

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Config describes a tokenizer.
type Config struct {
	Pieces                  []string // by id
	Unknown, Continuation   string   // usually [UNK] and ##
	MaxWordRunes            int
	Lowercase, StripAccents bool
	SplitChinese            bool
}

// A Tokenizer is immutable, and safe for concurrent use.
type Tokenizer struct {
	Config
	trie    trie
	short   shortWords
	later   int32 // the node from which pieces within a word start
	unknown int32
	ascii   [256]byte // what becomes of a byte: one of the kinds below, or itself in the word
}

const (
	isSpace byte = iota
	isMark       // punctuation, which is a word by itself
	isOther      // needs the general path
)

// New builds a tokenizer.
func New(config Config) (*Tokenizer, error) {
	t := &Tokenizer{Config: config, trie: newTrie(config.Pieces), short: newShortWords(config.Pieces)}
	t.later = t.trie.walk(config.Continuation)
	var known bool
	t.unknown, known = t.ID(config.Unknown)
	if !known {
		return nil, fmt.Errorf("the vocabulary lacks %s", config.Unknown)
	}
	for b := range t.ascii {
		switch r := rune(b); {
		case r >= utf8.RuneSelf || isDropped(r):
			t.ascii[b] = isOther
		case r <= ' ':
			t.ascii[b] = isSpace
		case isPunctuation(r):
			t.ascii[b] = isMark
		case config.Lowercase:
			t.ascii[b] = strings.ToLower(string(r))[0]
		default:
			t.ascii[b] = byte(b)
		}
	}
	return t, nil
}

// ID looks a piece up.
func (t *Tokenizer) ID(piece string) (id int32, known bool) {
	id = t.trie[t.trie.walk(piece)].id
	return id, id >= 0
}

// Append adds a text's ids, without [CLS] or [SEP].
func (t *Tokenizer) Append(ids []int32, text string) []int32 {
	var room [128]byte
	for i := 0; i < len(text); {
		if i+shortBytes < len(text) {
			letters, n := firstLetters(text[i:], t.Lowercase)
			word := t.short.find(letters)
			if after := t.ascii[text[i+n]]; word.letters != 0 && after < isOther && n <= t.MaxWordRunes {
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
		if id := t.trie[at].id; id >= 0 && i > start && i-start <= t.MaxWordRunes {
			ids = append(ids, id)
		} else if i > start {
			word := room[:0]
			for _, b := range []byte(text[start:min(i, start+t.MaxWordRunes+1)]) {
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
func (t *Tokenizer) appendWord(ids []int32, word []byte) []int32 {
	before := len(ids)
	if len(word) > t.MaxWordRunes && utf8.RuneCount(word) > t.MaxWordRunes {
		return append(ids, t.unknown)
	}
	for at := int32(root); len(word) > 0; at = t.later {
		id := int32(-1)
		length := 0
		for i := 0; i < len(word) && at != nowhere; i++ {
			at = t.trie.next(at, word[i])
			if t.trie[at].id >= 0 {
				id = t.trie[at].id
				length = i + 1
			}
		}
		if id < 0 {
			return append(ids[:before], t.unknown)
		}
		ids = append(ids, id)
		word = word[length:]
	}
	return ids
}
