// A warp's product of 16×16 by 16×8, in the layout of PTX's mma. That cuts each operand into squares of 8×8. With
// g = lane/4 and t = lane%4, a lane holds:
//
//   of a square of a, or of the sums   row g, columns 2t and 2t+1
//   of a square of b                   rows 2t and 2t+1, column g
//
// So a product's sums can be the next one's a without leaving their lanes.
#pragma once
#include "packs.cuh"

// A Pair is what a lane holds of a square.
template <Kind kind> struct Pair {
  unsigned bits;

  __device__ static Pair of(float low, float high) { return {narrow_pair(low, high, kind)}; }
};

template <> struct alignas(8) Pair<F32> {
  float low, high;

  __device__ static Pair of(float low, float high) { return {low, high}; }
};

// Squares are four of them. As an a, they are the upper left, lower left, upper right and lower right.
template <Kind kind> struct Squares {
  Pair<kind> at[4];
};

// Sums are an upper and a lower square.
struct Sums {
  float at[2][2]; // by square and column
};

// shuffled_product is a product of 16×8 by 8×8 in f32, which tensor cores lack. Were it static, its name in the PTX
// would depend on the folder that it was compiled in.
__device__ __noinline__ Sums shuffled_product(Sums c, Pair<F32> upper, Pair<F32> lower, Pair<F32> b_pair) {
  const int g = lane() / 4, t = lane() % 4;
  const float a[2][2] = {{upper.low, upper.high}, {lower.low, lower.high}};
  const float b[2] = {b_pair.low, b_pair.high};
#pragma unroll
  for (int k = 0; k < 8; k++) {
    const float right[2] = {__shfl_sync(ALL_LANES, b[k % 2], 8 * t + k / 2),
                            __shfl_sync(ALL_LANES, b[k % 2], 8 * t + 4 + k / 2)};
#pragma unroll
    for (int row = 0; row < 2; row++) {
      const float left = __shfl_sync(ALL_LANES, a[row][k % 2], 4 * g + k / 2);
      c.at[row][0] += left * right[0];
      c.at[row][1] += left * right[1];
    }
  }
  return c;
}

#ifdef __CUDACC__
#define SUMS_OPERANDS "+f"(c[0][0]), "+f"(c[0][1]), "+f"(c[1][0]), "+f"(c[1][1])

#if __CUDA_ARCH__ >= 800
#define TENSOR_PRODUCT(type)                                                                                           \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "            \
      "{%0,%1,%2,%3};"                                                                                                 \
      : SUMS_OPERANDS                                                                                                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

__device__ inline void tensor_product(bool is_bf16, float (&c)[2][2], const unsigned (&a)[4], const unsigned (&b)[2]) {
  if (is_bf16) {
    TENSOR_PRODUCT("bf16");
  } else {
    TENSOR_PRODUCT("f16");
  }
}
#else
// Turing takes half of the depth at a time. The host does not ask it for bf16.
__device__ inline void tensor_product(bool, float (&c)[2][2], const unsigned (&a)[4], const unsigned (&b)[2]) {
#pragma unroll
  for (int half = 0; half < 2; half++) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : SUMS_OPERANDS
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
  }
}
#endif

#define LOAD_MATRICES(option)                                                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0,%1,%2,%3}, [%4];"                               \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                                                    \
               : "r"(shared_address(row))                                                                              \
               : "memory")

// load_matrices reads four squares from shared memory. Lane i gives the address of row i%8 of square i/8.
__device__ inline void load_matrices(bool is_transposed, unsigned (&to)[4], const void *row) {
  if (is_transposed) {
    LOAD_MATRICES(".trans");
  } else {
    LOAD_MATRICES("");
  }
}
#endif

// multiply_add adds a·b to c. b is an upper and a lower square.
template <Kind kind>
__device__ inline void multiply_add(Sums &c, const Squares<kind> &a, Pair<kind> upper, Pair<kind> lower) {
  if constexpr (kind == F32) {
    c = shuffled_product(c, a.at[0], a.at[1], upper);
    c = shuffled_product(c, a.at[2], a.at[3], lower);
  } else {
    tensor_product(kind == BF16, c.at, {a.at[0].bits, a.at[1].bits, a.at[2].bits, a.at[3].bits},
                   {upper.bits, lower.bits});
  }
}

// multiply_add adds a·b to two neighbouring sums. The first two of b's squares are for the left ones.
template <Kind kind>
__device__ inline void multiply_add(Sums &left, Sums &right, const Squares<kind> &a, const Squares<kind> &b) {
  multiply_add<kind>(left, a, b.at[0], b.at[1]);
  multiply_add<kind>(right, a, b.at[2], b.at[3]);
}

// as_a turns two neighbouring sums into the next product's a.
template <Kind kind> __device__ inline Squares<kind> as_a(const Sums &left, const Sums &right) {
  return {{Pair<kind>::of(left.at[0][0], left.at[0][1]), Pair<kind>::of(left.at[1][0], left.at[1][1]),
           Pair<kind>::of(right.at[0][0], right.at[0][1]), Pair<kind>::of(right.at[1][0], right.at[1][1])}};
}

// A Role is what 16×16 numbers in shared memory are to a product.
enum Role { AS_A, AS_B, AS_TRANSPOSED_B };

// load_squares reads them from their upper left corner on.
template <Kind kind, Role role> __device__ inline Squares<kind> load_squares(const Stored<kind> *corner, int stride) {
  const auto row_of = [=](int square, int row) {
    const int down = role == AS_TRANSPOSED_B ? square / 2 : square % 2;
    const int across = role == AS_TRANSPOSED_B ? square % 2 : square / 2;
    return corner + (8 * down + row) * stride + 8 * across;
  };
  if constexpr (kind == F32) {
    const int g = lane() / 4, t = lane() % 4;
    Squares<F32> squares;
#pragma unroll
    for (int i = 0; i < 4; i++) {
      squares.at[i] = role == AS_B ? Pair<F32>{row_of(i, 2 * t)[g], row_of(i, 2 * t + 1)[g]}
                                   : Pair<F32>{row_of(i, g)[2 * t], row_of(i, g)[2 * t + 1]};
    }
    return squares;
  } else {
    unsigned bits[4];
    load_matrices(role == AS_B, bits, row_of(lane() / 8, lane() % 8));
    return {{{bits[0]}, {bits[1]}, {bits[2]}, {bits[3]}}};
  }
}

// each visits a lane's part of some sums that lie side by side, with its square and its column.
template <int steps, class Visit> __device__ inline void each(Sums (&sums)[steps], Visit visit) {
#pragma unroll
  for (int step = 0; step < steps; step++) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      visit(sums[step].at[i / 2][i % 2], i / 2, 8 * step + 2 * (lane() % 4) + i % 2);
    }
  }
}

// each_of_both visits the counterparts in two such rows together.
template <int steps, class Visit> __device__ inline void each_of_both(Sums (&x)[steps], Sums (&y)[steps], Visit visit) {
#pragma unroll
  for (int step = 0; step < steps; step++) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      visit(x[step].at[i / 2][i % 2], y[step].at[i / 2][i % 2], i / 2, 8 * step + 2 * (lane() % 4) + i % 2);
    }
  }
}
