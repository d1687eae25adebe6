// The bytes of a fatbin's entry. CUDA 12.4 compresses them with LZ4, and CUDA 13 with zstd too.
#pragma once

#include <preflight/binary/fatbin.hpp>

#include <dlfcn.h>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Larger code is not analysed.
inline constexpr std::size_t max_ptx_bytes = std::size_t{32} << 20;
inline constexpr std::size_t max_cubin_bytes = std::size_t{256} << 20;

struct unpacked {
  std::string bytes;
  std::string fault;  // finishes "The launch is not checked: "
};

inline std::string too_large_ptx() {
  return "the PTX of its file has over " + std::to_string(max_ptx_bytes >> 20) + " MiB.";
}

// Opened at run time, so that a program needs neither the library's headers nor a flag to link it.
template <class Function>
Function* function_in(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function*>(handle ? dlsym(handle, name) : nullptr);
}

inline unpacked unpack(const fatbin_entry& entry) {
  const bool is_ptx = entry.kind == code_kind::ptx;
  if (std::max<std::size_t>(entry.uncompressed_bytes, entry.payload.size()) >
      (is_ptx ? max_ptx_bytes : max_cubin_bytes))
    return {{}, is_ptx ? too_large_ptx() : "its machine code is too large."};
  if (entry.codec == compression::none) return {std::string(entry.payload), {}};
  if (entry.codec == compression::unknown)
    return {{}, "its code is compressed in a way that is not known. Build it with --no-compress."};

  std::string bytes(entry.uncompressed_bytes, '\0');
  std::size_t made = 0;
  if (entry.codec == compression::zstd) {
    static auto* const decompress = function_in<std::size_t(void*, std::size_t, const void*, std::size_t)>(
        "libzstd.so.1", "ZSTD_decompress");
    if (!decompress) return {{}, "its code is compressed, and libzstd.so.1 is not installed."};
    made = decompress(bytes.data(), bytes.size(), entry.payload.data(), entry.payload.size());
  } else {
    static auto* const decompress =
        function_in<int(const char*, char*, int, int)>("liblz4.so.1", "LZ4_decompress_safe");
    if (!decompress) return {{}, "its code is compressed, and liblz4.so.1 is not installed."};
    made = decompress(entry.payload.data(), bytes.data(), static_cast<int>(entry.payload.size()),
                      static_cast<int>(bytes.size()));
  }
  // Both libraries give a negative count for a failure.
  if (made > bytes.size()) return {{}, "its compressed code is damaged."};
  bytes.resize(made);
  return {std::move(bytes), {}};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
