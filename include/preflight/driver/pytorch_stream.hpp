// Finds PyTorch's current stream, on which PyTorch orders and captures its own work.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cuda_runtime_api.h>
#include <dlfcn.h>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Uses PyTorch's stable C interface, which needs no header and no linking. Returns the legacy stream if
// PyTorch's CUDA library is not loaded.
PREFLIGHT_LOCAL inline cudaStream_t pytorch_stream() noexcept {
  static const auto get_stream = [] {
    void* const library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<int (*)(int, void**)>(
        library ? dlsym(library, "aoti_torch_get_current_cuda_stream") : nullptr);
  }();
  constexpr int current_device = -1;
  void* stream = nullptr;
  return get_stream && get_stream(current_device, &stream) == 0 && stream ? static_cast<cudaStream_t>(stream)
                                                                          : cudaStreamLegacy;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
