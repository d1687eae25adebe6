// What a baseline holds of a JSON report.
#pragma once

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

// Raise this when a field of the report goes or changes its meaning. Adding one does not raise it.
inline constexpr int json_version = 1;

struct stored_block {
  int threads;
  long long extern_bytes;
  int blocks_per_sm;
};

struct stored_entry {
  std::string symbol;
  std::string architecture;
  std::string location;
  long long local_bytes = 0;
  bool spills = false;
  std::vector<stored_block> blocks;  // those that its descriptor allowed
};

}  // namespace preflight::detail::verify
