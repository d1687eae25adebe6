// A program that knows nothing of preflight, and ignores every error. Its argument picks a mistake, and a
// second argument the right twin. "// site: <name>" marks the line that a finding must name.
#include <cooperative_groups.h>
#include <cuda.h>

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

__global__ void __launch_bounds__(256) sum(float* data) {
  extern __shared__ float partial[];
  partial[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = partial[blockDim.x - 1 - threadIdx.x];
}

__global__ void reverse(float* data, bool has_barrier) {
  __shared__ float row[256];
  row[threadIdx.x] = data[threadIdx.x];
  if (has_barrier) __syncthreads();
  data[threadIdx.x] = row[255 - threadIdx.x];
}

__global__ void fill_from(float* data, int first, int count) {
  if (const int i = first + static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < count) data[i] = 1;
}

__global__ void copy(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }

template <int Floats>
__global__ void has_frame(float* data, int i) {
  volatile float table[Floats];
  table[i] = 1;
  data[0] = table[i + 1];
}

__global__ void fill(float* data, float value, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) data[i] = value;
}

template <class T>
__global__ void fill_as(T* data, int count) {
  if (const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < count) data[i] = 1;
}

__global__ void nullspace(float* data, float value, int count) {
  if (const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < count) data[i] = value;
}

__global__ void shrink(char* out, const char* in, int from, int to, float step) {
  const auto nearest = [=](int place) {
    return min(static_cast<int>(lroundf((place + 0.5F) * step)), from - 1);
  };
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < to * to; i += gridDim.x * blockDim.x) {
    int at = nearest(i / to) * from + nearest(i % to);
    for (int plane = 0; plane < 4; ++plane, at += from * from) out[plane * to * to + i] = in[at];
  }
}

__global__ void gather(const float* from_one, const int* places, float* out, const float* weights,
                       bool is_weighted) {
  out[places[0]] = from_one[places[threadIdx.x] + 1] * (is_weighted ? *weights : 1);
}

__global__ void follow(float* const* table, int step) { *table[0] = static_cast<float>(step); }
__global__ void stop_at(const int* last, bool traps, int step) {
  if (step == *last && traps) __trap();
  assert(step != *last);
}
__global__ void leaves_alone(float* data, const float* spare, bool uses_spare) {
  data[0] = uses_spare ? *spare : 1;
}

__global__ void own_barrier(unsigned* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {
    }
  }
  __syncthreads();
}

__global__ void two_phases(float* data) {
  cooperative_groups::this_grid().sync();
  data[0] = 1;
}

namespace {

bool is_right = false;

template <class T>
T* allocate(std::size_t count) {
  T* memory = nullptr;
  cudaMalloc(reinterpret_cast<void**>(&memory), count * sizeof(T));
  cudaMemset(static_cast<void*>(memory), 0, count * sizeof(T));
  return memory;
}

void leave_free_at_most(std::size_t bytes) {
  std::size_t free_bytes = 0;
  std::size_t all_bytes = 0;
  cudaMemGetInfo(&free_bytes, &all_bytes);
  if (all_bytes > bytes) allocate<char>(all_bytes - bytes);
}

float** table_to(float* target) {
  auto** const table = allocate<float*>(1);
  cudaMemcpy(static_cast<void*>(table), static_cast<void*>(&target), sizeof(target), cudaMemcpyHostToDevice);
  return table;
}

float* junk_or(float* data) {
  return is_right ? data : reinterpret_cast<float*>(0xdead0000);
}  // NOLINT(performance-no-int-to-ptr)

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

void run_captured(const std::function<void(cudaStream_t)>& launch) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launch(stream);
  if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) std::puts("the capture broke");
  cudaGraphInstantiate(&ready, graph, 0);
  cudaGraphLaunch(ready, stream);
}

void fault_among_many(float* data, int stream_count) {
  float** const good = table_to(data);
  float** const bad = table_to(junk_or(data));
  std::vector<cudaStream_t> streams(stream_count);
  for (cudaStream_t& stream : streams) stream = new_stream();
  for (int step = 0; step < 3000; ++step)
    follow<<<1, 1, 0, streams[step % stream_count]>>>(step == 1500 ? bad : good, step);  // site: fault
  if (cudaDeviceSynchronize() != cudaSuccess) std::abort();
}

