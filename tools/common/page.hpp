// How the pages of both programs show an occupancy.
#pragma once

#include <preflight/check/occupancy.hpp>
#include <preflight/support/page.hpp>

namespace preflight::detail::tools {

inline int share_of(const occupancy& o, int whole) {
  return (static_cast<int>(o.fraction * whole * 2) + 1) / 2;
}

inline std::string percent(const occupancy& o) { return joined(share_of(o, 100), "%"); }

inline std::string html_limiter(limit limiter) {
  return joined("<i class=\"l", static_cast<int>(limiter), "\"></i>", detail::name_of(limiter));
}

}  // namespace preflight::detail::tools
