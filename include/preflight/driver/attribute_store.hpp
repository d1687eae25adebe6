// Storage for the launch attributes that are passed to the driver unchanged.
#pragma once

#include <preflight/check/facts.hpp>
#include <preflight/check/limit.hpp>
#include <preflight/describe/request.hpp>
#include <preflight/driver/entry_points.hpp>
#include <preflight/support/counted.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Attributes are large and rare, so a plan only points to them.
struct attribute_store : counted {
  int count;
  CUlaunchAttribute items[max_attributes];
  cudaGraphDeviceNode_t* node_handle;  // in the caller's device-updatable attribute, if there is one
  // compute_occupancy, if there is a carveout. A pointer, so that only files with attributes compile it.
  occupancy (*carveout_occupancy)(kernel_facts, const device_facts&, int, int, int);
};

static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