void launch_in_cluster(float* data, unsigned blocks, unsigned cluster) {
  cudaLaunchAttribute size{cudaLaunchAttributeClusterDimension, {}, {}};
  size.val.clusterDim = {cluster, 1, 1};
  const cudaLaunchConfig_t config{blocks, 32, 0, nullptr, &size, 1};
  cudaLaunchKernelEx(&config, fill, data, 1.0F, 32);
}

void launch_packed(float* data) {
  CUfunction function = nullptr;
  cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(fill));
  struct {
    float* data;
    float value;
    int count;
  } packed{data, 2, is_right ? 1024 : 1025};
  std::size_t bytes = sizeof(packed);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  cuLaunchKernel(function, 5, 1, 1, 256, 1, 1, 0, nullptr, nullptr, extra);  // site: packed
}

void add_node(float* data, void (*kernel)(float*, float, int)) {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphCreate(&graph, 0);
  float* target = nullptr;
  float value = 1;
  int count = is_right ? 1024 : 1025;
  void* arguments[] = {static_cast<void*>(&target), &value, &count};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(kernel), 5, 256, 0, arguments, nullptr};
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
  target = data;
  cudaGraphKernelNodeSetParams(node, &launch);  // site: node
}

// The node is updated while another context is current.
void update_node_from_outside(float* data) {
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUcontext other = nullptr;
  float value = 1;
  int count = 1024;
  void* arguments[] = {static_cast<void*>(&data), &value, &count};
  CUDA_KERNEL_NODE_PARAMS launch{nullptr, 5, 1, 1, 256, 1, 1, 0, arguments, nullptr, nullptr, nullptr};
  cudaGetFuncBySymbol(&launch.func, reinterpret_cast<const void*>(fill));
  cuGraphCreate(&graph, 0);
  cuGraphAddKernelNode(&node, graph, nullptr, 0, &launch);

#if CUDA_VERSION >= 13000
  cuCtxCreate(&other, nullptr, 0, 0);
#else
  cuCtxCreate(&other, 0, 0);
#endif

  count = is_right ? 1024 : 1025;
  cuGraphKernelNodeSetParams(node, &launch);  // site: other_context
  cuCtxDestroy(other);
}

void launch_hard_ones(float* data) {
  shrink<<<256, 64>>>(allocate<char>(std::size_t{4} * 64 * 64), allocate<char>(std::size_t{4} * 270 * 270),
                      270, 64, 4);
  float* const from_one = allocate<float>(16 << 20) - 1;
  int* const places = allocate<int>(32);
  auto* const stale = allocate<float>(16 << 20);
  cudaFree(stale);
  gather<<<1, 32>>>(from_one, places, data, stale, false);
}

// The right twin fills the array in four launches on four streams, and copies each part out as it is done.
void stop_short(const std::string& then, float* data) {
  std::vector<float> host(1000);
  for (int first = 0; first < 1000 && is_right; first += 256) {
    cudaStream_t stream = new_stream();
    fill_from<<<1, 256, 0, stream>>>(data, first, 1000);
    cudaMemcpyAsync(&host[first], data + first, std::min(256, 1000 - first) * sizeof(float),
                    cudaMemcpyDeviceToHost, stream);
  }
  if (!is_right) fill_from<<<1000 / 256, 256>>>(data, 0, 1000);  // site: short
  cudaDeviceSynchronize();
  if (then == "copied") cudaMemcpy(host.data(), data, 1000 * sizeof(float), cudaMemcpyDeviceToHost);
  if (then == "read") copy<<<1, 1000>>>(data, allocate<float>(1000));
  if (then == "freed") cudaFree(data);
}

