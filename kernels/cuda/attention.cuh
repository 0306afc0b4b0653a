// Self-attention over packed sequences. Scores never reach memory, and the backward pass computes them again.
//
// A block has one head of up to 64 rows of a sequence, which its four warps own 16 each of, in registers. The
// sequence's rows stream past them through shared memory, 32 at a time. Rows and columns beyond the end are zeros.
#pragma once
#include "mma.cuh"
#include "packs.cuh"

constexpr int MAX_HEAD = 64, STREAMED = 32, ATTENTION_THREADS = 128;
constexpr int HEAD_STEPS = MAX_HEAD / 8, STREAM_STEPS = STREAMED / 8;

// A Source is one head's columns of the queries, keys or values of one sequence, or of a gradient.
struct Source {
  Array array;
  const float *bias;
  long long first;
  int stride, column, rows, size;

  __device__ float get(int row, int j) const {
    return row < rows && j < size ? biased(array.get(at(row, j)), bias, column + j) : 0;
  }
  __device__ long long at(int row, int j) const { return (first + row) * stride + column + j; }

  // has_packs reports whether the head's rows can be read as packs of a kind.
  __device__ bool has_packs(Kind kind) const {
    const auto addresses = (array.bits & ~3ULL) | reinterpret_cast<unsigned long long>(bias);
    return array.kind() == kind && size % PACK == 0 && addresses % 16 == 0;
  }
};

// Distances says what the place of a key, as seen from a query, does to its score. kernels.Attention explains it.
struct Distances {
  const float *bias;
  int reach, window;
};

// A Job is a block's place. blocks lists a sequence and a first row for each.
struct Job {
  int from, length, first, head, heads, size;
  unsigned seed, threshold;
  float drop_scale, scale;
  Distances distances;

  __device__ Job(const int *starts, const int *blocks, int size, unsigned seed, unsigned threshold, float drop_scale,
                 Distances distances)
      : from(starts[blocks[2LL * blockIdx.x]]), length(starts[blocks[2LL * blockIdx.x] + 1] - from),
        first(blocks[2LL * blockIdx.x + 1] + static_cast<int>(threadIdx.x / WARP) * 16),
        head(static_cast<int>(blockIdx.y)), heads(static_cast<int>(gridDim.y)), size(size), seed(seed),
        threshold(threshold), drop_scale(drop_scale), scale(1 / sqrtf(static_cast<float>(size))), distances(distances) {
  }

  __device__ Source part(Array array, const float *bias, int index, int parts) const {
    return {array, bias, from, parts * heads * size, (index * heads + head) * size, length, size};
  }
  __device__ int top() const { return first - static_cast<int>(threadIdx.x / WARP) * 16; } // The block's first row.
  __device__ bool works() const { return first < length; } // The other warps only help to fill tiles.
  __device__ int row(int half) const { return first + lane() / 4 + 8 * half; }
  __device__ float mask(int query, int key) const {
    return threshold == 0 ? 1
                          : dropped(seed + (static_cast<unsigned>((from + key) * heads + head) << 12U) + query,
                                    threshold, drop_scale);
  }
  __device__ int bias_index(int ahead) const {
    const int reach = distances.reach, within = ahead < -reach ? -reach : ahead > reach ? reach : ahead;
    return (reach + within) * heads + head;
  }
  // logit stays finite outside the window, since a row's first tile may have no key within it.
  __device__ float logit(float product, int query, int key) const {
    const int ahead = key - query;
    if (distances.window > 0 && (ahead > distances.window || -ahead > distances.window)) {
      return -1e30F;
    }
    return distances.bias ? product * scale + distances.bias[bias_index(ahead)] : product * scale;
  }
  // sees reports whether any of the block's rows is within the window of a tile's. It is the same for all its threads.
  __device__ bool sees(int tile) const {
    const int bottom = top() + ATTENTION_THREADS / WARP * 16;
    return distances.window == 0 || (tile + STREAMED + distances.window > top() && tile - distances.window < bottom);
  }
  // stats has two numbers for each query: the log of its softmax's sum, and the mean gradient of its probabilities.
  __device__ long long stats(int query) const { return 2 * (static_cast<long long>(from + query) * heads + head); }
};

// each visits a lane's part of some sums, with its row's half and its column.
template <int steps, class Visit> __device__ inline void each(Sums (&sums)[steps], Visit visit) {
#pragma unroll
  for (int step = 0; step < steps; step++) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      visit(sums[step].at[i / 2][i % 2], i / 2, 8 * step + 2 * (lane() % 4) + i % 2);
    }
  }
}

// multiply multiplies each of x by its counterpart, and by a number.
__device__ inline void multiply(Sums (&x)[STREAM_STEPS], const Sums (&by)[STREAM_STEPS], float scale) {
#pragma unroll
  for (int i = 0; i < 4 * STREAM_STEPS; i++) {
    x[i / 4].at[i / 2 % 2][i % 2] *= by[i / 4].at[i / 2 % 2][i % 2] * scale;
  }
}

