// Checks each pointer argument before a launch, while the context can still be saved.
#pragma once

#include <preflight/launch/failure.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// CUDA reserves its own addresses in the process, without access.
enum class host_mapping { none, reserved, readable, unknown };

struct address_range {
  unsigned long long begin;
  unsigned long long end;
};

// An address just past a readable mapping counts as readable.
PREFLIGHT_INLINE inline host_mapping host_mapping_of(unsigned long long address,
                                                     address_range& found) noexcept {
  std::FILE* const maps = std::fopen("/proc/self/maps", "re");
  if (!maps) return host_mapping::unknown;
  host_mapping mapping = host_mapping::none;
  char access = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel writes these numbers
  while (mapping != host_mapping::readable &&
         std::fscanf(maps, "%llx-%llx %c%*[^\n]", &found.begin, &found.end, &access) == 3) {
    if (address < found.begin || address > found.end) continue;
    mapping = access == 'r' ? host_mapping::readable : host_mapping::reserved;
  }
  static_cast<void>(std::fclose(maps));
  return mapping;
}

// CUDA does not own up to memory from malloc in a kernel. That heap lies among the driver's own addresses,
// far below those of cudaMalloc: in their first part at its default size, and further up when it is larger.
PREFLIGHT_LOCAL PREFLIGHT_INLINE inline bool may_be_device_heap(const driver& calls,
                                                                unsigned long long address) noexcept {
  constexpr std::size_t default_heap = 8 << 20;
  std::size_t heap = 0;
  if (address < 0x200000000 || address >= 1ULL << 40) return false;
  return address < 0x300000000 ||
         (calls.context_limit(&heap, CU_LIMIT_MALLOC_HEAP_SIZE) == CUDA_SUCCESS && heap > default_heap);
}

// What is wrong with an address that CUDA did not allocate; null if nothing.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline const char* fault_of_unregistered(const driver& calls,
                                                                        unsigned long long address,
                                                                        const device_facts& device,
                                                                        bool capturing) noexcept {
  // Reading the map is slow, so a GPU that reaches host memory remembers the last few ranges.
  constexpr unsigned remembered = 8;
  static thread_local address_range ranges[remembered];
  static thread_local unsigned next_range;
  for (unsigned i = 0; device.reaches_pageable && i < remembered; ++i) {
    if (address >= ranges[i].begin && address < ranges[i].end) return nullptr;
  }
  address_range range = {};
  const host_mapping mapping = host_mapping_of(address, range);
  if (mapping != host_mapping::none && may_be_device_heap(calls, address)) return nullptr;
  if (mapping == host_mapping::readable) {
    ranges[next_range++ % remembered] = range;
    return device.reaches_pageable
               ? nullptr
               : "is pageable host memory, which this GPU cannot reach. Copy it to memory from "
                 "cudaMalloc, or use cudaMallocHost or cudaMallocManaged.";
  }
  // Memory that a graph allocates is only reserved until the graph runs.
  if (capturing && mapping != host_mapping::none) return nullptr;
  if (mapping == host_mapping::unknown && device.reaches_pageable) return nullptr;
  return "is freed or junk: it points into no live allocation. Check that it was set, and not yet freed.";
}

struct allocation {
  unsigned type = 0;  // stays so when CUDA does not know the address
  int device = 0;
  CUdeviceptr device_address = 0;  // stays so when this context cannot reach it
};

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult find_allocation(const driver& calls, CUdeviceptr address,
                                                               int own_device, allocation& found) noexcept {
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
  void* values[] = {&found.type, &found.device, &found.device_address};
  CUresult result = calls.pointer_attributes(2, names, values, address);
  // The third matters only for another device's memory.
  if (result == CUDA_SUCCESS && found.device != own_device)
    result = calls.pointer_attributes(3, names, values, address);
  return result == CUDA_ERROR_INVALID_VALUE ? CUDA_SUCCESS : result;
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline status check_pointers(const prepared_launch& plan, const driver& calls,
                                                            void* const* arguments, bool capturing) noexcept {
  const device_facts& device = plan.bound->device;
  for (int i = 0; i < plan.described->parameter_count; ++i) {
    const parameter& p = plan.described->parameters[i];
    if (p.kind != value_kind::pointer) continue;
    CUdeviceptr address = 0;
    std::memcpy(&address, arguments[i], sizeof(address));
    if (address == 0) continue;

    allocation found;
    CUresult result = find_allocation(calls, address, device.ordinal, found);
    // One past the end is a valid pointer.
    if (result == CUDA_SUCCESS && found.type == 0)
      result = find_allocation(calls, address - 1, device.ordinal, found);
    if (result != CUDA_SUCCESS) return cuda_failure(result, &plan, &device);

    const char* const fault =
        found.type == 0 ? fault_of_unregistered(calls, address, device, capturing) : nullptr;
    const bool foreign =
        found.type == CU_MEMORYTYPE_DEVICE && found.device != device.ordinal && found.device_address == 0;
    if (!fault && !foreign && address % p.pointee_alignment == 0) continue;

    text why;
    why.add("argument %d (0x%llx) ", i + 1, address);
    if (fault) {
      why.add("%s", fault);
    } else if (foreign) {
      why.add(
          "is memory of device %d, to which device %d has no peer access. Call cudaDeviceEnablePeerAccess, "
          "or "
          "launch on that device.",
          found.device, device.ordinal);
    } else {
      why.add(
          "is misaligned: the type that it points to needs a multiple of %u B. Check its offset and casts.",
          p.pointee_alignment);
    }
    return refuse(plan, errc::pointer, why.c_str());
  }
  return {};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
