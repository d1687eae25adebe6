// Compares two arrays on the GPU.
#pragma once

#include <preflight/tune/measure/elements.hpp>
#include <preflight/tune/measure/gpu_session.hpp>

#include <array>
#include <optional>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// The kernels in helper_ptx.hpp read this struct by offset.
struct comparison_rule {
  std::size_t count = 0;
  number_format format;
  double absolute = 0;
  double relative = 0;
  double typical = 0;  // smaller elements get the tolerance of one this large
};
static_assert(sizeof(comparison_rule) == 40);

PREFLIGHT_LOCAL inline void launch_over_elements(const gpu_session& gpu, CUfunction helper,
                                                 CUdeviceptr expected, CUdeviceptr other,
                                                 const comparison_rule& rule, std::uint64_t last) {
  const std::size_t blocks = std::min<std::size_t>(rule.count / helper_threads + 1, 8 * gpu.device.sm_count);
  gpu.launch(helper, blocks, helper_threads, expected, other, rule, last);
}

PREFLIGHT_LOCAL inline std::optional<std::size_t> first_difference(const gpu_session& gpu,
                                                                   CUdeviceptr expected, CUdeviceptr other,
                                                                   const comparison_rule& rule) {
  gpu.fill_scratch(0xFF);
  launch_over_elements(gpu, gpu.helpers.compare, expected, other, rule, gpu.scratch());
  const auto first = gpu.download<std::size_t>(gpu.scratch());
  return first < rule.count ? std::optional(first) : std::nullopt;
}

// Compares in words of up to 8 bytes, and returns the offset of the first word that differs.
PREFLIGHT_LOCAL inline std::optional<std::size_t> first_different_byte(const gpu_session& gpu, CUdeviceptr a,
                                                                       CUdeviceptr b, std::size_t bytes) {
  unsigned width = 8;
  while ((a | b | bytes) % width != 0) width /= 2;
  const std::optional<std::size_t> word =
      first_difference(gpu, a, b, {bytes / width, {number_kind::raw, width}});
  return word ? std::optional(*word * width) : std::nullopt;
}

// Returns the count of finite, nonzero elements and the sum of their exponents. Elements equal to those of
// `before` are skipped, unless the two are the same array.
PREFLIGHT_LOCAL inline std::array<std::uint64_t, 2> sum_exponents(const gpu_session& gpu, CUdeviceptr array,
                                                                  CUdeviceptr before,
                                                                  const comparison_rule& rule) {
  gpu.fill_scratch(0);
  launch_over_elements(gpu, gpu.helpers.sum_exponents, array, before, rule, gpu.scratch());
  return gpu.download<std::array<std::uint64_t, 2>>(gpu.scratch());
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