template <Kind kind> struct Tile {
  using Element = typename Format<kind>::Element;
  alignas(16) Element at[STREAMED][MAX_HEAD + 8]; // The spare columns spread rows over the banks.

  // fill gives each thread the same pack of columns in a few rows.
  __device__ void fill(const Source &source, int first) {
    if (!source.has_packs(kind)) {
      fill_singly(source, first);
      return;
    }
    constexpr int ROW_PACKS = MAX_HEAD / PACK, ROWS_AT_ONCE = ATTENTION_THREADS / ROW_PACKS;
    constexpr int STEPS = STREAMED / ROWS_AT_ONCE;
    const int top = static_cast<int>(threadIdx.x / ROW_PACKS);
    const int j = static_cast<int>(threadIdx.x % ROW_PACKS) * PACK;
    Pack packs[STEPS] = {};
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      const int row = first + top + step * ROWS_AT_ONCE;
      if (row < source.rows && j < source.size) {
        packs[step] = load_biased<kind>(source.array.as<Element>() + source.at(row, j), source.bias, source.column + j);
      }
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      store_pack<kind>(&at[top + step * ROWS_AT_ONCE][j], packs[step]);
    }
  }

  // fill_singly takes any kind and any size of head. It is kept out of line, and so out of the usual path's way.
  __device__ __noinline__ void fill_singly(Source source, int first) {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < STREAMED * MAX_HEAD; i += ATTENTION_THREADS) {
      at[i / MAX_HEAD][i % MAX_HEAD] = Format<kind>::from(source.get(first + i / MAX_HEAD, i % MAX_HEAD));
    }
  }

  // pair returns two neighbours in a row, from an even column on.
  __device__ Pair<kind> pair(int row, int j) const { return *reinterpret_cast<const Pair<kind> *>(&at[row][j]); }

  // add_weighted adds weights·tile to sums.
  __device__ void add_weighted(Sums (&sums)[HEAD_STEPS], const Sums (&weights)[STREAM_STEPS], int size) const {
#pragma unroll
    for (int k = 0; k < STREAM_STEPS; k++) {
      const auto &w = weights[k].at;
      const Pair<kind> a[2] = {{Format<kind>::from(w[0][0]), Format<kind>::from(w[0][1])},
                               {Format<kind>::from(w[1][0]), Format<kind>::from(w[1][1])}};
      const int row = 8 * k + 2 * (lane() % 4);
#pragma unroll
      for (int step = 0; step < HEAD_STEPS; step++) {
        if (8 * step < size) {
          multiply_add<kind>(sums[step], a, {at[row][8 * step + lane() / 4], at[row + 1][8 * step + lane() / 4]});
        }
      }
    }
  }
};

template <Kind kind> struct Owned {
  Pair<kind> pairs[HEAD_STEPS][2];

  // The block's rows come through its two tiles, which hold just that many.
  __device__ Owned(Tile<kind> (&tiles)[2], const Source &source, const Job &job) {
    __syncthreads();
    tiles[0].fill(source, job.top());
    tiles[1].fill(source, job.top() + STREAMED);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * HEAD_STEPS; i++) {
      const int row = job.row(i % 2) - job.top();
      pairs[i / 2][i % 2] = tiles[row / STREAMED].pair(row % STREAMED, i / 2 * 8 + 2 * (lane() % 4));
    }
  }

  // add_dots adds the product of each owned row with each of the tile's to sums.
  __device__ void add_dots(Sums (&sums)[STREAM_STEPS], const Tile<kind> &tile, int size) const {
#pragma unroll
    for (int k = 0; k < HEAD_STEPS; k++) {
#pragma unroll
      for (int step = 0; step < STREAM_STEPS; step++) {
        if (8 * k < size) {
          multiply_add<kind>(sums[step], pairs[k], tile.pair(8 * step + lane() / 4, 8 * k + 2 * (lane() % 4)));
        }
      }
    }
  }
};

// stream calls visit with each pair of tiles of two sources, and their first row.
template <Kind kind, class Visit>
__device__ inline void stream(Tile<kind> (&tiles)[2], const Job &job, const Source &a, const Source &b, Visit visit) {
  for (int first = 0; first < job.length; first += STREAMED) {
    if (!job.sees(first)) {
      continue;
    }
    __syncthreads();
    tiles[0].fill(a, first);
    tiles[1].fill(b, first);
    __syncthreads();
    if (job.works()) {
      visit(first);
    }
  }
}

