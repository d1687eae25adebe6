// Compile-time checks of a descriptor. Each error raises one static_assert and stops there. A check takes its
// numbers and types as template arguments, which the compiler prints under the message.
#pragma once

#include <preflight/check/architectures.hpp>
#include <preflight/check/contract.hpp>
#include <preflight/check/rules.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The target architecture with the least shared memory.
constexpr device_facts tightest_target(const description& d) {
  device_facts tightest = architecture_facts(d.target_count > 0 ? d.targets[0] : default_target_sm);
  for (int i = 1; i < d.target_count; ++i) {
    const device_facts target = architecture_facts(d.targets[i]);
    if (target.shared_per_block < tightest.shared_per_block) tightest = target;
  }
  return tightest;
}

constexpr long long printable(wide value) {
  constexpr long long maximum = 9223372036854775807;
  return value > maximum ? maximum : static_cast<long long>(value);
}

template <rule Broken, long long Given, long long Limit, char Axis>
constexpr bool refuse_extent() {
  if constexpr (Broken == rule::block_not_positive) {
    static_assert(Axis == 0,
                  "preflight: a block needs at least 1 thread along each axis. Raise the Given value.");
  } else if constexpr (Broken == rule::block_axis) {
    static_assert(Axis == 0,
                  "preflight: the block is too long along one Axis. Lower the Given value to the Limit.");
  } else if constexpr (Broken == rule::block_threads) {
    static_assert(
        Axis == 0,
        "preflight: the block has more threads in all than any GPU allows. Lower the Given total to "
        "the Limit.");
  } else if constexpr (Broken == rule::exact_block) {
    static_assert(Axis == 0,
                  "preflight: the block differs from the descriptor's exact_block along one Axis. Leave the "
                  "block out.");
  } else if constexpr (Broken == rule::max_threads) {
    static_assert(Axis == 0,
                  "preflight: the block has more threads than the descriptor's max_threads. Lower the Given "
                  "total to the Limit.");
  } else if constexpr (Broken == rule::min_threads) {
    static_assert(Axis == 0,
                  "preflight: the block has fewer threads than the descriptor's min_threads. Raise the Given "
                  "total to the Limit.");
  } else if constexpr (Broken == rule::threads_multiple) {
    static_assert(Axis == 0,
                  "preflight: the block breaks the descriptor's threads_multiple_of. Make the Given total a "
                  "multiple of the Limit.");
  } else if constexpr (Broken == rule::threads_power_of_two) {
    static_assert(Axis == 0,
                  "preflight: the block breaks the descriptor's threads_power_of_two. Make the Given total a "
                  "power of two.");
  } else if constexpr (Broken == rule::grid_not_positive) {
    static_assert(
        Axis == 0,
        "preflight: a grid needs at least 1 block along each axis. For input that may be empty, use "
        "pf::cover(n).");
  } else if constexpr (Broken == rule::grid_axis) {
    static_assert(
        Axis == 0,
        "preflight: the grid is too long along one Axis. Lower the Given value to the Limit, or use "
        "x, which is longest.");
  } else if constexpr (Broken == rule::shared_negative) {
    static_assert(Axis == 0, "preflight: a shared size cannot be negative. Give a count of 0 or more.");
  } else {
    static_assert(
        Axis == 0,
        "preflight: a constant breaks the rule that is Broken. Bring the Given value within the Limit.");
  }
  return false;
}

// Returns the violation's axis, or '*' for a rule about the total.
constexpr char axis_of(const violation& v) {
  const bool has_axis = v.broken == rule::block_not_positive || v.broken == rule::block_axis ||
                        v.broken == rule::exact_block || v.broken == rule::grid_not_positive ||
                        v.broken == rule::grid_axis;
  return has_axis ? "xyz"[v.which] : '*';
}

// NOLINTBEGIN(readability-identifier-naming): the compiler prints "sm_=120" under the message
template <long long Bytes, long long LimitBytes, int sm_>
constexpr bool refuse_shared() {
  static_assert(
      Bytes <= LimitBytes,
      "preflight: static plus extern shared memory is over what a block can have on architecture sm_ below. "
      "Lower the Bytes to LimitBytes, or take that architecture out of pf::targets.");
  return false;
}
// NOLINTEND(readability-identifier-naming)

template <long long Bytes, long long LimitBytes, long long ExternLimitBytes>
constexpr bool refuse_static_shared() {
  static_assert(Bytes <= LimitBytes,
                "preflight: static shared memory is limited to 49152 B, unless built for sm_90a or a later "
                "'a' target. Move the large arrays to extern shared memory (pf::extern_shared or a "
                "pf::shared_span), which holds up to ExternLimitBytes.");
  return false;
}

