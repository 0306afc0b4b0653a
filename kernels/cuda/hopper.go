package cuda

import (
	_ "embed"
	"errors"
	"unsafe"

	"labeltide/kernels"
	"labeltide/native"
)

// Hopper has a kernel of its own for a product with its GELU, which hopper.cu explains.

//go:embed hopper.ptx
var hopperPTX string

// As hopper.cu has them.
const (
	fusedTileRows    = 128
	fusedTileCols    = 192
	fusedStageDepth  = 64
	fusedCluster     = 2 // blocks
	fusedThreads     = 384
	fusedSharedBytes = 219 << 10
)

type fusedKernel struct {
	function native.Handle
	maps     *[2]native.TensorMap // of x and w, in memory that is aligned as they need
}

func (g *GPU) loadFused() error {
	module, err := g.loadModule(hopperPTX)
	if err != nil {
		return err
	}
	var maps unsafe.Pointer
	g.fused = &fusedKernel{}
	err = errors.Join(
		g.driver.Check("finding linear_gelu", g.driver.Function(&g.fused.function, module, "linear_gelu")),
		g.driver.Check("asking for shared memory", g.driver.SetAttribute(g.fused.function, native.MostSharedBytes, fusedSharedBytes)),
		g.driver.Check("pinning memory", g.driver.AllocateHost(&maps, uint64(unsafe.Sizeof(*g.fused.maps)))))
	g.fused.maps = (*[2]native.TensorMap)(maps)
	return err
}

// fusesGELU reports whether the kernel takes some operands. A small batch has too few tiles to fill the GPU.
func (s *stream) fusesGELU(y, w, b kernels.Tensor) bool {
	if s.fused == nil || y.Rows <= mostBucketRows {
		return false
	}
	inF16 := s.Precision == kernels.F16 && bufferOf(y).kind == kernels.F16 && bufferOf(w).kind == kernels.F16
	return inF16 && bufferOf(w).isTransposed && inPacks(w.Rows) && inPacks(w.Cols, s.raw(y), s.raw(b))
}

func (s *stream) fusedLinearGELU(y, x, w, b kernels.Tensor) {
	input := s.raw(s.as(x.Must(y.Rows, w.Rows), kernels.F16))
	bias := s.settled(b.Must(1, w.Cols))
	output := s.replaced(y.Must(x.Rows, w.Cols))
	tiles := ceilDiv(y.Rows, fusedCluster*fusedTileRows) * ceilDiv(y.Cols, fusedTileCols)
	blocks := fusedCluster * min(tiles, s.Multiprocessors/fusedCluster)
	s.commands = append(s.commands, command{action: fusing, grid: [2]uint32{uint32(blocks), 1}, args: [maxArgs]uint64{
		input.address(), s.raw(w).address(), output.address(), bias.address(), uint64(y.Rows), uint64(y.Cols), uint64(x.Cols),
	}})
}

// launchFused takes the kernel's arguments, with the addresses of x and w in the place of their maps.
func (g *GPU) launchFused(l *lane, c *command) error {
	x, w := native.Address(c.args[0]), native.Address(c.args[1])
	rows, cols, depth := c.args[4], c.args[5], c.args[6]
	maps := g.fused.maps
	err := errors.Join(g.mapTiles(&maps[0], x, rows, depth, fusedTileRows), g.mapTiles(&maps[1], w, cols, depth, fusedTileCols/fusedCluster))
	if err != nil {
		return err
	}
	g.args = c.args
	params := g.params
	params[0] = unsafe.Pointer(&maps[0])
	params[1] = unsafe.Pointer(&maps[1])
	result := g.driver.Launch(g.fused.function, c.grid[0], 1, 1, fusedThreads, 1, 1, fusedSharedBytes, l.stream, &params[0], nil)
	return g.driver.Check("launching", result)
}

// mapTiles describes a matrix in f16, of which the kernel copies so many rows at a time.
func (g *GPU) mapTiles(into *native.TensorMap, matrix native.Address, rows, cols uint64, tileRows uint32) error {
	shape := [2]uint64{cols, rows}
	rowBytes := cols * uint64(bytesOf(kernels.F16))
	tile := [2]uint32{fusedStageDepth, tileRows}
	steps := [2]uint32{1, 1}
	return g.driver.Check("describing a matrix", g.driver.MapTiles(into, native.MapF16, uint32(len(shape)), matrix, &shape[0], &rowBytes,
		&tile[0], &steps[0], native.NoInterleave, native.Swizzle128, native.Promote256, native.FillWithZeros))
}
