// The public names of what the analysis concludes about an access.
#pragma once

#include <preflight/support/version.hpp>

#include <cstdint>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// What an access does to memory.
enum class access_kind : std::uint8_t {
  read,
  write,
  atomic,  ///< Reads and writes in one step. An operation on an mbarrier counts as this.
  call,    ///< A call that is not inlined. It stands for all the accesses of its callee.
};

/// The result of checking one access for one launch. A later enumerator is a worse result.
enum class verdict : std::uint8_t {
  proved,    ///< Whatever the data, every thread that makes the access is in bounds and aligned.
  unknown,   ///< Neither proved nor violated, for an unknown_reason.
  violated,  ///< Whatever the data, some thread makes the access wrongly.
};

/// Why a verdict is unknown.
enum class unknown_reason : std::uint8_t {
  none,    ///< The verdict is proved or violated.
  data,    ///< The address, its guard or its size depends on loaded data, or on a value that is not modelled.
  length,  ///< The array's length is not known, as for a bare pointer with a profile.
  allocation,    ///< The bytes are not all in the live allocation that the pointer belongs to.
  layout,        ///< The answer depends on where ptxas places a variable.
  instruction,   ///< The instruction's addresses are not modelled, as for a texture or a tensor copy.
  call,          ///< A call is recursive, indirect, into another file or past the limit of size.
  branch,        ///< The kernel branches into the middle of a loop.
  budget,        ///< The analysis ran out of steps.
  null_pointer,  ///< A graph node has a null pointer, which an update may still set.
  pool,          ///< The array lies in a framework's pool, and its own bounds are not known.
  ordering,      ///< A flag, a lock or a fence may order two threads' accesses.
};

/// The result of a check of what threads do to each other. It runs a sample of the launch, and so can find a
/// mistake but never prove that there is none. A later enumerator is a worse result.
enum class sample_result : std::uint8_t {
  none_found,  ///< The sample ran to its end, and has no such mistake.
  unknown,     ///< The check did not finish, for an unknown_reason.
  violated,    ///< Whatever the data, some threads make the mistake.
};

/// The enumerator's name. These four never throw or wait.
constexpr const char* to_string(access_kind kind) noexcept {
  constexpr const char* names[] = {"read", "write", "atomic", "call"};
  return names[static_cast<int>(kind)];
}
constexpr const char* to_string(verdict result) noexcept {
  constexpr const char* names[] = {"proved", "unknown", "violated"};
  return names[static_cast<int>(result)];
}
constexpr const char* to_string(sample_result result) noexcept {
  constexpr const char* names[] = {"none_found", "unknown", "violated"};
  return names[static_cast<int>(result)];
}
constexpr const char* to_string(unknown_reason reason) noexcept {
  constexpr const char* names[] = {"none", "data",   "length", "allocation",   "layout", "instruction",
                                   "call", "branch", "budget", "null_pointer", "pool",   "ordering"};
  return names[static_cast<int>(reason)];
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