__device__ inline void store(const Source &to, Sums (&sums)[HEAD_STEPS], const Job &job) {
  each(sums, [&](float &x, int half, int j) {
    if (job.row(half) < job.length && j < job.size) {
      to.array.set(to.at(job.row(half), j), x);
    }
  });
}

// A Softmax takes a row's scores a tile at a time.
struct Softmax {
  float top[2] = {-INFINITY, -INFINITY}, sum[2] = {0, 0}; // The four lanes of a row each have a part of its sum.
  float fade[2] = {0, 0};                                 // for whatever was summed before the last tile

  // take turns scores into exponentials.
  __device__ void take(Sums (&scores)[STREAM_STEPS], const Job &job, int first) {
    float highest[2] = {top[0], top[1]};
    each(scores, [&](float &x, int half, int key) {
      x = first + key < job.length ? job.logit(x, job.row(half), first + key) : -INFINITY;
      highest[half] = fmaxf(highest[half], x);
    });
#pragma unroll
    for (int half = 0; half < 2; half++) {
      highest[half] = warp_max<4>(highest[half]);
      fade[half] = __expf(top[half] - highest[half]);
      top[half] = highest[half];
      sum[half] *= fade[half];
    }
    each(scores, [&](float &x, int half, int) {
      x = __expf(x - top[half]);
      sum[half] += x;
    });
  }

  __device__ void finish() {
    sum[0] = warp_sum<4>(sum[0]);
    sum[1] = warp_sum<4>(sum[1]);
  }
};

template <Kind kind> __device__ inline void forward(Array y, Array qkv, const float *bias, const Job &job) {
  __shared__ Tile<kind> tiles[2];
  if (job.top() >= job.length) { // The block only makes up the number, so that a graph can be replayed.
    return;
  }
  const Owned<kind> queries(tiles, job.part(qkv, bias, 0, 3), job);
  Softmax softmax;
  Sums out[HEAD_STEPS] = {};
  stream(tiles, job, job.part(qkv, bias, 1, 3), job.part(qkv, bias, 2, 3), [&](int first) {
    Sums p[STREAM_STEPS] = {};
    queries.add_dots(p, tiles[0], job.size);
    softmax.take(p, job, first);
    each(p, [&](float &x, int half, int key) { x *= job.mask(job.row(half), first + key); });
    each(out, [&](float &x, int half, int) { x *= softmax.fade[half]; });
    tiles[1].add_weighted(out, p, job.size);
  });
  softmax.finish();
  each(out, [&](float &x, int half, int) { x /= softmax.sum[half]; });
  store(job.part(y, nullptr, 0, 1), out, job);
}

// A BiasGradient writes a row of the bias's size for each query, unless rows is null. They start as zeros.
struct BiasGradient {
  float *rows;
  float behind[2] = {0, 0}, ahead[2] = {0, 0}; // A lane's sums for the keys at the reach and beyond.

  __device__ float &cell(const Job &job, int half, int distance) const {
    const long long query = job.from + job.row(half);
    return rows[query * (2 * job.distances.reach + 1) * job.heads + job.bias_index(distance)];
  }

  __device__ void take(Sums (&dscores)[STREAM_STEPS], const Job &job, int first) {
    if (rows == nullptr) {
      return;
    }
    each(dscores, [&](float &x, int half, int key) {
      const int distance = first + key - job.row(half);
      if (distance <= -job.distances.reach) {
        behind[half] += x / job.scale;
      } else if (distance >= job.distances.reach) {
        ahead[half] += x / job.scale;
      } else if (job.row(half) < job.length) {
        cell(job, half, distance) = x / job.scale;
      }
    });
  }

  __device__ void finish(const Job &job) {
    for (int half = 0; half < 2 && rows != nullptr; half++) {
      const float all_behind = warp_sum<4>(behind[half]), all_ahead = warp_sum<4>(ahead[half]);
      if (job.row(half) < job.length && lane() % 4 == 0) {
        cell(job, half, -job.distances.reach) = all_behind;
        cell(job, half, job.distances.reach) = all_ahead;
      }
    }
  }
};

