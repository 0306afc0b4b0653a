package tokenizer

import (
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

// bpe is the byte-level byte-pair encoding of GPT-2, RoBERTa and ModernBERT. A word starts as its bytes, and neighbours are merged
// in the order of a list.
type bpe struct {
	byteIDs   [256]int32 // None for a byte that UTF-8 never has
	merges    map[pair]merge
	addsSpace bool // before a text
	caches    *wordCaches
}

type pair struct{ left, right int32 }

type merge struct{ rank, id int32 }

// byteChars has the character that stands for each byte in a piece: a printable one for itself, and the others for U+0100 on.
var byteChars, charBytes = func() (chars [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	spare := rune(0x100)
	for b := range rune(len(chars)) {
		chars[b] = b
		if b <= ' ' || b >= 0x7f && b <= 0xa0 || b == 0xad {
			chars[b] = spare
			spare++
		}
		bytes[chars[b]] = byte(b)
	}
	return chars, bytes
}()

func newBPE(file *File, pieces []string) (*bpe, error) {
	steps := file.Splitter.flattened("pretokenizers")
	m := &file.Model
	isByteLevel := len(steps) == 1 && steps[0].Type() == "ByteLevel" && steps[0].flag("use_regex", true)
	if !isByteLevel || m.Continuation != "" || m.WordEnd != "" || m.IgnoreMerges {
		return nil, errors.New("its tokenizer is a BPE that does not split text as RoBERTa's does, which is not supported")
	}
	ids := make(map[string]int32, len(pieces))
	for id, piece := range pieces {
		ids[piece] = int32(id)
	}
	idOf := func(piece string) int32 {
		if id, found := ids[piece]; found {
			return id
		}
		return None
	}

	b := &bpe{merges: map[pair]merge{}, addsSpace: steps[0].flag("add_prefix_space", true)}
	b.caches = newWordCaches(func() wordCutter { return &merger{bpe: b} })
	for i, char := range byteChars {
		b.byteIDs[i] = idOf(string(char))
	}
	var rank int32
	for _, listed := range gjson.ParseBytes(m.Merges).ForEach {
		left, right, _ := strings.Cut(listed.Str, " ")
		if listed.IsArray() {
			left = listed.Get("0").Str
			right = listed.Get("1").Str
		}
		if idOf(left) == None || idOf(right) == None || idOf(left+right) == None {
			return nil, errDamaged
		}
		b.merges[pair{idOf(left), idOf(right)}] = merge{rank, idOf(left + right)}
		rank++
	}
	return b, nil
}

func (*bpe) spelling(piece string) string {
	var bytes []byte
	for _, char := range piece {
		b, standsForOne := charBytes[char]
		if !standsForOne { // An added word is spelled as it is.
			return piece
		}
		bytes = append(bytes, b)
	}
	return string(bytes)
}

func (b *bpe) append(ids []int32, text string) []int32 {
	if b.addsSpace && text != "" && text[0] != ' ' {
		text = " " + text
	}
	cache := b.caches.borrow()
	for text != "" {
		n := firstWordBytes(text)
		ids = cache.append(ids, text, n)
		text = text[n:]
	}
	b.caches.giveBack(cache)
	return ids
}

// A merger cuts one word at a time. A heap of the possible merges keeps the time near linear, however long the word.
type merger struct {
	*bpe
	symbols []symbol
	waiting minHeap // a merge's rank above the place of its left symbol
}

// A symbol is a piece of the word so far. One that has been merged into its left neighbour has the id None.
type symbol struct {
	id, previous, next int32
	withNext           merge // its rank is None if there is no such merge
}

func (m *merger) cut(ids []int32, word string) []int32 {
	m.symbols = m.symbols[:0]
	for _, b := range []byte(word) {
		if id := m.byteIDs[b]; id != None {
			at := int32(len(m.symbols))
			m.symbols = append(m.symbols, symbol{id: id, previous: at - 1, next: at + 1})
		}
	}
	for at := range m.symbols {
		m.offer(int32(at))
	}
	for len(m.waiting) > 0 {
		first := m.waiting.pop()
		rank := int32(first >> 32)
		at := int32(first)
		if s := m.symbols[at]; s.id != None && s.withNext.rank == rank {
			m.mergeAt(at)
		}
	}
	for _, s := range m.symbols {
		if s.id != None {
			ids = append(ids, s.id)
		}
	}
	return ids
}

// offer notes the merge of a symbol with the next one, if there is one.
func (m *merger) offer(at int32) {
	s := &m.symbols[at]
	s.withNext.rank = None
	if int(s.next) == len(m.symbols) {
		return
	}
	if found, exists := m.merges[pair{s.id, m.symbols[s.next].id}]; exists {
		s.withNext = found
		m.waiting.push(uint64(found.rank)<<32 | uint64(at))
	}
}

func (m *merger) mergeAt(at int32) {
	s := &m.symbols[at]
	right := &m.symbols[s.next]
	s.id = s.withNext.id
	s.next = right.next
	right.id = None
	if int(s.next) < len(m.symbols) {
		m.symbols[s.next].previous = at
	}
	m.offer(at)
	if s.previous >= 0 {
		m.offer(s.previous)
	}
}

// A minHeap is container/heap without its allocation for each element.
type minHeap []uint64

func (h *minHeap) push(x uint64) {
	all := append(*h, x) // It is stored below.
	at := len(all) - 1
	for at > 0 && all[(at-1)/2] > x {
		all[at] = all[(at-1)/2]
		at = (at - 1) / 2
	}
	all[at] = x
	*h = all
}

func (h *minHeap) pop() uint64 {
	all := *h
	least := all[0]
	end := len(all) - 1
	last := all[end]
	at := 0
	for child := 1; child < end; child = 2*at + 1 {
		if child+1 < end && all[child+1] < all[child] {
			child++
		}
		if last <= all[child] {
			break
		}
		all[at] = all[child]
		at = child
	}
	all[at] = last
	*h = all[:end]
	return least
}
