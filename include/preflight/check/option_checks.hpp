// Compile-time checks of configure's options. They stop at the first error.
#pragma once

#include <preflight/check/descriptor_checks.hpp>
#include <preflight/describe/request.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// What is known of a configure call at compile time.
struct option_summary {
  int counts[static_cast<int>(option_kind::unknown) + 1] = {};
  option_info grid;
  option_info block;
  wide shared_counts[max_shared_arrays] = {};  // 0 for a size known only at run time

  constexpr int count(option_kind kind) const { return counts[static_cast<int>(kind)]; }

  constexpr void add(const option_info& option) {
    if (option.kind == option_kind::grid) grid = option;
    if (option.kind == option_kind::block) block = option;
    if (option.kind == option_kind::shared && option.constant && count(option.kind) < max_shared_arrays)
      shared_counts[count(option.kind)] = option.value.x;
    ++counts[static_cast<int>(option.kind)];
  }

  constexpr bool repeats() const {
    for (int kind = 0; kind <= static_cast<int>(option_kind::unknown); ++kind) {
      const bool may_repeat =
          kind == static_cast<int>(option_kind::shared) || kind == static_cast<int>(option_kind::attribute);
      if (counts[kind] > 1 && !may_repeat) return true;
    }
    return false;
  }
};

template <class... Options>
constexpr option_summary summarise() {
  option_summary summary;
  (summary.add(option_handler<Options>::facts), ...);
  return summary;
}

constexpr violation check_constants(const description& d, const option_summary& options) {
  const device_facts device = tightest_target(d);
  int threads = smallest_allowed_threads(d.bounds, device);
  if (options.block.constant) {
    if (const violation v = check_block(options.block.value, d.bounds, device)) return v;
    threads = static_cast<int>(options.block.value.volume());
  }
  if (options.grid.constant) {
    if (const violation v = check_grid(options.grid.value, device)) return v;
  }
  return check_constant_shared(d, options.shared_counts, threads);
}

template <class Wanted, class Given>
constexpr bool refuse_shared_sizes() {
  constexpr int wanted = Wanted::size;
  constexpr int given = Given::size;
  static_assert(given > 0,
                "preflight: this kernel uses extern shared memory, and the launch gives no size. Add "
                "pf::shared<T>(count) to configure, for each T that is Wanted.");
  static_assert(
      wanted > 0,
      "preflight: this descriptor takes no shared size, as it has no extern shared memory or fixes the size "
      "itself. Remove pf::shared, or declare pf::extern_shared<T>.");
  static_assert(
      wanted == 0 || given == 0 || wanted == given,
      "preflight: configure needs one pf::shared for each shared array, in their order. Give one for each "
      "type that is Wanted.");
  static_assert(
      wanted != given,
      "preflight: a shared size counts elements of the descriptor's type. Write pf::shared<T>(count) with "
      "the T that is Wanted; code that counts bytes declares std::byte.");
  return false;
}

template <class Described, class Wanted, bool RequireStream, class OptionList>
struct option_checker;

template <class Described, class Wanted, bool RequireStream, class... Options>
struct option_checker<Described, Wanted, RequireStream, type_list<Options...>> {
  static constexpr option_summary options = summarise<Options...>();
  using given = joined_lists<typename option_handler<Options>::elements...>;

  static constexpr bool passes() {
    if constexpr (options.count(option_kind::bare) > 0) {
      static_assert(
          Wanted::size < 0,
          "preflight: a bare number or dim3 is no option, since it could mean a grid, a block or bytes. Wrap "
          "it in pf::grid, pf::block or pf::shared<T>; for the default stream, pass nullptr.");
    } else if constexpr (options.count(option_kind::unknown) > 0) {
      static_assert(Wanted::size < 0,
                    "preflight: configure takes only grid, cover, fill_device, block, auto_block, "
                    "shared, min_occupancy, cluster, overlap_previous, attribute, call_site, "
                    "options and a stream; a profile is for dry_run. The kernel's arguments go in a second "
                    "pair of parentheses.");
    } else if constexpr (options.repeats()) {
      static_assert(
          Wanted::size < 0,
          "preflight: only shared and attribute may repeat. Give one grid (or cover, or fill_device), one "
          "block (or auto_block) and one of each other option.");
    } else if constexpr (options.count(option_kind::attribute) > max_attributes) {
      static_assert(Wanted::size < 0,
                    "preflight: a launch can have at most 16 of pf::attribute. Give each attribute once.");
    } else if constexpr (options.count(option_kind::grid) == 0) {
      static_assert(Wanted::size < 0,
                    "preflight: the launch has no grid. Add pf::grid, pf::cover or pf::fill_device().");
    } else if constexpr (options.count(option_kind::block) == 0 && !Described::value.bounds.has_exact) {
      static_assert(Wanted::size < 0,
                    "preflight: the launch has no block. Add pf::block or pf::auto_block(), or give the "
                    "descriptor an exact_block.");
    } else if constexpr (!std::is_same_v<Wanted, given>) {
      return refuse_shared_sizes<Wanted, given>();
    } else if constexpr (RequireStream && options.count(option_kind::stream) == 0) {
      static_assert(Wanted::size < 0,
                    "preflight: the launch names no stream, and PREFLIGHT_REQUIRE_STREAM is defined. Pass a "
                    "cudaStream_t to configure.");
    } else if constexpr (constexpr violation v = check_constants(Described::value, options);
                         v.broken == rule::shared_total) {
      return refuse_shared<printable(v.given), v.limit, tightest_target(Described::value).sm>();
    } else if constexpr (v.broken != rule::none) {
      return refuse_extent<v.broken, printable(v.given), v.limit, axis_of(v)>();
    } else {
      return true;
    }
    return false;
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