template <int Architecture>
constexpr bool refuse_target() {
  static_assert(
      is_known_architecture(Architecture),
      "preflight: pf::targets names an Architecture whose limits are not known. Write sm_90 as 90, and leave "
      "a newer GPU out: it is checked when you configure.");
  return false;
}

template <class Trait>
constexpr bool is_valid_trait() {
  static_assert(
      trait_handler<Trait>::is_trait,
      "preflight: this is not a descriptor trait. Use max_threads, min_threads, threads_multiple_of, "
      "threads_power_of_two, exact_block, static_shared, extern_shared (sized by per_thread or elements), "
      "max_local, targets, cooperative, contract, allow_races or skip_dry_run.");
  return trait_handler<Trait>::is_trait;
}

// In the host pass, nvcc replaces an extended lambda with a wrapper that has a destructor. So only the device
// pass, which sees the real type, makes this check.
#if defined(__CUDACC_EXTENDED_LAMBDA__) && !defined(__CUDA_ARCH__)
template <class Parameter>
constexpr bool owns_host_memory = false;
#else
template <class Parameter>
constexpr bool owns_host_memory = !copies_to_device<Parameter>;
#endif

template <int Position, class Parameter, bool FollowsSpan>
constexpr bool is_valid_parameter() {
  if constexpr (std::is_reference_v<Parameter>) {
    static_assert(Position < 0,
                  "preflight: a kernel Parameter cannot be a reference, which would hold a host address. "
                  "Take it by value or by pointer.");
  } else if constexpr (std::is_polymorphic_v<Parameter>) {
    static_assert(Position < 0,
                  "preflight: a kernel Parameter cannot be polymorphic, because its virtual table is in host "
                  "memory. Pass plain data.");
  } else if constexpr (owns_host_memory<Parameter>) {
    static_assert(
        Position < 0,
        "preflight: a kernel Parameter cannot own host memory, and one with a destructor is taken to. Pass a "
        "device pointer and a size, or specialise pf::copies_to_device if it owns nothing.");
  } else if constexpr (is_span<Parameter>) {
    constexpr long long alignment = span_traits<Parameter>::alignment;
    constexpr bool valid =
        alignment >= static_cast<long long>(alignof(typename span_traits<Parameter>::element)) &&
        alignment <= max_shared_alignment && (alignment & (alignment - 1)) == 0;
    static_assert(valid,
                  "preflight: a shared_span's alignment must be a power of two, from its element's own up to "
                  "1024. Change it, or leave it out.");
    return valid;
  } else {
    static_assert(!FollowsSpan,
                  "preflight: shared_span parameters must come last. Move this Parameter in front of them.");
    return !FollowsSpan;
  }
  return false;
}

template <class... Parameters, std::size_t... Index>
constexpr bool are_valid_parameters(type_list<Parameters...> /*parameters*/,
                                    std::index_sequence<Index...> /*indices*/) {
  [[maybe_unused]] constexpr bool spans[] = {false, is_span<Parameters>...};
  return (is_valid_parameter<Index + 1, Parameters, spans[Index]>() && ...);
}

template <long long Bytes, long long LimitBytes>
constexpr bool parameters_fit() {
  static_assert(Bytes <= LimitBytes,
                "preflight: the parameters are over the limit of 32764 B. Put the large ones in device "
                "memory and pass a pointer.");
  return Bytes <= LimitBytes;
}

template <class... Families>
inline constexpr bool has_repeat = ((occurrences<Families, Families...> > 1) || ...);

template <class... Traits>
constexpr bool are_valid_traits() {
  if constexpr (!(is_valid_trait<Traits>() && ...)) {
    return false;
  } else if constexpr (has_repeat<typename trait_handler<Traits>::family...>) {
    static_assert(sizeof...(Traits) == 0,
                  "preflight: a trait appears twice in the descriptor. Keep one; static_shared and targets "
                  "take a list.");
    return false;
  } else {
    constexpr bool valid = (trait_handler<Traits>::has_valid_numbers && ...);
    static_assert(valid,
                  "preflight: a number in a trait is out of range. Counts must be positive, max_local at "
                  "least 0, and targets must list 1 to 16 architectures.");
    return valid;
  }
}

// Whether static shared memory is over the limit of an architecture in pf::targets. Without that trait, it is
// checked against `built_sm`, the latest architecture that the kernel is built for.
constexpr bool has_too_much_static_shared(const description& d, int built_sm) {
  int oldest = d.target_count > 0 ? d.targets[0] : built_sm;
  for (int i = 1; i < d.target_count; ++i) oldest = d.targets[i] < oldest ? d.targets[i] : oldest;
  return d.static_bytes > max_static_shared_bytes && oldest < first_sm_with_large_static;
}

