// What checked mode keeps of one launch. It points to nothing, so it outlives the plan and the kernel's
// library.
#pragma once

#include <preflight/launch/prepared.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int recorded_arguments = 48;

struct launch_record {
  char name[sizeof(binding::name)];
  char file[64];
  int line;
  int argument_count;
  launch_shape shape;
  cudaStream_t stream;
  value_kind kinds[recorded_arguments];
  unsigned short sizes[recorded_arguments];
  unsigned long long values[recorded_arguments];  // the first 8 bytes of each
};

PREFLIGHT_COLD inline void fill_record(launch_record& record, const prepared_launch& plan,
                                       void* const* arguments) noexcept {
  std::memcpy(record.name, plan.bound->name, sizeof(record.name));
  record.file[0] = '\0';
  std::strncat(record.file, base_name(plan.file), sizeof(record.file) - 1);
  record.line = plan.line;
  record.argument_count = plan.described->parameter_count - plan.described->span_count;
  record.shape = plan.shape;
  record.stream = plan.stream;
  for (int i = 0; i < record.argument_count && i < recorded_arguments; ++i) {
    const parameter& p = plan.described->parameters[i];
    record.kinds[i] = p.bytes <= sizeof(record.values[i]) ? p.kind : value_kind::other;
    record.sizes[i] = static_cast<unsigned short>(p.bytes);
    record.values[i] = 0;
    if (record.kinds[i] != value_kind::other) std::memcpy(&record.values[i], arguments[i], p.bytes);
  }
}

PREFLIGHT_COLD inline void add_shape(text& out, const launch_shape& s, cudaStream_t stream) noexcept {
  out.add("grid (%u, %u, %u), block (%u, %u, %u), %u B of extern shared memory", s.grid.x, s.grid.y, s.grid.z,
          s.block.x, s.block.y, s.block.z, s.shared_bytes);
  if (s.cluster.x != 0) out.add(", cluster (%u, %u, %u)", s.cluster.x, s.cluster.y, s.cluster.z);
  out.add("%s%s", s.cooperative ? ", cooperative" : "", s.overlap_previous ? ", overlapping" : "");
  if (!stream || stream == cudaStreamLegacy) return out.add(", default stream");
  stream == cudaStreamPerThread ? out.add(", per-thread stream")
                                : out.add(", stream %p", static_cast<void*>(stream));
}

PREFLIGHT_INLINE inline void add_value(text& out, value_kind kind, unsigned bytes,
                                       unsigned long long bits) noexcept {
  if (kind == value_kind::other) return out.add("{%u B}", bytes);
  if (kind == value_kind::pointer) return bits != 0 ? out.add("0x%llx", bits) : out.add("nullptr");
  if (kind == value_kind::unsigned_integer) return out.add("%llu", bits);
  if (kind == value_kind::signed_integer) {
    const unsigned long long sign = 1ULL << (8 * bytes - 1);
    return out.add("%lld", static_cast<long long>((bits ^ sign) - sign));
  }
  float single = 0;
  double twice = 0;
  std::memcpy(&single, &bits, sizeof(single));
  std::memcpy(&twice, &bits, sizeof(twice));
  bytes == sizeof(single) ? out.add("%.7g", single) : out.add("%.15g", twice);
}

PREFLIGHT_INLINE inline void add_record(text& out, const launch_record& record) noexcept {
  out.add("%s at %s:%d: ", record.name, record.file, record.line);
  add_shape(out, record.shape, record.stream);
  out.add(", arguments (");
  for (int i = 0; i < record.argument_count && i < recorded_arguments; ++i) {
    if (i > 0) out.add(", ");
    add_value(out, record.kinds[i], record.sizes[i], record.values[i]);
  }
  if (record.argument_count > recorded_arguments)
    out.add(", and %d more", record.argument_count - recorded_arguments);
  out.add(")");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
