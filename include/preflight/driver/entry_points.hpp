// Loads driver functions through cudart, so that a program does not link libcuda and can start without it.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cuda.h>
#include <cuda_runtime_api.h>

#if CUDART_VERSION < 12040
#error "preflight: CUDA 12.4 or later is needed."
#endif

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// CUDA 12.0, or R525: the oldest driver that runs any program built with CUDA 12.
inline constexpr int oldest_driver = 12000;

// cudaError_t and CUresult use the same number for each error.
PREFLIGHT_INLINE inline CUresult to_driver(cudaError_t code) noexcept { return static_cast<CUresult>(code); }
PREFLIGHT_INLINE inline cudaError_t to_runtime(CUresult code) noexcept {
  return static_cast<cudaError_t>(code);
}

// The driver functions that we load treat stream 0 as the legacy stream, so a file with per-thread default
// streams must pass cudaStreamPerThread explicitly.
template <bool PerThread>
PREFLIGHT_INLINE inline cudaStream_t resolve_stream(cudaStream_t stream) noexcept {
  return PerThread && !stream ? cudaStreamPerThread : stream;
}

// A failed cudart call sets cudaGetLastError, which belongs to the user. This guard clears our errors.
class PREFLIGHT_LOCAL last_error_guard {
 public:
  PREFLIGHT_INLINE last_error_guard() = default;
  last_error_guard(const last_error_guard&) = delete;
  last_error_guard& operator=(const last_error_guard&) = delete;
  PREFLIGHT_COLD ~last_error_guard() {
    if (pending_ == cudaSuccess) static_cast<void>(cudaGetLastError());
  }

 private:
  cudaError_t pending_ = cudaPeekAtLastError();
};

// The base of a table of driver functions. None may be called unless `loaded` is success.
struct PREFLIGHT_LOCAL driver_table {
  PREFLIGHT_INLINE driver_table() = default;

  CUresult loaded = CUDA_SUCCESS;
  const char* missing = nullptr;  // the required function that the driver lacks, if any
  int missing_since = 0;          // the CUDA version that introduced it

 protected:
  PREFLIGHT_COLD void* find(const char* name) noexcept { return find(name, oldest_driver, true); }

  // `version` selects the signature: a later version may return a function with different parameters.
  PREFLIGHT_COLD void* find(const char* name, int version, bool is_required) noexcept {
    if (loaded != CUDA_SUCCESS) return nullptr;
    const last_error_guard guard;
    void* address = nullptr;
#if CUDART_VERSION >= 13000
    CUresult result =
        to_driver(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableLegacyStream, nullptr));
#else
    // Any libcudart.so.12 may be loaded at run time. Before 12.5 it has no lookup by version, and
    // cudaGetDriverEntryPoint uses the library's own version. cuGetProcAddress is the same in all of them.
    void* lookup = nullptr;
    CUresult result =
        to_driver(cudaGetDriverEntryPoint("cuGetProcAddress", &lookup, cudaEnableLegacyStream, nullptr));
    if (lookup) {
      result = reinterpret_cast<decltype(&cuGetProcAddress)>(lookup)(
          name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    }
#endif
    if (result == CUDA_SUCCESS && address) return address;
    // "Invalid value" means that `version` is newer than the driver, so the function is missing.
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_NOT_FOUND) {
      loaded = result;
    } else if (is_required) {
      loaded = to_driver(cudaErrorCallRequiresNewerDriver);
      missing = name;
      missing_since = version;
    }
    return nullptr;
  }
};

// Signatures are written out, since later CUDA headers change some of them.
#define PREFLIGHT_FUNCTION_AT(address, member, ...) \
  CUresult (*const member)(__VA_ARGS__) noexcept =  \
      reinterpret_cast<CUresult (*)(__VA_ARGS__) noexcept>(address)
// A function that every supported driver has.
#define PREFLIGHT_DRIVER_FUNCTION(member, name, ...) PREFLIGHT_FUNCTION_AT(find(name), member, __VA_ARGS__)
// A newer, required function: without it, the table fails to load.
#define PREFLIGHT_DRIVER_FUNCTION_SINCE(version, member, name, ...) \
  PREFLIGHT_FUNCTION_AT(find(name, version, true), member, __VA_ARGS__)
// A newer, optional function: it is null with an older driver.
#define PREFLIGHT_OPTIONAL_FUNCTION_SINCE(version, member, name, ...) \
  PREFLIGHT_FUNCTION_AT(find(name, version, false), member, __VA_ARGS__)

struct PREFLIGHT_LOCAL driver : driver_table {
  PREFLIGHT_COLD driver() noexcept {}

