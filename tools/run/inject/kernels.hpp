// All that is known of each kernel in each context, from its first launch on.
#pragma once

#include <preflight/driver/residency.hpp>

#include <atomic>

#include "common/patterns.hpp"
#include "run/inject/engine.hpp"
#include "run/inject/images.hpp"
#include "run/inject/parameters.hpp"
#include "run/inject/sites.hpp"

namespace preflight::detail::run {

struct handle_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(function_of, "cuKernelGetFunction", CUfunction*, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION(module_of, "cuFuncGetModule", CUmodule*, CUfunction);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12030, kernel_name, "cuKernelGetName", const char**, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12030, function_name, "cuFuncGetName", const char**, CUfunction);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, kernel_count, "cuLibraryGetKernelCount", unsigned*, CUlibrary);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, parameter_info, "cuFuncGetParamInfo", CUfunction, size_t, size_t*,
                                  size_t*);
};

inline const std::vector<std::string>& only_patterns() {
  static const auto* const patterns = [] {
    auto* const all = new std::vector<std::string>;
    const char* const given = std::getenv(patterns_variable);
    for (std::string_view rest = given ? given : ""; !rest.empty();) all->emplace_back(take_line(rest));
    return all;
  }();
  return *patterns;
}

inline bool is_picked(const std::string& symbol) {
  return matches_any(only_patterns(), written_name(symbol)) || matches_any(only_patterns(), symbol);
}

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
  image_findings code;
  kernel_row* row = nullptr;
  // A bit for each argument that the dry run has read, modulo 64. A verdict depends on these and on the
  // pointers.
  std::atomic<unsigned long long> deciding_arguments{0};

  std::mutex mutex;  // for what follows, and for its rows
  std::optional<bool> grid_counts_clusters;
  std::vector<configuration_row*> configurations;
};

class kernel_loader {
 public:
  // The launch's context is current. `handle` may be null, if `symbol` is not.
  static std::shared_ptr<watched_kernel> load(const void* handle, const char* symbol, counter context_id,
                                              int site) {
    static std::atomic<counter> serials{0};
    static const handle_driver handles;
    const auto made = std::make_shared<watched_kernel>();
    watched_kernel& kernel = *made;
    binding& bound = kernel.bound;
    kernel.serial = ++serials;
    bound.context_id = context_id;
    query_device(the_driver(), bound.device);

    // Launches take either kind of handle, and each call refuses the other kind.
    auto* const as_kernel = static_cast<CUkernel>(const_cast<void*>(handle));
    if (handle && handles.loaded == CUDA_SUCCESS) {
      if (handles.kernel_name(&symbol, as_kernel) == CUDA_SUCCESS) {
        if (handles.function_of(&bound.function, as_kernel) != CUDA_SUCCESS) bound.function = nullptr;
      } else if (handles.function_name(&symbol, reinterpret_cast<CUfunction>(as_kernel)) == CUDA_SUCCESS) {
        bound.function = reinterpret_cast<CUfunction>(as_kernel);
      }
    }
    kernel.symbol = symbol ? symbol : "an unknown kernel";
    kernel.is_left_out = !is_picked(kernel.symbol);
    if (kernel.is_left_out) return made;
    std::snprintf(bound.name, sizeof(bound.name), "%s", shortened(written_name(kernel.symbol)).c_str());
    kernel.is_loaded =
        bound.function && query_kernel(the_driver(), bound.function, bound.kernel) == CUDA_SUCCESS;
    kernel.code.why_not = "CUDA could not load it.";
    if (kernel.is_loaded) read_code(kernel, handle, handles, caller_at(site));
    add_row(kernel);
    return made;
  }

