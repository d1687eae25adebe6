// The stencil tiles that product_tuner times.
#pragma once

#include <preflight/matvec/stencil/estimate.hpp>
#include <string>
#include <vector>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Tuning files store this name, so its form must not change.
inline std::string name_of(const stencil_tile& tile) {
  using std::to_string;
  const stencil_kernel& kernel = tile.kernel;
  std::string name = !kernel.in_fragments()                              ? "cells "
                     : kernel.engine == stencil_engine::tensor_fragments ? "tensor "
                                                                         : "plain ";
  name += to_string(kernel.slots) + " x " + to_string(kernel.outputs) + ", " + to_string(tile.rows) + " x " +
          to_string(tile.cols) + " cells, " + to_string(tile.warps) + " + " + to_string(tile.producers) +
          " warps";
  if (tile.chunk > 0) name += ", chunks of " + to_string(tile.chunk);
  if (tile.uses_bulk_copies) name += ", bulk";
  if (tile.stagger.cycles > 0) name += ", " + to_string(tile.stagger.blocks) + " staggered";
  return name;
}

// The built-in choice comes first. The list may have duplicates.
inline std::vector<stencil_tile> candidates_for(const stencil_problem& problem, const gpu_facts& gpu) {
  constexpr double max_ratio = 1.5;
  std::vector<stencil_tile> tiles{choose_tile(problem, gpu)};
  const double least = estimate_cycles(problem, tiles.front(), gpu);
  for_each_tile(problem, gpu, [&](const stencil_tile& tile) {
    if (estimate_cycles(problem, tile, gpu) <= max_ratio * least) tiles.push_back(tile);
  });
  return tiles;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
