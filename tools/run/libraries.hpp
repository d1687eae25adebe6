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

// Those that launch kernels of their own.
inline bool is_nvidia_library(std::string_view path) {
  return starts_with_any(file_name_of(path), {"libcublas", "libcudnn", "libcudss", "libcufft", "libcurand",
                                              "libcusolver", "libcusparse", "libcutensor", "libnccl",
                                              "libnpp", "libnvinfer", "libnvjpeg", "libnvshmem"});
}

}  // namespace preflight::detail::run