 private:
  // The way to get PTX depends on who built the kernel.
  static void note_origin(watched_kernel& kernel, const std::string& caller) {
    std::string& why = kernel.code.why_not;
    const bool lacks_ptx = contains(why, "Add -gencode");
    const auto names = [&](const char* library) { return lacks_ptx && contains(kernel.symbol, library); };
    // A library that is linked statically shows only in its kernels' symbols.
    const bool is_nvidias =
        is_nvidia_library(caller) || names("cublas") || names("cudnn") || names("cusparse") || names("nccl");
    const bool is_pytorchs = starts_with(file_name_of(caller), "libtorch_cuda");
    kernel.is_from_library = is_nvidias || is_pytorchs;
    if (!lacks_ptx) return;
    const int sm = kernel.bound.device.sm;
    if (is_nvidias) {
      why = "it is NVIDIA's, and its library has no PTX for this GPU.";
    } else if (is_pytorchs) {
      why = joined("it has no PTX, unless PyTorch is built with TORCH_CUDA_ARCH_LIST=", sm / 10, ".", sm % 10,
                   "+PTX.");
    } else if (contains(caller, "/cupy")) {
      why = "it has no PTX. With CuPy, set CUPY_COMPILE_WITH_PTX=1, or give the option -lineinfo.";
    }
  }

  static void read_code(watched_kernel& kernel, const void* handle, const handle_driver& handles,
                        const std::string& caller) {
    binding& bound = kernel.bound;
    std::shared_ptr<loaded_image> image = the_images().behind(handle);
    if (CUmodule module = nullptr; !image && handles.module_of(&module, bound.function) == CUDA_SUCCESS) {
      the_images().add_alias(handle, module);
      image = the_images().behind(module);
    }
    kernel.code = find_kernel(image ? image->parts() : std::vector<std::string_view>{}, kernel.symbol, bound);
    std::copy_n(kernel.code.required_block, 3, bound.kernel.required_block);
    note_origin(kernel, caller);

    std::vector<parameter_place> places;
    for (parameter_place place{};
         handles.parameter_info(bound.function, places.size(), &place.offset, &place.bytes) == CUDA_SUCCESS;)
      places.push_back(place);
    kernel.list = list_parameters(kernel.symbol, places, kernel.code.parameter_kinds);
    kernel.described.parameters = kernel.list.parameters.data();
    kernel.described.parameter_count = static_cast<int>(places.size());
  }

  // A kernel that is loaded again and again keeps one row.
  static void add_row(watched_kernel& kernel) {
    recorder& records = the_recorder();
    const binding& bound = kernel.bound;
    const kernel_facts& facts = bound.kernel;
    const std::string key =
        joined(kernel.symbol, " ", bound.device.ordinal, " ", bound.device.sm_count, " ", facts.registers,
               " ", facts.static_shared, " ", facts.local_bytes, " ", facts.max_threads, kernel.code.why_not);
    kernel.row = records.row_for(records.book().kernels, key, [&] {
      kernel_row row;
      row.symbol = records.keep(kernel.symbol);
      row.why_not_judged = records.keep(kernel.code.why_not);
      row.facts = facts;
      row.is_users = !kernel.is_from_library && !is_from_template_library(written_name(kernel.symbol));
      row.device = bound.device;
      row.argument_count = kernel.described.parameter_count;
      row.uses_extern_shared = kernel.code.uses_extern_shared;
      const std::vector<long long>& variables = kernel.code.static_variables;
      const bool has_list =
          kernel.code.followed && variables.size() <= most_static_variables && facts.static_shared > 0;
      row.static_variables[0] = facts.static_shared;
      if (has_list) std::copy(variables.begin(), variables.end(), row.static_variables);
      return row;
    });
  }
};

class kernel_registry {
 public:
  std::shared_ptr<watched_kernel> find(const void* handle, counter context_id) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto known = by_handle_.find(handle);
    if (known == by_handle_.end()) return nullptr;
    for (const std::shared_ptr<watched_kernel>& kernel : known->second) {
      if (kernel->bound.context_id == context_id) return kernel;
    }
    return nullptr;
  }

  void add(const void* handle, const std::shared_ptr<watched_kernel>& kernel) {
    const std::lock_guard<std::mutex> lock(mutex_);
    auto& in_contexts = by_handle_[handle];
    constexpr std::size_t most_contexts = 64;  // more than that are left from resets
    if (in_contexts.size() == most_contexts) in_contexts.erase(in_contexts.begin());
    in_contexts.push_back(kernel);
  }

  // CUDA gives an unloaded kernel's handle to the next one.
  void forget(const std::vector<const void*>& handles) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const void* const handle : handles) by_handle_.erase(handle);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, std::vector<std::shared_ptr<watched_kernel>>> by_handle_;
};

inline kernel_registry& the_kernels() {
  static auto* const only = new kernel_registry;
  return *only;
}

}  // namespace preflight::detail::run
