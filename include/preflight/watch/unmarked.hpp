// The launches that have no markers. A graph would replay stale ones, so its launches are only remembered,
// with the allocation behind each pointer: one that has been freed since is the likely cause of a fault.
#pragma once

#include <preflight/support/spin_lock.hpp>
#include <preflight/watch/snapshot.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// CUDA never gives an id twice, and cuPointerGetAttributes still answers after a fault. 0 if there is none.
PREFLIGHT_COLD inline unsigned long long allocation_id(const driver& calls, CUdeviceptr address) noexcept {
  unsigned long long id = 0;
  CUpointer_attribute name = CU_POINTER_ATTRIBUTE_BUFFER_ID;
  void* value = &id;
  return calls.pointer_attributes(1, &name, &value, address) == CUDA_SUCCESS ? id : 0;
}

PREFLIGHT_COLD inline void remember_unmarked(const watched_launch& launch) noexcept {
  unmarked_launch entry = {};
  take_snapshot(entry.launch, launch);
  entry.device = launch.bound.device.ordinal;
  entry.is_for_graph = launch.is_for_graph;
  for (int i = 0; i < entry.launch.argument_count && i < recorded_arguments; ++i) {
    if (launch.described.parameters[i].pointee != pointee_kind::none && entry.launch.values[i] != 0)
      entry.allocations[i] = allocation_id(launch.calls, entry.launch.values[i]);
  }
  unmarked_ring& ring = unmarked_v1();
  const spin_lock lock(ring.locked);
  if (!ring.entries) ring.entries = static_cast<unmarked_launch*>(std::malloc(journal_slots * sizeof(entry)));
  if (ring.entries) ring.entries[ring.count++ % journal_slots] = entry;
}

// Lists the latest launches of one kind, and apart from those the latest with a freed argument.
PREFLIGHT_COLD inline void add_unmarked(text& out, bool for_graphs, const char* heading) noexcept {
  constexpr int most_of_each = 32;
  unmarked_ring& ring = unmarked_v1();
  const spin_lock lock(ring.locked);
  text with_freed;
  text others;
  int freed_count = 0;
  int other_count = 0;
  int left_out = 0;
  for (unsigned age = 1; age <= ring.count && age <= journal_slots; ++age) {
    const unmarked_launch& entry = ring.entries[(ring.count - age) % journal_slots];
    if (entry.is_for_graph != for_graphs) continue;
    unsigned long long freed = 0;
    for (int i = 0; i < recorded_arguments; ++i) {
      if (entry.allocations[i] != 0 &&
          allocation_id(the_driver(), entry.launch.values[i]) != entry.allocations[i])
        freed |= 1ULL << i;
    }
    if (++(freed != 0 ? freed_count : other_count) <= most_of_each) {
      add_snapshot(freed != 0 ? with_freed : others, entry.launch, entry.device, freed);
    } else {
      ++left_out;
    }
  }
  if (freed_count + other_count == 0) return;
  out.add("%s, the latest first:\n%s%s", heading, with_freed.c_str(), others.c_str());
  if (left_out > 0) out.add("  and %d earlier ones\n", left_out);
  if (freed_count > 0) out.add("Memory must outlive every launch that uses it, and every run of its graph. ");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
