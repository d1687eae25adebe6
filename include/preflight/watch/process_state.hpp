// What checked mode keeps once for a whole process, so that one shared library can name a launch that another
// made, also across releases. So no layout here may change: a new one needs a function with a new suffix.
#pragma once

#include <preflight/describe/parameters.hpp>

#include <cuda.h>

namespace preflight::detail {

inline constexpr int recorded_arguments = 48;
inline constexpr unsigned journal_slots = 16384;

// It points to nothing, so it outlives the plan and the kernel's library.
struct launch_snapshot {
  char name[128];
  char file[64];
  int line;  // never_launched, if CUDA refused the launch
  int argument_count;
  unsigned grid[3];
  unsigned block[3];
  unsigned cluster[3];
  unsigned shared_bytes;
  bool cooperative;
  bool overlap_previous;
  CUstream stream;
  value_kind kinds[recorded_arguments];
  unsigned short sizes[recorded_arguments];
  unsigned long long values[recorded_arguments];  // the first 8 bytes of each
};

inline constexpr int never_launched = -1;

enum marker : unsigned { slot_free = 0, slot_queued = 1, slot_running = 2 };

// A cache line each, so that the host does not wait for one that the GPU is writing.
struct alignas(64) marker_line {
  unsigned value;
};

// One for each context. The markers are our own memory, registered, because a reset would free CUDA's.
struct journal {
  marker_line markers[journal_slots];
  launch_snapshot launches[journal_slots];
  journal* next;
  CUcontext context;
  unsigned long long context_id;  // written last
  CUdeviceptr device_markers;
  unsigned next_slot;
  unsigned slots_in_use;  // grows only as the queue does, so that the snapshots stay in the cache
  int device;
  bool overflowed;
};

static_assert(sizeof(launch_snapshot) == 784 && sizeof(journal) == 848 * journal_slots + 64);

struct journal_list {
  journal* first;
  bool locked;  // only while a journal is started
};

__attribute__((visibility("default"))) PREFLIGHT_INLINE inline journal_list& journals_v1() noexcept {
  static journal_list all;
  return all;
}

// A launch that has no markers: one for a graph, or any on a system that cannot write them.
struct unmarked_launch {
  launch_snapshot launch;
  unsigned long long allocations[recorded_arguments];  // CUDA's id of what each argument pointed into, or 0
  int device;
  bool is_for_graph;
};

// The latest journal_slots of them.
struct unmarked_ring {
  unmarked_launch* entries;
  unsigned long long count;  // of all that were ever added
  bool locked;
  bool fault_was_explained;  // a message has named the fault, so report_at_exit stays silent
};

__attribute__((visibility("default"))) PREFLIGHT_INLINE inline unmarked_ring& unmarked_v1() noexcept {
  static unmarked_ring all;
  return all;
}

}  // namespace preflight::detail
