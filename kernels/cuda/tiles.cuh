// How attention's operands get from memory to the tensor cores, and its results back.
//
// A block has one head of up to 64 rows of a sequence, which its four warps own 16 each of, in registers. The
// sequence's rows stream past them through shared memory, 32 at a time. Rows and columns beyond the end are zeros.
#pragma once
#include "mma.cuh"

constexpr int ATTENTION_THREADS = 128, WARP_ROWS = 16, OWNED = 64, STREAMED = 32;
constexpr int STREAM_STEPS = STREAMED / 8;

// A copy goes from memory to shared memory while the thread goes on, except on Turing. commit_copies closes a group
// of them, and await_copies waits until no more than so many of the thread's groups are open.
#if __CUDA_ARCH__ >= 800
__device__ inline void start_copy(void *to, const void *from, bool is_within) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to)), "l"(from), "r"(is_within ? 16 : 0)
               : "memory");
}
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int open> __device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(open) : "memory");
}
#elif defined(__CUDACC__)
__device__ inline void start_copy(void *to, const void *from, bool is_within) {
  store_bytes(to, is_within ? load_bytes(from) : Bytes{});
}
__device__ inline void commit_copies() {}
template <int open> __device__ inline void await_copies() {}
#endif

// A Source is one head's columns of the queries, keys or values of one sequence, or of a gradient.
struct Source {
  Array array;
  const float *bias; // or null
  long long first;   // element
  int column, stride, rows, size;

  __device__ long long at(int row, int j) const { return first + static_cast<long long>(row) * stride + j; }
  __device__ bool has(int row, int j) const { return row < rows && j < size; }

  // has_packs reports whether the head's rows can be read as packs of a kind, which has 16 bits.
  __device__ bool has_packs(Kind kind) const {
    const auto addresses = (array.bits & ~3ULL) | reinterpret_cast<unsigned long long>(bias);
    return kind != F32 && array.kind() == kind && size % PACK == 0 && addresses % 16 == 0;
  }
};

// A Tile is some rows of a head in shared memory. The head is at most so wide.
template <Kind kind, int width> struct Tile {
  static constexpr int STRIDE = width + PACK; // The spare columns spread rows over the banks.
  static constexpr int ROW_PACKS = width / PACK, ROWS_AT_ONCE = ATTENTION_THREADS / ROW_PACKS;
  static constexpr int HEAD_STEPS = width / 8;
  Stored<kind> *start;

  __device__ Stored<kind> *at(int row, int j) const { return start + row * STRIDE + j; }
  __device__ Tile below(int rows) const { return {at(rows, 0)}; }

  // Each thread moves the same pack of columns in a few rows.
  __device__ static int pack_row() { return static_cast<int>(threadIdx.x / ROW_PACKS); }
  __device__ static int pack_column() { return static_cast<int>(threadIdx.x % ROW_PACKS) * PACK; }

  // fill takes a source's rows from one on. They are there after await_copies and a barrier.
  template <int rows> __device__ void fill(const Source &source, int first) const {
    if (!source.has_packs(kind)) {
      fill_singly(source, first, rows);
    } else if (source.bias != nullptr) {
      fill_biased<rows>(source, first);
    } else {
      const int j = pack_column();
#pragma unroll
      for (int step = 0; step < rows; step += ROWS_AT_ONCE) {
        const int row = pack_row() + step;
        const bool is_within = source.has(first + row, j);
        const long long element = is_within ? source.at(first + row, j) : source.first;
        start_copy(at(row, j), source.array.as<Stored<kind>>() + element, is_within);
      }
    }
  }

  // fill_biased loads all of a thread's packs before it needs the first.
  template <int rows> __device__ void fill_biased(const Source &source, int first) const {
    constexpr int STEPS = rows / ROWS_AT_ONCE;
    const int j = pack_column();
    const int column = j < source.size ? j : 0;
    const Pack bias = load_weights(source.bias, source.column + column);
    Pack packs[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      const int row = min(source.rows - 1, first + pack_row() + step * ROWS_AT_ONCE);
      packs[step] = load_pack<kind>(source.array.as<Stored<kind>>() + source.at(row, column));
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      const int row = pack_row() + step * ROWS_AT_ONCE;
      packs[step].add(bias);
      store_pack<kind>(at(row, j), source.has(first + row, j) ? packs[step] : Pack{});
    }
  }

  // fill_singly takes any kind and any size of head.
  __device__ void fill_singly(const Source &source, int first, int rows) const {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < rows * width; i += ATTENTION_THREADS) {
      const int row = i / width, j = i % width;
      float x = 0;
      if (source.has(first + row, j)) {
        x = biased(source.array.get(source.at(first + row, j)), source.bias, source.column + j);
      }
      *at(row, j) = to_stored<kind>(x);
    }
  }

  // drain writes the block's sums to its rows of a source, by way of the tile, so that they go as packs.
  __device__ void drain(const Source &to, int first, Sums (&sums)[HEAD_STEPS]) const {
    const int lane_row = static_cast<int>(threadIdx.x / WARP) * WARP_ROWS + lane() / 4;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * HEAD_STEPS; i++) {
      const int step = i / 2, square = i % 2;
      auto *place = reinterpret_cast<Pair<kind> *>(at(lane_row + 8 * square, 8 * step + 2 * (lane() % 4)));
      *place = Pair<kind>::of(sums[step].at[square][0], sums[step].at[square][1]);
    }
    __syncthreads();
    if (!to.has_packs(kind)) {
      drain_singly(to, first);
      return;
    }
    const int j = pack_column();
