// y = GELU(x·wᵀ + bias) in f16, for Hopper. cuBLAS can only fuse an approximate GELU, and one of its own would read and
// write a layer's largest tensor once more.
//
// A block stays on its multiprocessor, and takes tile after tile of y. One thread has the operands copied into a ring
// of stages. Two groups of warps take the tiles in turn, so that one multiplies while the other applies the GELU.
// The two blocks of a cluster have tiles one above the other, and each fetches half of their weights for both.
#include "gelu.cuh"
#include "hopper.cuh"
#include "packs.cuh"

constexpr int HALVES = 2, TILE_ROWS = HALVES * PRODUCT_ROWS, TILE_COLS = PRODUCT_COLS;
constexpr int STAGE_DEPTH = 64, STAGES = 5;
constexpr int CLUSTER = 2, GROUPS = 2, GROUP_WARPS = GROUP_THREADS / WARP;
constexpr int WARP_ROWS = PRODUCT_ROWS / GROUP_WARPS, OUTLET_COLS = 64;

using Half = Stored<F16>;

struct alignas(1024) Stage {
  Half x[TILE_ROWS][STAGE_DEPTH];
  Half w[TILE_COLS][STAGE_DEPTH];
};

// A warp's results pass through an Outlet, so that they leave as packs. The spare columns spread rows over the banks.
using Outlet = Half[WARP_ROWS][OUTLET_COLS + PACK];

struct Shared {
  Stage stages[STAGES];
  Outlet outlets[GROUPS * GROUP_WARPS];
  Barrier filled[STAGES], emptied[STAGES];
};

static_assert(sizeof(Shared) == 219 << 10, "hopper.go asks for so much");

// A Cursor goes round the ring.
struct Cursor {
  unsigned steps = 0;

  __device__ unsigned stage() const { return steps % STAGES; }
  __device__ unsigned parity() const { return steps / STAGES % 2; }
};

// Tiles are numbered along the rows of y, with one number for those of a cluster.
struct Tiles {
  int across, count, steps; // The last is the stages that one takes.

  __device__ Tiles(int rows, int cols, int depth)
      : across(ceil_div(cols, TILE_COLS)), count(across * ceil_div(rows, CLUSTER * TILE_ROWS)),
        steps(ceil_div(depth, STAGE_DEPTH)) {}

  __device__ static int ceil_div(int n, int unit) { return (n + unit - 1) / unit; }
  __device__ static int rank() { return static_cast<int>(blockIdx.x % CLUSTER); }
  __device__ static int first() { return static_cast<int>(blockIdx.x / CLUSTER); }
  __device__ static int stride() { return static_cast<int>(gridDim.x / CLUSTER); }
  __device__ int top(int tile) const { return (tile / across * CLUSTER + rank()) * TILE_ROWS; }
  __device__ int left(int tile) const { return tile % across * TILE_COLS; }
};

__device__ inline void fetch(Shared &shared, const Tiles &tiles, const TensorMap &x, const TensorMap &w) {
  constexpr unsigned short ALL_BLOCKS = (1U << CLUSTER) - 1;
  const int own_weights = Tiles::rank() * (TILE_COLS / CLUSTER);
  Cursor cursor;
  for (int tile = Tiles::first(); tile < tiles.count; tile += Tiles::stride()) {
    const int top = tiles.top(tile), left = tiles.left(tile);
    for (int step = 0; step < tiles.steps; step++, cursor.steps++) {
      Stage &stage = shared.stages[cursor.stage()];
      Barrier &filled = shared.filled[cursor.stage()];
      shared.emptied[cursor.stage()].await(cursor.parity() ^ 1U);
      filled.arrive_and_expect(sizeof(Stage));
      copy_tile(stage.x, filled, x, top, step * STAGE_DEPTH);
      share_tile(stage.w[own_weights], filled, w, left + own_weights, step * STAGE_DEPTH, ALL_BLOCKS);
    }
  }
}

struct Output {
  Half *y;
  int rows, cols;

  __device__ void write(const Outlet &outlet, int top, int left) const {
    constexpr int ROW_PACKS = OUTLET_COLS / PACK;
    const int j = lane() % ROW_PACKS * PACK;
#pragma unroll
    for (int step = 0; step < WARP_ROWS; step += WARP / ROW_PACKS) {
      const int row = step + lane() / ROW_PACKS;
      const Bytes pack = load_bytes(&outlet[row][j]);
      if (top + row < rows && left + j < cols) {
        store_bytes(y + static_cast<long long>(top + row) * cols + left + j, pack);
      }
    }
  }
};

// A Result is a group's tile of y, in its registers.
struct Result {
  GroupSums halves[HALVES];