// backward_queries passes over the keys twice: for the stats, and then for the gradient.
template <Kind kind>
__device__ inline void backward_queries(BiasGradient dbias, Array dqkv, float *stats, Array dy, Array qkv,
                                        const float *bias, const Job &job) {
  __shared__ Tile<kind> tiles[2];
  const Owned<kind> queries(tiles, job.part(qkv, bias, 0, 3), job);
  const Owned<kind> dys(tiles, job.part(dy, nullptr, 0, 1), job);
  const Source keys = job.part(qkv, bias, 1, 3), values = job.part(qkv, bias, 2, 3);
  Softmax softmax;
  float mean[2] = {0, 0}, log_sum[2];
  stream(tiles, job, keys, values, [&](int first) {
    Sums p[STREAM_STEPS] = {}, dp[STREAM_STEPS] = {};
    queries.add_dots(p, tiles[0], job.size);
    dys.add_dots(dp, tiles[1], job.size);
    softmax.take(p, job, first);
    mean[0] *= softmax.fade[0];
    mean[1] *= softmax.fade[1];
    multiply(dp, p, 1);
    each(dp, [&](float &x, int half, int key) { mean[half] += x * job.mask(job.row(half), first + key); });
  });
  softmax.finish();
#pragma unroll
  for (int half = 0; half < 2; half++) {
    mean[half] = warp_sum<4>(mean[half]) / softmax.sum[half];
    log_sum[half] = softmax.top[half] + logf(softmax.sum[half]);
    if (job.row(half) < job.length && lane() % 4 == 0) {
      stats[job.stats(job.row(half))] = log_sum[half];
      stats[job.stats(job.row(half)) + 1] = mean[half];
    }
  }

  Sums dq[HEAD_STEPS] = {};
  stream(tiles, job, keys, values, [&](int first) {
    Sums p[STREAM_STEPS] = {}, dp[STREAM_STEPS] = {};
    queries.add_dots(p, tiles[0], job.size);
    dys.add_dots(dp, tiles[1], job.size);
    each(p, [&](float &x, int half, int key) {
      x = first + key < job.length ? __expf(job.logit(x, job.row(half), first + key) - log_sum[half]) : 0;
    });
    each(dp, [&](float &x, int half, int key) { x = x * job.mask(job.row(half), first + key) - mean[half]; });
    multiply(dp, p, job.scale);
    tiles[0].add_weighted(dq, dp, job.size);
    dbias.take(dp, job, first);
  });
  dbias.finish(job);
  store(job.part(dqkv, nullptr, 0, 3), dq, job);
}

// backward_keys owns keys and values, and the queries stream past.
template <Kind kind>
__device__ inline void backward_keys(Array dqkv, const float *stats, Array dy, Array qkv, const float *bias,
                                     const Job &job) {
  __shared__ Tile<kind> tiles[2];
  const Owned<kind> keys(tiles, job.part(qkv, bias, 1, 3), job);
  const Owned<kind> values(tiles, job.part(qkv, bias, 2, 3), job);
  Sums dk[HEAD_STEPS] = {}, dv[HEAD_STEPS] = {};
  stream(tiles, job, job.part(qkv, bias, 0, 3), job.part(dy, nullptr, 0, 1), [&](int first) {
    Sums p[STREAM_STEPS] = {}, dp[STREAM_STEPS] = {};
    keys.add_dots(p, tiles[0], job.size);
    values.add_dots(dp, tiles[1], job.size);
    const auto within = [&](int half, int query) { return first + query < job.length && job.row(half) < job.length; };
    each(p, [&](float &x, int half, int query) {
      x = within(half, query) ? __expf(job.logit(x, first + query, job.row(half)) - stats[job.stats(first + query)])
                              : 0;
    });
    each(dp, [&](float &x, int half, int query) {
      x = within(half, query) ? x * job.mask(first + query, job.row(half)) - stats[job.stats(first + query) + 1] : 0;
    });
    multiply(dp, p, job.scale);
    tiles[0].add_weighted(dk, dp, job.size);
    each(p, [&](float &x, int half, int query) { x *= job.mask(first + query, job.row(half)); });
    tiles[1].add_weighted(dv, p, job.size);
  });
  store(job.part(dqkv, nullptr, 1, 3), dk, job);
  store(job.part(dqkv, nullptr, 2, 3), dv, job);
}

#define JOB_PARAMS                                                                                                     \
  const int *starts, const int *blocks, int size, unsigned seed, unsigned threshold, float drop_scale,                 \
      const float *distance_bias, int reach, int window
#define JOB Job(starts, blocks, size, seed, threshold, drop_scale, {distance_bias, reach, window})
#define ATTENTION_KERNELS(suffix, kind)                                                                                \
  KERNEL attention_##suffix(Array y, Array qkv, const float *bias, JOB_PARAMS) { forward<kind>(y, qkv, bias, JOB); }   \
  KERNEL attention_queries_##suffix(float *dbias, Array dqkv, float *stats, Array dy, Array qkv, const float *bias,    \
                                    JOB_PARAMS) {                                                                      \
    backward_queries<kind>({dbias}, dqkv, stats, dy, qkv, bias, JOB);                                                  \
  }                                                                                                                    \
  KERNEL attention_keys_##suffix(Array dqkv, const float *stats, Array dy, Array qkv, const float *bias, JOB_PARAMS) { \
    backward_keys<kind>(dqkv, stats, dy, qkv, bias, JOB);                                                              \
  }

ATTENTION_KERNELS(f32, F32)
ATTENTION_KERNELS(f16, F16)
ATTENTION_KERNELS(bf16, BF16)
