// A stand-in for hopper.cu, whose instructions are not emulated. It has the same parameters, and so tests the host's
// side.
#pragma once
#include "../kernels.cu"

// Tiled is what a CUtensorMap holds here.
struct Tiled {
  const unsigned short *numbers;
  unsigned long long rows, cols, stride;

  float at(unsigned long long row, unsigned long long column) const {
    return row < rows && column < cols ? from_f16(numbers[row * stride + column]) : 0;
  }
};

inline void linear_gelu(Tiled x, Tiled w, unsigned short *y, const float *bias, int rows, int cols, int depth) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < static_cast<unsigned>(rows * cols);
       i += gridDim.x * blockDim.x) {
    float sum = bias[i % cols];
    for (int k = 0; k < depth; k++) {
      sum += x.at(i / cols, k) * w.at(i % cols, k);
    }
    y[i] = to_f16(gelu_of(sum));
  }
}
