// Finds the bounds of the allocation that contains an address.
#pragma once

#include <preflight/watch/watched_launch.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The minimum alignment of a CUDA allocation.
inline constexpr CUdeviceptr allocation_alignment = 256;

struct address_range {
  unsigned long long begin;
  unsigned long long end;
};

struct allocated_range : address_range {
  bool may_have_holes;
};

// Returns the requested size, not the rounded one, or an empty range if CUDA knows no allocation (as for a
// graph's memory before it runs). For cuMemMap, it spans the reservation and any that directly follow it.
PREFLIGHT_COLD inline allocated_range allocation_around(const driver& calls, CUdeviceptr address) noexcept {
  allocated_range whole = {};
  for (;; address = whole.end) {
    CUdeviceptr start = 0;
    std::size_t bytes = 0;
    std::size_t mapped = 0;
    int is_from_malloc = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                   CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
                                   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    void* values[] = {&start, &bytes, &mapped, &is_from_malloc};
    calls.pointer_attributes(4, names, values, address);
    // Memory from cudaMalloc or a pool always lies within one mapping.
    const bool may_be_partial = bytes >= mapped && !is_from_malloc;
    if (start + bytes <= address || (whole.end != 0 && !may_be_partial)) return whole;
    whole = {{whole.end != 0 ? whole.begin : start, start + bytes}, may_be_partial};
    if (!may_be_partial) return whole;
  }
}

PREFLIGHT_COLD inline long long bytes_left_at(const void* pointer) noexcept {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  const allocated_range whole = pointer ? allocation_around(the_driver(), address) : allocated_range{};
  return whole.end != 0 ? static_cast<long long>(whole.end - address) : unknown_length;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