  __device__ void set_to_bias(const float *bias, int left, int cols) {
#pragma unroll
    for (int step = 0; step < TILE_COLS / 8; step++) {
      const int column = min(left + 8 * step, cols - 8) + 2 * (lane() % 4);
      const float2 pair = __ldg(reinterpret_cast<const float2 *>(bias + column));
#pragma unroll
      for (int i = 0; i < 2 * HALVES; i++) {
        halves[i / 2].at[step][i % 2][0] = pair.x;
        halves[i / 2].at[step][i % 2][1] = pair.y;
      }
    }
  }

  __device__ void pin() {
    halves[0].pin();
    halves[1].pin();
  }

  __device__ void start_products(const Stage &stage) {
    open_products();
#pragma unroll
    for (int k = 0; k < STAGE_DEPTH; k += PRODUCT_DEPTH) {
#pragma unroll
      for (int half = 0; half < HALVES; half++) {
        start_product(halves[half], describe(&stage.x[half * PRODUCT_ROWS][k]), describe(&stage.w[0][k]));
      }
    }
    commit_products();
  }

  // activate puts the GELU of the warp's rows of a half in its outlet, from a column on.
  __device__ void activate(Outlet &outlet, int half, int first) const {
#pragma unroll
    for (int i = 0; i < 2 * OUTLET_COLS / 8; i++) {
      const int step = i / 2, square = i % 2;
      const auto &sums = halves[half].at[first / 8 + step][square];
      auto *place = reinterpret_cast<unsigned *>(&outlet[8 * square + lane() / 4][8 * step + 2 * (lane() % 4)]);
      *place = narrow_pair(gelu_of(sums[0]), gelu_of(sums[1]), F16);
    }
  }

  // finish writes the warp's rows, of which top is the first.
  __device__ void finish(Outlet &outlet, const Output &output, int top, int left) const {
#pragma unroll
    for (int half = 0; half < HALVES; half++) {
#pragma unroll
      for (int first = 0; first < TILE_COLS; first += OUTLET_COLS) {
        activate(outlet, half, first);
        __syncwarp();
        output.write(outlet, top + half * PRODUCT_ROWS, left + first);
        __syncwarp();
      }
    }
  }
};

// release tells each block of the cluster that the calling warp has read a stage.
__device__ inline void release(Shared &shared, Cursor cursor) {
  if (lane() < CLUSTER) {
    shared.emptied[cursor.stage()].arrive_in(lane());
  }
}

__device__ inline void compute(Shared &shared, const Tiles &tiles, int group, const Output &output, const float *bias) {
  const int warp = static_cast<int>(threadIdx.x / WARP % GROUP_WARPS);
  Outlet &outlet = shared.outlets[group * GROUP_WARPS + warp];
  Cursor cursor{static_cast<unsigned>(group * tiles.steps)};
  for (int tile = Tiles::first() + group * Tiles::stride(); tile < tiles.count; tile += GROUPS * Tiles::stride()) {
    const int top = tiles.top(tile), left = tiles.left(tile);
    Result result;
    result.set_to_bias(bias, left, output.cols);
    result.pin();

    if (tile != Tiles::first()) {
      await_turn(group);
    }
    for (int step = 0; step < tiles.steps; step++, cursor.steps++) {
      shared.filled[cursor.stage()].await(cursor.parity());
      result.start_products(shared.stages[cursor.stage()]);
      await_products<1>();
      if (step > 0) {
        release(shared, {cursor.steps - 1});
      }
    }
    if (tile + Tiles::stride() < tiles.count) {
      give_turn(1 - group);
    }
    await_products<0>();
    result.pin();
    release(shared, {cursor.steps - 1});
    cursor.steps += tiles.steps; // Those are the other group's.

    if (top < output.rows) { // The branch also keeps the compiler from putting the release off.
      result.finish(outlet, output, top + warp * WARP_ROWS, left);
    }
  }
}

// x is (rows, depth) and w is (cols, depth). cols is a multiple of 8.
KERNEL __launch_bounds__((1 + GROUPS) * GROUP_THREADS, 1) __cluster_dims__(CLUSTER, 1, 1)
    linear_gelu(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap w, Half *y, const float *bias,
                int rows, int cols, int depth) {
  extern __shared__ __align__(1024) unsigned char memory[];
  Shared &shared = *reinterpret_cast<Shared *>(memory);
  if (threadIdx.x < STAGES) {
    shared.filled[threadIdx.x].set_up(1);
    shared.emptied[threadIdx.x].set_up(CLUSTER * GROUP_WARPS);
  }
  sync_cluster();

  const Tiles tiles(rows, cols, depth);
  const int group = __shfl_sync(ALL_LANES, static_cast<int>(threadIdx.x / GROUP_THREADS), 0);
  if (group == GROUPS) {
    shrink_registers<40>();
    if (threadIdx.x % GROUP_THREADS == 0) {
      fetch(shared, tiles, x, w);
    }
    sync_cluster(); // A block must outlast what the other sends to it.
  } else {
    grow_registers<232>();
    compute(shared, tiles, group, {y, rows, cols}, bias);
    sync_cluster();
  }
}
