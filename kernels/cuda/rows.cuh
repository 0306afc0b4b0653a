// Kernels that sum along rows or down columns, always in one order.
#pragma once
#include "common.cuh"

struct Moments {
  float mean, inverse; // of the deviation
};

// moments are those of a row, whose numbers a function gives by their column.
template <class Row> __device__ inline Moments moments(Row x, int cols, float epsilon) {
  float sum = 0, squares = 0;
  for (int j = lane(); j < cols; j += WARP) {
    sum += x(j);
  }
  const float mean = warp_sum(sum) / static_cast<float>(cols);
  for (int j = lane(); j < cols; j += WARP) {
    const float deviation = x(j) - mean;
    squares += deviation * deviation;
  }
  return {mean, 1 / sqrtf(warp_sum(squares) / static_cast<float>(cols) + epsilon)};
}

KERNEL add_norm(Array y, Array x, Array residual, const float *x_bias, const float *gain, const float *bias,
                float epsilon, DROP_PARAMS, int rows, int cols) {
  const long long first = warp_row() * cols;
  if (warp_row() >= rows) {
    return;
  }
  const auto sum_at = [=](int j) {
    return biased(x.get(first + j), x_bias, j) * DROP.mask(first + j) + residual.get(first + j);
  };
  const Moments m = moments(sum_at, cols, epsilon);
  for (int j = lane(); j < cols; j += WARP) {
    const float sum = sum_at(j);
    const float v = (sum - m.mean) * m.inverse * gain[j] + bias[j];
    x.set(first + j, sum);
    y.set(first + j, v);
  }
}

// norm_backward leaves dy times the normalised x in dgains, whose columns are then summed.
KERNEL norm_backward(float *dy, float *dgains, Array x, const float *gain, float epsilon, int rows, int cols) {
  const long long first = warp_row() * cols;
  if (warp_row() >= rows) {
    return;
  }
  const Moments m = moments([=](int j) { return x.get(first + j); }, cols, epsilon);
  float mean = 0, along = 0;
  for (int j = lane(); j < cols; j += WARP) {
    const float product = dy[first + j] * (x.get(first + j) - m.mean) * m.inverse;
    dgains[first + j] = product;
    mean += dy[first + j] * gain[j];
    along += product * gain[j];
  }
  mean = warp_sum(mean) / static_cast<float>(cols);
  along = warp_sum(along) / static_cast<float>(cols);
  for (int j = lane(); j < cols; j += WARP) {
    dy[first + j] = (dy[first + j] * gain[j] - mean - (x.get(first + j) - m.mean) * m.inverse * along) * m.inverse;
  }
}

constexpr int COLUMN_WARPS = 32;

// sum_columns gives a block 32 columns of a range of rows, whose numbers a function gives by row and column. Its first
// warp calls finish with each column and its sum.
template <class Matrix, class Finish>
__device__ inline void sum_columns(Matrix x, int from, int to, int cols, Finish finish) {
  __shared__ float partial[COLUMN_WARPS][WARP];
  const int column = static_cast<int>(blockIdx.y) * WARP + lane(), warp = static_cast<int>(threadIdx.x / WARP);
  const int warps = static_cast<int>(blockDim.x / WARP);
  float sum = 0;
  if (column < cols) {
#pragma unroll 4
    for (int row = from + warp; row < to; row += warps) {
      sum += x(row, column);
    }
  }
  partial[warp][lane()] = sum;
  __syncthreads();
  if (warp == 0 && column < cols) {
    for (int other = 1; other < warps; other++) {
      sum += partial[other][lane()];
    }
    finish(column, sum);
  }
}

KERNEL add_column_sums(float *sums, Array x, int stride, int rows, int cols) {
  const auto at = [=](long long row, int column) { return x.get(row * stride + column); };
  sum_columns(at, 0, rows, cols, [=](int column, float sum) { sums[column] += sum; });
}

// gather_backward is given the rows of dy in order of their ids. It has a row of blocks for each run of one id, so the
// result is the same every time.
KERNEL gather_backward(float *dtable, Array dy, const int *ids, const int *order, const int *runs, int cols) {
  const int from = runs[blockIdx.x], to = runs[blockIdx.x + 1];
  dtable += static_cast<long long>(ids[order[from]]) * cols;
  const auto at = [=](int place, int column) { return dy.get(static_cast<long long>(order[place]) * cols + column); };
  sum_columns(at, from, to, cols, [=](int column, float sum) { dtable[column] += sum; });
}

// mean has a row of blocks for each sequence.
KERNEL mean(float *y, Array x, const int *starts, int cols) {
  const int from = starts[blockIdx.x], to = starts[blockIdx.x + 1];
  const auto at = [=](long long row, int column) { return x.get(row * cols + column); };
  y += static_cast<long long>(blockIdx.x) * cols;
  sum_columns(at, from, to, cols, [=](int column, float sum) { y[column] = sum / static_cast<float>(to - from); });
}

KERNEL mean_backward(float *dx, const float *dy, const int *starts, int cols) {
  const int from = starts[blockIdx.x], to = starts[blockIdx.x + 1];
  const int column = static_cast<int>(blockIdx.y) * WARP + lane();
  if (column >= cols) {
    return;
  }
  const float share = dy[static_cast<long long>(blockIdx.x) * cols + column] / static_cast<float>(to - from);
  for (long long row = from + threadIdx.x / WARP; row < to; row += blockDim.x / WARP) {
    dx[row * cols + column] = share;
  }
}

// warp_softmax works in place. Each lane reads only what it has written.
__device__ inline void warp_softmax(float *x, const float *bias, int n) {
  float top = -INFINITY, sum = 0;
  for (int j = lane(); j < n; j += WARP) {
    top = fmaxf(top, biased(x[j], bias, j));
  }
  top = warp_max(top);
  for (int j = lane(); j < n; j += WARP) {
    x[j] = expf(biased(x[j], bias, j) - top);
    sum += x[j];
  }
  sum = warp_sum(sum);
  for (int j = lane(); j < n; j += WARP) {
    x[j] /= sum;
  }
}

KERNEL softmax(float *x, const float *bias, int rows, int cols) {
  if (warp_row() < rows) {
    warp_softmax(x + warp_row() * cols, bias, cols);
  }
}
