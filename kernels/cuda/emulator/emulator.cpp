// A stand-in for the CUDA driver and cuBLAS, for tests, which runs our kernels' own source on the host. It is compiled
// against NVIDIA's headers, and is stricter than the real ones:
//
//   - A stream's work happens only after it has been asked twice whether it is done, so a missing wait reads stale
//   data.
//   - New memory is full of NaN and ends at a guard page. Copies and products check their ranges.
//   - Every call must come from the thread that made the context current.
//
// Variables of the environment set it up and inject faults: EMULATOR_GPUS, EMULATOR_CAPABILITY (such as 75),
// EMULATOR_MEMORY (bytes), EMULATOR_SKIP (a kernel that does nothing), EMULATOR_LOST (a file whose existence loses
// the device), EMULATOR_BLAS_NEEDS (bytes that must be free, or a product fails) and EMULATOR_LOG (a file that gets a
// line for each allocation, and for each graph that is built, replayed or destroyed).
#include <cublas_v2.h>
#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "threads.h"

#include "../kernels.cu"

using Work = std::vector<std::function<void()>>;

struct CUstream_st {
  Work queued, *capture = nullptr;
  bool asked = false;
};
struct CUgraph_st : Work {};
struct CUgraphExec_st : Work {};
struct cublasContext {
  CUstream stream = nullptr;
  bool has_workspace = false;
  bool sums_in_f32 = false;
};
struct CUfunc_st {
  std::string name;
  std::function<std::function<void()>(void **)> bind;
};

