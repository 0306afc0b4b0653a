package tokenizer

import (
	"encoding/binary"
	"sync"
)

// A wordCache remembers how recent short words were cut. One goroutine uses it at a time.
type wordCache struct {
	entries [1 << cacheBits]cachedWord
	cutter  wordCutter
}

const cacheBits = 15

// A wordCutter cuts words into pieces. It holds its own scratch memory.
type wordCutter interface {
	cut(ids []int32, word string) []int32
}

// A cachedWord takes half a line of the processor's cache.
type cachedWord struct {
	key [2]uint64 // up to 15 bytes, and in the last one their number plus 1
	ids [4]int32  // filled up with None
}

// wordCaches lends a cache to each goroutine that needs one.
type wordCaches struct{ pool sync.Pool }

func newWordCaches(newCutter func() wordCutter) *wordCaches {
	c := &wordCaches{}
	c.pool.New = func() any { return &wordCache{cutter: newCutter()} }
	return c
}

func (c *wordCaches) borrow() *wordCache { return c.pool.Get().(*wordCache) }

func (c *wordCaches) giveBack(cache *wordCache) { c.pool.Put(cache) }

// append adds the ids of the word that is the first n bytes of a text.
func (c *wordCache) append(ids []int32, text string, n int) []int32 {
	const keyBytes = 16
	if n >= keyBytes {
		return c.cutter.cut(ids, text[:n])
	}
	var bytes [keyBytes]byte
	if len(text) >= keyBytes {
		copy(bytes[:], text[:keyBytes]) // A fixed size needs no call.
	} else {
		copy(bytes[:], text)
	}
	low := binary.LittleEndian.Uint64(bytes[:]) &^ (^uint64(0) << (8 * n))
	high := binary.LittleEndian.Uint64(bytes[8:])&^(^uint64(0)<<(8*max(0, n-8))) | uint64(n+1)<<56
	entry := &c.entries[(low*0x9e3779b97f4a7c15+high)*0xbf58476d1ce4e5b9>>(64-cacheBits)]
	if entry.key[0] == low && entry.key[1] == high {
		ids = append(ids, entry.ids[0])
		for i := 1; i < len(entry.ids) && entry.ids[i] != None; i++ {
			ids = append(ids, entry.ids[i])
		}
		return ids
	}

	before := len(ids)
	ids = c.cutter.cut(ids, text[:n])
	if pieces := ids[before:]; len(pieces) > 0 && len(pieces) <= len(entry.ids) {
		*entry = cachedWord{key: [2]uint64{low, high}, ids: [4]int32{None, None, None, None}}
		copy(entry.ids[:], pieces)
	}
	return ids
}
