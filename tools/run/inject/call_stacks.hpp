// The host's call stack at a launch. Unwinding takes longer than the launch, so each thread caches where on
// its stack the return addresses of a call site lay, and only compares those.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "run/inject/loaded_files.hpp"

namespace preflight::detail::run {

struct cached_stack {
  std::uintptr_t frame = 0;
  std::vector<std::pair<const std::uintptr_t*, std::uintptr_t>> returns;  // where each lay, and what it was
  int site = 0;

  // The innermost first: once those agree, the next place is one of this stack's.
  bool is_on_stack() const {
    for (const auto& [place, address] : returns) {
      if (*place != address) return false;
    }
    return true;
  }
};

class call_stack_cache {
 public:
  // An index into the shared sites; 0 if they have no room. `kernel` only spreads the sites over the cache.
  __attribute__((noinline)) int site_here(const void* kernel) {
    const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    const std::uintptr_t mixed = (reinterpret_cast<std::uintptr_t>(kernel) ^ frame) * 0x9E3779B97F4A7C15ULL;
    auto& set = sets_[mixed >> 56];
    for (const cached_stack& known : set) {
      if (known.frame == frame && known.is_on_stack()) return known.site;
    }
    if (set.size() == max_set_size) set.erase(set.begin());
    return set.emplace_back(unwind(frame)).site;
  }

 private:
  static constexpr std::size_t max_set_size = 32;

  // Records the stack above `frame`.
  static cached_stack unwind(std::uintptr_t frame);

  std::vector<cached_stack> sets_[256];
};

// Inside one of CUDA's callbacks. Its path is null if no frame is outside CUDA.
loaded_file file_that_called_cuda();

}  // namespace preflight::detail::run
