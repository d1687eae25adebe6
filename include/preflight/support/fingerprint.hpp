// FNV-1a: a hash that is the same in every build, so that it can be stored.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cstdint>
#include <string_view>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr std::uint64_t empty_fingerprint = 0xCBF29CE484222325;

inline std::uint64_t fingerprint_with(std::uint64_t so_far, std::string_view bytes) {
  for (const char c : bytes) so_far = (so_far ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return so_far;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
