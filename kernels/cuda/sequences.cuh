// The HAN's kernels. Each gives a sequence to a block, so a whole batch takes one launch.
#pragma once
#include "rows.cuh"

constexpr int MAX_STATE = 128, TAPE_SLOTS = 5;

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

// A Walk is one sequence in one direction. Its block has a thread for each of the 3H gates.
struct Walk {
  int from, length, direction;

  __device__ explicit Walk(const int *starts)
      : from(starts[blockIdx.x]), length(starts[blockIdx.x + 1] - from), direction(static_cast<int>(blockIdx.y)) {}
  // half is the place of the direction's half of a row after t steps, in a tensor whose halves are so wide.
  __device__ long long half(int t, int width) const {
    return (2LL * (direction == 0 ? from + t : from + length - 1 - t) + direction) * width;
  }
};

KERNEL gru(float *y, float *tape, const float *x, const float *x_bias, const float *w, const float *b,
           const int *starts, int size) {
  __shared__ float state[MAX_STATE], recurrent[3 * MAX_STATE], input[3 * MAX_STATE];
  const Walk walk(starts);
  const int j = static_cast<int>(threadIdx.x), gate = walk.direction * 3 * size + j;
  w += walk.direction * 3 * size * size + j;
  if (j < size) {
    state[j] = 0;
  }
  for (int t = 0; t < walk.length; t++) {
    const float in = biased(x[walk.half(t, 3 * size) + j], x_bias, gate);
    __syncthreads();
    float sum = b[gate];
    for (int k = 0; k < size; k++) {
      sum += state[k] * w[static_cast<long long>(k) * 3 * size];
    }
    recurrent[j] = sum;
    input[j] = in;
    __syncthreads();
    if (j < size) {
      const float reset = sigmoid(in + sum), update = sigmoid(input[size + j] + recurrent[size + j]);
      const float candidate = tanhf(input[2 * size + j] + reset * recurrent[2 * size + j]), before = state[j];
      state[j] = candidate + update * (before - candidate);
      y[walk.half(t, size) + j] = state[j];
      if (tape) {
        const float slots[TAPE_SLOTS] = {reset, update, candidate, recurrent[2 * size + j], before};
        for (int slot = 0; slot < TAPE_SLOTS; slot++) {
          tape[walk.half(t, TAPE_SLOTS * size) + slot * size + j] = slots[slot];
        }
      }
    }
  }
}

// gru_backward leaves the gradient of the recurrent terms in the tape's first three slots.
KERNEL gru_backward(float *dx, const float *dy, float *tape, const float *w, const int *starts, int size) {
  __shared__ float drecurrent[3 * MAX_STATE], through[3 * MAX_STATE];
  const Walk walk(starts);
  const int j = static_cast<int>(threadIdx.x), first = j / size * size;
  w += (walk.direction * size + j % size) * 3 * size + first;
  float dstate = 0;
  for (int t = walk.length - 1; t >= 0; t--) {
    float *slots = tape + walk.half(t, TAPE_SLOTS * size);
    if (j < size) {
      const float reset = slots[j], update = slots[size + j], candidate = slots[2 * size + j];
      const float d = dstate + dy[walk.half(t, size) + j], dcandidate = d * (1 - update) * (1 - candidate * candidate);
      const float din[3] = {dcandidate * reset * (1 - reset) * slots[3 * size + j],
                            d * (1 - update) * update * (slots[4 * size + j] - candidate), dcandidate};
      for (int gate = 0; gate < 3; gate++) {
        dx[walk.half(t, 3 * size) + gate * size + j] = din[gate];
        slots[gate * size + j] = drecurrent[gate * size + j] = gate == 2 ? dcandidate * reset : din[gate];
      }
      dstate = d * update;
    }
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < size; k++) {
      sum += drecurrent[first + k] * w[k];
    }
    through[j] = sum;
    __syncthreads();
    if (j < size) {
      dstate += through[j] + through[size + j] + through[2 * size + j];
    }
  }
}

// row_dots sets y[i] to the product of row i with v, for the rows of a block's sequence, and waits for them all.
__device__ inline void row_dots(float *y, const float *x, const float *v, int from, int to, int cols) {
  for (long long row = from + threadIdx.x / WARP; row < to; row += blockDim.x / WARP) {
    float sum = 0;
    for (int j = lane(); j < cols; j += WARP) {
      sum += x[row * cols + j] * v[j];
    }
    sum = warp_sum(sum);
    if (lane() == 0) {
      y[row] = sum;
    }
  }
  __syncthreads();
}

KERNEL attend(float *y, float *alpha, const float *x, const float *keys, const float *query, const int *starts,
              int cols, int key_cols) {
  const int from = starts[blockIdx.x], to = starts[blockIdx.x + 1];
  row_dots(alpha, keys, query, from, to, key_cols);
  if (threadIdx.x < WARP) {
    warp_softmax(alpha + from, nullptr, to - from);
  }
  __syncthreads();
  for (long long j = threadIdx.x; j < cols; j += blockDim.x) {
    float sum = 0;
    for (long long row = from; row < to; row++) {
      sum += alpha[row] * x[row * cols + j];
    }
    y[static_cast<long long>(blockIdx.x) * cols + j] = sum;
  }
}

// attend_backward leaves the gradient of the scores, from which products give those of the keys and the query.
KERNEL attend_backward(float *dx, float *dscores, const float *dy, const float *alpha, const float *x,
                       const int *starts, int cols) {
  const int from = starts[blockIdx.x], to = starts[blockIdx.x + 1];
  dy += static_cast<long long>(blockIdx.x) * cols;
  row_dots(dscores, x, dy, from, to, cols);
  if (threadIdx.x < WARP) {
    float mean = 0;
    for (int row = from + lane(); row < to; row += WARP) {
      mean += alpha[row] * dscores[row];
    }
    mean = warp_sum(mean);
    for (int row = from + lane(); row < to; row += WARP) {
      dscores[row] = alpha[row] * (dscores[row] - mean);
    }
  }
  for (int i = static_cast<int>(threadIdx.x); i < (to - from) * cols; i += static_cast<int>(blockDim.x)) {
    dx[static_cast<long long>(from) * cols + i] = alpha[from + i / cols] * dy[i % cols];
  }
}
