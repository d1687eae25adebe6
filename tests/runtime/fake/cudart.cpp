// Fakes the part of cudart that preflight calls.
#include <runtime/fake/entries.hpp>

#include <cstdlib>
#include <utility>

namespace fake {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

// Like cuGetProcAddress, finds the latest signature up to `version`, which must not exceed the driver's.
CUresult look_up(const char* name, void** out, int version, cuuint64_t /*flags*/, void* /*found*/) {
  *out = nullptr;
  if (version > (driver_is("11.8") ? 11080 : driver_is("12.0") ? 12000 : 13000))
    return CUDA_ERROR_INVALID_VALUE;
  for (const auto entries : {driver_entries, graph_entries, library_entries}) {
    for (const entry& each : entries()) {
      if (each.name == name && each.since <= version) *out = each.function;
    }
  }
  return CUDA_SUCCESS;
}

}  // namespace

bool driver_is(std::string_view kind) {
  static const char* const chosen = std::getenv("FAKE_DRIVER");
  return chosen && kind == chosen;
}

}  // namespace fake

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): cudart's
#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** out, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* /*found*/) {
  const CUresult result = fake::look_up(name, out, static_cast<int>(version), flags, nullptr);
  return result == CUDA_SUCCESS ? cudaSuccess : fake::last_error = static_cast<cudaError_t>(result);
}
#endif

#if CUDART_VERSION < 13000
// Acts as libcudart.so.12.9 whatever the headers are, and so returns that version's signatures.
cudaError_t cudaGetDriverEntryPoint(const char* name, void** out, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* /*found*/) {
  if (std::string_view(name) != "cuGetProcAddress")
    return static_cast<cudaError_t>(fake::look_up(name, out, 12090, flags, nullptr));
  *out = reinterpret_cast<void*>(fake::look_up);
  return cudaSuccess;
}
#endif

cudaError_t cudaGetKernel(cudaKernel_t* out, const void* stub) {
  fake::kernel* found = fake::first_kernel();
  while (found && found->stub != stub) found = found->next;
  *out = reinterpret_cast<cudaKernel_t>(found);
  return found ? cudaSuccess : fake::last_error = cudaErrorInvalidDeviceFunction;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* out, const void* stub) {
  cudaKernel_t handle = nullptr;
  if (const cudaError_t failed = cudaGetKernel(&handle, stub)) return failed;
  auto* const found = reinterpret_cast<fake::kernel*>(handle);
  if (found->lacks_code_for == fake::current_context()->device)
    return fake::last_error = cudaErrorNoKernelImageForDevice;
  *out = reinterpret_cast<cudaFunction_t>(&found->functions[fake::current_context()->device]);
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
  fake::current_context() = &fake::primary_context(device);
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* out) {
  *out = fake::current_context() ? fake::current_context()->device : 0;
  return cudaSuccess;
}

cudaError_t cudaPeekAtLastError() { return fake::last_error; }
cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return std::exchange(fake::last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t /*code*/) { return "cudaErrorFake"; }
const char* cudaGetErrorString(cudaError_t /*code*/) { return "an error"; }
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
