// An image in the driver, kept for as long as any library, reference or plan needs it.
#pragma once

#include <preflight/launch/failure.hpp>
#include <preflight/library/image.hpp>
#include <preflight/library/lookup.hpp>
#include <preflight/library/ptx_shared.hpp>

#include <cerrno>
#include <cstdio>
#include <string>
#include <vector>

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
  mutable kernel_state state = {};  // its key is this object
};

struct loaded_library : counted {
  CUlibrary handle = nullptr;
  std::string origin;  // names it in messages
  image source;        // the driver may read it again for another device
  std::vector<loaded_kernel> kernels;
};

PREFLIGHT_LOCAL inline void destroy_library(void* base) noexcept {
  auto* const library = static_cast<loaded_library*>(static_cast<counted*>(base));
  // Fails only once CUDA has shut down, and has then unloaded it already.
  if (library->handle) the_library_driver().unload(library->handle);
  for (loaded_kernel& kernel : library->kernels) forget_bindings(kernel.state);
  delete library;
}

PREFLIGHT_LOCAL inline CUresult find_loaded(const kernel_state& self, binding& found) noexcept {
  found.handle = static_cast<const loaded_kernel*>(self.key)->handle;
  return the_library_driver().kernel_function(&found.function, found.handle);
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
    kernel = {describe_symbol(symbol), handles[i], {find_loaded, add_loaded_name, &kernel}};
    // The count is told only by a refusal of the first index past it.
    std::vector<parameter_place>& places = kernel.parameters.places;
    for (parameter_place p{};
         libraries.parameter_info(handles[i], places.size(), &p.offset, &p.bytes) == CUDA_SUCCESS;) {
      places.push_back(p);
    }
  }
  return result;
}

inline void note_extern_shared(loaded_library& library, const std::string& ptx) {
  for (const std::string& symbol : kernels_with_extern_shared(ptx)) {
    for (loaded_kernel& kernel : library.kernels) {
      if (kernel.symbol == symbol) kernel.uses_extern_shared = true;
    }
  }
}

// A library compiles its PTX late and keeps no log, so a failed image is tried once more as a module.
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
  if (is_kernel_fault(code) || result == CUDA_ERROR_OUT_OF_MEMORY ||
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

// Loads for the current device at once, so that a bad image fails here and not at some later launch.
PREFLIGHT_LOCAL inline status load_library(std::string_view bytes, const std::string& origin,
                                           counted_ref<loaded_library>& loaded) {
  counted_ref<loaded_library> owner(
      new loaded_library{{1, destroy_library}, nullptr, origin, inspect_image(bytes), {}});
  loaded_library& library = *owner.get();
  if (!library.source.fault.empty()) return {errc::image, (origin + " " + library.source.fault).c_str()};

  const stream_context context(nullptr);
  const library_driver& libraries = the_library_driver();
  CUresult result = context.result() != CUDA_SUCCESS ? context.result() : libraries.loaded;
  if (result != CUDA_SUCCESS) return cuda_failure(result, nullptr, nullptr);

  CUlibrary handle = nullptr;
  CUmodule module = nullptr;
  result = libraries.load(&handle, library.source.bytes.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (result == CUDA_SUCCESS) {
    library.handle = handle;
    result = libraries.module_of(&module, handle);
  }
  if (result == CUDA_SUCCESS) result = read_kernels(library);
  if (result != CUDA_SUCCESS) return load_failure(result, context.calls, library);
  if (library.source.kind == image_kind::ptx) note_extern_shared(library, library.source.bytes);
  loaded = owner;
  return {};
}

inline status read_file(const std::string& path, std::string& bytes) {
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  int failed = file ? 0 : errno;
  char chunk[16384];
  while (file && !failed && !std::feof(file)) {
    bytes.append(chunk, std::fread(chunk, 1, sizeof(chunk), file));
    if (std::ferror(file)) failed = errno;
  }
  if (file) static_cast<void>(std::fclose(file));
  if (!failed) return {};
  const std::string why = failed == ENOENT ? " is missing: " : " cannot be read: ";
  return {errc::image, (path + why + std::strerror(failed) + ".").c_str()};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
