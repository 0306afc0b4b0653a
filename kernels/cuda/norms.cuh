// Layer normalisation on packs, with a row in the registers of a warp, so that it is read from memory once. Each kernel
// has a twin in rows.cuh that takes any kinds and shapes.
#pragma once
#include "packs.cuh"

constexpr int LANE_PACKS = 4, MOST_HELD_COLS = LANE_PACKS * WARP * PACK;

// each_pack visits the calling lane's packs of a row, with their numbers and their first columns.
template <class Visit> __device__ inline void each_pack(int cols, Visit visit) {
#pragma unroll
  for (int k = 0; k < LANE_PACKS; k++) {
    const int column = (k * WARP + lane()) * PACK;
    if (column < cols) {
      visit(k, column);
    }
  }
}

// row_mean is the mean over a row of a function of a pack's number and a place in it.
template <class Function> __device__ inline float row_mean(int cols, Function function) {
  float sum = 0;
  each_pack(cols, [&](int k, int) {
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      sum += function(k, i);
    }
  });
  return warp_sum(sum) * quick_inverse(static_cast<float>(cols));
}

template <Kind kind> struct LoadedRow {
  Loaded<kind> packs[LANE_PACKS] = {};

  __device__ LoadedRow(const Stored<kind> *row, int cols) {
    each_pack(cols, [&](int k, int column) { packs[k].load(row + column); });
  }
};

struct HeldRow {
  int cols;
  Pack packs[LANE_PACKS] = {};

  // standardise gives the row a mean of 0 and a deviation of 1. It returns the inverse of the deviation that it had.
  __device__ float standardise(float epsilon) {
    const float mean = row_mean(cols, [&](int k, int i) { return packs[k].at[i]; });
    const float variance = row_mean(cols, [&](int k, int i) {
      const float deviation = packs[k].at[i] - mean;
      return deviation * deviation;
    });
    const float inverse = quick_inverse_root(variance + epsilon);
    each_pack(cols, [&](int k, int) {
#pragma unroll
      for (float &v : packs[k].at) {
        v = (v - mean) * inverse;
      }
    });
    return inverse;
  }
};

// NormWeights are what an add_norm applies to every row.
struct NormWeights {
  const float *x_bias, *gain, *bias;
  float epsilon;
};

// held_add_norm has y in one kind, and x and the residual in another.
template <Kind kind, Kind sum_kind, bool keeps_sum>
__device__ inline void held_add_norm(Stored<kind> *y, Stored<sum_kind> *x, const Stored<sum_kind> *residual,
                                     NormWeights weights, Dropout dropout, int rows, int cols) {
  if (warp_row() >= rows) {
    return;
  }
  const long long first = warp_row() * cols;
  const LoadedRow<sum_kind> xs(x + first, cols), residuals(residual + first, cols);
  HeldRow row{cols};
  each_pack(cols, [&](int k, int column) {
    Pack &sum = row.packs[k];
    sum = xs.packs[k].unpacked();
    sum.add(load_weights(weights.x_bias, column));
    sum.drop(dropout, first + column);
    sum.add(residuals.packs[k].unpacked());
    if (keeps_sum) {
      store_pack<sum_kind>(x + first + column, sum);
    }
  });
  row.standardise(weights.epsilon);
  each_pack(cols, [&](int k, int column) {
    const Pack gains = load_weights(weights.gain, column);
    Pack normed = load_weights(weights.bias, column);
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      normed.at[i] += row.packs[k].at[i] * gains.at[i];
    }
    store_pack<kind>(y + first + column, normed);
  });
}

using WarpRows = float[THREADS / WARP][MOST_HELD_COLS];

// sum_warps writes the sum of a row from each of the block's warps. A function gives a lane's packs of its warp's.
template <class Function> __device__ inline void sum_warps(float *sums, WarpRows &by_warp, int cols, Function pack_of) {
  __syncthreads();
  each_pack(cols, [&](int k, int column) { store_pack<F32>(&by_warp[threadIdx.x / WARP][column], pack_of(k)); });
  __syncthreads();
  for (int column = static_cast<int>(threadIdx.x); column < cols; column += THREADS) {
    float sum = 0;
    for (const auto &row : by_warp) {
      sum += row[column];
    }
    sums[column] = sum;
  }
}

