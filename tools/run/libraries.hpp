// Tells libraries' code from the user's.
#pragma once

#include <preflight/support/strings.hpp>

#include <algorithm>
#include <initializer_list>

namespace preflight::detail::run {

inline bool starts_with_any(std::string_view text, std::initializer_list<const char*> starts) {
  return std::any_of(starts.begin(), starts.end(),
                     [&](const char* start) { return starts_with(text, start); });
}

inline std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

inline bool is_cuda_itself(std::string_view path) {
  return starts_with_any(file_name_of(path), {"libcuda.so", "libcudart", "libcupti"});
}

// For the name of a function or a kernel, of those that are compiled into the user's own files.
inline bool is_from_template_library(std::string_view name) {
  return starts_with_any(name, {"preflight::", "thrust::", "cub::", "cuda::"});
}

inline bool is_pytorch_allocator(std::string_view path) {
  return starts_with(file_name_of(path), "libc10_cuda");
}

inline bool is_cupy(std::string_view path) {
  return contains(file_name_of(path), ".cpython-") &&
         (contains(path, "/cupy_backends/") || contains(path, "/cupy/"));
}

// JAX's and TensorFlow's.
inline bool is_xla(std::string_view path) {
  return starts_with_any(file_name_of(path),
                         {"xla_cuda_plugin", "xla_extension", "libjax_", "libtensorflow"});
}

// Those that cut what they get from CUDA into arrays, besides PyTorch's.
inline bool allocates_pools(std::string_view path) {
  return is_cupy(path) || is_xla(path) || contains(path, "/rmm/") ||
         starts_with_any(file_name_of(path), {"librmm", "libonnxruntime"});
}

// For the name of a kernel that torch.compile or CuPy has written.
inline bool is_generated_by_framework(std::string_view name) {
  return starts_with_any(
             name, {"triton_poi_", "triton_red_", "triton_per_", "triton_tem_", "triton_for_", "triton_spl_",
                    "triton_unk_", "triton_mm", "triton_bmm", "cupy_", "cupyx_"}) ||
         name == "triton_";
}

// Those that launch kernels of their own.
inline bool is_nvidia_library(std::string_view path) {
  return starts_with_any(file_name_of(path), {"libcublas", "libcudnn", "libcudss", "libcufft", "libcurand",
                                              "libcusolver", "libcusparse", "libcutensor", "libnccl",
                                              "libnpp", "libnvinfer", "libnvjpeg", "libnvshmem"});
}

}  // namespace preflight::detail::run
