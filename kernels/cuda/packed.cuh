// The kernels that an encoder spends its time in, on packs. Each has a twin in elementwise.cuh or rows.cuh that takes
// any kinds and shapes.
//
// Activations are not __restrict__ where an operation may work in place. A thread loads all that it needs before it
// stores, so its loads overlap all the same.
#pragma once
#include "elementwise.cuh"
#include "packs.cuh"

template <Kind kind>
__device__ inline void packed_gelu(Stored<kind> *y, const Stored<kind> *x, const float *__restrict__ bias,
                                   unsigned cols, unsigned n) {
  const unsigned first = pack_start();
  if (first >= n) {
    return;
  }
  Pack pack = load_biased<kind>(x + first, bias, first % cols);
#pragma unroll
  for (float &v : pack.at) {
    v = gelu_of(v);
  }
  store_pack<kind>(y + first, pack);
}

template <Kind kind>
__device__ inline void packed_gelu_backward(Stored<kind> *__restrict__ dy, const Stored<kind> *__restrict__ x,
                                            const float *__restrict__ bias, unsigned cols, unsigned n) {
  const unsigned first = pack_start();
  if (first >= n) {
    return;
  }
  const Pack input = load_biased<kind>(x + first, bias, first % cols);
  Pack gradient = load_pack<kind>(dy + first);
#pragma unroll
  for (int i = 0; i < PACK; i++) {
    gradient.at[i] *= gelu_slope(input.at[i]);
  }
  store_pack<kind>(dy + first, gradient);
}

// cols and n are those of y. x is twice as wide.
template <Kind kind>
__device__ inline void packed_gated_gelu(Stored<kind> *__restrict__ y, const Stored<kind> *__restrict__ x,
                                         const float *__restrict__ bias, unsigned cols, unsigned n) {
  const unsigned first = pack_start();
  if (first >= n) {
    return;
  }
  const unsigned column = first % cols;
  const Stored<kind> *left = x + (2ULL * first - column);
  const Pack gate = load_biased<kind>(left + cols, bias, column + cols);
  Pack pack = load_biased<kind>(left, bias, column);
#pragma unroll
  for (int i = 0; i < PACK; i++) {
    pack.at[i] = gelu_of(pack.at[i]) * gate.at[i];
  }
  store_pack<kind>(y + first, pack);
}

template <Kind kind>
__device__ inline void packed_gather(Stored<kind> *y, const float *table, const int *ids, bool adds, unsigned cols,
                                     unsigned n) {
  const unsigned first = pack_start();
  if (first >= n) {
    return;
  }
  Pack pack = load_pack<F32>(table + static_cast<long long>(ids[first / cols]) * cols + first % cols);
  if (adds) {
    pack.add(load_pack<kind>(y + first));
  }
  store_pack<kind>(y + first, pack);
}

template <Kind kind>
__device__ inline void packed_dropout(Stored<kind> *y, const float *x, Dropout dropout, unsigned n) {
  const unsigned first = pack_start();
  if (first >= n) {
    return;
  }
  Pack pack = load_pack<F32>(x + first);
  pack.drop(dropout, first);
  store_pack<kind>(y + first, pack);
}

constexpr int SLICE_ROWS = 64, SLICE_COLS = WARP * PACK, SLICE_WARPS = THREADS / WARP;

// slice_sums is the first stage of a sum down columns. A block sums a slice of x into one row of sums, and
// add_column_sums then adds those up.
template <Kind kind>
__device__ inline void slice_sums(float *__restrict__ sums, const Stored<kind> *__restrict__ x, int stride, int rows,
                                  int cols) {
  alignas(16) __shared__ float by_warp[SLICE_WARPS][SLICE_COLS];
  const int warp = static_cast<int>(threadIdx.x / WARP);
  const int left = static_cast<int>(blockIdx.y) * SLICE_COLS;
  const int within = lane() * PACK;
  Pack sum = {};
#pragma unroll
  for (int step = 0; step < SLICE_ROWS; step += SLICE_WARPS) {
    const long long row = blockIdx.x * SLICE_ROWS + step + warp;
    if (row < rows && left + within < cols) {
      sum.add(load_pack<kind>(x + row * stride + left + within));
    }
  }
  store_pack<F32>(&by_warp[warp][within], sum);
  __syncthreads();

  static_assert(SLICE_COLS == THREADS, "each thread finishes one column");
  const int column = left + static_cast<int>(threadIdx.x);
  float total = 0;
  for (const auto &partial : by_warp) {
    total += partial[threadIdx.x];
  }
  if (column < cols) {
    sums[static_cast<long long>(blockIdx.x) * cols + column] = total;
  }
}

#define NARROW_KERNELS(suffix, kind)                                                                                   \
  KERNEL gelu_##suffix(Stored<kind> *y, const Stored<kind> *x, const float *bias, int cols, int n) {                   \
    packed_gelu<kind>(y, x, bias, cols, n);                                                                            \
  }                                                                                                                    \
  KERNEL gelu_backward_##suffix(Stored<kind> *dy, const Stored<kind> *x, const float *bias, int cols, int n) {         \
    packed_gelu_backward<kind>(dy, x, bias, cols, n);                                                                  \
  }                                                                                                                    \
  KERNEL gated_gelu_##suffix(Stored<kind> *y, const Stored<kind> *x, const float *bias, int cols, int n) {             \
    packed_gated_gelu<kind>(y, x, bias, cols, n);                                                                      \
  }                                                                                                                    \
  KERNEL dropout_##suffix(Stored<kind> *y, const float *x, DROP_PARAMS, int n) { packed_dropout<kind>(y, x, DROP, n); }

NARROW_KERNELS(f16, F16)
NARROW_KERNELS(bf16, BF16)

#define KERNELS(suffix, kind)                                                                                          \
  KERNEL gather_##suffix(Stored<kind> *y, const float *table, const int *ids, int adds, int cols, int n) {             \
    packed_gather<kind>(y, table, ids, adds, cols, n);                                                                 \
  }                                                                                                                    \
  KERNEL slice_sums_##suffix(float *sums, const Stored<kind> *x, int stride, int rows, int cols) {                     \
    slice_sums<kind>(sums, x, stride, rows, cols);                                                                     \
  }

KERNELS(f32, F32)
KERNELS(f16, F16)
KERNELS(bf16, BF16)
