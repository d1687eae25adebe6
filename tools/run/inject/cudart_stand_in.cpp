// The few functions of cudart that preflight's headers call, made from the driver's. A second cudart in the
// program would start contexts and keep errors of its own. None of these is exported.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

namespace {

template <class Function>
Function* driver_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function*>(driver ? dlsym(driver, name) : nullptr);
}

cudaError_t look_up(const char* name, void** address, unsigned version) {
  static auto* const find = driver_function<decltype(cuGetProcAddress)>("cuGetProcAddress_v2");
  if (!find) return cudaErrorInsufficientDriver;
  return static_cast<cudaError_t>(
      find(name, address, static_cast<int>(version), CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr));
}

const char* words_for(const char* function, cudaError_t code, const char* unknown) {
  auto* const ask = driver_function<CUresult(CUresult, const char**)>(function);
  const char* words = nullptr;
  return ask && ask(static_cast<CUresult>(code), &words) == CUDA_SUCCESS ? words : unknown;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): cudart's
#if CUDART_VERSION >= 13000
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned version,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*found*/) {
  return look_up(name, address, version);
}
#else
cudaError_t cudaGetDriverEntryPoint(const char* name, void** address, unsigned long long /*flags*/,
                                    cudaDriverEntryPointQueryResult* /*found*/) {
  return look_up(name, address, 12000);
}
#endif

const char* cudaGetErrorString(cudaError_t code) {
  return words_for("cuGetErrorString", code, "the runtime refused the launch");
}
const char* cudaGetErrorName(cudaError_t code) {
  return words_for("cuGetErrorName", code, "see cudaGetLastError");
}
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }

// A thread with no context must stay without one.
cudaError_t cudaGetDevice(int* /*device*/) { return cudaErrorDeviceUninitialized; }
cudaError_t cudaSetDevice(int /*device*/) { return cudaErrorDeviceUninitialized; }
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
