// Package arena hands out a stream's scratch memory.
package arena

const smallestChunk = 1 << 14

// An Arena finds room in chunks that its owner allocates and keeps, so a pass like an earlier one allocates nothing.
// Setting Place back to an earlier value frees all that was taken since.
type Arena struct {
	Place Place
	sizes []int // of the chunks
}

// A Place is where an arena's free room starts.
type Place struct{ Chunk, Used int }

// IsEmpty reports whether nothing is taken.
func (a *Arena) IsEmpty() bool { return a.Place == Place{} }

// Take finds room for n > 0 elements, and calls grow if that needs a new chunk.
func (a *Arena) Take(n int, grow func(size int)) (chunk, offset int) {
	at := &a.Place
	for at.Chunk < len(a.sizes) && at.Used+n > a.sizes[at.Chunk] {
		*at = Place{Chunk: at.Chunk + 1}
	}
	if at.Chunk == len(a.sizes) {
		total := 0
		for _, size := range a.sizes {
			total += size
		}
		size := max(smallestChunk, n+n/4, total/2)
		grow(size)
		a.sizes = append(a.sizes, size)
	}
	offset = at.Used
	at.Used += n
	return at.Chunk, offset
}
