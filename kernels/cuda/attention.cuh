// Self-attention over packed sequences. Scores never reach memory, and the backward pass computes them again.
//
// The keys go without their bias. It would add the same to all scores of a query, which a softmax does not notice.
#pragma once
#include "tiles.cuh"

// Distances says what the place of a key, as seen from a query, does to its score. kernels.Attention explains it.
struct Distances {
  const float *bias;
  int reach, window;
};

enum Part { QUERIES, KEYS, VALUES };

// A Job is a block's place. Neighbouring blocks have the heads of the same rows.
struct Job {
  int from, length; // of the sequence
  int top;          // the block's first row within it
  int head, heads, size;
  float scale;    // of a product, to a score
  float to_power; // the same, to a power of two
  Dropout dropout;
  Distances distances;

  // places lists from, length and top for each block of a head.
  __device__ Job(const int *places, int heads, int size, float scale, Dropout dropout, Distances distances)
      : head(static_cast<int>(blockIdx.x % heads)), heads(heads), size(size), scale(scale),
        to_power(scale * 1.44269504F), dropout(dropout), distances(distances) {
    const int *place = places + 3 * (blockIdx.x / heads);
    from = place[0];
    length = place[1];
    top = place[2];
  }

  __device__ Source columns(Array array, const float *bias, int part, int parts) const {
    const int column = (part * heads + head) * size, stride = parts * heads * size;
    return {array, bias, static_cast<long long>(from) * stride + column, column, stride, length, size};
  }
  __device__ Source part(Array qkv, const float *bias, Part which) const { return columns(qkv, bias, which, 3); }
  __device__ Source whole(Array y) const { return columns(y, nullptr, 0, 1); }

  __device__ int warp_top() const { return top + static_cast<int>(threadIdx.x / WARP) * WARP_ROWS; }
  __device__ bool is_idle() const { return warp_top() >= length; }
  __device__ int row(int square) const { return warp_top() + lane() / 4 + 8 * square; }

  // flow has the rows that are within the window of any of the block's.
  template <Kind kind, int width>
  __device__ Flow<kind, width> flow(Ring<kind, width> &ring, const Source &a, const Source &b) const {
    const int window = distances.window > 0 ? distances.window : length;
    return {ring, a, b, max(0, top - window), min(length, top + OWNED + window)};
  }

  __device__ float mask(int query, int key) const {
    const unsigned index = (static_cast<unsigned>((from + key) * heads + head) << 12U) + query;
    return dropout.mask(index);
  }

  __device__ int bias_index(int ahead) const {
    return (distances.reach + max(-distances.reach, min(distances.reach, ahead))) * heads + head;
  }

  // place adds the bias to a tile's products, and hides those that are beyond the window or the end.
  // The direction is 1 if the block owns queries, and -1 if keys.
  __device__ void place(Sums (&products)[STREAM_STEPS], int first, int direction) const {
    const auto ahead = [&](int square, int column) { return direction * (first + column - row(square)); };
    if (distances.bias != nullptr) {
      const float to_product = 1 / scale;
      each(products, [&](float &x, int square, int column) {
        x += distances.bias[bias_index(ahead(square, column))] * to_product;
      });
    }
    if (distances.window > 0) {
      each(products, [&](float &x, int square, int column) {
        x = abs(ahead(square, column)) > distances.window ? -INFINITY : x;
      });
    }
    if (first + STREAMED > length) {
      each(products, [&](float &x, int, int column) { x = first + column < length ? x : -INFINITY; });
    }
  }

  __device__ long long stats_index(int query) const { return static_cast<long long>(from + query) * heads + head; }
};

// A Softmax takes a row's products a tile at a time.
struct Softmax {
  float top[2] = {-1e30F, -1e30F}; // It is finite, since a row's first tile may have no key within the window.
  float sum[2] = {0, 0};           // The four lanes of a row each have a part of it.
  float fade[2] = {0, 0};          // for whatever was summed before the last tile

  // take turns products into exponentials.
  __device__ void take(Sums (&products)[STREAM_STEPS], float to_power) {
    float highest[2] = {top[0], top[1]}, shift[2];
    each(products, [&](float &x, int square, int) { highest[square] = fmaxf(highest[square], x); });
#pragma unroll
    for (int square = 0; square < 2; square++) {
      highest[square] = warp_max<4>(highest[square]);
      fade[square] = quick_exp2((top[square] - highest[square]) * to_power);
      top[square] = highest[square];
      shift[square] = top[square] * to_power;
      sum[square] *= fade[square];
    }
    each(products, [&](float &x, int square, int) {
      x = quick_exp2(x * to_power - shift[square]);
      sum[square] += x;
    });
  }

  __device__ void finish() {
    sum[0] = warp_sum<4>(sum[0]);
    sum[1] = warp_sum<4>(sum[1]);
  }
};

