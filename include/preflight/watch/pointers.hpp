// Validates each pointer argument before a launch, since a fault would destroy the context.
#pragma once

#include <preflight/watch/allocation.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// `reserved` means mapped with no access, which is how CUDA reserves its own addresses in the process.
enum class host_mapping { none, reserved, readable, unknown };

// Looks up an address in /proc/self/maps. One just past a readable range counts as readable.
PREFLIGHT_COLD inline host_mapping host_mapping_of(unsigned long long address,
                                                   address_range& found) noexcept {
  std::FILE* const maps = std::fopen("/proc/self/maps", "re");
  if (!maps) return host_mapping::unknown;
  host_mapping mapping = host_mapping::none;
  address_range line = {};
  char access = 0;
  while (mapping != host_mapping::readable &&
         // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel writes these numbers
         std::fscanf(maps, "%llx-%llx %c%*[^\n]", &line.begin, &line.end, &access) == 3) {
    if (address < line.begin || address > line.end) continue;
    mapping = access == 'r' ? host_mapping::readable : host_mapping::reserved;
    found = line;
  }
  static_cast<void>(std::fclose(maps));
  return mapping;
}

// cuPointerGetAttributes does not know memory from device-side malloc. As measured, that heap lies in the
// driver's first 4 GiB of addresses. A heap too large for those lies at the end of a reserved range of the
// process's map, which it may share with the memory pools.
PREFLIGHT_COLD inline bool may_be_device_heap(const driver& calls, unsigned long long address,
                                              const address_range& range) noexcept {
  constexpr unsigned long long first_begin = 0x200000000;
  constexpr unsigned long long first_end = 0x300000000;
  constexpr std::size_t default_heap = 8 << 20;
  constexpr std::size_t heap_overhead = 64 << 20;
  if (address < first_begin || address >= 1ULL << 44) return false;
  if (address < first_end) return true;
  std::size_t heap = 0;
  if (calls.context_limit(&heap, CU_LIMIT_MALLOC_HEAP_SIZE) != CUDA_SUCCESS || heap <= default_heap)
    return false;
  return range.end - address <= heap + heap_overhead ||
         (range.begin < first_end && address - first_end <= heap + heap_overhead);
}

// Returns the error text for an address that CUDA did not allocate, or null if the address is acceptable.
PREFLIGHT_COLD inline const char* unregistered_pointer_error(const watched_launch& launch,
                                                             unsigned long long address,
                                                             pointee_kind pointee) noexcept {
  // An opaque pointer to host memory may be some library's handle, which the kernel only passes on.
  const bool may_be_host = launch.bound.device.can_access_pageable || pointee == pointee_kind::opaque;
  // Reading the map is slow, so the last few ranges of host memory are cached.
  constexpr unsigned remembered = 8;
  static thread_local address_range ranges[remembered];
  static thread_local unsigned next_range;
  for (unsigned i = 0; may_be_host && i < remembered; ++i) {
    if (address >= ranges[i].begin && address < ranges[i].end) return nullptr;
  }
  address_range range = {};
  const host_mapping mapping = host_mapping_of(address, range);
  if (mapping != host_mapping::none && may_be_device_heap(launch.calls, address, range)) return nullptr;
  if (mapping == host_mapping::readable) {
    ranges[next_range++ % remembered] = range;
    return may_be_host ? nullptr
                       : "is pageable host memory, which this GPU cannot reach. Copy it to memory from "
                         "cudaMalloc, or use cudaMallocHost or cudaMallocManaged.";
  }
  // Memory that a graph allocates is only reserved until the graph runs.
  if (launch.is_for_graph && mapping != host_mapping::none) return nullptr;
  if (mapping == host_mapping::unknown && may_be_host) return nullptr;
  if (mapping == host_mapping::none && pointee == pointee_kind::opaque)
    return nullptr;  // an opaque pointer may be a plain number that serves as a handle
  return "is freed or junk: it points into no live allocation. Check that it was set, and not yet freed.";
}

struct allocation {
  unsigned type = 0;  // stays 0 if CUDA does not know the address
  int device = 0;
  unsigned access = 0;             // 0 for memory that is mapped without cuMemSetAccess
  CUdeviceptr device_address = 0;  // 0 when this context cannot reach it
};