  PREFLIGHT_DRIVER_FUNCTION(launch, "cuLaunchKernelEx", const CUlaunchConfig*, CUfunction, void**, void**);
  PREFLIGHT_DRIVER_FUNCTION(context_id, "cuCtxGetId", CUcontext, unsigned long long*);
  PREFLIGHT_DRIVER_FUNCTION(context_of, "cuStreamGetCtx", CUstream, CUcontext*);
  PREFLIGHT_DRIVER_FUNCTION(current_context, "cuCtxGetCurrent", CUcontext*);
  PREFLIGHT_DRIVER_FUNCTION(is_capturing, "cuStreamIsCapturing", CUstream, CUstreamCaptureStatus*);
  PREFLIGHT_DRIVER_FUNCTION(push_context, "cuCtxPushCurrent", CUcontext);
  PREFLIGHT_DRIVER_FUNCTION(pop_context, "cuCtxPopCurrent", CUcontext*);
  PREFLIGHT_DRIVER_FUNCTION(primary_state, "cuDevicePrimaryCtxGetState", CUdevice, unsigned*, int*);
  PREFLIGHT_DRIVER_FUNCTION(retain_primary, "cuDevicePrimaryCtxRetain", CUcontext*, CUdevice);
  PREFLIGHT_DRIVER_FUNCTION(release_primary, "cuDevicePrimaryCtxRelease", CUdevice);
  PREFLIGHT_DRIVER_FUNCTION(context_device, "cuCtxGetDevice", CUdevice*);
  PREFLIGHT_DRIVER_FUNCTION(device_attribute, "cuDeviceGetAttribute", int*, CUdevice_attribute, CUdevice);
  PREFLIGHT_DRIVER_FUNCTION(context_limit, "cuCtxGetLimit", size_t*, CUlimit);
  PREFLIGHT_DRIVER_FUNCTION(device_name, "cuDeviceGetName", char*, int, CUdevice);
  PREFLIGHT_DRIVER_FUNCTION(set_kernel_attribute, "cuKernelSetAttribute", CUfunction_attribute, int, CUkernel,
                            CUdevice);
  PREFLIGHT_DRIVER_FUNCTION(function_attribute, "cuFuncGetAttribute", int*, CUfunction_attribute, CUfunction);
  PREFLIGHT_DRIVER_FUNCTION(set_function_attribute, "cuFuncSetAttribute", CUfunction, CUfunction_attribute,
                            int);
  PREFLIGHT_DRIVER_FUNCTION(active_blocks, "cuOccupancyMaxActiveBlocksPerMultiprocessor", int*, CUfunction,
                            int, size_t);
  PREFLIGHT_DRIVER_FUNCTION(active_clusters, "cuOccupancyMaxActiveClusters", int*, CUfunction,
                            const CUlaunchConfig*);
  PREFLIGHT_DRIVER_FUNCTION(largest_cluster, "cuOccupancyMaxPotentialClusterSize", int*, CUfunction,
                            const CUlaunchConfig*);
  PREFLIGHT_DRIVER_FUNCTION(swap_capture_mode, "cuThreadExchangeStreamCaptureMode", CUstreamCaptureMode*);
  PREFLIGHT_DRIVER_FUNCTION(write_value, "cuStreamWriteValue32", CUstream, CUdeviceptr, cuuint32_t, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(stream_id, "cuStreamGetId", CUstream, unsigned long long*);
  PREFLIGHT_DRIVER_FUNCTION(create_event, "cuEventCreate", CUevent*, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(record_event, "cuEventRecord", CUevent, CUstream);
  PREFLIGHT_DRIVER_FUNCTION(query_event, "cuEventQuery", CUevent);
  PREFLIGHT_DRIVER_FUNCTION(register_host, "cuMemHostRegister", void*, size_t, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(host_device_pointer, "cuMemHostGetDevicePointer", CUdeviceptr*, void*, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(pointer_attributes, "cuPointerGetAttributes", unsigned, CUpointer_attribute*,
                            void**, CUdeviceptr);

  // A driver without these has no green contexts.
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12040, context_resource, "cuCtxGetDevResource", CUcontext, CUdevResource*,
                                    CUdevResourceType);
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12040, green_context_of, "cuStreamGetGreenCtx", CUstream, CUgreenCtx*);
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12040, context_from_green, "cuCtxFromGreenCtx", CUcontext*, CUgreenCtx);
};

// The table has no destructor, so it stays usable during static destruction.
PREFLIGHT_HOT inline const driver& the_driver() noexcept {
  static const driver table;
  return table;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
