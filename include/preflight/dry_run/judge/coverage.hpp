// Compares the bytes of their arguments that two launches touch.
#pragma once

#include <preflight/dry_run/judge/effects.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// The ends of each array's range are compared exactly. Holes between them are looked for at some bytes only:
// beside the range of each access, where one part of a kernel hands over to another, and spread over the
// rest.
class PREFLIGHT_LOCAL coverage_check {
 public:
  coverage_check(const followed_call& call, const followed_call& reference) : own_(call), other_(reference) {}

  template <class Counts>
  coverage compare(const Counts& counts_argument) {
    if (own_.found.hides_accesses || other_.found.hides_accesses) return coverage::unknown;
    coverage worst = coverage::same;
    std::set<std::tuple<base_kind, int, int>> done;
    for (const launch* const each : {&own_, &other_}) {
      for (const reach& r : each->found.reaches) {
        if (!r.is_possible() || !done.insert(r.from.key()).second) continue;
        if (r.from.kind == base_kind::absolute) worst = std::min(worst, coverage::unknown);
        if (!r.from.is_argument() || !counts_argument(r.from.index)) continue;
        for (const bool only_writes : {true, false}) {
          worst = std::min(worst, compare_array({r.from, only_writes}));
          if (worst == coverage::less) return worst;
        }
      }
    }
    return worst;
  }

 private:
  struct array_accesses {
    origin from;
    bool only_writes;

    bool has(site_kind kind, const origin& other) const {
      return other.key() == from.key() && (!only_writes || kind != site_kind::read);
    }
  };

  struct extents {
    interval sure{unbounded, -unbounded};  // from the first byte to the end; empty if there is none
    interval possible = sure;
    std::set<wide> edges;  // the bytes on both sides of each access's ends
  };

  struct launch {
    explicit launch(const followed_call& its_call) : call(its_call) {}

    extents extents_of(const array_accesses& wanted) const {
      extents all;
      for (const reach& r : found.reaches) {
        if (!r.is_possible() || !wanted.has(call.kind_of(r), r.from)) continue;
        interval possible{unbounded, -unbounded};
        if (r.low.furthest) possible.low = r.low.furthest->begin;
        if (r.high.furthest) possible.high = r.high.furthest->end;
        if (r.sure_ends()) {
          all.sure = hull(all.sure, possible);
          all.edges.insert({possible.low - 1, possible.low, possible.high - 1, possible.high});
        }
        if (r.low.beyond) possible.low = r.low.beyond->offset;
        if (r.high.beyond) possible.high = r.high.beyond->offset;
        // An index of 32 bits from memory may lead anywhere, whatever is added to it.
        if (possible.width() >= two_to(32) && (r.low.beyond || r.high.beyond) && !r.sure_ends())
          possible = {-unbounded, unbounded};
        all.possible = hull(all.possible, possible);
      }
      return all;
    }

    touch touch_of(const array_accesses& wanted, wide byte) {
      return search.touch_of(byte, [&](std::uint32_t site, const origin& from) {
        return wanted.has(call.kernel->code.followed.sites[site].kind, from);
      });
    }

    const followed_call& call;
    surveyor search{call.kernel->code.followed, call.facts};
    footprint found = search.survey(grouping::by_site);
  };

  static bool is_same(const interval& a, const interval& b) { return a.low == b.low && a.high == b.high; }

  coverage compare_array(const array_accesses& wanted) {
    constexpr int spread = 8;
    constexpr std::size_t most_edges = 48;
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
      if (edges.size() <= most_edges || !is_near(i - 2, i) || !is_near(i, i + 2)) bytes.push_back(edges[i]);
    }
    // Multiples of the golden ratio fall in step with no tile.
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

PREFLIGHT_LOCAL inline coverage find_coverage(const planned_call& given, const planned_call& given_reference,
                                              int arguments, const std::vector<int>& ignored) {
  const followed_call call(given);
  if (call.is_followed() && judge(*call.kernel, call.launch, false).give_verdict().code != errc::ok)
    return coverage::refused;
  if (!given_reference.plan.bound) return coverage::unknown;
  if (given.plan.shape.empty() && given_reference.plan.shape.empty()) return coverage::same;
  if (given.plan.shape.empty()) return coverage::less;
  const followed_call reference(given_reference);
  if (!call.is_followed() || !reference.is_followed()) return coverage::unknown;
  return coverage_check(call, reference).compare([&](int argument) {
    return argument < arguments && std::count(ignored.begin(), ignored.end(), argument + 1) == 0;
  });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
