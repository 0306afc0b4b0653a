package kernels

// An arena hands out a stream's scratch memory from chunks that it keeps, so a pass like an earlier one allocates nothing.
type arena struct {
	place
	sizes []int
}

type place struct{ chunk, used int }

func (a *arena) isEmpty() bool { return a.place == place{} }

// take finds room for n > 0 elements, and calls grow if that needs a new chunk.
func (a *arena) take(n int, grow func(size int)) (chunk, offset int) {
	total := 0
	for a.chunk < len(a.sizes) && a.used+n > a.sizes[a.chunk] {
		a.place = place{chunk: a.chunk + 1}
	}
	if a.chunk == len(a.sizes) {
		for _, size := range a.sizes {
			total += size
		}
		size := max(1<<14, n+n/4, total/2)
		grow(size)
		a.sizes = append(a.sizes, size)
	}
	a.used += n
	return a.chunk, a.used - n
}
