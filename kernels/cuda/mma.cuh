// A warp's product of 16×8 by 8×8, in the layout of PTX's mma.m16n8k8. With g = lane/4 and t = lane%4, a lane holds:
//
//   of a, and of the sums   rows g and g+8, columns 2t and 2t+1
//   of b                    rows 2t and 2t+1, column g
//
// So a product's sums can be the next one's a without leaving their lanes.
#pragma once
#include "common.cuh"

// An Element is how a kind is stored, and a Pair is two of them, as a lane holds them.
template <Kind kind> struct Format {
  using Element = unsigned short;
  struct alignas(4) Pair {
    Element low, high;
    __device__ unsigned bits() const { return low | static_cast<unsigned>(high) << 16; }
  };
  __device__ static Element from(float x) { return narrow(x, kind); }
  __device__ static float value(Element x) { return widen(x, kind); }
};

template <> struct Format<F32> {
  using Element = float;
  struct alignas(8) Pair {
    Element low, high;
  };
  __device__ static Element from(float x) { return x; }
  __device__ static float value(Element x) { return x; }
};

struct Sums {
  float at[2][2]; // by row and column
};

// shuffled_product serves where tensor cores lack the kind. Were it static, its name in the PTX would depend on
// the folder that it was compiled in.
__device__ __noinline__ Sums shuffled_product(Sums c, Sums a, float b_low, float b_high) {
  const int g = lane() / 4, t = lane() % 4;
  const float b[2] = {b_low, b_high};
#pragma unroll
  for (int k = 0; k < 8; k++) {
    const float right[2] = {__shfl_sync(ALL_LANES, b[k % 2], 8 * t + k / 2),
                            __shfl_sync(ALL_LANES, b[k % 2], 8 * t + 4 + k / 2)};
#pragma unroll
    for (int row = 0; row < 2; row++) {
      const float left = __shfl_sync(ALL_LANES, a.at[row][k % 2], 4 * g + k / 2);
      c.at[row][0] += left * right[0];
      c.at[row][1] += left * right[1];
    }
  }
  return c;
}

#ifdef __CUDACC__
#define TENSOR_PRODUCT(type)                                                                                           \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "             \
               "{%0,%1,%2,%3};"                                                                                        \
               : "+f"(c[0][0]), "+f"(c[0][1]), "+f"(c[1][0]), "+f"(c[1][1])                                            \
               : "r"(upper), "r"(lower), "r"(b))

__device__ inline void tensor_product(bool is_bf16, float (&c)[2][2], unsigned upper, unsigned lower, unsigned b) {
#if __CUDA_ARCH__ >= 800
  if (is_bf16) {
    TENSOR_PRODUCT("bf16");
    return;
  }
#else
  if (is_bf16) { // The host does not ask Turing for it.
    __trap();
  }
#endif
  TENSOR_PRODUCT("f16");
}
#endif

template <Kind kind> using Pair = typename Format<kind>::Pair;

template <Kind kind> __device__ inline void multiply_add(Sums &c, const Pair<kind> (&a)[2], Pair<kind> b) {
  if constexpr (kind == F32) {
    c = shuffled_product(c, {{{a[0].low, a[0].high}, {a[1].low, a[1].high}}}, b.low, b.high);
  } else {
    tensor_product(kind == BF16, c.at, a[0].bits(), a[1].bits(), b.bits());
  }
}
