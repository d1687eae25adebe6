#include <runtime/fake_cuda.hpp>

#include <preflight/check/occupancy.hpp>

#include <cstdio>
#include <map>
#include <string_view>

namespace fake {
namespace {

using preflight::detail::device_facts;

const device_facts& facts_of(int device) {
  static const device_facts all[] = {preflight::detail::architecture_facts(86),
                                     preflight::detail::h100_facts(),
                                     {150, 500000, 512000, 1024, 4096, 48}};
  return all[device];
}

context contexts[] = {{small, {1}}, {large, {2}}, {future, {3}}};
kernel* kernels = nullptr;
std::atomic<CUresult> launch_result{CUDA_SUCCESS};
thread_local context* current = nullptr;
thread_local context* below_current = nullptr;
thread_local cudaError_t last_error = cudaSuccess;
thread_local launch latest;

stream* own_stream(CUstream handle) {
  return handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD
             ? reinterpret_cast<stream*>(handle)
             : nullptr;
}

template <class T, class Value>
CUresult answer(T* out, Value value) {
  *out = value;
  return CUDA_SUCCESS;
}

CUresult launch_kernel(const CUlaunchConfig* config, function* called, void** /*arguments*/,
                       void** /*extra*/) {
  stream* const on = own_stream(config->hStream);
  if (launch_result != CUDA_SUCCESS) return launch_result;
  if (!current || called->device != current->device || (on && on->owner != current))
    return CUDA_ERROR_INVALID_HANDLE;
  if (static_cast<int>(config->sharedMemBytes) > called->shared_opt_in) return CUDA_ERROR_INVALID_VALUE;
  latest = {called->device, *config};
  ++called->owner->launches;
  if (on && called->owner->never_ends) on->stalled = true;
  return CUDA_SUCCESS;
}

CUresult device_attribute(int* out, CUdevice_attribute attribute, CUdevice device) {
  const device_facts& d = facts_of(device);
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, d.sm / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, d.sm % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, d.shared_per_block},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, d.shared_per_sm},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, d.reserved_shared},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, d.threads_per_sm},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, d.blocks_per_sm},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, d.threads_per_block},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, d.max_block[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, d.max_block[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, d.max_block[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, d.max_grid[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, d.max_grid[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, d.max_grid[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, d.registers_per_block},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, d.registers_per_sm},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, d.shared_without_opt_in},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device == small ? 72 : 132},
      {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, d.has_cooperative},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, d.has_clusters},
      {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device == future},
  };
  return answer(out, values.at(attribute));
}

CUresult function_attribute(int* out, CUfunction_attribute attribute, function* asked) {
  const preflight::detail::kernel_facts& k = asked->owner->facts;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return answer(out, asked->shared_opt_in.load());
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return answer(out, k.registers);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return answer(out, k.static_shared);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
      return answer(out, k.local_bytes);
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return answer(out, k.max_threads);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return answer(out, k.shared_carveout);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
      return answer(out, facts_of(asked->device).sm);
    default:
      return answer(out, 0);
  }
}

CUresult active_blocks(int* out, function* asked, int threads, std::size_t bytes) {
  if (static_cast<int>(bytes) > asked->shared_opt_in) return answer(out, 0);
  return answer(
      out, compute_occupancy(asked->owner->facts, facts_of(asked->device), threads, static_cast<int>(bytes))
               .blocks_per_sm);
}

CUresult pointer_attributes(unsigned /*count*/, CUpointer_attribute* /*names*/, void** values,
                            CUdeviceptr address) {
  for (int device = 0; device < device_count; ++device) {
    if (address - memory_of(device) >= 4096) continue;
    *static_cast<unsigned*>(values[0]) = CU_MEMORYTYPE_DEVICE;
    *static_cast<int*>(values[1]) = device;
    *static_cast<CUdeviceptr*>(values[2]) = device == current->device ? address : 0;
  }
  return CUDA_SUCCESS;
}

CUresult not_faked() { return CUDA_ERROR_NOT_SUPPORTED; }

template <class Lambda>
void* entry(Lambda lambda) {
  return reinterpret_cast<void*>(+lambda);
}

