// The properties of a device and of a compiled kernel that the checks need. The runtime queries the driver
// for them, the build gate reads them from the compiler's output, and tests write them by hand.
#pragma once

#include <preflight/support/warp_size.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Limits that the driver has no query for.
inline constexpr int max_static_shared_bytes = 48 * 1024;
inline constexpr int first_sm_with_large_static = 90;  // built as sm_90a, sm_100a and so on
inline constexpr int max_local_bytes = 512 * 1024;
inline constexpr int max_parameter_bytes = 32764;
inline constexpr int portable_cluster_size = 8;
inline constexpr int first_sm_with_overlap = 90;

// The defaults hold for every architecture so far.
struct device_facts {
  int sm = 0;                // 90 for sm_90
  int shared_per_block = 0;  // with the opt-in
  int shared_per_sm = 0;
  int reserved_shared = 0;  // reserved by the driver in each block
  int threads_per_sm = 0;
  int blocks_per_sm = 0;

  int barriers_per_sm = 0;  // 0 if unlimited or unknown: the driver has no query for it

  int threads_per_block = 1024;
  int max_block[3] = {1024, 1024, 64};
  int max_grid[3] = {2147483647, 65535, 65535};
  int registers_per_block = 65536;
  int registers_per_sm = 65536;
  int shared_without_opt_in = 48 * 1024;

  int sm_count = 1;  // of the context, which may be a part of the device
  int has_cooperative = 1;
  int has_clusters = 0;
  int can_access_pageable = 0;  // the GPU can use ordinary host memory

  int ordinal = -1;  // -1 if these describe an architecture, not a device
  char name[64] = {};
};

struct kernel_facts {
  int registers = 0;
  int static_shared = 0;  // with the compiler's padding
  int local_bytes = 0;
  int max_threads = 1024;  // by __launch_bounds__ and registers
  int barriers = 1;
  int max_blocks_per_sm = 0;   // at one thread per block, or 0; reveals the barrier limit, which has no query
  int shared_carveout = -1;    // the preferred percentage, if the user set one
  int compiled_for = 0;        // the virtual architecture: 90 for compute_90
  int cluster[3] = {};         // from __cluster_dims__
  int required_block[3] = {};  // from .reqntid; zeros if there is none, or the image could not be read
  int needs_cluster = 0;       // __cluster_dims__ with no size
};

// How much of one launch fits on the device at once.
struct residency {
  int blocks_per_sm = 0;
  int blocks = 0;           // on the whole device, in whole clusters
  int largest_cluster = 0;  // in blocks
  bool grid_counts_clusters = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
