// One kernel in the sweep, with its type erased.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <preflight/dry_run/call.hpp>
#include <string>
#include <vector>

namespace bench {

/// The sweep's matrices are square, row-major and float.
inline constexpr int sweep_sizes[] = {4096, 16384};

/// A launch that has passed every check on this GPU.
struct planned_variant {
  std::function<void(const float* a, const float* x, float* y)> launch;
  preflight::occupancy occupancy;
};

struct variant {
  std::string name;
  std::function<planned_variant(int rows, int cols, cudaStream_t)> plan;  // throws pf::error if refused
  std::function<preflight::dry_report(int rows, int cols)> dry_run;       // on the profile of an H100
};

std::vector<variant> all_variants();

/// Prints what each variant's plan would be on an H100.
void print_plans_without_gpu(const std::vector<variant>& variants);

}  // namespace bench
