// The instructions that only Hopper has: barriers that count bytes, copies of whole tiles, and products that a group of
// four warps takes straight from shared memory.
#pragma once
#include "common.cuh"

constexpr int GROUP_THREADS = 4 * WARP;

// A TensorMap describes a matrix and its tiles to the copy engine. The driver writes it.
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

__device__ inline void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// A Barrier completes a phase when so many threads have arrived, and all bytes that it was told to expect.
struct Barrier {
  unsigned long long state;

  __device__ void set_up(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;"
                 :
                 : "r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // arrive_in arrives at this barrier's twin in a block of the cluster.
  __device__ void arrive_in(int rank) {
    asm volatile("{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
                 "  mbarrier.arrive.shared::cluster.b64 _, [twin]; }"
                 :
                 : "r"(shared_address(this)), "r"(rank)
                 : "memory");
  }

  // await waits for the end of an even or odd phase. A new barrier counts as having just ended an odd one.
  __device__ void await(unsigned parity) {
    asm volatile("{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
                 "  @!ended bra again; }"
                 :
                 : "r"(shared_address(this)), "r"(parity)
                 : "memory");
  }
};

// copy_tile starts to copy the tile at a place of a matrix, with zeros beyond its edges. The barrier counts the bytes.
__device__ inline void copy_tile(void *to, Barrier &barrier, const TensorMap &matrix, int row, int column) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4}], [%1];"
               :
               : "r"(shared_address(to)), "r"(shared_address(&barrier)), "l"(&matrix), "r"(column), "r"(row)
               : "memory");
}

// share_tile is copy_tile to the same place in each block that a mask names, and to each one's barrier.
__device__ inline void share_tile(void *to, Barrier &barrier, const TensorMap &matrix, int row, int column,
                                  unsigned short blocks) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               " [%0], [%2, {%3, %4}], [%1], %5;"
               :
               : "r"(shared_address(to)), "r"(shared_address(&barrier)), "l"(&matrix), "r"(column), "r"(row),
                 "h"(blocks)
               : "memory");
}

// Two groups of warps hand a turn to each other.

__device__ inline void await_turn(int group) {
  asm volatile("bar.sync %0, %1;" : : "r"(1 + group), "n"(2 * GROUP_THREADS) : "memory");
}

__device__ inline void give_turn(int group) {
  asm volatile("bar.arrive %0, %1;" : : "r"(1 + group), "n"(2 * GROUP_THREADS) : "memory");
}

// A group gives up registers, or takes those that another has given up.

template <int count> __device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(count));
}

template <int count> __device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(count));
}

// describe tells a product where an operand is. Its rows have 128 bytes, swizzled as the copy engine leaves them.
__device__ inline unsigned long long describe(const void *operand) {
  constexpr unsigned long long SWIZZLE_128 = 1ULL << 62, EIGHT_ROWS_APART = (8ULL * 128 / 16) << 32;
  return SWIZZLE_128 | EIGHT_ROWS_APART | (shared_address(operand) & 0x3ffffU) / 16;
}

constexpr int PRODUCT_ROWS = 64, PRODUCT_COLS = 192, PRODUCT_DEPTH = 16;

// GroupSums are a lane's part of a group's product. Each warp has 16 of the rows, laid out as in mma.cuh.
struct GroupSums {
  float at[PRODUCT_COLS / 8][2][2];

  // pin keeps the compiler from moving a use of the sums across it.
  __device__ void pin() {
#pragma unroll
    for (auto &step : at) {
      asm volatile("" : "+f"(step[0][0]), "+f"(step[0][1]), "+f"(step[1][0]), "+f"(step[1][1]) : : "memory");
    }
  }
};

#define ONE_STEP(i) "+f"(c.at[i][0][0]), "+f"(c.at[i][0][1]), "+f"(c.at[i][1][0]), "+f"(c.at[i][1][1])
#define FOUR_STEPS(i) ONE_STEP(i), ONE_STEP(i + 1), ONE_STEP(i + 2), ONE_STEP(i + 3)

// start_product starts to add a·bᵀ to c, in f16.
__device__ inline void start_product(GroupSums &c, unsigned long long a, unsigned long long b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n192k16.f32.f16.f16 {"
               "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
               "%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
               "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66,%67,%68,%69,%70,%71,"
               "%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
               "}, %96, %97, 1, 1, 1, 0, 0;"
               : FOUR_STEPS(0), FOUR_STEPS(4), FOUR_STEPS(8), FOUR_STEPS(12), FOUR_STEPS(16), FOUR_STEPS(20)
               : "l"(a), "l"(b));
}

// Products are started in batches. await_products waits until no more than so many of those are open.

__device__ inline void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int open> __device__ inline void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(open) : "memory");
}
