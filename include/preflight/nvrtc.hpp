// pf::compile: kernels from source, at run time. Link NVRTC; in CMake, that is CUDA::nvrtc.
#pragma once

#include <preflight/library.hpp>
#include <preflight/nvrtc/probe.hpp>
#include <preflight/nvrtc/program.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

struct compile_options {
  std::vector<std::string> flags;    // NVRTC's own, such as "-DTILE=16"
  std::vector<std::string> kernels;  // templates to instantiate, such as "scan<8>"
  std::vector<std::string> include_paths;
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

// What the source tells of its kernels, and their image does not.
inline void add_source_knowledge(loaded_library& library, const std::string& source,
                                 const std::vector<std::string>& flags, const std::vector<std::string>& names,
                                 const compiled_program& compiled) {
  if (library.source.kind != image_kind::ptx) note_extern_shared(library, compiled.ptx);
  std::vector<std::string> untyped;
  for (loaded_kernel& kernel : library.kernels) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (compiled.symbols[i] == kernel.symbol) kernel.aliases.push_back(names[i]);
    }
    if (kernel.parameters.types.empty()) untyped.push_back(kernel.symbol);
  }
  if (untyped.empty()) return;
  const std::vector<std::string> types = probe_parameter_types(source, flags, untyped);
  std::size_t next = 0;
  for (loaded_kernel& kernel : library.kernels) {
    if (kernel.parameters.types.empty()) kernel.parameters.types = types[next++];
  }
}

PREFLIGHT_LOCAL inline status compile_library(std::string_view text, const compile_options& options,
                                              counted_ref<loaded_library>& loaded) {
  const std::string source = clean_text(text);
  if (source.find_first_not_of(" \t\n") == std::string::npos) return {errc::image, "the source is empty."};
  if (source.find('\0') != std::string::npos)
    return {errc::image, "the source holds a NUL byte, at which NVRTC would stop. Pass text."};

  std::vector<std::string> flags = options.flags;
  for (const std::string& path : options.include_paths) flags.push_back("--include-path=" + path);
  status outcome = names_architecture(flags) ? status() : add_current_architecture(flags);
  compiled_program compiled;
  if (outcome.ok()) outcome = run_nvrtc(source, flags, options.kernels, compiled);
  if (outcome.ok())
    outcome =
        load_library(compiled.cubin.empty() ? compiled.ptx : compiled.cubin, "the compiled source", loaded);
  if (outcome.ok()) add_source_knowledge(*loaded.get(), source, flags, options.kernels, compiled);
  return outcome;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

// For the current GPU, unless the flags name an architecture.
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
PREFLIGHT_LOCAL library compile(std::string_view source, const compile_options& options = {}) {
  library compiled;
  detail::throw_if_failed<HasExceptions>(
      detail::compile_library(source, options, detail::library_access::of(compiled)));
  return compiled;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
