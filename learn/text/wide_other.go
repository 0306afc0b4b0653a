//go:build !amd64

package text

// Only amd64 has assembly, so the functions below are never called.
var isWide = false

const noAssembly = "this processor has no routines for text"

func findPieces(_, _ *uint64, _ int, _ string, _, _ *byte, _ *uint64, _ uint64) (_, _ int) {
	panic(noAssembly)
}
func findEnds(_ string, _ int, _, _ byte, _ int) (int, uint64) { panic(noAssembly) }
func foldASCII(*byte, string, bool) (_, _ int)                 { panic(noAssembly) }
func hashGrams(_ *uint32, _ *uint64, _ int, _, _, _ uint64)    { panic(noAssembly) }
func selectSlots(_, _ *uint32, _ int, _, _, _ uint32) int      { panic(noAssembly) }
