// What is known of a kernel in one context, from its first launch on.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "run/inject/engine.hpp"
#include "run/inject/python/declarations.hpp"
#include "run/shared_records.hpp"

namespace preflight::detail::run {

inline constexpr parameter untyped_pointer = parameter_of<void*>();

struct parameter_list {
  std::vector<parameter> parameters;
  std::vector<std::size_t> offsets;
  std::vector<int> guessed;  // those whose kind only a value can suggest
};

struct watched_kernel {
  counter serial = 0;  // unlike its handle, never used again
  std::string symbol;
  bool is_left_out = false;      // by --only
  bool is_from_library = false;  // NVIDIA's or PyTorch's, which may pass pointers that it does not use
  bool is_loaded = false;        // else only its name and its device are known
  kernel_state state{nullptr, nullptr};
  binding bound;
  parameter_list list;
  description described;
  image_facts code;
  std::vector<declared_parameter> declared;  // one for each parameter
  kernel_row* row = nullptr;
  // A bit for each argument that the dry run has read, modulo 64. A launch's result depends on these and on
  // the pointers.
  std::atomic<unsigned long long> arguments_read{0};

  std::mutex mutex;  // for what follows, and for its rows
  std::optional<bool> grid_counts_clusters;
  std::vector<configuration_row*> configurations;
};

// The launch's context is current. `handle` may be null, if `symbol` is not. The last two are the texts of a
// python_call and a python_kernel, or empty.
std::shared_ptr<watched_kernel> load_kernel(const void* handle, const char* symbol, counter context_id,
                                            std::string_view call, std::string_view from_python);

// Records the handles that cuLibraryEnumerateKernels has returned.
void add_library_kernels(CUlibrary library, const CUkernel* kernels, unsigned capacity);

// Those of --only.
const std::vector<std::string>& only_patterns();

}  // namespace preflight::detail::run