PREFLIGHT_COLD inline CUresult find_allocation(const watched_launch& launch, CUdeviceptr address,
                                               allocation& found) noexcept {
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS};
  void* values[] = {&found.type, &found.device, &found.device_address, &found.access};
  const CUresult result = launch.calls.pointer_attributes(4, names, values, address);
  return result == CUDA_ERROR_INVALID_VALUE ? CUDA_SUCCESS : result;
}

// The dry run's results for a launch's pointers, with a bit for each of the first 64 arguments.
struct pointer_uses {
  unsigned long long in_bounds = 0;  // accesses through it are in live memory, even if it points outside
  unsigned long long unused = 0;
};

PREFLIGHT_INLINE constexpr unsigned long long bit_of(int argument) noexcept {
  return argument < 64 ? 1ULL << argument : 0;
}

// Describes the first invalid pointer argument in `why`, and leaves `why` empty if all are valid. `last`
// gets the index of the last one that was looked at.
PREFLIGHT_COLD inline CUresult find_bad_pointer(const watched_launch& launch, const pointer_uses& seen,
                                                text& why, int* last = nullptr) noexcept {
  const int device = launch.bound.device.ordinal;
  for (int i = 0; i < launch.described.parameter_count && why.empty(); ++i) {
    if (last) *last = i;
    const parameter& p = launch.described.parameters[i];
    if ((p.pointee == pointee_kind::none && !p.view) || (seen.unused & bit_of(i)) != 0) continue;
    const memory_range given = p.view ? p.view(launch.arguments[i]) : range_in(launch.arguments[i]);
    const auto address = reinterpret_cast<CUdeviceptr>(given.start);
    if (address == 0 || given.bytes == 0) continue;

    allocation found;
    CUresult result = find_allocation(launch, address, found);
    if (result == CUDA_SUCCESS && found.device_address == 0) {
      // One past the end of an allocation is a valid pointer.
      allocation before;
      result = find_allocation(launch, address - 1, before);
      if (found.type == 0 || before.device_address != 0) found = before;
    }
    if (result == CUDA_SUCCESS && found.type == 0 && given.bytes == unknown_length) {
      // So is a pointer just before an allocation, for 1-based indices.
      const CUdeviceptr start = round_up(address, allocation_alignment);
      if (allocation_around(launch.calls, start).begin == start)
        result = find_allocation(launch, start, found);
    }
    if (result != CUDA_SUCCESS) return result;

    const bool is_unreachable = found.type != 0 && found.device_address == 0;
    if (const char* const fault = found.type == 0 && (seen.in_bounds & bit_of(i)) == 0
                                      ? unregistered_pointer_error(launch, address, p.pointee)
                                      : nullptr) {
      why.add("argument %d (0x%llx) %s", i + 1, address, fault);
    } else if (is_unreachable && found.type == CU_MEMORYTYPE_DEVICE && found.device != device) {
      why.add(
          "argument %d (0x%llx) is memory of device %d, to which device %d has no peer access. Call "
          "cudaDeviceEnablePeerAccess (or cuMemSetAccess, after cuMemMap), or launch on that device.",
          i + 1, address, found.device, device);
    } else if (is_unreachable && found.access == 0 &&
               !launch.is_for_graph) {  // access may still be set before the graph runs
      why.add(
          "argument %d (0x%llx) is mapped, but device %d has no access to it. Call cuMemSetAccess after "
          "cuMemMap.",
          i + 1, address, device);
    } else if (address % p.pointee_alignment != 0) {
      why.add(
          "argument %d (0x%llx) is misaligned: the type that it points to needs a multiple of %u B. Check "
          "its offset and casts.",
          i + 1, address, p.pointee_alignment);
    } else if (given.bytes != unknown_length) {
      const long long left = bytes_left_at(given.start);
      if (given.bytes > left) {
        why.add(
            "argument %d (0x%llx) is longer than its allocation: it has %lld B (%lld elements), and only "
            "%lld B are left there. Check that the allocation counts bytes, and the length elements.",
            i + 1, address, given.bytes, given.bytes / p.element.bytes, left);
      }
    }
  }
  return CUDA_SUCCESS;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
