// The constant that each descriptor emits into its object file. Only the build gate reads it.
#pragma once

#include <preflight/describe/description.hpp>

namespace preflight::detail {

// Increment this with any change to the two structs below.
inline constexpr long long record_version = 1;

// The part of a description that the build gate needs. Every field is 64 bits, so there is no padding.
struct recorded_claims {
  long long version;
  long long min_threads;
  long long max_threads;
  long long multiple_of;
  long long power_of_two;
  long long exact[3];  // zeros without exact_block
  long long max_local;
  long long static_bytes;
  long long sizing;
  long long sizing_count;
  long long element_bytes;  // of the first extern array
  long long target_count;
  long long targets[max_targets];
};

// The build gate follows the relocation of `function` to the kernel's host stub.
template <class Pointer>
struct descriptor_record {
  recorded_claims claims;
  Pointer function;
};

constexpr recorded_claims claims_of(const description& d) {
  recorded_claims claims{};
  claims.version = record_version;
  claims.min_threads = d.bounds.min_threads;
  claims.max_threads = d.bounds.max_threads;
  claims.multiple_of = d.bounds.multiple_of;
  claims.power_of_two = d.bounds.power_of_two ? 1 : 0;
  for (int axis = 0; d.bounds.has_exact && axis < 3; ++axis) {
    claims.exact[axis] = static_cast<long long>(d.bounds.exact[axis]);
  }
  claims.max_local = d.max_local;
  claims.static_bytes = d.static_bytes;
  claims.sizing = static_cast<long long>(d.sizing);
  claims.sizing_count = d.sizing_count;
  claims.element_bytes = d.arrays[0].element_bytes;
  claims.target_count = d.target_count;
  for (int i = 0; i < d.target_count; ++i) claims.targets[i] = d.targets[i];
  return claims;
}

// The build gate finds records by this name, since GCC before 14 drops section attributes in templates.
template <auto Function, class Described>
struct PREFLIGHT_LOCAL recorded {
  __attribute__((used)) static constexpr descriptor_record<decltype(Function)> value{
      claims_of(Described::value), Function};
};

template <const auto* Record>
struct record_anchor {};

// Taking the record's address makes the compiler emit it, even for a descriptor that is never launched.
template <auto Function, class Configurable, bool IsValid = Configurable::is_valid>
struct record_emitter {};
template <auto Function, class Configurable>
struct record_emitter<Function, Configurable, true> {
  using anchor = record_anchor<&recorded<Function, typename Configurable::described_type>::value>;
};

}  // namespace preflight::detail
