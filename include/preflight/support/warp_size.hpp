// The threads in a warp, on every architecture so far.
#pragma once

#include <preflight/support/version.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int warp_size = 32;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
