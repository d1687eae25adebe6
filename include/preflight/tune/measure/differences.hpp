// Compares two arrays on the GPU.
#pragma once

#include <preflight/tune/measure/elements.hpp>
#include <preflight/tune/measure/gpu.hpp>

#include <optional>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// The layout that the kernels in helper_ptx.hpp read.
struct comparison_rule {
  std::size_t count = 0;
  number_format format;
  double absolute = 0;
  double relative = 0;
  double typical = 0;  // a smaller element gets the relative tolerance of one this large
};
static_assert(sizeof(comparison_rule) == 40);

PREFLIGHT_LOCAL inline void launch_over_elements(const gpu& on, CUfunction helper, CUdeviceptr expected,
                                                 CUdeviceptr other, const comparison_rule& rule,
                                                 std::uint64_t last) {
  const std::size_t blocks = std::min<std::size_t>(rule.count / helper_threads + 1, 8 * on.device.sm_count);
  on.launch(helper, blocks, helper_threads, expected, other, rule, last);
}

PREFLIGHT_LOCAL inline std::optional<std::size_t> first_difference(const gpu& on, CUdeviceptr expected,
                                                                   CUdeviceptr other,
                                                                   const comparison_rule& rule) {
  on.fill_answers(0xFF);
  launch_over_elements(on, on.own.compare, expected, other, rule, on.answers());
  const auto first = on.download<std::size_t>(on.answers());
  return first < rule.count ? std::optional(first) : std::nullopt;
}

// The first byte of a word that differs.
PREFLIGHT_LOCAL inline std::optional<std::size_t> first_different_byte(const gpu& on, CUdeviceptr a,
                                                                       CUdeviceptr b, std::size_t bytes) {
  unsigned width = 8;
  while ((a | b | bytes) % width != 0) width /= 2;
  const std::optional<std::size_t> word =
      first_difference(on, a, b, {bytes / width, {number_kind::raw, width}});
  return word ? std::optional(*word * width) : std::nullopt;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
