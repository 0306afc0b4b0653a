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

constexpr int LANE_PACKS = 4; // So a row may have 1,024 columns.

// A HeldRow is one row in the registers of a warp, so that a norm reads it from memory once.
struct HeldRow {
  int cols;
  Pack packs[LANE_PACKS] = {};

  // each visits the calling lane's packs, with their first columns.
  template <class Visit> __device__ void each(Visit visit) {
#pragma unroll
    for (int k = 0; k < LANE_PACKS; k++) {
      const int column = (k * WARP + lane()) * PACK;
      if (column < cols) {
        visit(packs[k], column);
      }
    }
  }

  // mean_of is the mean of a function of the row's numbers, which may change them.
  template <class Function> __device__ float mean_of(Function function) {
    float sum = 0;
    each([&](Pack &pack, int) {
#pragma unroll
      for (float &v : pack.at) {
        sum += function(v);
      }
    });
    return warp_sum(sum) / static_cast<float>(cols);
  }

  template <Kind kind>
  __device__ void load_sum(const Stored<kind> *x, const float *__restrict__ x_bias, const Stored<kind> *residual) {
    each([&](Pack &pack, int column) {
      pack = load_biased<kind>(x + column, x_bias, column);
      pack.add(load_pack<kind>(residual + column));
    });
  }

  __device__ void normalise(const float *__restrict__ gain, const float *__restrict__ bias, float epsilon) {
    const float mean = mean_of([](float v) { return v; });
    const float variance = mean_of([=](float v) { return (v - mean) * (v - mean); });
    const float inverse = 1 / sqrtf(variance + epsilon);
    each([&](Pack &pack, int column) {
      const Pack gains = load_weights(gain, column);
      const Pack biases = load_weights(bias, column);
#pragma unroll
      for (int i = 0; i < PACK; i++) {
        pack.at[i] = (pack.at[i] - mean) * inverse * gains.at[i] + biases.at[i];
      }
    });
  }

  template <Kind kind> __device__ void store(Stored<kind> *to) {
    each([&](Pack &pack, int column) { store_pack<kind>(to + column, pack); });
  }
};

// NormWeights are what an add_norm applies to every row.
struct NormWeights {
  const float *x_bias, *gain, *bias;
  float epsilon;
};

// narrow_add_norm is for inference: all three tensors have 16 bits, and the sum is not kept.
template <Kind kind>
__device__ inline void narrow_add_norm(Stored<kind> *y, const Stored<kind> *x, const Stored<kind> *residual,
                                       NormWeights weights, int rows, int cols) {
  if (warp_row() >= rows) {
    return;
  }
  const long long first = warp_row() * cols;
  HeldRow row{cols};
  row.load_sum<kind>(x + first, weights.x_bias, residual + first);
  row.normalise(weights.gain, weights.bias, weights.epsilon);
  row.store<kind>(y + first);
}

// wide_add_norm works in f32, keeps the sum in x, and writes y to narrowed too, for the next product.
template <Kind kind>
__device__ inline void wide_add_norm(float *y, Stored<kind> *narrowed, float *x, const float *residual,
                                     NormWeights weights, int rows, int cols) {
  if (warp_row() >= rows) {
    return;
  }
  const long long first = warp_row() * cols;
  HeldRow row{cols};
  row.load_sum<F32>(x + first, weights.x_bias, residual + first);
  row.store<F32>(x + first);
  row.normalise(weights.gain, weights.bias, weights.epsilon);
  row.store<F32>(y + first);
  row.store<kind>(narrowed + first);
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
  KERNEL add_norm_##suffix(Stored<kind> *y, const Stored<kind> *x, const float *x_bias, const Stored<kind> *residual,  \
                           const float *gain, const float *bias, float epsilon, int rows, int cols) {                  \
    narrow_add_norm<kind>(y, x, residual, {x_bias, gain, bias, epsilon}, rows, cols);                                  \
  }                                                                                                                    \
  KERNEL wide_add_norm_##suffix(float *y, Stored<kind> *narrowed, float *x, const float *x_bias,                       \
                                const float *residual, const float *gain, const float *bias, float epsilon, int rows,  \
                                int cols) {                                                                            \
    wide_add_norm<kind>(y, narrowed, x, residual, {x_bias, gain, bias, epsilon}, rows, cols);                          \
  }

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