// Handles are pointers, so each of these takes the type that it stands for.
void* find_entry(std::string_view name) {
  const std::map<std::string_view, void*> entries = {
      {"cuLaunchKernelEx", entry(launch_kernel)},
      {"cuDeviceGetAttribute", entry(device_attribute)},
      {"cuFuncGetAttribute", entry(function_attribute)},
      {"cuOccupancyMaxActiveBlocksPerMultiprocessor", entry(active_blocks)},
      {"cuPointerGetAttributes", entry(pointer_attributes)},
      {"cuCtxGetId", entry([](context* asked, unsigned long long* out) {
         return asked || current ? answer(out, (asked ? asked : current)->id.load())
                                 : CUDA_ERROR_INVALID_CONTEXT;
       })},
      {"cuStreamGetCtx", entry([](stream* asked, context** out) { return answer(out, asked->owner); })},
      {"cuCtxGetCurrent", entry([](context** out) { return answer(out, current); })},
      {"cuCtxPushCurrent",
       entry([](context* pushed) { return answer(&below_current, std::exchange(current, pushed)); })},
      {"cuCtxPopCurrent",
       entry([](context** out) { return answer(out, std::exchange(current, below_current)); })},
      {"cuCtxGetDevice", entry([](CUdevice* out) { return answer(out, current->device); })},
      {"cuDeviceGetName", entry([](char* out, int size, CUdevice device) {
         std::snprintf(out, size, "%s", device == small ? "NVIDIA A10" : "NVIDIA other");
         return CUDA_SUCCESS;
       })},
      {"cuFuncSetAttribute", entry([](function* set, CUfunction_attribute /*attribute*/, int value) {
         return answer(&set->shared_opt_in, value);
       })},
      {"cuKernelSetAttribute",
       entry([](CUfunction_attribute /*attribute*/, int value, kernel* set, CUdevice device) {
         return answer(&set->functions[device].shared_opt_in, value);
       })},
      {"cuStreamIsCapturing", entry([](CUstream /*asked*/, CUstreamCaptureStatus* out) {
         return answer(out, CU_STREAM_CAPTURE_STATUS_NONE);
       })},
      {"cuMemHostRegister",
       entry([](void* /*memory*/, std::size_t /*bytes*/, unsigned /*flags*/) { return CUDA_SUCCESS; })},
      {"cuMemHostGetDevicePointer",
       entry([](void** out, void* memory, unsigned /*flags*/) { return answer(out, memory); })},
      {"cuStreamWriteValue32", entry([](CUstream on, unsigned* address, unsigned value, unsigned /*flags*/) {
         if (!own_stream(on) || !own_stream(on)->stalled) __atomic_store_n(address, value, __ATOMIC_RELEASE);
         return CUDA_SUCCESS;
       })},
  };
  const auto found = entries.find(name);
  return found != entries.end() ? found->second : entry(not_faked);
}

}  // namespace

kernel::kernel(const void* its_stub, const char* its_symbol, preflight::detail::kernel_facts its_facts)
    : stub(its_stub), symbol(its_symbol), facts(its_facts), next(std::exchange(kernels, this)) {
  for (int device = 0; device < device_count; ++device) {
    functions[device].owner = this;
    functions[device].device = device;
    functions[device].shared_opt_in = 49152 - facts.static_shared;
  }
}

context& primary_context(int device) { return contexts[device]; }
const launch& last_launch() { return latest; }
CUdeviceptr memory_of(int device) { return 0x7000000000000000ULL + 0x100000ULL * device; }
void fail_launches_with(CUresult result) { launch_result = result; }

}  // namespace fake

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): cudart's
// names
#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** out, unsigned /*version*/,
#else
cudaError_t cudaGetDriverEntryPoint(const char* name, void** out,
#endif
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*found*/) {
  *out = fake::find_entry(name);
  return cudaSuccess;
}

cudaError_t cudaGetKernel(cudaKernel_t* out, const void* stub) {
  fake::kernel* found = fake::kernels;
  while (found && found->stub != stub) found = found->next;
  *out = reinterpret_cast<cudaKernel_t>(found);
  return found ? cudaSuccess : fake::last_error = cudaErrorInvalidDeviceFunction;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* out, const void* stub) {
  cudaKernel_t handle = nullptr;
  if (const cudaError_t failed = cudaGetKernel(&handle, stub)) return failed;
  auto* const found = reinterpret_cast<fake::kernel*>(handle);
  if (found->lacks_code_for == fake::current->device)
    return fake::last_error = cudaErrorNoKernelImageForDevice;
  *out = reinterpret_cast<cudaFunction_t>(&found->functions[fake::current->device]);
  return cudaSuccess;
}

cudaError_t cudaFuncGetName(const char** out, const void* stub) {
  cudaKernel_t handle = nullptr;
  if (const cudaError_t failed = cudaGetKernel(&handle, stub)) return failed;
  *out = reinterpret_cast<fake::kernel*>(handle)->symbol;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device >= fake::device_count) return fake::last_error = cudaErrorInvalidDevice;
  fake::current = &fake::contexts[device];
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* out) {
  *out = fake::current ? fake::current->device : 0;
  return cudaSuccess;
}

cudaError_t cudaPeekAtLastError() { return fake::last_error; }
cudaError_t cudaGetLastError() { return std::exchange(fake::last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t /*code*/) { return "cudaErrorFake"; }
const char* cudaGetErrorString(cudaError_t /*code*/) { return "an error"; }
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
