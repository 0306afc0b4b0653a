// Kernels that treat each element by itself, and the optimiser.
#pragma once
#include "gelu.cuh"

KERNEL blend(float *y, const float *x, float keep, float scale, int n) {
  each_element(n, [=](int i) { y[i] = keep * y[i] + scale * x[i]; });
}

// transpose runs once for each weight, so it need not be quick. The rows are those of x.
KERNEL transpose(Array y, const float *x, int rows, int cols, int n) {
  each_element(n, [=](int i) { y.set(i, x[static_cast<long long>(i % rows) * cols + i / rows]); });
}

KERNEL gather(Array y, Array table, const int *ids, int adds, int cols, int n) {
  each_element(n, [=](int i) {
    const float found = table.get(static_cast<long long>(ids[i / cols]) * cols + i % cols);
    y.set(i, adds ? y.get(i) + found : found);
  });
}

KERNEL tanh_forward(float *x, const float *bias, int cols, int n) {
  each_element(n, [=](int i) { x[i] = tanhf(biased(x[i], bias, i % cols)); });
}

KERNEL tanh_backward(float *dy, const float *y, int n) {
  each_element(n, [=](int i) { dy[i] *= 1 - y[i] * y[i]; });
}

KERNEL relu(float *x, const float *bias, int cols, int n) {
  each_element(n, [=](int i) { x[i] = fmaxf(0, biased(x[i], bias, i % cols)); });
}

KERNEL relu_backward(float *dy, const float *y, int n) {
  each_element(n, [=](int i) { dy[i] = y[i] > 0 ? dy[i] : 0; });
}

KERNEL gelu(Array y, Array x, const float *bias, int cols, int n) {
  each_element(n, [=](int i) { y.set(i, gelu_of(biased(x.get(i), bias, i % cols))); });
}

KERNEL gelu_backward(Array dy, Array x, const float *bias, int cols, int n) {
  each_element(n, [=](int i) {
    const float v = biased(x.get(i), bias, i % cols);
    dy.set(i, dy.get(i) * gelu_slope(v));
  });
}

// A Gated element is one of the left half of x, with its gate in the right half. cols is the width of a half.
struct Gated {
  long long at;
  float input, gate;

  __device__ Gated(Array x, const float *bias, int cols, int i)
      : at(2LL * i - i % cols), input(biased(x.get(at), bias, i % cols)),
        gate(biased(x.get(at + cols), bias, i % cols + cols)) {}
};

KERNEL gated_gelu(Array y, Array x, const float *bias, int cols, int n) {
  each_element(n, [=](int i) {
    const Gated g(x, bias, cols, i);
    y.set(i, gelu_of(g.input) * g.gate);
  });
}

KERNEL gated_gelu_backward(Array dx, Array dy, Array x, const float *bias, int cols, int n) {
  each_element(n, [=](int i) {
    const Gated g(x, bias, cols, i);
    dx.set(g.at, dy.get(i) * g.gate * gelu_slope(g.input));
    dx.set(g.at + cols, dy.get(i) * gelu_of(g.input));
  });
}

// rotate has a thread take an element of a head's first half with that of its second. The values only get their bias.
KERNEL rotate(Array qkv, const float *bias, const float *turns, float direction, int half, int cols, int n) {
  each_element(n, [=](int i) {
    const long long row = i / (cols / 2);
    const int angle = i % half, column = 2 * (i % (cols / 2)) - angle;
    const long long at = row * cols + column;
    const float a = biased(qkv.get(at), bias, column), b = biased(qkv.get(at + half), bias, column + half);
    const bool turned = column < cols / 3 * 2;
    const float cosine = turned ? turns[row * 2 * half + angle] : 1;
    const float sine = turned ? direction * turns[(row * 2 + 1) * half + angle] : 0;
    qkv.set(at, a * cosine - b * sine);
    qkv.set(at + half, b * cosine + a * sine);
  });
}

// dropout also converts between kinds, and adds a bias that is due.
KERNEL dropout(Array y, Array x, const float *bias, DROP_PARAMS, int cols, int n) {
  each_element(n, [=](int i) { y.set(i, biased(x.get(i), bias, i % cols) * DROP.mask(i)); });
}

KERNEL cross_entropy_backward(float *probs, const int *classes, int rows, int cols, int n) {
  each_element(n, [=](int i) {
    probs[i] = (probs[i] - (classes[i / cols] == i % cols ? 1.F : 0.F)) / static_cast<float>(rows);
  });
}

KERNEL adamw(float *w, const float *dw, float *m, float *v, float beta1, float rest1, float beta2, float rest2,
             float keep, float rate, float epsilon, float floor, int n) {
  each_element(n, [=](int i) {
    const float g = dw[i] + floor, first = beta1 * m[i] + rest1 * g, second = beta2 * v[i] + rest2 * g * g;
    m[i] = first;
    v[i] = second;
    w[i] = keep * w[i] - rate * first / (sqrtf(second) + epsilon);
  });
}

// block_sum gives every thread of a block of THREADS their sum. A kernel may call it once.
__device__ inline float block_sum(float x) {
  __shared__ float sums[THREADS / WARP];
  x = warp_sum(x);
  if (lane() == 0) {
    sums[threadIdx.x / WARP] = x;
  }
  __syncthreads();
  return warp_sum(lane() < THREADS / WARP ? sums[lane()] : 0);
}

// squares leaves one partial sum for each block.
KERNEL squares(float *sums, const float *x, int n) {
  float sum = 0;
  for (long long i = blockIdx.x * THREADS + threadIdx.x; i < n; i += static_cast<long long>(gridDim.x) * THREADS) {
    sum += x[i] * x[i];
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
  }
}

KERNEL clip_factor(float *factor, const float *sums, float limit, int n) {
  float sum = 0;
  for (int i = static_cast<int>(threadIdx.x); i < n; i += THREADS) {
    sum += sums[i];
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) {
    *factor = limit / (sqrtf(sum) + 1e-6F);
  }
}

KERNEL clip(float *x, const float *factor, int n) {
  const float by = *factor;
  if (by < 1) {
    each_element(n, [=](int i) { x[i] *= by; });
  }
}