void make(const std::string& mistake, float* data) {
  if (mistake == "race") reverse<<<1, 256>>>(data, is_right);  // site: race
  if (mistake.rfind("short ", 0) == 0) stop_short(mistake.substr(6), data);
  if (mistake == "no_shared") sum<<<1, 256, is_right ? 1024 : 0>>>(data);           // site: no_shared
  if (mistake == "over_bound") sum<<<1, is_right ? 256 : 512, 2048>>>(data);        // site: over_bound
  if (mistake == "huge_block") fill<<<1, is_right ? 1024 : 2048>>>(data, 1, 1024);  // site: huge_block
  if (mistake == "empty_grid") fill<<<is_right ? 1 : 0, 32>>>(data, 1, 32);
  if (mistake == "huge_frame") (is_right ? has_frame<100> : has_frame<150000>)<<<1, 32>>>(data, 0);
  if (mistake == "large_frame") {
    leave_free_at_most(std::size_t{100} << 30);
    (is_right ? has_frame<100> : has_frame<120000>)<<<1, 32>>>(data, 0);
  }
  if (mistake == "opt_in") {
    if (is_right) cudaFuncSetAttribute(sum, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
    sum<<<1, 256, 60000>>>(data);  // site: opt_in
  }
  if (mistake == "cluster") launch_in_cluster(data, is_right ? 8 : 7, 2);
  if (mistake == "large_cluster") launch_in_cluster(data, 16, is_right ? 8 : 16);
  if (mistake == "cooperative") {
    void* arguments[] = {static_cast<void*>(&data)};
    cudaLaunchCooperativeKernel(reinterpret_cast<void*>(two_phases), is_right ? 2 : 100000, 32, arguments, 0,
                                nullptr);
  }
  if (mistake == "overrun") {
    for (int i = 0; i < 100; ++i)
      fill<<<5, 256>>>(data, static_cast<float>(i), is_right ? 1024 : 1025 + i % 7);  // site: overrun
  }
  if (mistake == "freed") {
    for (int i = 0; i < 2; ++i) {
      if (i == 1 && !is_right) cudaFree(data);
      fill<<<4, 256>>>(data, 1, 1024);  // site: freed
    }
  }
  if (mistake == "unused")
    leaves_alone<<<1, 1>>>(data, reinterpret_cast<float*>(0xdead0000),
                           !is_right);  // NOLINT(performance-no-int-to-ptr)
  if (mistake == "captured")
    run_captured([&](cudaStream_t stream) {
      fill<<<5, 256, 0, stream>>>(data, 1, is_right ? 1024 : 1025);  // site: captured
    });
  if (mistake == "packed") launch_packed(data);
  if (mistake == "node" || mistake == "null_in_name") add_node(data, mistake == "node" ? fill : nullspace);
  if (mistake == "other_context") update_node_from_outside(data);
  if (mistake == "template") fill_as<<<5, 256>>>(data, is_right ? 1024 : 1025);  // site: template
  if (mistake == "hard_to_follow") launch_hard_ones(data);
  if (mistake == "thread")
    std::thread([&] { fill<<<5, 256>>>(data, 1, is_right ? 1024 : 1025); }).join();  // site: thread
  if (mistake == "fault") fault_among_many(data, 1);
  if (mistake == "fault_on_streams") fault_among_many(data, 3);
  if (mistake == "trap" || mistake == "assert") {
    const int last = is_right ? -1 : 1500;
    int* const stored = allocate<int>(1);
    cudaMemcpy(stored, &last, sizeof(last), cudaMemcpyHostToDevice);
    for (int step = 0; step < 1510; ++step) stop_at<<<1, 1>>>(stored, mistake == "trap", step);
  }
  if (mistake == "fault_in_graph") {
    float** const table = table_to(junk_or(data));
    run_captured([&](cudaStream_t stream) { follow<<<1, 1, 0, stream>>>(table, 7); });
  }
  if (mistake == "unseen_fault") {
    follow<<<1, 1>>>(table_to(junk_or(data)), 7);
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    std::exit(0);
  }
  if (mistake == "hang") {
    auto* const arrived = allocate<unsigned>(1);
    fill<<<1, 32>>>(data, 1, 32);
    own_barrier<<<is_right ? 2 : 100000, 1024>>>(arrived);  // site: hang
    fill<<<1, 32>>>(data, 1, 32);
    std::puts("launched");
    static_cast<void>(std::fflush(stdout));
  }
}

}  // namespace

int main(int argc, char** argv) {
  is_right = argc > 2;
  std::puts("before");
  make(argc > 1 ? argv[1] : "", allocate<float>(1024));
  cudaDeviceSynchronize();
  std::puts("after");
}
