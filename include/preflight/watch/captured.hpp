// Records the launches that are in graphs. They get no markers, which a graph would replay stale. Instead the
// allocation behind each pointer is recorded: one that has since been freed is the likely cause of a fault.
#pragma once

#include <preflight/support/spin_lock.hpp>
#include <preflight/watch/snapshot.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr unsigned max_captured = 16384;

struct captured_launch {
  launch_snapshot launch;
  unsigned long long allocations[recorded_arguments];  // CUDA's id of what each argument pointed into, or 0
  int device;
};

struct captured_ring {
  captured_launch* entries;
  unsigned long long count;  // of all entries ever added
  bool locked;
};

// One ring for the whole process, like the journals.
__attribute__((visibility("default"))) PREFLIGHT_INLINE inline captured_ring& the_captured() noexcept {
  static captured_ring all;
  return all;
}

// Returns 0 if there is no allocation. CUDA never reuses an id, and this query still works after a fault.
PREFLIGHT_COLD inline unsigned long long allocation_id(const driver& calls, CUdeviceptr address) noexcept {
  unsigned long long id = 0;
  CUpointer_attribute name = CU_POINTER_ATTRIBUTE_BUFFER_ID;
  void* value = &id;
  return calls.pointer_attributes(1, &name, &value, address) == CUDA_SUCCESS ? id : 0;
}

PREFLIGHT_COLD inline void record_captured(const watched_launch& launch) noexcept {
  captured_launch entry = {};
  take_snapshot(entry.launch, launch);
  entry.device = launch.bound.device.ordinal;
  for (int i = 0; i < entry.launch.argument_count && i < recorded_arguments; ++i) {
    if (launch.described.parameters[i].pointee != pointee_kind::none && entry.launch.values[i] != 0)
      entry.allocations[i] = allocation_id(launch.calls, entry.launch.values[i]);
  }
  captured_ring& ring = the_captured();
  const spin_lock lock(ring.locked);
  if (!ring.entries) ring.entries = static_cast<captured_launch*>(std::malloc(max_captured * sizeof(entry)));
  if (ring.entries) ring.entries[ring.count++ % max_captured] = entry;
}

// Lists the latest launches with a freed argument, and then the latest others.
PREFLIGHT_COLD inline void add_captured(text& out) noexcept {
  constexpr int max_listed = 32;
  captured_ring& ring = the_captured();
  const spin_lock lock(ring.locked);
  text with_freed;
  text others;
  int freed_count = 0;
  int other_count = 0;
  int left_out = 0;
  for (unsigned age = 1; age <= ring.count && age <= max_captured; ++age) {
    const captured_launch& entry = ring.entries[(ring.count - age) % max_captured];
    unsigned long long freed = 0;
    for (int i = 0; i < recorded_arguments; ++i) {
      if (entry.allocations[i] != 0 &&
          allocation_id(the_driver(), entry.launch.values[i]) != entry.allocations[i])
        freed |= 1ULL << i;
    }
    if (++(freed != 0 ? freed_count : other_count) <= max_listed) {
      add_snapshot(freed != 0 ? with_freed : others, entry.launch, entry.device, freed);
    } else {
      ++left_out;
    }
  }
  if (freed_count + other_count == 0) return;
  out.add("These launches were captured in graphs or added to them, the latest first:\n%s%s",
          with_freed.c_str(), others.c_str());
  if (left_out > 0) out.add("  and %d earlier ones\n", left_out);
  if (freed_count > 0) out.add("Memory must outlive every launch that uses it, and every run of its graph. ");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
