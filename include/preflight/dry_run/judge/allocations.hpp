// Holds what a launch touches through a pointer of unknown length against CUDA's allocations.
#pragma once

#include <preflight/dry_run/search/footprint.hpp>
#include <preflight/watch/pointers.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

struct stray_access {
  witness by;
  allocated_range home;  // the allocation that it runs out of, if there is one
  const char* fault;     // else what is wrong with its address
};

class PREFLIGHT_LOCAL allocation_check {
 public:
  allocation_check(const watched_launch& launch, const launch_facts& facts, std::uint64_t pointer,
                   long long element_bytes)
      : launch_(launch), facts_(facts), pointer_(pointer), element_bytes_(element_bytes) {}

  allocated_range around(wide offset) const { return allocation_around(launch_.calls, address_of(offset)); }

  // The one allocation that has all of it; empty if there is none.
  allocated_range holding(const witness& low, const witness& high) const {
    const allocated_range home = around(low.begin);
    return has(home, high) && is_mapped(home, low.begin) && is_mapped(home, high.end - 1) ? home
                                                                                          : allocated_range{};
  }

  // For the two ends of one instruction's accesses. A pointer may be biased, and an offset may lead to
  // another allocation, so all that is wrong is to touch none, or to run from one into the next.
  std::optional<stray_access> find_stray(const witness& low, const witness& high) const {
    if (holding(low, high).end != 0) return {};
    const allocated_range own = around(0);
    const allocated_range homes[] = {around(low.begin), around(high.begin)};
    const bool leaves_upward = has(own, low) || (!has(own, high) && homes[0].end != 0);
    const allocated_range& home = homes[leaves_upward ? 0 : 1];
    if (home.end != 0) {
      const witness& outer = leaves_upward && has(home, low)    ? high
                             : leaves_upward || has(home, high) ? low
                                                                : high;
      if (has(home, outer))
        return stray_access{is_mapped(home, low.begin) ? high : low, {}, "is reserved, and not mapped."};
      if (leaps_to(outer, home)) return {};
      return stray_access{outer, home, nullptr};
    }
    for (const witness* each : {&high, &low}) {
      const char* const fault = fault_of_unregistered(launch_, address_of(each->begin), pointee_kind::memory);
      if (fault) return stray_access{*each, own, fault};
    }
    return {};
  }

 private:
  std::uint64_t address_of(wide offset) const { return pointer_ + static_cast<std::uint64_t>(offset); }

  bool has(const allocated_range& range, const witness& w) const {
    return range.begin <= address_of(w.begin) && address_of(w.begin) + (w.end - w.begin) <= range.end;
  }

  bool is_mapped(const allocated_range& range, wide offset) const {
    allocation found;
    return !range.may_have_holes || find_allocation(launch_, address_of(offset), found) != CUDA_SUCCESS ||
           found.type != 0;
  }

  // Whether a 64-bit argument is the stride from one allocation to another, as in a batch of separate arrays.
  bool leaps_to(const witness& outer, const allocated_range& home) const {
    const allocated_range other = around(outer.begin);
    if (!has(other, outer)) return false;
    for (int i = 0; i < launch_.described.parameter_count; ++i) {
      const argument_view& argument = facts_.arguments[i];
      if (argument.kind != argument_kind::integer && argument.kind != argument_kind::object) continue;
      for (unsigned offset = 0; offset + 8 <= argument.bytes; offset += 8) {
        for (const long long unit : {1LL, element_bytes_}) {
          const wide stride = wide{static_cast<std::int64_t>(argument.word_at(offset, 8))} * unit;
          if (magnitude(stride) < wide{home.end} - home.begin) continue;
          const wide landing = floor_divide(outer.begin, magnitude(stride)) * magnitude(stride);
          // One element past an array whose length is the argument looks the same, if the next array is
          // adjacent.
          const bool is_first_past_end = landing == outer.begin && address_of(landing) == home.end;
          if (landing != 0 && (landing < 0) == (stride < 0) && !is_first_past_end &&
              address_of(landing) >= other.begin)
            return true;
        }
      }
    }
    return false;
  }

  const watched_launch& launch_;
  const launch_facts& facts_;
  std::uint64_t pointer_;
  long long element_bytes_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
