// The first half of the bounds check: which bytes of each array a launch touches.
#pragma once

#include <preflight/analysis/footprint.hpp>
#include <preflight/analysis/search/event_search.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class reach_finder {
 public:
  explicit reach_finder(event_search& search) : search_(search), g_(search.g) {}

  std::vector<reach> find(const std::vector<event>& events, grouping groups) && {
    std::map<std::tuple<base_kind, int, int, std::uint32_t>, std::vector<const event*>> by_group;
    for (const event& each : events) {
      const std::uint32_t site = groups == grouping::by_site ? each.site : 0;
      if (each.kind == operation::access)
        by_group[std::tuple_cat(each.array.key(), std::tuple(site))].push_back(&each);
    }
    searches_left_ = 2 * static_cast<long long>(by_group.size());
    std::vector<reach> all;
    all.reserve(by_group.size());
    for (const auto& [key, group] : by_group) all.push_back(reach_of(group));
    return all;
  }

 private:
  // How far one event goes in one direction. For the low end, offsets are negated.
  struct event_limit {
    const event* of;
    wide limit;
    unknown_reason why_loose = unknown_reason::budget;
    value formula{};
    const event_limit* shifted_from = nullptr;  // an event that goes further by a constant
  };

  reach reach_of(const std::vector<const event*>& events) {
    reach found{events[0]->array, {}, {}};
    std::vector<site_range>& sites = found.sites;
    const auto is_before = [](const site_range& a, const site_range& b) { return a.site < b.site; };
    sites.reserve(events.size());
    for (const event* e : events) sites.push_back({e->site});
    std::sort(sites.begin(), sites.end(), is_before);
    sites.erase(std::unique(sites.begin(), sites.end(),
                            [](const site_range& a, const site_range& b) { return a.site == b.site; }),
                sites.end());
    sites.shrink_to_fit();

    for (const int direction : {-1, 1}) {
      std::vector<event_limit> limits;
      limits.reserve(events.size());
      for (const event* e : events) limits.push_back({e, direction > 0 ? e->bound.high : -e->bound.low});
      (direction > 0 ? found.highest : found.lowest) = tighten(limits, direction);
      for (const event_limit& each : limits) {
        site_range& range =
            *std::lower_bound(sites.begin(), sites.end(), site_range{each.of->site}, is_before);
        wide& end = direction > 0 ? range.bytes.high : range.bytes.low;
        if (each.limit <= direction * end) continue;
        end = direction * each.limit;
        range.why_loose[direction > 0 ? 1 : 0] = each.why_loose;
      }
    }
    for (const site_range& each : sites) {
      if (!each.bytes.is_empty()) found.possible = hull(found.possible, each.bytes);
    }
    // Where one search was cut short, the other's witness serves for both ends.
    if (!found.sure_ends() && found.highest && found.highest->is_exact) found.lowest = found.highest;
    if (!found.sure_ends() && found.lowest && found.lowest->is_exact) found.highest = found.lowest;
    return found;
  }

  // Finds the witness that goes furthest, and lowers each limit that lies beyond it as far as a search can.
  std::optional<witness> tighten(std::vector<event_limit>& limits, int direction) {
    // Of two events that may go as far, the older formula is the simpler. The key leaves no ties, so the
    // order repeats without std::stable_sort, which in libstdc++ 12 makes Clang warn.
    const auto key = [](const event_limit& e) {
      return std::tuple(-e.limit, e.of->begin.node, e.of->bound.low, e.of);
    };
    std::sort(limits.begin(), limits.end(),
              [&](const event_limit& a, const event_limit& b) { return key(a) < key(b); });
    search_.work_limit =
        search_.work + (event_search::max_work - search_.work) / std::min(searches_left_--, 4LL);

    hopeless_searches_ = 0;
    std::optional<witness> furthest;
    wide best = -unbounded;
    wide loosest = -unbounded;
    std::map<std::tuple<node_id, std::int64_t, std::uint32_t, std::uint32_t>, const event_limit*> by_formula;
    std::vector<event_limit*> data_dependent;
    for (event_limit& each : limits) {
      if (each.limit <= best) break;
      const event& e = *each.of;
      each.formula = direction > 0 ? add(g_, e.begin, e.bytes) : -e.begin;
      // The accesses of an unrolled loop differ by constants, and one search serves for them all.
      const event_limit* const first =
          by_formula.try_emplace({each.formula.node, each.formula.scale, e.outer.code, e.path.code}, &each)
              .first->second;
      if (first != &each && first->formula.offset >= each.formula.offset) {
        each.shifted_from = first;
        continue;
      }
      const bool is_uncertain = g_.has(each.formula).is_uncertain();
      const bool needs_bound = search_.depends_on_data(e) || is_uncertain;
      if (needs_bound) data_dependent.push_back(&each);
      if (is_uncertain) continue;
      const search_result sure = search_.find_witness(e, each.formula, best, each.limit, direction);
      if (sure.found) furthest = sure.found;
      best = sure.best;
      if (needs_bound) continue;
      each.limit = std::min(each.limit, sure.bound);
      if (!sure.is_cut_short) each.why_loose = unknown_reason::data;  // an approximate float
      loosest = std::max(loosest, each.limit);
    }
    for (event_limit* const each : data_dependent) {
      each->why_loose = unknown_reason::data;
      if (each->limit <= best) continue;
      each->limit =
          each->limit <= loosest
              ? bound_for_site(*each, best)
              : std::min(each->limit, search_.find_bound(*each->of, each->formula, best, each->limit));
      loosest = std::max(loosest, each->limit);
    }
    for (event_limit& each : limits) {
      const event_limit* const first = each.shifted_from;
      if (!first) continue;
      each.limit = std::min(each.limit, first->limit - (first->formula.offset - each.formula.offset));
      each.why_loose = first->why_loose;
    }
    return furthest;
  }

  // A search that cannot narrow the array's range may still prove its own site. Those have a budget of their
  // own, so that they never cost a witness, and they soon give up on an array whose indices are unguarded.
  wide bound_for_site(const event_limit& e, wide above) {
    const wide hopeless = std::min(e.limit, std::max<wide>(above, 0) + pow2(30));
    if (hopeless < e.limit && hopeless_searches_ >= 2) return e.limit;
    const long long work = search_.work;
    const long long limit = std::exchange(search_.work_limit, work + work_for_sites_);
    const wide bound = search_.find_bound(*e.of, e.formula, above, hopeless);
    work_for_sites_ -= std::exchange(search_.work, work) - work;
    search_.work_limit = limit;
    hopeless_searches_ += bound >= hopeless && hopeless < e.limit ? 1 : 0;
    return bound < hopeless ? bound : e.limit;
  }

  event_search& search_;
  graph& g_;
  long long searches_left_ = 0;
  long long work_for_sites_ = 60000;
  int hopeless_searches_ = 0;  // at the current end of the current array
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
