//go:build !amd64

package sentiment

// Only amd64 has assembly, so this is never called.
func lookUpWords(_ *uint32, _ *uint64, _ int, _ *uint16, _, _ *uint64) {
	panic("this processor has no routines for text")
}
