// Runs NVRTC on a source, and collects its output or its log.
#pragma once

#include <preflight/check/status.hpp>
#include <preflight/library/source_text.hpp>
#include <preflight/shared_span.cuh>

#include <nvrtc.h>

#include <string>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct nvrtc_output {
  std::string ptx;
  std::string cubin;                 // empty for a virtual architecture
  std::vector<std::string> symbols;  // the lowered form of each requested name
};

class nvrtc_program {
 public:
  nvrtc_program() = default;
  nvrtc_program(const nvrtc_program&) = delete;
  nvrtc_program& operator=(const nvrtc_program&) = delete;
  ~nvrtc_program() {
    if (handle) nvrtcDestroyProgram(&handle);
  }

  std::string read(nvrtcResult (*size_of)(nvrtcProgram, size_t*),
                   nvrtcResult (*copy)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    if (!handle || size_of(handle, &size) != NVRTC_SUCCESS || size == 0) return {};
    std::string bytes(size, '\0');
    return copy(handle, bytes.data()) == NVRTC_SUCCESS ? bytes : std::string();
  }

  nvrtcProgram handle = nullptr;
};

// Pre-includes shared_span, so that the source can use it without an include, as it could beside host code.
inline status compile_once(const std::string& source, std::vector<std::string> flags,
                           const std::vector<std::string>& names, bool with_alias, nvrtc_output& compiled) {
  compiled = {};
  const std::string span_header = std::string("#pragma once\n") + shared_span_source + "\n" +
                                  (with_alias ? "namespace pf = preflight;\n" : "");
  const char* const header_names[] = {"preflight/shared_span.cuh", "preflight/preflight.cuh"};
  const char* const headers[] = {span_header.c_str(), "#include <preflight/shared_span.cuh>\n"};
  bool has_cpp17 = true;
  for (const std::string& flag : flags) {
    has_cpp17 = has_cpp17 && !contains(flag, "c++03") && !contains(flag, "c++11") && !contains(flag, "c++14");
  }
  if (has_cpp17) flags.emplace_back("--pre-include=preflight/shared_span.cuh");
  std::vector<const char*> arguments;
  arguments.reserve(flags.size());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  nvrtc_program nvrtc;
  nvrtcResult result =
      nvrtcCreateProgram(&nvrtc.handle, source.c_str(), "source.cu", 2, headers, header_names);
  for (const std::string& name : names) {
    if (result == NVRTC_SUCCESS) result = nvrtcAddNameExpression(nvrtc.handle, name.c_str());
  }
  if (result == NVRTC_SUCCESS)
    result = nvrtcCompileProgram(nvrtc.handle, static_cast<int>(arguments.size()), arguments.data());
  for (const std::string& name : names) {
    const char* symbol = "";
    if (result == NVRTC_SUCCESS) result = nvrtcGetLoweredName(nvrtc.handle, name.c_str(), &symbol);
    compiled.symbols.emplace_back(symbol);
  }
  if (result != NVRTC_SUCCESS) {
    const std::string log = normalise_text(nvrtc.read(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
    return {
        errc::image,
        (std::string("the source did not compile (") + nvrtcGetErrorString(result) + "):\n" + log).c_str()};
  }
  compiled.ptx = normalise_text(nvrtc.read(nvrtcGetPTXSize, nvrtcGetPTX));
  compiled.cubin = nvrtc.read(nvrtcGetCUBINSize, nvrtcGetCUBIN);
  return {};
}

// The alias `pf` could clash with a name in the source, and only the compiler can tell if one of its headers
// needs it. So a failed compilation is retried with the opposite choice, and the shorter log is kept.
inline status run_nvrtc(const std::string& source, const std::vector<std::string>& flags,
                        const std::vector<std::string>& names, nvrtc_output& compiled) {
  const bool seems_to_need_alias = contains(source, "pf::shared_span");
  status first = compile_once(source, flags, names, seems_to_need_alias, compiled);
  if (first.ok()) return first;
  const status second = compile_once(source, flags, names, !seems_to_need_alias, compiled);
  return std::strlen(second.message()) < std::strlen(first.message()) ? second : first;
}

inline bool has_architecture_flag(const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) {
    if (starts_with(flag, "-arch") || starts_with(flag, "--gpu-architecture")) return true;
  }
  return false;
}

// Targets machine code if NVRTC knows the GPU. For a newer GPU, targets the latest PTX, for the driver's JIT.
inline std::string architecture_flag(int sm) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> supported(count);
  nvrtcGetSupportedArchs(supported.data());
  int nearest = 0;
  for (const int known : supported) {
    if (known <= sm && known > nearest) nearest = known;
  }
  return nearest == sm || nearest == 0 ? "-arch=sm_" + std::to_string(sm)
                                       : "-arch=compute_" + std::to_string(nearest);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
