// PyTorch's current stream, which is the one that it captures and orders its own work on.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cuda_runtime_api.h>
#include <dlfcn.h>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// By PyTorch's stable C interface, so that it takes no header and nothing to link. The legacy stream if its
// CUDA library is not loaded.
PREFLIGHT_LOCAL inline cudaStream_t pytorch_stream() noexcept {
  static const auto ask = [] {
    void* const library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<int (*)(int, void**)>(
        library ? dlsym(library, "aoti_torch_get_current_cuda_stream") : nullptr);
  }();
  constexpr int current_device = -1;
  void* stream = nullptr;
  return ask && ask(current_device, &stream) == 0 && stream ? static_cast<cudaStream_t>(stream)
                                                            : cudaStreamLegacy;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
