// GPUs as the choice of a tile sees them, for tests that have none or another.
#pragma once

#include <preflight/matvec/gpu.hpp>

inline constexpr preflight::detail::linalg::gpu_facts t4{75, 75, 40, 65536, 65536, false};
inline constexpr preflight::detail::linalg::gpu_facts a100{80, 80, 108, 166912, 167936, true};
inline constexpr preflight::detail::linalg::gpu_facts h100{90, 90, 132, 232448, 233472, true};
inline constexpr preflight::detail::linalg::gpu_facts h100_from_old_ptx{90, 75, 132, 232448, 233472, true};
inline constexpr preflight::detail::linalg::gpu_facts rtx_5090{120, 120, 170, 101376, 102400, false};

inline constexpr preflight::detail::linalg::gpu_facts known_gpus[] = {t4, a100, h100, h100_from_old_ptx,
                                                                      rtx_5090};
