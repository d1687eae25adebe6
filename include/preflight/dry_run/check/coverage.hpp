// Compares the bytes of their arguments that two launches touch.
#pragma once

#include <preflight/dry_run/check/effects.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The ends of each array's range are compared exactly, and so is what is written, where its formulas allow.
// Other holes are only sampled: next to the ends of each site's range, where one part of a kernel takes over
// from another, and at a few bytes in between.
class PREFLIGHT_LOCAL coverage_check {
 public:
  coverage_check(const analysed_call& call, const analysed_call& reference) : own_(call), other_(reference) {}

  template <class Counts>
  coverage compare(const Counts& counts_argument) {
    if (own_.found.hides_accesses || other_.found.hides_accesses) return coverage::unknown;
    if (find_unwritten(counts_argument).argument >= 0) return coverage::less;
    coverage worst = coverage::same;
    std::set<std::tuple<base_kind, int, int>> done;
    for (const launch* const each : {&own_, &other_}) {
      for (const reach& r : each->found.reaches) {
        if (!r.is_possible() || !done.insert(r.array.key()).second) continue;
        if (r.array.kind == base_kind::absolute) worst = std::min(worst, coverage::unknown);
        if (!r.array.is_argument() || !counts_argument(r.array.index)) continue;
        for (const bool only_writes : {true, false}) {
          worst = std::min(worst, compare_array({r.array, only_writes}));
          if (worst == coverage::less) return worst;
        }
      }
    }
    return worst;
  }

  template <class Counts>
  unwritten_byte find_unwritten(const Counts& counts_argument) {
    if (!own_.found.sees_all_writes(own_.call.kernel->code.lowered)) return {};
    for (const argument_range& needed : other_.found.argument_ranges) {
      if (!needed.is_written || !counts_argument(needed.array.index) || other_.found.hides_accesses) continue;
      // The call may reach those bytes through another pointer.
      written_bytes own;
      for (const argument_range& each : own_.found.argument_ranges) {
        const auto shift = static_cast<std::int64_t>(pointer_of(own_.call.inputs, each.array) -
                                                     pointer_of(other_.call.inputs, needed.array));
        if (each.is_written && each.may_point_into({needed.begin, needed.end}, shift))
          own.add(own_.search.writes_to(each.array), shift);
      }
      if (const std::optional<wide> gap =
              gap_finder(other_.search.writes_to(needed.array).surely, own.possibly).gap)
        return {needed.array.index, static_cast<long long>(*gap)};
    }
    return {};
  }

 private:
  struct array_accesses {
    array_id array;
    bool only_writes;

    bool has(site_kind kind, const array_id& other) const {
      return other.key() == array.key() && (!only_writes || kind != site_kind::read);
    }
  };

  struct extents {
    interval sure{unbounded, -unbounded};  // from the first byte to the end; empty if there is none
    interval possible = sure;
    std::set<wide> edges;  // the bytes on both sides of each access's ends
  };

  struct launch {
    explicit launch(const analysed_call& its_call) : call(its_call) {}

    extents extents_of(const array_accesses& wanted) const {
      extents all;
      for (const reach& r : found.reaches) {
        if (!r.is_possible() || !wanted.has(call.kind_of(r), r.array)) continue;
        interval possible = r.possible;
        if (const std::optional<reach::ends> sure = r.sure_ends()) {
          all.sure = hull(all.sure, {sure->low.begin, sure->high.end});
          all.edges.insert({sure->low.begin - 1, sure->low.begin, sure->high.end - 1, sure->high.end});
        } else if (possible.width() >= pow2(32)) {
          possible = {-unbounded,
                      unbounded};  // a loaded index of 32 bits may lead anywhere, whatever is added
        }
        all.possible = hull(all.possible, possible);
      }
      return all;
    }

    touch touch_of(const array_accesses& wanted, wide byte) {
      return search.touch_of(byte, [&](std::uint32_t site, const array_id& array) {
        return wanted.has(call.kernel->code.lowered.sites[site].kind, array);
      });
    }

    const analysed_call& call;
    analyser search{call.kernel->code.lowered, call.inputs};
    footprint found = search.analyse(grouping::by_site);
  };

  static bool is_same(const interval& a, const interval& b) { return a.low == b.low && a.high == b.high; }

  coverage compare_array(const array_accesses& wanted) {
    constexpr int spread = 8;
    constexpr std::size_t max_edges = 48;
    const extents own = own_.extents_of(wanted);
    extents other = other_.extents_of(wanted);
    if (!other.sure.is_empty() && !other.sure.is_within(own.possible)) return coverage::less;
    coverage found = is_same(own.sure, other.sure) && is_same(own.possible, other.possible)
                         ? coverage::same
                         : coverage::unknown;
    if (other.sure.is_empty()) return found;

    other.edges.insert(own.edges.begin(), own.edges.end());
    // An unrolled loop has many edges close together. Its outermost are the ones that matter.
    std::vector<wide> bytes;
    const std::vector<wide> edges(other.edges.begin(), other.edges.end());
    for (std::size_t i = 0; i < edges.size(); ++i) {
      const auto is_near = [&](std::size_t a, std::size_t b) {
        return b < edges.size() && a < b && edges[b] - edges[a] <= 128;
      };
      if (edges.size() <= max_edges || !is_near(i - 2, i) || !is_near(i, i + 2)) bytes.push_back(edges[i]);
    }
    // Multiples of the golden ratio do not align with any tile.
    for (int i = 1; i <= spread; ++i)
      bytes.push_back(other.sure.low + other.sure.width() * (i * 40503 % 65536) / 65536);
    for (const wide byte : bytes) {
      if (byte < other.sure.low || byte >= other.sure.high) continue;
      const touch by_own = own_.touch_of(wanted, byte);
      const touch by_other = other_.touch_of(wanted, byte);
      if (by_own == touch::no && by_other == touch::surely) return coverage::less;
      if (by_own == touch::surely && by_other == touch::no) found = coverage::unknown;
    }
    return found;
  }

  launch own_;
  launch other_;
};

struct compared_arguments {
  int count;
  const std::vector<int>& ignored;

  bool operator()(int argument) const {
    return argument < count && std::count(ignored.begin(), ignored.end(), argument + 1) == 0;
  }
};

PREFLIGHT_LOCAL inline unwritten_byte find_unwritten(const planned_call& given,
                                                     const planned_call& given_reference, int arguments,
                                                     const std::vector<int>& ignored) {
  const analysed_call call(given);
  if (!call.is_analysed() || !given_reference.plan.bound) return {};
  const analysed_call reference(given_reference);
  return reference.is_analysed()
             ? coverage_check(call, reference).find_unwritten(compared_arguments{arguments, ignored})
             : unwritten_byte{};
}

PREFLIGHT_LOCAL inline coverage find_coverage(const planned_call& given, const planned_call& given_reference,
                                              int arguments, const std::vector<int>& ignored) {
  const analysed_call call(given);
  if (call.is_analysed()) {
    const checked_launch checked(*call.kernel, call.launch, wanted::first_violation);
    if (checked.is_refused()) return coverage::refused;
  }
  if (!given_reference.plan.bound) return coverage::unknown;
  if (given.plan.shape.empty() && given_reference.plan.shape.empty()) return coverage::same;
  if (given.plan.shape.empty()) return coverage::less;
  const analysed_call reference(given_reference);
  if (!call.is_analysed() || !reference.is_analysed()) return coverage::unknown;
  return coverage_check(call, reference).compare(compared_arguments{arguments, ignored});
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
