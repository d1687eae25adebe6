// One kernel in the sweep, with its type erased.
#pragma once

// The sweep is linked with the engine, so no file that adds a kernel need compile it.
#if !defined(PREFLIGHT_SEPARATE_ENGINE)
#define PREFLIGHT_SEPARATE_ENGINE
#endif

#include <functional>
#include <preflight/tune.hpp>
#include <string>
#include <vector>

namespace bench {

/// The sweep's matrices are square, row-major and float.
inline constexpr int sweep_sizes[] = {4096, 16384};

using sweep_tuner = preflight::tuner<void(const float* a, const float* x, float* y, int rows, int cols)>;

enum class dry_run_device { this_gpu, h100_profile };

struct variant {
  std::string name;
  std::function<void(sweep_tuner&)> add_to;
  std::function<preflight::dry_report(int rows, int cols, dry_run_device)> dry_run;
};

std::vector<variant> all_variants();

/// Prints what each variant's plan would be on an H100.
void print_plans_without_gpu(const std::vector<variant>& variants);

}  // namespace bench
