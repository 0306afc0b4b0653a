// CUDA's threads on the host, for tests. Each is a fibre, and runs until it has to wait for others.
//
// Odd blocks run their threads in reverse, so that a missing barrier gives wrong results. A barrier or shuffle that
// some threads never reach aborts. The floating-point intrinsics are the exact functions.
#pragma once
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

#undef __global__
#undef __device__
#undef __shared__
#define __global__
#define __device__
#define __shared__ static
#define __noinline__
#undef __launch_bounds__
#define __launch_bounds__(...)

using std::max, std::min;

struct Index {
  unsigned x, y, z;
};
inline Index threadIdx, blockIdx, blockDim, gridDim;

// switch_stack saves the registers that a call must keep, and resumes another fibre.
extern "C" void switch_stack(void **saved, void *next);
asm(R"(.text
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)");

namespace threads {

constexpr size_t MOST = 1024, STACK_WORDS = 4096 + 8, LANES = 32;

struct Barrier {
  unsigned waiting = 0, round = 0;
};

struct Fibre {
  void *stack;
  const Barrier *at; // or null
  unsigned round, exchanges, commits;
  bool done;
};

struct alignas(16) Sixteen : std::array<unsigned char, 16> {};

struct Copy {
  Sixteen *to, bytes;
  unsigned group;
};

alignas(16) inline void *stacks[MOST * STACK_WORDS];
inline std::array<Fibre, MOST> fibres;
inline std::array<std::vector<Copy>, MOST> copies;
inline Barrier block;
inline std::array<Barrier, MOST / LANES> warps;
inline void *scheduler;
inline const std::function<void()> *body;

inline void wait(Barrier &barrier, unsigned expected) {
  Fibre &self = fibres[threadIdx.x];
  self.at = &barrier;
  self.round = barrier.round;
  if (++barrier.waiting == expected) {
    barrier = {0, barrier.round + 1};
  }
  switch_stack(&self.stack, scheduler);
}

inline void start() {
  (*body)();
  fibres[threadIdx.x].done = true;
  switch_stack(&fibres[threadIdx.x].stack, scheduler);
}

inline void run_block(bool reversed) {
  const unsigned n = blockDim.x;
  block = {};
  warps = {};
  for (unsigned i = 0; i < n; i++) {
    void **top = stacks + (i + 1) * STACK_WORDS;
    top[-2] = reinterpret_cast<void *>(&start);
    fibres[i] = {static_cast<void *>(top - 8), nullptr, 0, 0, 0, false};
    copies[i].clear();
  }
  for (unsigned left = n; left > 0;) {
    bool moved = false;
    for (unsigned i = 0; i < n; i++) {
      threadIdx = {reversed ? n - 1 - i : i, 0, 0};
      Fibre &f = fibres[threadIdx.x];
      if (!f.done && (f.at == nullptr || f.at->round != f.round)) {
        switch_stack(&scheduler, f.stack);
        moved = true;
        left -= f.done ? 1 : 0;
      }
    }
    if (!moved) {
      std::fputs("emulator: some threads wait for others that will never come\n", stderr);
      std::abort();
    }
  }
}

inline void run(Index grid, Index size, const std::function<void()> &kernel) {
  gridDim = grid;
  blockDim = size;
  body = &kernel;
  for (unsigned y = 0; y < grid.y; y++) {
    for (unsigned x = 0; x < grid.x; x++) {
      blockIdx = {x, y, 0};
      run_block((x + y) % 2 == 1);
    }
  }
}

// exchange returns what each lane of the warp has passed. Two places take turns, since a lane may run one ahead.
template <class T> const T *exchange(T value) {
  static std::array<std::array<T, MOST>, 2> places;
  auto &place = places[fibres[threadIdx.x].exchanges++ % 2];
  place[threadIdx.x] = value;
  wait(warps[threadIdx.x / LANES], LANES);
  return &place[threadIdx.x / LANES * LANES];
}

} // namespace threads

