// Holds what a launch touches through a pointer of unknown length against CUDA's allocations.
#pragma once

#include <preflight/dry_run/judge/knowledge.hpp>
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
  allocation_check(const watched_launch& launch, known_kernel& kernel, const launch_facts& facts,
                   std::uint64_t pointer)
      : launch_(launch), kernel_(kernel), facts_(facts), pointer_(pointer) {}

  allocated_range around(wide offset) const { return allocation_around(launch_.calls, address_of(offset)); }

  // The one allocation that has all of it; empty if there is none.
  allocated_range holding(const witness& low, const witness& high) const {
    const allocated_range home = around(low.begin);
    return has(home, high) && is_mapped(home, low.begin) && is_mapped(home, high.end - 1) ? home
                                                                                          : allocated_range{};
  }

  // Whether the pointer may be that of an array whose indices start at 1, along any of its axes. An
  // allocation's own start is aligned, and such a bias is no longer than the array.
  bool is_just_before_allocation() const {
    constexpr wide longest_bias = 1 << 20;
    if (pointer_ % allocation_alignment == 0 || around(0).end != 0) return false;
    for (wide ahead = allocation_alignment; ahead <= longest_bias; ahead *= 2) {
      if (around(ahead).end != 0) return true;
    }
    return false;
  }

  // For the two ends of one instruction's accesses. A pointer may be biased, and an offset may lead to
  // another allocation, so all that is wrong is to touch none, or to run from one into the next.
  // `fills_own` if some instruction touches the last byte of the pointer's own allocation.
  std::optional<stray_access> find_stray(const witness& low, const witness& high, bool fills_own) const {
    const allocated_range own = around(0);
    if (holding(low, high).end != 0) {
      const bool goes_on = fills_own && address_of(low.begin) == own.end && !leaps_to(high, own);
      return goes_on ? std::optional(stray_access{high, own, nullptr}) : std::nullopt;
    }
    const allocated_range homes[] = {around(low.begin), around(high.begin)};
    const bool leaves_upward = has(own, low) || (!has(own, high) && homes[0].end != 0);
    // Accesses that start just before the pointer's own allocation are that one's, whichever they land in.
    const bool starts_before_own =
        low.begin < 0 && address_of(low.begin) < own.begin && address_of(high.end) > own.begin;
    const allocated_range& home = starts_before_own ? own : homes[leaves_upward ? 0 : 1];
    if (home.end != 0) {
      const witness& outer = starts_before_own                  ? low
                             : leaves_upward && has(home, low)  ? high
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

  // Whether `number` elements of some size are a stride that leads from `home` to where `outer` is.
  bool may_be_stride(wide number, const witness& outer, const allocated_range& home) const {
    for (const int element_bytes : {1, 2, 4, 8, 12, 16}) {
      const wide stride = magnitude(number) * element_bytes;
      if (stride < wide{home.end} - home.begin) continue;
      const wide landing = floor_divide(outer.begin, stride) * stride;
      // One element past an array whose length is the argument looks the same, if the next array is adjacent.
      const bool is_first_past_end = landing == outer.begin && address_of(landing) == home.end;
      if (landing != 0 && (landing < 0) == (number < 0) && !is_first_past_end &&
          address_of(landing) >= around(outer.begin).begin)
        return true;
    }
    return false;
  }

  // With a stride of 0 the access moves to other bytes. With a count of 0 it is gone, or stays where it was.
  bool moves_without(const argument_read& number, const witness& outer) const {
    std::vector<argument_view> arguments(facts_.arguments,
                                         facts_.arguments + launch_.described.parameter_count);
    argument_view& changed = arguments[number.argument];
    std::string bytes(static_cast<const char*>(changed.value), changed.bytes);
    changed.value = bytes.replace(number.offset, number.bytes, number.bytes, '\0').data();
    launch_facts facts = facts_;
    facts.arguments = arguments.data();
    const std::shared_ptr<const footprint> then =
        knowledge::of_process().footprint_of(kernel_, facts, grouping::by_site);
    return std::any_of(then->reaches.begin(), then->reaches.end(), [&](const reach& r) {
      const std::optional<witness>& same = outer.begin < 0 ? r.low.furthest : r.high.furthest;
      return same && same->site == outer.site && same->begin != outer.begin;
    });
  }

  // Whether an argument is the stride from one allocation to another, as in a batch of separate arrays.
  bool leaps_to(const witness& outer, const allocated_range& home) const {
    if (!has(around(outer.begin), outer)) return false;
    const std::vector<argument_read> reads = knowledge::of_process().reads_of(kernel_);
    return std::any_of(reads.begin(), reads.end(), [&](const argument_read& read) {
      const argument_view& argument = facts_.arguments[read.argument];
      const wide number = centred_modulo(argument.word_at(read.offset, read.bytes), two_to(8 * read.bytes));
      const bool is_number =
          argument.kind == argument_kind::integer || argument.kind == argument_kind::object;
      return is_number && may_be_stride(number, outer, home) && moves_without(read, outer);
    });
  }

  const watched_launch& launch_;
  known_kernel& kernel_;
  const launch_facts& facts_;
  std::uint64_t pointer_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
