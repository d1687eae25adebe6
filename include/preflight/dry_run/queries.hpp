// What measuring and tuning ask of the dry run. engine.hpp defines these. Each plan must be bound.
#pragma once

#include <preflight/dry_run/call.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct planned_call {
  const prepared_launch& plan;
  void* const* arguments;
};

// What a launch may do through one argument.
struct argument_use {
  bool may_read = true;
  bool may_write = true;
};

// The defaults are those of a kernel that is not analysed in full.
struct launch_effects {
  std::vector<argument_use> uses;
  std::vector<std::string>
      variables;  // the symbols of the __device__, __managed__ and __constant__ ones that it may use
  bool is_analysed = false;
  bool may_write_elsewhere = true;  // through a pointer that it loads from memory
  bool writes_surface = false;
  bool takes_any_data =
      false;  // no contents of its arrays can lead it out of bounds, to an assert or into an endless loop
};

// How the memory that one launch touches compares with that of another.
enum class coverage {
  refused,  // its own dry run refuses it
  less,     // it surely leaves out bytes that the other touches
  unknown,  // or more
  same,
};

// A hash of the code that a bound kernel runs; 0 if that code cannot be read.
PREFLIGHT_LOCAL std::uint64_t fingerprint_of(kernel_state& kernel, const binding& bound);

PREFLIGHT_LOCAL launch_effects effects_of(const planned_call& call);

// The same for a kernel that only the driver knows. It is looked for in the file that has `host_code`.
PREFLIGHT_LOCAL launch_effects effects_of(const CUDA_KERNEL_NODE_PARAMS_v2& node,
                                          const std::vector<unsigned>& parameter_bytes,
                                          const device_facts& device, const void* host_code);

// Only the first `arguments` count, and of those none that is in `ignored`, which counts from 1.
PREFLIGHT_LOCAL coverage coverage_of(const planned_call& call, const planned_call& reference, int arguments,
                                     const std::vector<int>& ignored);

struct unwritten_byte {
  int argument = -1;  // from 0; -1 if there is no such byte
  long long offset = 0;
};

// A byte that the reference surely writes and the call surely does not. The arguments count as for
// coverage_of.
PREFLIGHT_LOCAL unwritten_byte left_unwritten(const planned_call& call, const planned_call& reference,
                                              int arguments, const std::vector<int>& ignored);

// Launches a guarded copy if some access is not proved, in any mode. Only guard_faults_of(owner) reports what
// its guards stop.
PREFLIGHT_LOCAL status launch_with_guards(const planned_call& call, const void* owner);
PREFLIGHT_LOCAL status guard_faults_of(const void* owner);

// Some bytes of an argument.
struct argument_part {
  int argument;
  int offset;
  int bytes;
  std::uint64_t bits = ~0ULL;  // of an address, those that matter
};

// Those that an address or a branch of this launch depends on. If that is not known, each argument but the
// pointers is there whole.
PREFLIGHT_LOCAL std::vector<argument_part> deciding_parts(const planned_call& call);

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
