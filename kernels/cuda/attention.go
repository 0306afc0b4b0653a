package cuda

import (
	"fmt"
	"math"
	"slices"

	"labeltide/kernels"
)

// sequences is what a stream has uploaded of a batch.
type sequences struct {
	starts  array
	places  array // for each block of attention: its sequence's first row and length, and its own first row within that
	nBlocks int
	nPadded int // with the idle blocks that follow them, which only the forward pass launches
}

func (s *stream) Sequences(starts []int32) kernels.Sequences {
	const blockRows = 64 // as tiles.cuh has it
	seqs := kernels.NewSequences(starts, nil)
	numbers := slices.Clone(starts)
	batch := &sequences{}
	for i := range seqs.Len() {
		length := starts[i+1] - starts[i]
		for top := int32(0); top < length; top += blockRows {
			numbers = append(numbers, starts[i], length, top)
			batch.nBlocks++
		}
	}
	batch.nPadded = batch.nBlocks
	if !s.Training && seqs.Rows() <= mostBucketRows {
		// A graph fixes the grid, so that must not depend on where the sequences end.
		batch.nPadded = seqs.Len() + seqs.Rows()/blockRows
	}
	for range batch.nPadded - batch.nBlocks {
		numbers = append(numbers, 0, 0, 0)
	}
	batch.starts = s.upload(numbers)
	batch.places = batch.starts + array(f32*len(starts))
	return kernels.NewSequences(starts, batch)
}

func uploaded(seqs kernels.Sequences) *sequences { return seqs.Memory().(*sequences) }

// attentionKernel returns the name of a kernel's version for a size of head.
func (s *stream) attentionKernel(name string, size int) string {
	const halfWidth = kernels.MaxGPUHead / 2
	width := kernels.MaxGPUHead
	if size > width {
		panic("kernels: the heads are too large for a GPU")
	}
	if size <= halfWidth && s.Precision != kernels.F32 {
		width = halfWidth
	}
	return named(fmt.Sprint(name, "_", width), s.Precision)
}

func (s *stream) attention(name string, blocks int, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences, args ...any) {
	const threads = 4 * warp
	size := qkv.Cols / 3 / how.Heads
	scale := float32(1 / math.Sqrt(float64(size)))
	values, bias := s.unbiased(qkv.Must(seqs.Rows(), 3*how.Heads*size))
	mask := how.Drop.Mask()
	var distanceBias array
	if !how.Bias.IsZero() {
		distanceBias = s.settled(how.Bias)
	}
	args = append(args, values, bias, uploaded(seqs).places, how.Heads, size, scale)
	args = append(args, mask.Seed, mask.Threshold, mask.Scale, distanceBias, how.Reach(), how.Window)
	s.launch(s.attentionKernel(name, size), [2]int{blocks * how.Heads, 1}, threads, args...)
}

func (s *stream) SelfAttention(y, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences) {
	s.attention("attention", uploaded(seqs).nPadded, qkv, how, seqs, s.replaced(y.Must(qkv.Rows, qkv.Cols/3)))
}

func (s *stream) SelfAttentionBackward(dqkv, dbias, dy, qkv kernels.Tensor, how kernels.Attention, seqs kernels.Sequences) {
	dy = s.as(dy.Must(qkv.Rows, qkv.Cols/3), s.Precision) // so that it is read in packs
	defer s.release(s.arena.Place)
	stats := s.raw(s.Scratch(qkv.Rows, 2*how.Heads))
	var byQuery kernels.Tensor
	if !dbias.IsZero() {
		byQuery = s.Scratch(qkv.Rows, dbias.Must(how.Bias.Rows, how.Heads).Rows*how.Heads)
		s.writeZeros(byQuery)
	}
	dys := s.settled(dy)
	dqkvs := s.replaced(dqkv.Must(qkv.Rows, qkv.Cols))
	blocks := uploaded(seqs).nBlocks
	s.attention("attention_queries", blocks, qkv, how, seqs, s.raw(byQuery), dqkvs, stats, dys)
	s.attention("attention_keys", blocks, qkv, how, seqs, dqkvs, stats, dys)
	if !dbias.IsZero() {
		s.addColumnSums(s.changed(dbias), factorOf(s.raw(byQuery), byQuery))
	}
}