template <Kind kind, int width> __device__ inline void forward(Array y, Array qkv, const float *bias, const Job &job) {
  __shared__ Ring<kind, width> ring;
  if (job.top >= job.length) { // The block only makes up the number, so that a graph can be replayed.
    return;
  }
  // Without dropout a row's weights add up to 1, so the values' bias can be added once, at the end.
  const Source values = job.part(qkv, job.dropout.drops() ? bias : nullptr, VALUES);
  const float *late_bias = job.dropout.drops() || bias == nullptr ? nullptr : bias + values.column;
  const auto flow = job.flow(ring, job.part(qkv, nullptr, KEYS), values);
  flow.start();
  const Owned<kind, width> queries(ring.spare(), job.part(qkv, bias, QUERIES), job.top);
  Softmax softmax;
  Sums out[width / 8] = {};
  flow.run(job.is_idle(), [&](auto key_tile, auto value_tile, int first) {
    Sums p[STREAM_STEPS] = {};
    queries.add_dots(p, key_tile);
    job.place(p, first, 1);
    softmax.take(p, job.to_power);
    if (job.dropout.drops()) {
      each(p, [&](float &x, int square, int key) { x *= job.mask(job.row(square), first + key); });
    }
    each(out, [&](float &x, int square, int) { x *= softmax.fade[square]; });
    value_tile.add_weighted(out, p);
  });
  softmax.finish();
  const float inverse[2] = {quick_inverse(softmax.sum[0]), quick_inverse(softmax.sum[1])};
  each(out, [&](float &x, int square, int) { x *= inverse[square]; });
  if (late_bias != nullptr) {
    each(out, [&](float &x, int, int j) { x += j < job.size ? late_bias[j] : 0; });
  }
  ring.spare().drain(job.whole(y), job.top, out);
}

// A BiasGradient writes a row of the bias's size for each query, unless rows is null. They start as zeros.
struct BiasGradient {
  float *rows;
  float behind[2] = {0, 0}, ahead[2] = {0, 0}; // A lane's sums for the keys at the reach and beyond.

  __device__ float &cell(const Job &job, int square, int distance) const {
    const long long query = job.from + job.row(square);
    return rows[query * (2 * job.distances.reach + 1) * job.heads + job.bias_index(distance)];
  }

  __device__ void take(Sums (&dscores)[STREAM_STEPS], const Job &job, int first) {
    if (rows == nullptr) {
      return;
    }
    each(dscores, [&](float &x, int square, int key) {
      const int distance = first + key - job.row(square);
      if (distance <= -job.distances.reach) {
        behind[square] += x;
      } else if (distance >= job.distances.reach) {
        ahead[square] += x;
      } else if (job.row(square) < job.length) {
        cell(job, square, distance) = x;
      }
    });
  }

  __device__ void finish(const Job &job) {
    if (rows == nullptr) {
      return;
    }
#pragma unroll
    for (int square = 0; square < 2; square++) {
      const float all_behind = warp_sum<4>(behind[square]), all_ahead = warp_sum<4>(ahead[square]);
      if (job.row(square) < job.length && lane() % 4 == 0) {
        cell(job, square, -job.distances.reach) = all_behind;
        cell(job, square, job.distances.reach) = all_ahead;
      }
    }
  }
};

// Stats are what the backward pass has to know of a query's whole row.
struct alignas(8) Stats {
  float log_sum; // of its softmax, to the base 2
  float mean;    // of the gradient of its probabilities
};