#pragma unroll
    for (int step = 0; step < OWNED; step += ROWS_AT_ONCE) {
      const int row = pack_row() + step;
      if (to.has(first + row, j)) {
        store_bytes(to.array.as<Stored<kind>>() + to.at(first + row, j), load_bytes(at(row, j)));
      }
    }
  }

  __device__ void drain_singly(const Source &to, int first) const {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < OWNED * width; i += ATTENTION_THREADS) {
      const int row = i / width, j = i % width;
      if (to.has(first + row, j)) {
        to.array.set(to.at(first + row, j), from_stored<kind>(*at(row, j)));
      }
    }
  }

  // add_weighted adds weights·tile to sums.
  __device__ void add_weighted(Sums (&sums)[HEAD_STEPS], const Sums (&weights)[STREAM_STEPS]) const {
#pragma unroll
    for (int k = 0; k < STREAM_STEPS; k += 2) {
      const Squares<kind> a = as_a<kind>(weights[k], weights[k + 1]);
#pragma unroll
      for (int step = 0; step < HEAD_STEPS; step += 2) {
        multiply_add<kind>(sums[step], sums[step + 1], a, load_squares<kind, AS_B>(at(8 * k, 8 * step), STRIDE));
      }
    }
  }
};

// A Ring is a block's shared memory. While one of its stages is read, the others are being filled.
template <Kind kind, int width> struct Ring {
  static constexpr int STAGES = kind == F32 ? 2 : 3; // as many as a block may have room for
  alignas(16) Stored<kind> stages[STAGES][OWNED * Tile<kind, width>::STRIDE];

  __device__ Tile<kind, width> stage(int index) { return {stages[index]}; }
  // spare is the stage that a Flow fills last.
  __device__ Tile<kind, width> spare() { return stage(STAGES - 1); }
};

// Owned is a warp's rows of a source.
template <Kind kind, int width> struct Owned {
  static constexpr int STRIDE = Tile<kind, width>::STRIDE;
  Squares<kind> squares[width / 16];

  // The block's rows come through a tile.
  __device__ Owned(Tile<kind, width> tile, const Source &source, int first) {
    __syncthreads();
    tile.template fill<OWNED>(source, first);
    commit_copies();
    await_copies<0>();
    __syncthreads();
    const int top = static_cast<int>(threadIdx.x / WARP) * WARP_ROWS;
#pragma unroll
    for (int k = 0; k < width / 16; k++) {
      squares[k] = load_squares<kind, AS_A>(tile.at(top, 16 * k), STRIDE);
    }
  }

  // add_dots adds the product of each owned row with each of the tile's to sums.
  __device__ void add_dots(Sums (&sums)[STREAM_STEPS], Tile<kind, width> tile) const {
#pragma unroll
    for (int k = 0; k < width / 16; k++) {
#pragma unroll
      for (int step = 0; step < STREAM_STEPS; step += 2) {
        const Squares<kind> b = load_squares<kind, AS_TRANSPOSED_B>(tile.at(8 * step, 16 * k), STRIDE);
        multiply_add<kind>(sums[step], sums[step + 1], squares[k], b);
      }
    }
  }
};

// A Flow brings a range of the rows of two sources through a ring.
template <Kind kind, int width> struct Flow {
  static constexpr int STAGES = Ring<kind, width>::STAGES;
  Ring<kind, width> &ring;
  Source a, b;
  int begin, end;

  // start asks for the first rows, and leaves the spare stage alone.
  __device__ void start() const {
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; stage++) {
      request(stage, begin + stage * STREAMED);
    }
  }

  __device__ void request(int stage, int first) const {
    if (first < end) {
      ring.stage(stage).template fill<STREAMED>(a, first);
      ring.stage(stage).below(STREAMED).template fill<STREAMED>(b, first);
    }
    commit_copies();
  }

  // run calls visit with a tile of each source and their first row. A warp that is idle only helps to fill them.
  template <class Visit> __device__ void run(bool is_idle, Visit visit) const {
    int stage = 0, freed = STAGES - 1;
#pragma unroll 1
    for (int first = begin; first < end; first += STREAMED) {
      await_copies<STAGES - 2>();
      __syncthreads();
      request(freed, first + (STAGES - 1) * STREAMED);
      if (!is_idle) {
        visit(ring.stage(stage), ring.stage(stage).below(STREAMED), first);
      }
      freed = stage;
      stage = stage == STAGES - 1 ? 0 : stage + 1;
    }
  }
};
