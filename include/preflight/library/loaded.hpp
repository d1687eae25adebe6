// An image loaded into the driver, kept while any library, reference, plan, variable or graph uses it.
#pragma once

#include <preflight/launch/failure.hpp>
#include <preflight/library/graph_reference.hpp>
#include <preflight/library/image.hpp>
#include <preflight/library/lookup.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL library_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(load, "cuLibraryLoadData", CUlibrary*, const void*, CUjit_option*, void**,
                            unsigned, CUlibraryOption*, void**, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(unload, "cuLibraryUnload", CUlibrary);
  PREFLIGHT_DRIVER_FUNCTION(module_of, "cuLibraryGetModule", CUmodule*, CUlibrary);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, count_kernels, "cuLibraryGetKernelCount", unsigned*, CUlibrary);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, list_kernels, "cuLibraryEnumerateKernels", CUkernel*, unsigned,
                                  CUlibrary);
  PREFLIGHT_DRIVER_FUNCTION(global, "cuLibraryGetGlobal", CUdeviceptr*, size_t*, CUlibrary, const char*);
  PREFLIGHT_DRIVER_FUNCTION(managed, "cuLibraryGetManaged", CUdeviceptr*, size_t*, CUlibrary, const char*);
  PREFLIGHT_DRIVER_FUNCTION(kernel_function, "cuKernelGetFunction", CUfunction*, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12030, kernel_name, "cuKernelGetName", const char**, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION_SINCE(12040, parameter_info, "cuKernelGetParamInfo", CUkernel, size_t, size_t*,
                                  size_t*);
  PREFLIGHT_DRIVER_FUNCTION(load_module, "cuModuleLoadDataEx", CUmodule*, const void*, unsigned,
                            CUjit_option*, void**);
  PREFLIGHT_DRIVER_FUNCTION(unload_module, "cuModuleUnload", CUmodule);
};

PREFLIGHT_LOCAL inline const library_driver& the_library_driver() noexcept {
  static const library_driver table;
  return table;
}

struct loaded_kernel : image_kernel {
  CUkernel handle = nullptr;
  const image* source = nullptr;
  counted* owner = nullptr;         // its library
  mutable kernel_state state = {};  // its key is this object
};

struct loaded_library : counted {
  CUlibrary handle = nullptr;
  std::string origin;  // its name in messages
  image source;        // the driver may read it again for another device
  std::vector<loaded_kernel> kernels;
  kernel_index index;
};

PREFLIGHT_LOCAL inline void destroy_library(void* base) noexcept {
  auto* const library = static_cast<loaded_library*>(static_cast<counted*>(base));
  // This fails only after CUDA has shut down, which has already unloaded the library.
  if (library->handle) the_library_driver().unload(library->handle);
  for (loaded_kernel& kernel : library->kernels) free_bindings(kernel.state);
  delete library;
}

PREFLIGHT_LOCAL inline CUresult find_loaded(const kernel_state& self, binding& found) noexcept {
  const loaded_kernel& kernel = *static_cast<const loaded_kernel*>(self.key);
  const block_size required = required_block_of(*kernel.source, kernel.symbol, found.device.sm);
  std::copy(required.begin(), required.end(), found.kernel.required_block);
  found.handle = kernel.handle;
  return the_library_driver().kernel_function(&found.function, found.handle);
}

PREFLIGHT_LOCAL inline void retain_library_for_graph(const kernel_state& self, CUgraph graph,
                                                     CUstream stream) noexcept {
  attach_to_graph(static_cast<const loaded_kernel*>(self.key)->owner, graph, stream);
}

inline void add_loaded_name(const kernel_state& self, text& out) noexcept {
  out.add("%s", static_cast<const loaded_kernel*>(self.key)->name.c_str());
}

PREFLIGHT_LOCAL inline CUresult read_kernels(loaded_library& library) {
  const library_driver& libraries = the_library_driver();
  unsigned count = 0;
  CUresult result = libraries.count_kernels(&count, library.handle);
  std::vector<CUkernel> handles(count);
  if (result == CUDA_SUCCESS && count > 0)
    result = libraries.list_kernels(handles.data(), count, library.handle);
  library.kernels.resize(count);
  for (unsigned i = 0; result == CUDA_SUCCESS && i < count; ++i) {
    const char* symbol = "";
    result = libraries.kernel_name(&symbol, handles[i]);
    loaded_kernel& kernel = library.kernels[i];
    kernel = {describe_symbol(symbol),
              handles[i],
              &library.source,
              &library,
              {find_loaded, add_loaded_name, &kernel, true}};
    kernel.state.retain_for_graph = retain_library_for_graph;
    // The parameter count is the first index at which cuKernelGetParamInfo returns "invalid value". For a
    // kernel of a relocatable cubin that needs linking, it returns "not found" at once.
    std::vector<parameter_layout>& places = kernel.parameters.places;
    CUresult query_result = CUDA_SUCCESS;
    for (parameter_layout p{}; (query_result = libraries.parameter_info(handles[i], places.size(), &p.offset,
                                                                        &p.bytes)) == CUDA_SUCCESS;) {
      places.push_back(p);
    }
    kernel.needs_linking = query_result == CUDA_ERROR_NOT_FOUND;
    if (result == CUDA_SUCCESS && query_result != CUDA_ERROR_INVALID_VALUE && !kernel.needs_linking)
      result = query_result;
    library.index.add(kernel);
  }
  return result;
}

