// pf::compile: kernels from source, at run time. Link NVRTC; in CMake, that is CUDA::nvrtc.
#pragma once

#include <preflight/library.hpp>
#include <preflight/nvrtc/invoke.hpp>
#include <preflight/nvrtc/probe.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The options that pf::compile passes to NVRTC.
struct compile_options {
  std::vector<std::string> flags;          ///< NVRTC's own flags, such as "-DTILE=16".
  std::vector<std::string> kernels;        ///< Templates to instantiate, such as "scan<8>".
  std::vector<std::string> include_paths;  ///< Folders to search for headers.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct library_access {
  static counted_ref<loaded_library>& of(library& owner) { return owner.loaded_; }
};

PREFLIGHT_LOCAL inline status add_current_architecture(std::vector<std::string>& flags) {
  const stream_context context(nullptr);
  device_facts device;
  const CUresult result =
      context.result() != CUDA_SUCCESS ? context.result() : query_device(context.calls, device);
  if (result != CUDA_SUCCESS) return cuda_failure(result, nullptr, nullptr);
  flags.push_back(architecture_flag(device.sm));
  return {};
}

// Adds what the source reveals and the image lacks: extern shared use, aliases and extern "C" types.
inline void add_source_info(loaded_library& library, const std::string& source,
                            const std::vector<std::string>& flags, const std::vector<std::string>& names,
                            const nvrtc_output& compiled) {
  if (!compiled.cubin.empty()) {
    record_extern_shared(library.source, read_ptx(compiled.ptx));
    library.source.compiled_ptx = compiled.ptx;
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (const image_kernel* kernel : library.index.named(compiled.symbols[i]))
      library.index.add_alias(*kernel, names[i]);
  }
  std::vector<loaded_kernel*> untyped;
  std::vector<std::string> symbols;
  for (loaded_kernel& kernel : library.kernels) {
    if (kernel.name != kernel.symbol) continue;
    untyped.push_back(&kernel);
    symbols.push_back(kernel.symbol);
  }
  const std::vector<std::string> types = probe_parameter_types(source, flags, symbols);
  for (std::size_t i = 0; i < untyped.size(); ++i) {
    untyped[i]->parameters.types = types[i];
    library.index.add_alias(*untyped[i], untyped[i]->spelling());
  }
}

PREFLIGHT_LOCAL inline status compile_library(std::string_view text, const compile_options& options,
                                              counted_ref<loaded_library>& loaded) {
  std::string source;
  if (!decode_text(text, source)) return {errc::image, (std::string("the source ") + bad_utf16).c_str()};
  if (source.find_first_not_of(" \t\n") == std::string::npos) return {errc::image, "the source is empty."};
  if (source.find('\0') != std::string::npos)
    return {errc::image, "the source holds a NUL byte, at which NVRTC would stop. Pass text."};

  std::vector<std::string> flags = options.flags;
  for (const std::string& path : options.include_paths) flags.push_back("--include-path=" + path);
  status outcome = has_architecture_flag(flags) ? status() : add_current_architecture(flags);
  nvrtc_output compiled;
  if (outcome.ok()) outcome = run_nvrtc(source, flags, options.kernels, compiled);
  if (outcome.ok())
    outcome =
        load_library(compiled.cubin.empty() ? compiled.ptx : compiled.cubin, "the compiled source", loaded);
  if (outcome.ok()) add_source_info(*loaded.get(), source, flags, options.kernels, compiled);
  return outcome;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Compiles and loads CUDA source, for the current GPU unless the flags name an architecture. Throws
/// pf::error with the compiler's log (errc::image), and whatever library::from_image throws. Waits for NVRTC,
/// which runs again for extern "C" kernels, and then for the load.
///
///   const auto scale = pf::compile(source).get<void(float*, int)>("scale");
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
PREFLIGHT_LOCAL library compile(std::string_view source, const compile_options& options = {}) {
  library compiled;
  detail::compile_library(source, options, detail::library_access::of(compiled))
      .template throw_if_failed<HasExceptions>();
  return compiled;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