constexpr violation check_exact_block(const description& d) {
  return d.bounds.has_exact ? check_block(d.bounds.exact, d.bounds, tightest_target(d)) : violation{};
}

constexpr int first_unknown_target(const description& d) {
  for (int i = 0; i < d.target_count; ++i) {
    if (!is_known_architecture(d.targets[i])) return i;
  }
  return -1;
}

// Checks shared memory for a block of `threads`, counting only the sizes that are known at compile time.
constexpr violation check_constant_shared(const description& d, const wide* counts, int threads) {
  return check_shared(d, counts, threads, d.static_bytes == unspecified ? 0 : d.static_bytes,
                      tightest_target(d));
}

constexpr violation check_minimum_shared(const description& d) {
  constexpr wide none[max_shared_arrays] = {};
  return check_constant_shared(d, none, smallest_allowed_threads(d.bounds, tightest_target(d)));
}

template <class Described>
constexpr bool is_consistent() {
  constexpr const description& d = Described::value;
  if constexpr (d.span_count > 0 && d.array_count > d.span_count) {
    static_assert(d.span_count == 0,
                  "preflight: extern_shared and a shared_span would share the same memory. Make every extern "
                  "array a span, and drop the trait.");
  } else if constexpr (d.array_count > max_shared_arrays) {
    static_assert(d.array_count <= max_shared_arrays,
                  "preflight: a kernel can have at most 12 shared_span parameters. Join some of them in a "
                  "struct or one array.");
  } else if constexpr (first_unknown_target(d) >= 0) {
    return refuse_target<d.targets[first_unknown_target(d)]>();
  } else if constexpr (constexpr violation exact = check_exact_block(d); exact.broken != rule::none) {
    return refuse_extent<exact.broken, printable(exact.given), exact.limit, axis_of(exact)>();
  } else if constexpr (smallest_allowed_threads(d.bounds, tightest_target(d)) == 0) {
    static_assert(d.parameter_count < 0,
                  "preflight: no block of up to 1024 threads meets all of the descriptor's bounds. Loosen "
                  "min_threads, max_threads, threads_multiple_of or threads_power_of_two.");
  } else if constexpr (has_too_much_static_shared(d, first_sm_with_large_static)) {
    return refuse_static_shared<d.static_bytes, max_static_shared_bytes,
                                tightest_target(d).shared_per_block>();
  } else if constexpr (constexpr violation v = check_minimum_shared(d); v.broken != rule::none) {
    return refuse_shared<printable(v.given), v.limit, tightest_target(d).sm>();
  } else {
    return true;
  }
  return false;
}

template <class... Parameters, class... Traits>
constexpr bool is_valid_descriptor(type_list<Parameters...> /*parameters*/, type_list<Traits...> /*traits*/) {
  using parameters = type_list<Parameters...>;
  if constexpr (!are_valid_traits<Traits...>()) {  // NOLINT(bugprone-branch-clone)
    return false;
  } else if constexpr (!are_valid_parameters(parameters{}, std::index_sequence_for<Parameters...>{})) {
    return false;
  } else if constexpr (!parameters_fit<parameter_block_bytes<Parameters...>(), max_parameter_bytes>()) {
    return false;
  } else if constexpr (!(fits_kernel<Traits, Parameters...> && ...)) {
    static_assert(
        sizeof...(Traits) == 0,
        "preflight: the contract's parameters do not match its kernel's. Make it a void function of a "
        "pf::needs& and then each of the Parameters in order, with a pf::buffer<T> for each T*.");
    return false;
  } else {
    return is_consistent<described<parameters, type_list<Traits...>>>();
  }
}

// The latest architecture that this file is built for. nvcc does not tell every pass whether it is an "a"
// target, so from sm_90 on the static shared memory limit is left to ptxas.
#if defined(__NVCC__) && defined(__CUDA_ARCH_LIST__)
static constexpr int built_architectures[] = {__CUDA_ARCH_LIST__};
static constexpr int latest_built_sm =
    built_architectures[sizeof(built_architectures) / sizeof(int) - 1] / 10;
#else
static constexpr int latest_built_sm = first_sm_with_large_static;
#endif

// Applies only to a kernel that is compiled with this file's flags, not to one that is loaded at run time.
template <class Configurable>
constexpr bool check_built_architectures() {
  if constexpr (Configurable::is_valid) {
    constexpr const description& d = Configurable::described_type::value;
    if constexpr (has_too_much_static_shared(d, latest_built_sm)) {
      refuse_static_shared<d.static_bytes, max_static_shared_bytes, tightest_target(d).shared_per_block>();
    }
  }
  return true;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