// A CUlibrary compiles PTX lazily and keeps no log, so a failed image is loaded again as a module.
PREFLIGHT_LOCAL inline std::string compiler_log(const image& source) {
  std::string log(16384, '\0');
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): how the driver takes a size
  void* values[] = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  if (the_library_driver().load_module(&module, source.bytes.data(), 2, options, values) == CUDA_SUCCESS) {
    the_library_driver().unload_module(module);
  }
  log.resize(log.find('\0'));
  return log;
}

PREFLIGHT_LOCAL inline status load_failure(CUresult result, const driver& calls,
                                           const loaded_library& library) {
  const cudaError_t code = to_runtime(result);
  device_facts device;
  if (cause_of_fault(code) || result == CUDA_ERROR_OUT_OF_MEMORY ||
      query_device(calls, device) != CUDA_SUCCESS) {
    return cuda_failure(result, nullptr, nullptr);
  }
  const std::string log = compiler_log(library.source);
  const char* const built_for = library.source.built_for.c_str();
  text out;
  out.add("%s ", library.origin.c_str());
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || contains(log, "Unsupported .version")) {
    out.add("holds PTX that is newer than the driver: %s. Update the driver, or build a cubin for sm_%d.",
            built_for, device.sm);
  } else if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || contains(log, ".target")) {
    out.add("is for the wrong architecture: it was built for %s. ", built_for);
    add_cause(out, cudaErrorNoKernelImageForDevice, &device);
  } else {
    out.add("is damaged, or needs linking: the driver cannot load it (%s).", cudaGetErrorName(code));
  }
  if (!log.empty()) out.add("\n%s", log.c_str());
  return {errc::image, out.c_str(), code};
}

// Loads eagerly for the current device, so that an invalid image fails here and not at a later launch.
PREFLIGHT_LOCAL inline status load_library(std::string_view bytes, const std::string& origin,
                                           counted_ref<loaded_library>& loaded) {
  release_pending_references();
  counted_ref<loaded_library> owner(
      new loaded_library{{1, destroy_library}, nullptr, origin, inspect_image(bytes), {}, {}});
  loaded_library& library = *owner.get();
  if (!library.source.fault.empty()) return {errc::image, (origin + " " + library.source.fault).c_str()};

  const stream_context context(nullptr);
  const library_driver& libraries = the_library_driver();
  if (context.result() != CUDA_SUCCESS) return cuda_failure(context.result(), nullptr, nullptr);
  if (libraries.loaded != CUDA_SUCCESS) return table_failure(libraries, "pf::library");

  CUlibrary handle = nullptr;
  CUmodule module = nullptr;
  CUresult result =
      libraries.load(&handle, library.source.bytes.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (result == CUDA_SUCCESS) {
    library.handle = handle;
    result = libraries.module_of(&module, handle);
  }
  if (result == CUDA_SUCCESS) result = read_kernels(library);
  if (result != CUDA_SUCCESS) return load_failure(result, context.calls, library);

  loaded = owner;
  return {};
}

inline status refuse_empty_library() {
  return {errc::image, "this library is empty. Assign it one from from_file, from_image or pf::compile."};
}

// Implements library::get. `library` is null for an empty pf::library, and otherwise owns `state`.
inline status get_kernel(const loaded_library* library, const std::string& name, const signature& stated,
                         bool declares_extern_shared, kernel_state*& state) {
  if (!library) return refuse_empty_library();
  const image_kernel* found = nullptr;
  if (status outcome = find_kernel(library->index, library->origin, name, stated, found); !outcome.ok())
    return outcome;
  if (!declares_extern_shared && library->source.extern_shared_users.count(found->symbol) != 0) {
    return refuse_name(errc::descriptor, name, library->origin,
                       " uses extern __shared__ memory, and its handle has no trait for it. Add "
                       "pf::extern_shared<T> to get.");
  }
  state = &static_cast<const loaded_kernel*>(found)->state;
  return {};
}

inline status read_image_file(const std::string& path, std::string& bytes) {
  const int failed = append_file(path, bytes);
  if (!failed) return {};
  const std::string why = failed == ENOENT ? " is missing: " : " cannot be read: ";
  return {errc::image, (path + why + std::strerror(failed) + ".").c_str()};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