// backward_queries passes over the keys twice: for the stats, and then for the gradient.
template <Kind kind, int width>
__device__ inline void backward_queries(BiasGradient dbias, Array dqkv, Stats *all_stats, Array dy, Array qkv,
                                        const float *bias, const Job &job) {
  __shared__ Ring<kind, width> ring;
  const auto flow = job.flow(ring, job.part(qkv, nullptr, KEYS), job.part(qkv, bias, VALUES));
  flow.start();
  const Owned<kind, width> queries(ring.spare(), job.part(qkv, bias, QUERIES), job.top);
  const Owned<kind, width> dys(ring.spare(), job.whole(dy), job.top);

  // each_tile calls visit with a tile's products and the gradients of its probabilities.
  const auto each_tile = [&](auto visit) {
    flow.run(job.is_idle(), [&](auto key_tile, auto value_tile, int first) {
      Sums p[STREAM_STEPS] = {}, dp[STREAM_STEPS] = {};
      queries.add_dots(p, key_tile);
      dys.add_dots(dp, value_tile);
      job.place(p, first, 1);
      if (job.dropout.drops()) {
        each(dp, [&](float &x, int square, int key) { x *= job.mask(job.row(square), first + key); });
      }
      visit(p, dp, key_tile, first);
    });
  };

  Softmax softmax;
  float weighted[2] = {0, 0};
  each_tile([&](auto &p, auto &dp, auto, int) {
    softmax.take(p, job.to_power);
    weighted[0] *= softmax.fade[0];
    weighted[1] *= softmax.fade[1];
    each_of_both(p, dp, [&](float &x, float &dx, int square, int) { weighted[square] += x * dx; });
  });
  __syncthreads();
  flow.start();
  softmax.finish();
  Stats stats[2];
#pragma unroll
  for (int square = 0; square < 2; square++) {
    stats[square].log_sum = softmax.top[square] * job.to_power + log2f(softmax.sum[square]);
    stats[square].mean = warp_sum<4>(weighted[square]) / softmax.sum[square];
    if (job.row(square) < job.length && lane() % 4 == 0) {
      all_stats[job.stats_index(job.row(square))] = stats[square];
    }
  }

  Sums dq[width / 8] = {};
  each_tile([&](auto &p, auto &dp, auto key_tile, int first) {
    each_of_both(p, dp, [&](float &x, float &dx, int square, int) {
      dx = (dx - stats[square].mean) * quick_exp2(x * job.to_power - stats[square].log_sum);
    });
    key_tile.add_weighted(dq, dp);
    dbias.take(dp, job, first);
  });
  dbias.finish(job);
  each(dq, [&](float &x, int, int) { x *= job.scale; });
  ring.spare().drain(job.part(dqkv, nullptr, QUERIES), job.top, dq);
}

// backward_keys owns keys and values, and the queries stream past.
template <Kind kind, int width>
__device__ inline void backward_keys(Array dqkv, const Stats *all_stats, Array dy, Array qkv, const float *bias,
                                     const Job &job) {
  __shared__ Ring<kind, width> ring;
  const auto flow = job.flow(ring, job.part(qkv, bias, QUERIES), job.whole(dy));
  flow.start();
  const Owned<kind, width> keys(ring.spare(), job.part(qkv, nullptr, KEYS), job.top);
  const Owned<kind, width> values(ring.spare(), job.part(qkv, bias, VALUES), job.top);
  Sums dk[width / 8] = {}, dv[width / 8] = {};
  flow.run(job.is_idle(), [&](auto query_tile, auto dy_tile, int first) {
    Sums p[STREAM_STEPS] = {}, dp[STREAM_STEPS] = {};
    keys.add_dots(p, query_tile);
    values.add_dots(dp, dy_tile);
    job.place(p, first, -1);
    each_of_both(p, dp, [&](float &x, float &dx, int square, int query) {
      const Stats stats = all_stats[job.stats_index(min(job.length - 1, first + query))];
      const float probability = quick_exp2(x * job.to_power - stats.log_sum);
      const float mask = job.mask(first + query, job.row(square));
      dx = (dx * mask - stats.mean) * probability;
      x = probability * mask;
    });
    query_tile.add_weighted(dk, dp);
    dy_tile.add_weighted(dv, p);
  });
  each(dk, [&](float &x, int, int) { x *= job.scale; });
  ring.spare().drain(job.part(dqkv, nullptr, KEYS), job.top, dk);
  ring.spare().drain(job.part(dqkv, nullptr, VALUES), job.top, dv);
}

#define JOB_PARAMS                                                                                                     \
  Array qkv, const float *bias, const int *places, int heads, int size, float scale, DROP_PARAMS,                      \
      const float *distance_bias, int reach, int window
#define JOB qkv, bias, Job(places, heads, size, scale, DROP, {distance_bias, reach, window})

// The kernels for heads up to a width. So many blocks of the forward pass share a multiprocessor's registers.
#define ATTENTION_KERNELS(suffix, kind, width, blocks)                                                                 \
  KERNEL __launch_bounds__(ATTENTION_THREADS, blocks) attention_##width##_##suffix(Array y, JOB_PARAMS) {              \
    forward<kind, width>(y, JOB);                                                                                      \
  }                                                                                                                    \
  KERNEL attention_queries_##width##_##suffix(float *dbias, Array dqkv, Stats *stats, Array dy, JOB_PARAMS) {          \
    backward_queries<kind, width>({dbias}, dqkv, stats, dy, JOB);                                                      \
  }                                                                                                                    \
  KERNEL attention_keys_##width##_##suffix(Array dqkv, const Stats *stats, Array dy, JOB_PARAMS) {                     \
    backward_keys<kind, width>(dqkv, stats, dy, JOB);                                                                  \
  }

ATTENTION_KERNELS(f32, F32, 64, 1)
ATTENTION_KERNELS(f16, F16, 64, 4)
ATTENTION_KERNELS(bf16, BF16, 64, 4)
ATTENTION_KERNELS(f16, F16, 32, 6)
ATTENTION_KERNELS(bf16, BF16, 32, 6)
