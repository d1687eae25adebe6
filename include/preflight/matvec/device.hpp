// The device that a product is made for, and the memory that it keeps there.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <preflight/matvec/refusal.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

inline int current_device(const char* who) {
  int device = 0;
  require_success(cudaGetDevice(&device), who, "find a GPU");
  return device;
}

inline int count_sms(const char* who) {
  int count = 0;
  require_success(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, current_device(who)), who,
                  "count the GPU's multiprocessors");
  return count;
}

inline void require_device(const char* who, int device) {
  const int current = current_device(who);
  if (current == device) return;
  refuse(errc::argument, "%s: made for device %d, but device %d is current. Make one object for each device.",
         who, device, current);
}

/// Names the stream that 0 stands for in the caller's file.
inline cudaStream_t spell_out(cudaStream_t stream, bool per_thread) {
  if (stream != nullptr) return stream;
  return per_thread ? cudaStreamPerThread : cudaStreamLegacy;
}

template <bool PerThread, bool RequireStream>
cudaStream_t default_stream() {
  static_assert(
      !RequireStream,
      "preflight: PREFLIGHT_REQUIRE_STREAM is defined, so a product needs a stream. Pass one last.");
  return spell_out(nullptr, PerThread);
}

struct free_on_device {
  void operator()(void* memory) const noexcept { cudaFree(memory); }
};

template <class T>
using device_memory = std::unique_ptr<T, free_on_device>;

/// Memory that every stream already sees as zeros. It waits for none of the caller's streams.
template <class T>
device_memory<T> allocate_zeroed(const char* who, std::size_t count) {
  const std::size_t bytes = count * sizeof(T);
  void* raw = nullptr;
  require_success(cudaMalloc(&raw, bytes), who, "allocate its workspace");
  device_memory<T> memory(static_cast<T*>(raw));

  cudaStream_t stream = nullptr;
  require_success(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), who, "create a stream");
  cudaError_t result = cudaMemsetAsync(raw, 0, bytes, stream);
  if (result == cudaSuccess) result = cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  require_success(result, who, "clear its workspace");
  return memory;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
