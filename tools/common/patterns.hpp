// The patterns of --only.
#pragma once

#include <preflight/support/format.hpp>

#include <fnmatch.h>

#include <vector>

namespace preflight::detail::tools {

// Whether `text` contains a pattern, literally or as a glob. With no patterns, any text matches.
inline bool matches_any(const std::vector<std::string>& patterns, const std::string& text) {
  for (const std::string& pattern : patterns) {
    if (contains(text, pattern) || fnmatch(joined("*", pattern, "*").c_str(), text.c_str(), 0) == 0)
      return true;
  }
  return patterns.empty();
}

}  // namespace preflight::detail::tools
