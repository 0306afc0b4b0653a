package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// addedWords are found in a text as they are spelled, the leftmost and longest first.
type addedWords struct {
	tokens []Added
	trie   trie // its ids are places in tokens
	starts [256]bool
}

func (t *Tokenizer) setAddedWords() error {
	var raw, normalised []Added
	for _, added := range t.File.Added {
		if added.Special {
			continue
		}
		if added.Normalised {
			added.Content = t.normalise(added.Content)
			normalised = append(normalised, added)
		} else {
			raw = append(raw, added)
		}
		if added.Content == "" {
			return fmt.Errorf("its tokenizer's added word %d is empty", added.ID)
		}
	}
	t.rawWords = newAddedWords(raw)
	t.normalWords = newAddedWords(normalised)
	return nil
}

// newAddedWords returns nil for none.
func newAddedWords(tokens []Added) *addedWords {
	if len(tokens) == 0 {
		return nil
	}
	a := &addedWords{tokens: tokens}
	var spellings []string
	for _, token := range tokens {
		spellings = append(spellings, token.Content)
		a.starts[token.Content[0]] = true
	}
	a.trie = newTrie(spellings)
	return a
}

// cut adds the ids of the added words in a text, and has appendRest add those of what lies between them.
func (a *addedWords) cut(ids []int32, text string, appendRest func([]int32, string) []int32) []int32 {
	done := 0
	for at := 0; at < len(text); at++ {
		if !a.starts[text[at]] {
			continue
		}
		found, length := longestPiece(a.trie, root, text[at:])
		if found == None {
			continue
		}
		token := &a.tokens[found]
		before := text[done:at]
		after := text[at+length:]
		if token.SingleWord && isInWord(text[:at], after) {
			at += length - 1
			continue
		}
		if token.StripLeft {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
		}
		if token.StripRight {
			after = strings.TrimLeftFunc(after, unicode.IsSpace)
		}
		ids = append(appendRest(ids, before), token.ID)
		done = len(text) - len(after)
		at = done - 1
	}
	return appendRest(ids, text[done:])
}

// isInWord reports whether what lies between two texts touches a word of either.
func isInWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return unicode.In(last, unicode.L, unicode.Nd, unicode.M, unicode.Pc) || unicode.In(first, unicode.L, unicode.Nd, unicode.M, unicode.Pc)
}
