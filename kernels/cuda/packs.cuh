// Packs: eight neighbouring numbers, which move by 16-byte loads and stores, and whose kind is fixed at compile time.
// A pack's address must be a multiple of 16. The host checks that, and otherwise launches a kernel that takes Arrays.
#pragma once
#include "common.cuh"

constexpr int PACK = 8;

// Bytes is what one instruction loads or stores.
struct alignas(16) Bytes {
  unsigned words[4];
};

#ifdef __CUDACC__
__device__ inline Bytes load_bytes(const void *from) {
  const uint4 loaded = *static_cast<const uint4 *>(from);
  return {{loaded.x, loaded.y, loaded.z, loaded.w}};
}

// load_constant_bytes is for memory that nothing writes while the kernel runs.
__device__ inline Bytes load_constant_bytes(const void *from) {
  const uint4 loaded = __ldg(static_cast<const uint4 *>(from));
  return {{loaded.x, loaded.y, loaded.z, loaded.w}};
}

__device__ inline void store_bytes(void *to, Bytes bytes) {
  *static_cast<uint4 *>(to) = make_uint4(bytes.words[0], bytes.words[1], bytes.words[2], bytes.words[3]);
}
#else
inline Bytes load_bytes(const void *from) { return *aligned<const Bytes>(from); }
inline Bytes load_constant_bytes(const void *from) { return load_bytes(from); }
inline void store_bytes(void *to, Bytes bytes) { *aligned<Bytes>(to) = bytes; }
#endif

template <Kind kind> struct Storage {
  using Number = unsigned short;
};
template <> struct Storage<F32> {
  using Number = float;
};
template <Kind kind> using Stored = typename Storage<kind>::Number;

template <Kind kind> __device__ inline Stored<kind> to_stored(float x) {
  if constexpr (kind == F32) {
    return x;
  } else {
    return narrow(x, kind);
  }
}

template <Kind kind> __device__ inline float from_stored(Stored<kind> x) {
  if constexpr (kind == F32) {
    return x;
  } else {
    return widen(x, kind);
  }
}

struct Pack {
  float at[PACK];

  __device__ void add(const Pack &other) {
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      at[i] += other.at[i];
    }
  }

  __device__ Pack times(const Pack &other) const {
    Pack product;
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      product.at[i] = at[i] * other.at[i];
    }
    return product;
  }

  // drop takes the index of the pack's first element.
  __device__ void drop(Dropout dropout, unsigned first) {
    if (!dropout.drops()) {
      return;
    }
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      at[i] *= dropout.mask(first + i);
    }
  }
};

__device__ inline Pack joined(Bytes first, Bytes second) {
  Pack pack;
#pragma unroll
  for (int i = 0; i < PACK / 2; i++) {
    pack.at[i] = __uint_as_float(first.words[i]);
    pack.at[i + PACK / 2] = __uint_as_float(second.words[i]);
  }
  return pack;
}

// A Loaded pack is as it lay in memory. A thread can ask for several before it waits for the first to be unpacked.
template <Kind kind> struct Loaded {
  Bytes bytes[kind == F32 ? 2 : 1];

  __device__ void load(const Stored<kind> *from) {
    bytes[0] = load_bytes(from);
    if constexpr (kind == F32) {
      bytes[1] = load_bytes(from + PACK / 2);
    }
  }

  __device__ Pack unpacked() const {
    if constexpr (kind == F32) {
      return joined(bytes[0], bytes[1]);
    } else {
      Pack pack;
#pragma unroll
      for (int i = 0; i < PACK; i += 2) {
        pack.at[i] = widen(bytes[0].words[i / 2] & 0xffffU, kind);
        pack.at[i + 1] = widen(bytes[0].words[i / 2] >> 16U, kind);
      }
      return pack;
    }
  }
};

template <Kind kind> __device__ inline Pack load_pack(const Stored<kind> *from) {
  Loaded<kind> loaded;
  loaded.load(from);
  return loaded.unpacked();
}

template <Kind kind> __device__ inline void store_pack(Stored<kind> *to, const Pack &pack) {
  Bytes bytes;
  if constexpr (kind == F32) {
#pragma unroll
    for (int first = 0; first < PACK; first += PACK / 2) {
#pragma unroll
      for (int i = 0; i < PACK / 2; i++) {
        bytes.words[i] = __float_as_uint(pack.at[first + i]);
      }
      store_bytes(to + first, bytes);
    }
  } else {
#pragma unroll
    for (int i = 0; i < PACK; i += 2) {
      bytes.words[i / 2] = narrow_pair(pack.at[i], pack.at[i + 1], kind);
    }
    store_bytes(to, bytes);
  }
}

// load_weights returns a pack of a bias or a gain, or zeros if that is null.
__device__ inline Pack load_weights(const float *__restrict__ weights, unsigned column) {
  if (weights == nullptr) {
    return {};
  }
  return joined(load_constant_bytes(weights + column), load_constant_bytes(weights + column + PACK / 2));
}

// load_biased returns a pack of a product's result, with the bias that the product has left to its reader.
template <Kind kind>
__device__ inline Pack load_biased(const Stored<kind> *from, const float *__restrict__ bias, unsigned column) {
  Pack pack = load_pack<kind>(from);
  pack.add(load_weights(bias, column));
  return pack;
}

// pack_start is the first element of a thread, in a kernel that gives each a pack.
__device__ inline unsigned pack_start() { return (blockIdx.x * THREADS + threadIdx.x) * PACK; }
