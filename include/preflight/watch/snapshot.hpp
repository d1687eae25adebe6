// Copies a launch's configuration and arguments, and formats that copy for messages.
#pragma once

#include <preflight/watch/watched_launch.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int recorded_arguments = 48;

// A snapshot holds no pointers into the plan or the kernel's library, so it can outlive both.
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

PREFLIGHT_COLD inline void take_snapshot(launch_snapshot& snapshot, const watched_launch& launch) noexcept {
  static_assert(sizeof(snapshot.name) == sizeof(binding::name) && sizeof(snapshot.grid) == sizeof(dim3));
  std::memcpy(snapshot.name, launch.bound.name, sizeof(snapshot.name));
  snapshot.file[0] = '\0';
  std::strncat(snapshot.file, base_name(launch.site.file), sizeof(snapshot.file) - 1);
  snapshot.line = launch.site.line;
  snapshot.argument_count = launch.described.parameter_count - launch.described.span_count;
  std::memcpy(snapshot.grid, &launch.shape.grid, sizeof(dim3));
  std::memcpy(snapshot.block, &launch.shape.block, sizeof(dim3));
  std::memcpy(snapshot.cluster, &launch.shape.cluster, sizeof(dim3));
  snapshot.shared_bytes = launch.shape.shared_bytes;
  snapshot.cooperative = launch.shape.cooperative;
  snapshot.overlap_previous = launch.shape.overlap_previous;
  snapshot.stream = launch.stream;
  for (int i = 0; i < snapshot.argument_count && i < recorded_arguments; ++i) {
    const parameter& p = launch.described.parameters[i];
    snapshot.kinds[i] = p.bytes <= sizeof(snapshot.values[i]) ? p.kind : value_kind::other;
    snapshot.sizes[i] = static_cast<unsigned short>(p.bytes);
    snapshot.values[i] = 0;
    if (snapshot.kinds[i] != value_kind::other)
      std::memcpy(&snapshot.values[i], launch.arguments[i], p.bytes);
  }
}

// For two launches of one kernel.
PREFLIGHT_COLD inline bool have_same_values(const launch_snapshot& a, const launch_snapshot& b) noexcept {
  const int count = a.argument_count < recorded_arguments ? a.argument_count : recorded_arguments;
  return std::memcmp(a.grid, b.grid, sizeof(a.grid)) == 0 &&
         std::memcmp(a.block, b.block, sizeof(a.block)) == 0 && a.shared_bytes == b.shared_bytes &&
         std::memcmp(a.values, b.values, count * sizeof(a.values[0])) == 0;
}

PREFLIGHT_COLD inline void add_shape(text& out, const launch_snapshot& s) noexcept {
  out.add("grid (%u, %u, %u), block (%u, %u, %u), %u B of extern shared memory", s.grid[0], s.grid[1],
          s.grid[2], s.block[0], s.block[1], s.block[2], s.shared_bytes);
  if (s.cluster[0] != 0) out.add(", cluster (%u, %u, %u)", s.cluster[0], s.cluster[1], s.cluster[2]);
  out.add("%s%s", s.cooperative ? ", cooperative" : "", s.overlap_previous ? ", overlapping" : "");
  if (!s.stream || s.stream == cudaStreamLegacy) return out.add(", default stream");
  s.stream == cudaStreamPerThread ? out.add(", per-thread stream")
                                  : out.add(", stream %p", static_cast<void*>(s.stream));
}

PREFLIGHT_COLD inline void add_value(text& out, value_kind kind, unsigned bytes,
                                     unsigned long long bits) noexcept {
  if (kind == value_kind::other) return out.add("{%u B}", bytes);
  if (kind == value_kind::pointer) return bits != 0 ? out.add("0x%llx", bits) : out.add("nullptr");
  if (kind == value_kind::unsigned_integer) return out.add("%llu", bits);
  if (kind == value_kind::signed_integer) {
    const unsigned long long sign = 1ULL << (8 * bytes - 1);
    return out.add("%lld", static_cast<long long>((bits ^ sign) - sign));
  }
  float as_float = 0;
  double as_double = 0;
  std::memcpy(&as_float, &bits, sizeof(as_float));
  std::memcpy(&as_double, &bits, sizeof(as_double));
  bytes == sizeof(as_float) ? out.add("%.7g", as_float) : out.add("%.15g", as_double);
}

// Appends one line that describes a launch. `freed` has a bit for each argument to mark as freed.
PREFLIGHT_COLD inline void add_snapshot(text& out, const launch_snapshot& s, int device,
                                        unsigned long long freed) noexcept {
  out.add("  %s at %s:%d: ", s.name, s.file, s.line);
  if (s.block[0] == 0 && s.argument_count == 0) return out.add("on device %d\n", device);  // a whole graph
  add_shape(out, s);
  out.add(", arguments (");
  for (int i = 0; i < s.argument_count && i < recorded_arguments; ++i) {
    if (i > 0) out.add(", ");
    add_value(out, s.kinds[i], s.sizes[i], s.values[i]);
    if ((freed >> i & 1) != 0) out.add(" [argument %d: freed since]", i + 1);
  }
  if (s.argument_count > recorded_arguments) out.add(", and %d more", s.argument_count - recorded_arguments);
  out.add("), on device %d\n", device);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
