// The description of a block stencil, and its limits.
#pragma once

#include <cstdint>
#include <preflight/matvec/arithmetic.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The position of a block's input cell, relative to the output cell. It never throws or waits.
struct stencil_offset {
  int row = 0;  ///< Rows further down.
  int col = 0;  ///< Columns further right.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int max_stencil_b = 64;
inline constexpr int max_stencil_offsets = 49;
inline constexpr int max_stencil_reach = 4;

struct stencil_problem {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  int b = 0;
  int element_bytes = 8;
  int count = 0;
  stencil_offset offsets[max_stencil_offsets];
};

// The cells that a tile reads beyond its own.
struct stencil_halo {
  int above = 0;
  int below = 0;
  int left = 0;
  int right = 0;
};

constexpr stencil_halo halo_of(const stencil_problem& problem) {
  stencil_halo halo;
  for (int k = 0; k < problem.count; ++k) {
    const stencil_offset offset = problem.offsets[k];
    halo = {max_of(halo.above, -offset.row), max_of(halo.below, offset.row), max_of(halo.left, -offset.col),
            max_of(halo.right, offset.col)};
  }
  return halo;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
