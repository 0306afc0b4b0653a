// The exact GELU, x·Φ(x), and its slope.
#pragma once
#include "common.cuh"

// tail is Φ(-|x|). Its logarithm is a fitted polynomial, which falls for ever. Both it and the GELU are within 1e-6.
__device__ inline float tail(float x) {
  const float a = fabsf(x);
  return quick_exp2(
      -1 + a * (-1.15107018F + a * (-0.459368104F + a * (-0.0523881933F + a * (0.0073007553F - a * 0.000502885359F)))));
}

__device__ inline float gelu_of(float x) { return fmaxf(x, 0) - fabsf(x) * tail(x); }

__device__ inline float gelu_slope(float x) {
  const float phi = x > 0 ? 1 - tail(x) : tail(x);
  const float density = 0.39894228F * quick_exp2(-0.72134752F * x * x);
  return phi + x * density;
}
