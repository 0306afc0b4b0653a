// Package text turns text into tokens: hashes of normalised words, with what the models need to know of their context.
package text

import "github.com/cespare/xxhash/v2"

// A Token is a word's hash, with flags in its low bits. Checkpoints store tokens, so the hash is part of the state
// format.
type Token uint64

// Flags of a token.
const (
	// Stop marks a function word or punctuation mark, which says little without its neighbours.
	Stop Token = 1 << iota
	// Opens marks the first token of a sentence.
	Opens
	// Negated marks the first word after a negation that is no stop word.
	Negated
	// InNegation marks every word between a negation and the end of its clause.
	InNegation
	negates
	endsNegation

	flags Token = 0xff
)

// Is reports whether the token has a flag.
func (t Token) Is(flag Token) bool { return t&flag != 0 }

// Bare is the word alone.
func (t Token) Bare() Token { return t &^ flags }

// Word is the token as a vocabulary sees it: "good" after a negation is a word of its own.
func (t Token) Word() Token { return t &^ (flags &^ Negated) }

// Slot spreads words evenly over a table of 1<<bits entries.
func (t Token) Slot(bits uint) uint64 { return uint64(t) * 0x9e3779b97f4a7c15 >> (64 - bits) }

// Key identifies a text.
func Key(s string) uint64 { return xxhash.Sum64String(s) }

// A Doc is the tokens of one text.
type Doc []Token

// Key is equal for texts that differ only in letter case, endings, most punctuation, and what they link to or mention.
func (d Doc) Key() uint64 {
	key := uint64(hashStart)
	for _, token := range d {
		key = mix(key, uint64(token.Bare()))
	}
	return key
}

const hashStart = 14695981039346656037

// mix takes in eight bytes, little-endian.
func mix(hash, chunk uint64) uint64 {
	hash = (hash ^ chunk) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

// finish makes a token, which is never zero.
func finish(hash uint64) Token {
	hash *= 0xd6e8feb86659fd93
	return Token(hash^hash>>32|1<<63) &^ flags
}

func tokenOf[S string | []byte](word S) Token {
	hash := uint64(hashStart)
	chunk := uint64(0)
	for i := range len(word) {
		chunk |= uint64(word[i]) << (i % 8 * 8)
		if i%8 == 7 || i == len(word)-1 {
			hash = mix(hash, chunk)
			chunk = 0
		}
	}
	return finish(hash)
}

// IsWide reports whether the processor runs the assembly for tokens, which needs AVX-512 with VBMI2.
func IsWide() bool { return isWide }
