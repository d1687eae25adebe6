// A program that knows nothing of preflight, with mistakes that only a guard or a tensor map's check can see.
// Its arguments are a mistake, and "right" for its twin. It prints a result, and CUDA's last error.
#include <cuda.h>
#include <cuda_fp16.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "../../guard/kernels.cuh"

using namespace by_data;

__global__ void print_chosen(const int* values, const int* slot) {
  printf("%s %d\n", *slot == 0 ? "first" : "other", values[*slot]);
}

__global__ void spin_while_zero(const volatile int* flag) {
  while (*flag == 0) {
  }
}

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
__device__ unsigned in_shared(const void* memory) {
  return static_cast<unsigned>(__cvta_generic_to_shared(memory));
}

__device__ void load_box(void* to, const CUtensorMap* map, int row, const void* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], "
      "[%3];" ::"r"(in_shared(to)),
      "l"(map), "r"(row), "r"(in_shared(barrier))
      : "memory");
}
#endif

// Multiplies 64 rows of 64 by the first 8 of them. `skew` moves the second operand, in units of 16 B.
__global__ void multiply_tile([[maybe_unused]] const __grid_constant__ CUtensorMap map,
                              [[maybe_unused]] const int* skew, [[maybe_unused]] float* out) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
  __shared__ __align__(1024) __half tile[64 * 64];
  __shared__ unsigned long long barrier;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;\nfence.proxy.async;" ::"r"(in_shared(&barrier))
                 : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 8192;" ::"r"(in_shared(&barrier)) : "memory");
    load_box(tile, &map, static_cast<int>(64 * blockIdx.x), &barrier);
  }
  __syncthreads();
  asm volatile(
      "{\n.reg .pred p;\nwait: mbarrier.try_wait.parity.shared.b64 p, [%0], 0;\n@!p bra wait;\n}" ::"r"(
          in_shared(&barrier))
      : "memory");
  const unsigned long long start = 1ULL << 62 | 64ULL << 32 | 1 << 16 | in_shared(tile) >> 4;
  const unsigned long long second = start + *skew;
  float sum[4] = {};
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  for (int k = 0; k < 8; k += 2) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "l"(start + k), "l"(second + k));
  }
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;"
               : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])::"memory");
  out[blockIdx.x * 128 + threadIdx.x] = sum[0] + sum[1] + sum[2] + sum[3];
#endif
}

namespace {

using ints = std::vector<int>;

template <class T>
T* on_gpu(const std::vector<T>& values) {
  T* memory = nullptr;
  cudaMalloc(&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

int* out = nullptr;
int wrong = 1;  // or 0

float* real_out() { return reinterpret_cast<float*>(out); }
float* table(int rows) { return on_gpu(std::vector<float>(rows * width, 2)); }

void replay(cudaGraphExec_t instance) {
  cudaGraphLaunch(instance, nullptr);
  cudaDeviceSynchronize();
}

void captured() {
  int* const rows = on_gpu(ints{0});
  float* const values = table(300);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  embed<<<1, width, 0, cudaStreamPerThread>>>(values, rows, real_out());  // site: captured
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  cudaGraphInstantiate(&instance, graph, 0);
  for (const int row : {1, 299 + wrong, 2, 299 + wrong}) {
    cudaMemcpy(rows, &row, sizeof(row), cudaMemcpyHostToDevice);
    replay(instance);
  }
}

void updated() {
  float* values = table(400);
  int* rows = on_gpu(ints{299 + wrong});
  void* arguments[] = {static_cast<void*>(&values), static_cast<void*>(&rows), static_cast<void*>(&out)};
  cudaKernelNodeParams given = {reinterpret_cast<void*>(embed), 1, width, 0, arguments, nullptr};
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t instance = nullptr;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &given);
  cudaGraphInstantiate(&instance, graph, 0);
  replay(instance);
  cudaGraphKernelNodeGetParams(node, &given);
  if (given.func != reinterpret_cast<void*>(embed)) std::puts("the node shows another kernel");
  values = table(300);
  given.kernelParams = arguments;
  cudaGraphExecKernelNodeSetParams(instance, node, &given);  // site: updated
  replay(instance);
}

void packed() {
  void* arguments[] = {table(300), on_gpu(ints{299 + wrong}), out};
  std::size_t bytes = sizeof(arguments);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, static_cast<void*>(arguments), CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &bytes, CU_LAUNCH_PARAM_END};
  cudaFunction_t function = nullptr;
  cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(embed));
  cuLaunchKernel(function, 1, 1, 1, width, 1, 1, 0, nullptr, nullptr, extra);  // site: packed
}

void freed() {
  int* const values = on_gpu(ints{1, 2});
  const holder* const held = on_gpu(std::vector<holder>{{values}});
  for (int i = 0; i < 2; ++i) {
    through_holder<<<1, 1>>>(held, out);  // site: freed
    if (wrong > i) cudaFree(values);
  }
}

int* gate = nullptr;  // in pinned memory

void wait_for_gate(cudaStream_t stream) {
  cuStreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(gate), 1, CU_STREAM_WAIT_VALUE_EQ);
}