namespace {

std::recursive_mutex everything;
thread_local bool has_context = false;
std::map<CUdeviceptr, size_t> allocations, pinned;
size_t allocated = 0;
int context_holders = 0;
constexpr size_t PAGE = 4096;

long long setting(const char *name, long long usual) {
  const char *value = std::getenv(name);
  return value != nullptr && *value != 0 ? std::strtoll(value, nullptr, 10) : usual;
}

void note(const std::string &event) {
  const char *path = std::getenv("EMULATOR_LOG");
  if (path != nullptr) {
    std::ofstream(path, std::ios::app) << event << '\n';
  }
}

size_t capacity() { return setting("EMULATOR_MEMORY", 8LL << 30); }

bool holds(const std::map<CUdeviceptr, size_t> &ranges, CUdeviceptr address, size_t bytes) {
  auto found = ranges.upper_bound(address);
  return found != ranges.begin() && address + bytes <= (--found)->first + found->second;
}

template <class T> T *host(CUdeviceptr address) { return reinterpret_cast<T *>(address); }

CUresult in_context(const std::function<CUresult()> &call) {
  const std::lock_guard lock(everything);
  return has_context ? call() : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult enqueue(CUstream stream, const std::function<bool()> &valid, const std::function<void()> &work) {
  return in_context([&] {
    if (stream == nullptr || !valid()) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    (stream->capture != nullptr ? *stream->capture : stream->queued).push_back(work);
    return CUDA_SUCCESS;
  });
}

template <class... Params> CUfunc_st entry(const char *name, void (*kernel)(Params...)) {
  return {name, [kernel](void **params) -> std::function<void()> {
            std::tuple<Params...> values;
            // NOLINTNEXTLINE(bugprone-sizeof-expression): where a parameter is a pointer, the pointer itself is copied.
            std::apply([&](auto &...value) { (std::memcpy(&value, *params++, sizeof value), ...); }, values);
            return [kernel, values] { std::apply(kernel, values); };
          }};
}

#define ENTRY(kernel) entry(#kernel, kernel)
#define NARROW_ENTRIES(kernel) ENTRY(kernel##_f16), ENTRY(kernel##_bf16)
#define ENTRIES(kernel) ENTRY(kernel##_f32), NARROW_ENTRIES(kernel)

std::vector<CUfunc_st> entries = {ENTRY(blend),
                                  ENTRY(transpose),
                                  ENTRY(gather),
                                  ENTRIES(gather),
                                  ENTRY(mean),
                                  ENTRY(mean_backward),
                                  ENTRY(gather_backward),
                                  ENTRY(tanh_forward),
                                  ENTRY(tanh_backward),
                                  ENTRY(relu),
                                  ENTRY(relu_backward),
                                  ENTRY(gated_gelu),
                                  ENTRY(gated_gelu_backward),
                                  ENTRY(rotate),
                                  ENTRY(gelu),
                                  ENTRY(gelu_backward),
                                  ENTRY(dropout),
                                  ENTRY(adamw),
                                  ENTRY(squares),
                                  ENTRY(cross_entropy_backward),
                                  ENTRY(clip_factor),
                                  ENTRY(clip),
                                  ENTRY(add_norm),
                                  ENTRY(norm_backward),
                                  ENTRY(softmax),
                                  ENTRY(add_column_sums),
                                  ENTRY(gru),
                                  ENTRY(gru_backward),
                                  ENTRY(attend),
                                  ENTRY(attend_backward),
                                  NARROW_ENTRIES(gelu),
                                  NARROW_ENTRIES(gelu_backward),
                                  NARROW_ENTRIES(gated_gelu),
                                  NARROW_ENTRIES(add_norm),
                                  NARROW_ENTRIES(drop_add_norm),
                                  ENTRIES(norm_backward),
                                  NARROW_ENTRIES(dropout),
                                  NARROW_ENTRIES(wide_add_norm),
                                  ENTRIES(slice_sums),
                                  ENTRIES(attention_64),
                                  NARROW_ENTRIES(attention_32),
                                  ENTRIES(attention_queries_64),
                                  NARROW_ENTRIES(attention_queries_32),
                                  ENTRIES(attention_keys_64),
                                  NARROW_ENTRIES(attention_keys_32)};

// A Matrix is column-major, as cuBLAS has them.
struct Matrix {
  Array array;
  long long rows, cols, lead;
  bool transposed;

  Matrix(const void *data, cudaDataType type, int rows, int cols, int lead, cublasOperation_t op)
      : array{reinterpret_cast<CUdeviceptr>(data) | (type == CUDA_R_16F    ? F16
                                                     : type == CUDA_R_16BF ? BF16
                                                                           : F32)},
        rows(rows), cols(cols), lead(lead), transposed(op != CUBLAS_OP_N) {}
  long long at(long long i, long long j) const { return transposed ? i * lead + j : j * lead + i; }
  bool valid() const {
    return lead >= (transposed ? cols : rows) &&
           holds(allocations, array.bits & ~3ULL, (at(rows - 1, cols - 1) + 1) * (array.kind() == F32 ? 4 : 2));
  }
  std::vector<float> dense() const {
    std::vector<float> all(rows * cols);
    for (long long i = 0; i < rows * cols; i++) {
      all[i] = array.get(at(i % rows, i / rows));
    }
    return all;
  }
};

void multiply(const Matrix &c, const Matrix &a, const Matrix &b, float alpha, float beta) {
  const std::vector<float> left = a.dense(), right = b.dense();
  for (long long j = 0; j < c.cols; j++) {
    std::vector<float> sums(c.rows);
    for (long long k = 0; k < a.cols; k++) {
      for (long long i = 0; i < c.rows; i++) {
        sums[i] += left[k * c.rows + i] * right[j * a.cols + k];
      }
    }
    for (long long i = 0; i < c.rows; i++) {
      c.array.set(c.at(i, j), alpha * sums[i] + (beta == 0 ? 0 : beta * c.array.get(c.at(i, j))));
    }
  }
}

template <class T> CUresult give(T *into, T value) {
  *into = value;
  return CUDA_SUCCESS;
}

} // namespace

CUresult cuInit(unsigned) { return setting("EMULATOR_GPUS", 1) > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDriverGetVersion(int *version) { return give(version, CUDA_VERSION); }
CUresult cuDeviceGetCount(int *count) { return give(count, static_cast<int>(setting("EMULATOR_GPUS", 1))); }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return give(bytes, capacity()); }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return ordinal < setting("EMULATOR_GPUS", 1) ? give(device, ordinal) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice) {
  std::snprintf(name, length, "Emulator");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  const int capability = static_cast<int>(setting("EMULATOR_CAPABILITY", 80));
  return attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? give(value, capability / 10)
         : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? give(value, capability % 10)
                                                                     : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  static const std::map<CUresult, const char *> names = {{CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
                                                         {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
                                                         {CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT"},
                                                         {CUDA_ERROR_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED"}};
  return names.contains(error) ? give(name, names.at(error)) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  const std::lock_guard lock(everything);
  context_holders++;
  return give(context, reinterpret_cast<CUcontext>(&everything));
}

// The last release frees all memory.
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  return in_context([&] {
    context_holders--;
    while (context_holders == 0 && !allocations.empty()) {
      cuMemFree(allocations.begin()->first);
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) { return give(&has_context, context != nullptr); }

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  *greatest = -5;
  return in_context([&] { return give(least, 0); });
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  const char *target = std::strstr(static_cast<const char *>(image), ".target sm_");
  if (target == nullptr || std::strtol(target + 11, nullptr, 10) > setting("EMULATOR_CAPABILITY", 80)) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  return in_context([&] { return give(module, reinterpret_cast<CUmodule>(&entries)); });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name) {
  const auto found = std::ranges::find(entries, name, &CUfunc_st::name);
  return found == entries.end() ? CUDA_ERROR_NOT_FOUND : give(function, &*found);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return in_context([&] {
    if (allocated + bytes > capacity()) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    const size_t usable = (bytes + PAGE - 1) / PAGE * PAGE;
    char *region = static_cast<char *>(mmap(nullptr, usable + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
    if (bytes == 0 || bytes % 4 != 0 || region == MAP_FAILED ||
        mprotect(region + PAGE, usable, PROT_READ | PROT_WRITE) != 0) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    std::memset(region + PAGE, 0xff, usable);
    *address = reinterpret_cast<CUdeviceptr>(region + PAGE + usable - bytes);
    note("allocated " + std::to_string(bytes));
    allocated += allocations[*address] = bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&] {
    const auto node = allocations.extract(address);
    if (node.empty()) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    allocated -= node.mapped();
    const CUdeviceptr first = address / PAGE * PAGE - PAGE;
    munmap(host<void>(first), address + node.mapped() + PAGE - first);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAllocHost(void **address, size_t bytes) {
  return in_context([&] {
    *address = std::malloc(bytes);
    pinned[reinterpret_cast<CUdeviceptr>(*address)] = bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return enqueue(
      stream,
      [=] { return holds(allocations, to, bytes) && holds(pinned, reinterpret_cast<CUdeviceptr>(from), bytes); },
      [=] { std::memcpy(host<void>(to), from, bytes); });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return enqueue(
      stream,
      [=] { return holds(allocations, from, bytes) && holds(pinned, reinterpret_cast<CUdeviceptr>(to), bytes); },
      [=] { std::memcpy(to, host<void>(from), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return enqueue(
      stream, [=] { return holds(allocations, to, bytes); }, [=] { std::memset(host<void>(to), value, bytes); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **params,
                        void **extra) {
  return enqueue(
      stream,
      [=] {
        return grid_x > 0 && grid_x < 1U << 31 && grid_y > 0 && grid_y < 1U << 16 && block_x > 0 &&
               block_x <= threads::MOST && grid_z * block_y * block_z == 1 && shared == 0 && extra == nullptr;
      },
      [=, kernel = function->bind(params)] {
        const char *skipped = std::getenv("EMULATOR_SKIP"); // A graph may be replayed after it has changed.
        const bool runs = skipped == nullptr || function->name != skipped;
        threads::run({runs ? grid_x : 0, grid_y, 1}, {block_x, 1, 1}, kernel);
      });
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int) {
  return in_context(
      [&] { return flags == CU_STREAM_NON_BLOCKING ? give(stream, new CUstream_st) : CUDA_ERROR_INVALID_VALUE; });
}

CUresult cuStreamQuery(CUstream stream) {
  return in_context([&] {
    const char *lost = std::getenv("EMULATOR_LOST");
    if (stream->capture != nullptr || (lost != nullptr && access(lost, F_OK) == 0)) {
      return CUDA_ERROR_LAUNCH_FAILED;
    }
    stream->asked = !stream->asked;
    if (stream->asked) {
      return CUDA_ERROR_NOT_READY;
    }
    for (const auto &work : std::exchange(stream->queued, {})) {
      work();
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return in_context([&] { return give<Work *>(&stream->capture, new CUgraph_st); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return in_context([&] { return give(graph, static_cast<CUgraph>(std::exchange(stream->capture, nullptr))); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *runnable, CUgraph graph, unsigned long long) {
  note("built");
  return in_context([&] { return give(runnable, new CUgraphExec_st{*graph}); });
}

CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream) {
  note("replayed");
  return in_context([&] {
    stream->queued.insert(stream->queued.end(), runnable->begin(), runnable->end());
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec runnable) {
  note("destroyed");
  delete runnable;
  return CUDA_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  *handle = new cublasContext;
  return has_context ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
  *value = type == MAJOR_VERSION ? CUBLAS_VER_MAJOR : CUBLAS_VER_MINOR;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->sums_in_f32 = mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
  const std::lock_guard lock(everything);
  handle->has_workspace = holds(allocations, reinterpret_cast<CUdeviceptr>(workspace), bytes);
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

extern "C" cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                       int n, int k, const void *alpha, const void *a_data, cudaDataType a_type,
                                       int a_lead, const void *b_data, cudaDataType b_type, int b_lead,
                                       const void *beta, void *c_data, cudaDataType c_type, int c_lead,
                                       cublasComputeType_t compute, cublasGemmAlgo_t) {
  const Matrix a(a_data, a_type, m, k, a_lead, op_a), b(b_data, b_type, k, n, b_lead, op_b);
  const Matrix c(c_data, c_type, m, n, c_lead, CUBLAS_OP_N);
  if (compute != CUBLAS_COMPUTE_32F || !handle->sums_in_f32 || a_type != b_type ||
      (c_type != a_type && c_type != CUDA_R_32F) ||
      (a_type == CUDA_R_16BF && setting("EMULATOR_CAPABILITY", 80) < 80)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const std::lock_guard lock(everything);
  if (allocated + setting("EMULATOR_BLAS_NEEDS", 0) > capacity()) {
    return CUBLAS_STATUS_ALLOC_FAILED;
  }
  const CUresult result = enqueue(
      handle->stream, [&] { return handle->has_workspace && a.valid() && b.valid() && c.valid(); },
      [=, by = *static_cast<const float *>(alpha), keep = *static_cast<const float *>(beta)] {
        multiply(c, a, b, by, keep);
      });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}
