package text

import "slices"

// Grams are a text's words and pairs of words, as the models hash them: for each token its word, and then its pair with the
// token before. A gram has the top 24 bits of its slot, and below them flags. Checkpoints store slots, so the hashes are part
// of the state format.
type Grams []uint32

// Flags of a gram.
const (
	// OfStops marks a gram of stop words alone.
	OfStops = uint32(Stop)
	// Void marks a pair whose second word opens a sentence. A caller may mark others.
	Void = uint32(Opens)
	// OfPair marks a pair.
	OfPair uint32 = 4

	gramBits = 24
)

// A Hashing is how one model tells grams apart.
type Hashing struct {
	// The flags that make another word of a word, and of a stop word.
	WordFlags, StopWordFlags Token
	Salt                     Token // is added to each pair
}

// Word returns a token as the model sees it.
func (h Hashing) Word(token Token) Token {
	isStop := -(token & Stop) // in every bit, since a branch would be hard to predict
	return token.Bare() | token&(h.StopWordFlags&isStop|h.WordFlags&^isStop)
}

// Pair returns two words in a row as one token.
func (h Hashing) Pair(first, second Token) Token { return first.Bare()*31 + second.Bare()>>7 + h.Salt }

// Grams returns those of a text, in the memory of earlier ones.
func (h Hashing) Grams(earlier Grams, doc Doc) Grams {
	grams := slices.Grow(earlier[:0], 2*len(doc))[:2*len(doc)]
	if isWide && len(doc) > 0 {
		hashGrams(&grams[0], (*uint64)(&doc[0]), len(doc), uint64(^flags|h.WordFlags), uint64(^flags|h.StopWordFlags), uint64(h.Salt))
		return grams
	}
	gramOf := func(token Token) uint32 { return uint32(token.Slot(gramBits)) << (32 - gramBits) }
	var previous Token
	for i, token := range doc {
		grams[2*i] = gramOf(h.Word(token)) | uint32(token&Stop)
		grams[2*i+1] = gramOf(h.Pair(previous, token)) | uint32(previous&token&Stop|token&Opens) | OfPair
		previous = token
	}
	return grams
}

// AppendSlots adds the slots, in a table of 1<<bits entries, of the grams that of some flags have just the wanted ones.
func (g Grams) AppendSlots(slots []uint32, bits uint, flags, wanted uint32) []uint32 {
	const spare = 16 // The assembly writes whole vectors.
	slots = slices.Grow(slots, len(g)+spare)
	room := slots[len(slots):cap(slots)]
	shift := uint32(32-bits) % 32
	if isWide && len(g) > 0 {
		return slots[:len(slots)+selectSlots(&room[0], &g[0], len(g), flags, wanted, shift)]
	}
	count := 0
	for _, gram := range g {
		room[count] = gram >> shift
		count += int((uint64(gram&flags^wanted) - 1) >> 63) // 1 if they are equal, with no branch
	}
	return slots[:len(slots)+count]
}
