// GPUs and sizes for the tests that choose tiles, whatever GPU they run on.
#pragma once

#include <cmath>
#include <cstdint>
#include <preflight/matvec/gpu.hpp>
#include <random>

using preflight::detail::linalg::gpu_facts;

inline constexpr gpu_facts t4{75, 75, 40, 65536, 65536, false};
inline constexpr gpu_facts a100{80, 80, 108, 166912, 167936, true};
inline constexpr gpu_facts h100{90, 90, 132, 232448, 233472, true};
inline constexpr gpu_facts h100_from_old_ptx{90, 75, 132, 232448, 233472, true};
inline constexpr gpu_facts rtx_5090{120, 120, 170, 101376, 102400, false};
inline constexpr gpu_facts known_gpus[] = {t4, a100, h100, h100_from_old_ptx, rtx_5090};

// A log-uniform size from 1 to `most`.
inline std::int64_t random_size(double most, std::mt19937& random) {
  return std::llround(std::pow(most, static_cast<double>(random() % 1001) / 1000));
}
