package cuda

import "labeltide/kernels"

// The operations here have two kernels. The one in packed.cuh moves 16 bytes at a time, and needs tensors of one kind whose
// rows are aligned. Its twin takes anything.

// As packs.cuh has them.
const (
	packElements = 8
	packBytes    = 16
)

func (a array) kind() kernels.Precision {
	return [...]kernels.Precision{kernels.F32, kernels.BF16, kernels.F16}[a&kindMask]
}

// bare is the address alone, for a kernel that knows the kind.
func (a array) bare() array { return a &^ kindMask }

// inPacks reports whether the rows of some arrays, so many columns wide, can be read as packs.
func inPacks(cols int, arrays ...array) bool {
	for _, a := range arrays {
		if a.address()%packBytes != 0 {
			return false
		}
	}
	return cols%packElements == 0
}

// named returns the name of a kernel's version for a kind.
func named(kernel string, kind kernels.Precision) string { return kernel + "_" + kind.String() }

// packwise launches a kernel with a thread for each pack of a tensor. Its last parameter is the number of elements.
func (s *stream) packwise(name string, over kernels.Tensor, args ...any) {
	n := over.Rows * over.Cols
	s.launch(name, [2]int{ceilDiv(n, blockThreads*packElements), 1}, blockThreads, append(args, n)...)
}

// activate launches one of the GELUs, over the elements of y.
func (s *stream) activate(kernel string, over kernels.Tensor, y, x, bias array) {
	isNarrow := x.kind() != kernels.F32 && y.kind() == x.kind()
	if !isNarrow || !inPacks(over.Cols, y, x, bias) {
		s.elementwise(kernel, over, y, x, bias, over.Cols)
		return
	}
	s.packwise(named(kernel, x.kind()), over, y.bare(), x.bare(), bias, over.Cols)
}

func (s *stream) Gather(y, table kernels.Tensor, ids []int32) {
	s.gather(s.replaced(y.Must(len(ids), table.Cols)), table, ids, 0)
}

func (s *stream) AddGathered(y, table kernels.Tensor, ids []int32) {
	s.gather(s.changed(y.Must(len(ids), table.Cols)), table, ids, 1)
}

// gather adds to y if adds is 1, and overwrites it if that is 0.
func (s *stream) gather(y array, table kernels.Tensor, ids []int32, adds int) {
	kernels.MustIndex(ids, table.Rows)
	at := s.upload(ids)
	rows := s.settled(table)
	over := kernels.Tensor{Rows: len(ids), Cols: table.Cols}
	if rows.kind() == kernels.F32 && inPacks(table.Cols, y, rows) {
		s.packwise(named("gather", y.kind()), over, y.bare(), rows, at, adds, table.Cols)
	} else {
		s.elementwise("gather", over, y, rows, at, adds, table.Cols)
	}
}

func (s *stream) GELU(y, x kernels.Tensor) {
	values, bias := s.unbiased(x)
	s.activate("gelu", y, s.replaced(y.Must(x.Rows, x.Cols)), values, bias)
}

func (s *stream) GELUBackward(dy, x kernels.Tensor) {
	values, bias := s.unbiased(x)
	s.activate("gelu_backward", dy, s.changed(dy.Must(x.Rows, x.Cols)), values, bias)
}

func (s *stream) GatedGELU(y, x kernels.Tensor) {
	values, bias := s.unbiased(x.Must(y.Rows, 2*y.Cols))
	s.activate("gated_gelu", y, s.replaced(y), values, bias)
}

func (s *stream) Dropout(y, x kernels.Tensor, drop kernels.Drop) {
	from, bias := s.unbiased(x)
	to := s.replaced(y.Must(x.Rows, x.Cols))
	mask := drop.Mask()
	narrows := to.kind() != kernels.F32 && from.kind() == kernels.F32
	if narrows && bias == 0 && inPacks(x.Rows*x.Cols, to, from) {
		s.packwise(named("dropout", to.kind()), x, to.bare(), from, mask.Seed, mask.Threshold, mask.Scale)
	} else {
		s.elementwise("dropout", x, to, from, bias, mask.Seed, mask.Threshold, mask.Scale, x.Cols)
	}
}