void call_until_gate(cudaStream_t stream) {
  const cudaHostFn_t poll = [](void*) {
    while (__atomic_load_n(gate, __ATOMIC_ACQUIRE) == 0) usleep(1000);
  };
  cudaLaunchHostFunc(stream, poll, nullptr);
}

void spin_until_gate(cudaStream_t stream) { spin_while_zero<<<1, 1, 0, stream>>>(gate); }

// The gate opens only after the launch that follows `start_work`. A later launch has the mistake.
template <class Function>
void launch_before_gate_opens(Function start_work) {
  cudaMallocHost(&gate, sizeof(int));
  *gate = 0;
  float* const values = table(300);
  int* const rows = on_gpu(ints{0, 299 + wrong});
  cudaFuncAttributes loaded{};
  cudaFuncGetAttributes(&loaded, embed);
  cudaFuncGetAttributes(&loaded, spin_while_zero);
  start_work();
  alarm(60);
  embed<<<1, width>>>(values, rows, real_out());
  __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
  for (int i = 0; i < 5; ++i) {
    cudaDeviceSynchronize();
    usleep(100000);
    embed<<<1, width>>>(values, rows + i / 4, real_out());
  }
}

// The graph rules out cuCtxSynchronize.
void held_back() {
  cudaGraph_t graph = nullptr;
  cudaGraphCreate(&graph, 0);
  launch_before_gate_opens([] { wait_for_gate(nullptr); });
}

// Another thread enqueues work that waits, while a sleeping host function draws out the wait for an idle GPU.
void race_with_load(void (*enqueue)(cudaStream_t)) {
  cudaStream_t streams[2] = {};
  for (cudaStream_t& each : streams) cudaStreamCreateWithFlags(&each, cudaStreamNonBlocking);
  std::thread other;
  launch_before_gate_opens([&] {
    cudaLaunchHostFunc(streams[0], [](void*) { usleep(1000000); }, nullptr);
    other = std::thread([&] {
      cudaSetDevice(0);
      usleep(500000);
      enqueue(streams[1]);
    });
  });
  other.join();
}

void multiply(int buffer_rows, int skew) {
  CUtensorMap map;
  const cuuint64_t lengths[] = {64, 1000};
  const cuuint64_t pitch = 128;
  const cuuint32_t box[] = {64, 64};
  const cuuint32_t steps[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2,
                         on_gpu(std::vector<__half>(64 * buffer_rows, 1.0F)), lengths, &pitch, box, steps,
                         CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                         CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  multiply_tile<<<16, 128>>>(map, on_gpu(ints{skew}), real_out());  // site: tensor_map
}

const std::map<std::string, void (*)()> mistakes = {
    {"embed",
     [] {
       embed<<<1, width>>>(table(300), on_gpu(ints{299 + wrong}), real_out());  // site: embed
     }},
    {"histogram", [] { histogram<<<1, 256>>>(on_gpu(ints(256, 255 + wrong)), out); }},
    {"cursor", [] { count_records<<<1, 1>>>(on_gpu(ints{1, 0, 2 + wrong, 0, 0}), 5, out); }},
    {"pitch", [] { clear_row<<<1, 5>>>(reinterpret_cast<char*>(out), on_gpu(ints{3}), 96 - 4 * wrong); }},
    {"stack", [] { count_nodes<<<1, 1>>>(on_gpu(comb<ints>(32 + wrong)), out); }},
    {"recursion", [] { sum_tree<<<1, 1>>>(on_gpu(comb<ints>(8)), on_gpu(ints(15 - wrong, 1)), out); }},
    {"constant", [] { use_variables<<<1, 1>>>(on_gpu(ints{7 + wrong, 0})); }},
    {"printf", [] { print_chosen<<<1, 1>>>(on_gpu(ints{4, 5}), on_gpu(ints{1 + wrong})); }},
    {"opt_in", [] { embed<<<1, width, 60000 * wrong>>>(table(1), on_gpu(ints{0}), real_out()); }},
    {"unawaited",
     [] {
       embed<<<1, width>>>(table(300), on_gpu(ints{299 + wrong}), real_out());
       std::exit(0);
     }},
    {"tensor_map", [] { multiply(1000 - 10 * wrong, 0); }},
    {"wgmma", [] { multiply(1000, 4096 * wrong); }},
    {"captured", captured},
    {"updated", updated},
    {"packed", packed},
    {"held_back", held_back},
    {"late_wait", [] { race_with_load(wait_for_gate); }},
    {"late_host_function", [] { race_with_load(call_until_gate); }},
    {"late_launch", [] { race_with_load(spin_until_gate); }},
    {"freed", freed},
};

}  // namespace

int main(int argc, char** argv) {
  wrong = argc > 2 ? 0 : 1;
  out = on_gpu(ints(2048));
  mistakes.at(argv[1])();
  ints results(2048);
  cudaMemcpy(results.data(), out, results.size() * sizeof(int), cudaMemcpyDeviceToHost);
  unsigned hash = 0;
  for (const int each : results) hash = 31 * hash + each;
  std::printf("%x %s\n", hash, cudaGetErrorName(cudaGetLastError()));
}
