package cuda

import (
	"slices"

	"labeltide/kernels"
)

// The operations here sum down columns, always in the same order.

// As packed.cuh has them.
const (
	sliceRows = 64
	sliceCols = warp * packElements
)

// A block has a warp for so many rows, as far as it can.
const (
	warpRows  = 8
	mostWarps = 32
)

// columnwise launches a kernel that has a block for every 32 columns of each group of rows. Its last parameter is the columns.
func (s *stream) columnwise(name string, over kernels.Tensor, groups int, args ...any) {
	meanRows := over.Rows / max(1, groups)
	warps := min(mostWarps, 1+meanRows/warpRows)
	s.launch(name, [2]int{groups, ceilDiv(over.Cols, warp)}, warps*warp, append(args, over.Cols)...)
}

// addColumnSums has too few blocks to fill a GPU. So many blocks first sum slices of a tall x.
func (s *stream) addColumnSums(sums array, x factor) {
	if x.rows > mostWarps*warpRows && x.stride%packElements == 0 && inPacks(x.cols, x.values) {
		defer s.release(s.arena.Place)
		bySlice := s.Scratch(ceilDiv(x.rows, sliceRows), x.cols)
		grid := [2]int{bySlice.Rows, ceilDiv(x.cols, sliceCols)}
		s.launch(named("slice_sums", x.values.kind()), grid, blockThreads, s.raw(bySlice), x.values.bare(), x.stride, x.rows, x.cols)
		x = factorOf(s.raw(bySlice), bySlice)
	}
	s.columnwise("add_column_sums", kernels.Tensor{Rows: x.rows, Cols: x.cols}, 1, sums, x.values, x.stride, x.rows)
}

func (s *stream) GatherBackward(dtable, dy kernels.Tensor, ids []int32) {
	kernels.MustIndex(ids, dtable.Rows)
	order, runs := sortedRuns(ids)
	at := s.upload(slices.Concat(ids, order, runs))
	size := array(f32 * len(ids))
	s.columnwise("gather_backward", dy, len(runs)-1, s.changed(dtable), s.settled(dy.Must(len(ids), dtable.Cols)), at, at+size, at+2*size)
}

// sortedRuns returns the rows in order of their ids, and where in that each run of one id starts, with the end.
func sortedRuns(ids []int32) (order, runs []int32) {
	const rowBits = 32
	keys := make([]int64, len(ids))
	for row, id := range ids {
		keys[row] = int64(id)<<rowBits | int64(row)
	}
	slices.Sort(keys)
	order = make([]int32, len(ids))
	for i, key := range keys {
		order[i] = int32(key)
		if i == 0 || ids[order[i]] != ids[order[i-1]] {
			runs = append(runs, int32(i))
		}
	}
	return order, append(runs, int32(len(ids)))
}

func (s *stream) Mean(y, x kernels.Tensor, seqs kernels.Sequences) {
	xs := s.settled(x.Must(seqs.Rows(), x.Cols))
	s.columnwise("mean", x, seqs.Len(), s.replaced(y.Must(seqs.Len(), x.Cols)), xs, uploaded(seqs).starts)
}

func (s *stream) MeanBackward(dx, dy kernels.Tensor, seqs kernels.Sequences) {
	dys := s.settled(dy.Must(seqs.Len(), dy.Cols))
	s.columnwise("mean_backward", dx, seqs.Len(), s.replaced(dx.Must(seqs.Rows(), dy.Cols)), dys, uploaded(seqs).starts)
}
