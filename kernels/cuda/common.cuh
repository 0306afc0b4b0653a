// What the kernels share. The formulas are those of the Go reference, in the folder above.
#pragma once

#define KERNEL extern "C" __global__ void

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;

enum Kind { F32, BF16, F16 };

#ifdef __CUDACC__
__device__ inline unsigned short to_f16(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

__device__ inline float from_f16(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

// These three are one instruction each, and good to about 22 bits.

__device__ inline float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float quick_inverse(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float quick_inverse_root(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline unsigned shared_address(const void *pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}
#endif

__device__ inline unsigned short narrow(float x, Kind kind) {
  const unsigned bits = __float_as_uint(x);
  return kind == F16 ? to_f16(x) : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// narrow_pair returns two numbers in one word. From Ampere on, that is one instruction.
__device__ inline unsigned narrow_pair(float low, float high, Kind kind) {
#if __CUDA_ARCH__ >= 800
  unsigned bits;
  if (kind == F16) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  }
  return bits;
#else
  return narrow(low, kind) | static_cast<unsigned>(narrow(high, kind)) << 16U;
#endif
}

__device__ inline float widen(unsigned short bits, Kind kind) {
  return kind == F16 ? from_f16(bits) : __uint_as_float(static_cast<unsigned>(bits) << 16);
}

// An Array is the address of numbers of any kind, which is in its two lowest bits. It may be null.
struct Array {
  unsigned long long bits;

  __device__ Kind kind() const { return static_cast<Kind>(bits & 3); }
  template <class T> __device__ T *as() const { return reinterpret_cast<T *>(bits & ~3ULL); }
  __device__ float get(long long i) const {
    return kind() == F32 ? as<float>()[i] : widen(as<unsigned short>()[i], kind());
  }
  __device__ void set(long long i, float x) const {
    if (kind() == F32) {
      as<float>()[i] = x;
    } else {
      as<unsigned short>()[i] = narrow(x, kind());
    }
  }
};

// A product leaves its bias to the kernel that reads it next, which saves a pass over memory. Otherwise bias is null.
__device__ inline float biased(float x, const float *bias, int column) { return bias ? x + bias[column] : x; }

// A Dropout is the mask of a kernels.Drop.
struct Dropout {
  unsigned seed, threshold;
  float scale;

  __device__ bool drops() const { return threshold > 0; }

  // mask is 0 or the scale.
  __device__ float mask(unsigned index) const {
    unsigned hash = (seed + index) * 0x9e3779b1U;
    hash = (hash ^ hash >> 15) * 0x85ebca77U;
    hash = (hash ^ hash >> 15) * 0xc2b2ae3dU;
    return hash >> 1 < threshold ? 0 : scale;
  }
};

// A kernel's parameters are single numbers, which the host can check.
#define DROP_PARAMS unsigned seed, unsigned threshold, float drop_scale
#define DROP (Dropout{seed, threshold, drop_scale})

__device__ inline int lane() { return static_cast<int>(threadIdx.x % WARP); }

// These two combine each run of so many neighbouring lanes, and give all of them the result.

template <int lanes = WARP> __device__ inline float warp_sum(float x) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    x += __shfl_xor_sync(ALL_LANES, x, step);
  }
  return x;
}

template <int lanes = WARP> __device__ inline float warp_max(float x) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, step));
  }
  return x;
}

// each_element has a block take ELEMENTS neighbouring elements for each of its threads, so that their loads overlap.
constexpr int THREADS = 256, ELEMENTS = 4;

template <class Visit> __device__ inline void each_element(int n, Visit visit) {
#pragma unroll
  for (int k = 0; k < ELEMENTS; k++) {
    const int i = static_cast<int>((blockIdx.x * ELEMENTS + k) * THREADS + threadIdx.x);
    if (i < n) {
      visit(i);
    }
  }
}

// warp_row is the row of a kernel that gives each to a warp.
__device__ inline long long warp_row() { return blockIdx.x * (THREADS / WARP) + threadIdx.x / WARP; }