// held_norm_backward leaves a row in dnorms for each block: its part of the gain's gradient, and then of the bias's.
template <Kind kind>
__device__ inline void held_norm_backward(float *dy, float *dnorms, const Stored<kind> *x, const float *gain,
                                          float epsilon, int rows, int cols) {
  const bool is_row = warp_row() < rows; // The other warps hold zeros.
  const long long first = warp_row() * cols;
  const LoadedRow<kind> xs(x + first, is_row ? cols : 0);
  const LoadedRow<F32> dys(dy + first, is_row ? cols : 0);
  HeldRow normed{cols}, d{cols};
  each_pack(cols, [&](int k, int) {
    normed.packs[k] = xs.packs[k].unpacked();
    d.packs[k] = dys.packs[k].unpacked();
  });
  const float inverse = normed.standardise(is_row ? epsilon : 1);

  alignas(16) __shared__ WarpRows by_warp;
  dnorms += 2LL * blockIdx.x * cols;
  sum_warps(dnorms, by_warp, cols, [&](int k) { return d.packs[k].times(normed.packs[k]); });
  sum_warps(dnorms + cols, by_warp, cols, [&](int k) { return d.packs[k]; });

  each_pack(cols, [&](int k, int column) { d.packs[k] = d.packs[k].times(load_weights(gain, column)); });
  const float mean = row_mean(cols, [&](int k, int i) { return d.packs[k].at[i]; });
  const float along = row_mean(cols, [&](int k, int i) { return d.packs[k].at[i] * normed.packs[k].at[i]; });
  each_pack(is_row ? cols : 0, [&](int k, int column) {
    Pack dx;
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      dx.at[i] = (d.packs[k].at[i] - mean - normed.packs[k].at[i] * along) * inverse;
    }
    store_pack<F32>(dy + first + column, dx);
  });
}

#define NORM_PARAMS const float *x_bias, const float *gain, const float *bias, float epsilon
#define NORM                                                                                                           \
  { x_bias, gain, bias, epsilon }

// The first is for inference, where nothing reads the sum. The third is for ModernBERT, whose residual is in f32.
#define NORM_KERNELS(suffix, kind)                                                                                     \
  KERNEL add_norm_##suffix(Stored<kind> *y, Stored<kind> *x, const Stored<kind> *residual, NORM_PARAMS, int rows,      \
                           int cols) {                                                                                 \
    held_add_norm<kind, kind, false>(y, x, residual, NORM, {}, rows, cols);                                            \
  }                                                                                                                    \
  KERNEL drop_add_norm_##suffix(Stored<kind> *y, Stored<kind> *x, const Stored<kind> *residual, NORM_PARAMS,           \
                                DROP_PARAMS, int rows, int cols) {                                                     \
    held_add_norm<kind, kind, true>(y, x, residual, NORM, DROP, rows, cols);                                           \
  }                                                                                                                    \
  KERNEL wide_add_norm_##suffix(Stored<kind> *y, float *x, const float *residual, NORM_PARAMS, DROP_PARAMS, int rows,  \
                                int cols) {                                                                            \
    held_add_norm<kind, F32, true>(y, x, residual, NORM, DROP, rows, cols);                                            \
  }

NORM_KERNELS(f16, F16)
NORM_KERNELS(bf16, BF16)

#define NORM_BACKWARD_KERNEL(suffix, kind)                                                                             \
  KERNEL norm_backward_##suffix(float *dy, float *dnorms, const Stored<kind> *x, const float *gain, float epsilon,     \
                                int rows, int cols) {                                                                  \
    held_norm_backward<kind>(dy, dnorms, x, gain, epsilon, rows, cols);                                                \
  }

NORM_BACKWARD_KERNEL(f32, F32)
NORM_BACKWARD_KERNEL(f16, F16)
NORM_BACKWARD_KERNEL(bf16, BF16)