inline void __syncthreads() { threads::wait(threads::block, blockDim.x); }
inline float __shfl_sync(unsigned, float x, int from) { return threads::exchange(x)[from]; }
inline float __shfl_xor_sync(unsigned, float x, int mask) { return threads::exchange(x)[threadIdx.x % 32 ^ mask]; }
inline float quick_exp2(float x) { return std::exp2(x); }
inline float quick_inverse(float x) { return 1 / x; }
inline float quick_inverse_root(float x) { return 1 / std::sqrt(x); }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned short to_f16(float x) { return std::bit_cast<unsigned short>(static_cast<_Float16>(x)); }
inline float from_f16(unsigned short bits) { return std::bit_cast<_Float16>(bits); }

// aligned aborts where a GPU would fault.
template <class T, class Untyped> T *aligned(Untyped *address) {
  if (reinterpret_cast<size_t>(address) % alignof(T) != 0) {
    std::fputs("emulator: a load or store is misaligned\n", stderr);
    std::abort();
  }
  return static_cast<T *>(address);
}

// tensor_product is mma.m16n8k16, from the description of its fragments in the PTX manual.
inline void tensor_product(bool is_bf16, float (&c)[2][2], const unsigned (&a)[4], const unsigned (&b)[2]) {
  const auto both = [=](unsigned bits) {
    return is_bf16 ? std::array{__uint_as_float(bits << 16), __uint_as_float(bits & 0xffff0000U)}
                   : std::array{from_f16(bits & 0xffff), from_f16(bits >> 16)};
  };
  const auto *lanes =
      threads::exchange(std::array{both(a[0]), both(a[1]), both(a[2]), both(a[3]), both(b[0]), both(b[1])});
  const unsigned group = threadIdx.x % 32 >> 2, member = threadIdx.x % 4;
  for (unsigned i = 0; i < 4; i++) {
    const unsigned row = group + (i < 2 ? 0 : 8), column = member * 2 + (i & 1);
    for (unsigned k = 0; k < 16; k++) {
      const float left = lanes[row % 8 * 4 + k % 8 / 2][row / 8 + k / 8 * 2][k & 1];
      const float right = lanes[column * 4 + k % 8 / 2][4 + k / 8][k & 1];
      c[i / 2][i % 2] += left * right;
    }
  }
}

// load_matrices is ldmatrix.x4, from the same manual.
inline void load_matrices(bool is_transposed, unsigned (&to)[4], const void *row) {
  struct alignas(16) Row {
    unsigned short at[8];
  };
  const Row *rows = threads::exchange(*aligned<const Row>(row));
  const unsigned group = threadIdx.x % 32 >> 2, member = threadIdx.x % 4;
  for (unsigned i = 0; i < 4; i++) {
    const auto element = [&](unsigned j) -> unsigned {
      return is_transposed ? rows[8 * i + j].at[group] : rows[8 * i + group].at[j];
    };
    to[i] = element(2 * member) | element(2 * member + 1) << 16U;
  }
}

// A copy to shared memory spoils its place at once, and arrives only when it is awaited.

inline void start_copy(void *to, const void *from, bool is_within) {
  threads::Copy copy{aligned<threads::Sixteen>(to), {}, threads::fibres[threadIdx.x].commits};
  if (is_within) {
    copy.bytes = *aligned<const threads::Sixteen>(from);
  }
  copy.to->fill(0xff);
  threads::copies[threadIdx.x].push_back(copy);
}

inline void commit_copies() { threads::fibres[threadIdx.x].commits++; }

template <int open> void await_copies() {
  std::erase_if(threads::copies[threadIdx.x], [](const threads::Copy &copy) {
    const bool is_due = copy.group + open < threads::fibres[threadIdx.x].commits;
    if (is_due) {
      *copy.to = copy.bytes;
    }
    return is_due;
  });
}
