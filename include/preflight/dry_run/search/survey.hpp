// Follows a launch, and then searches its events for those that go furthest or surely fail.
#pragma once

#include <preflight/dry_run/follow/follower.hpp>
#include <preflight/dry_run/search/climber.hpp>
#include <preflight/dry_run/search/footprint.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

enum class grouping { by_origin, by_site };

enum class touch { no, maybe, surely };

class surveyor {
 public:
  surveyor(const program& code, const launch_facts& launch) : m_(code, launch) {}

  // The loops with the heads in `abandoned` are not tried.
  footprint survey(grouping groups, std::set<block_id> abandoned = {}) {
    follower threads(m_, std::move(abandoned));
    threads.follow();
    result_.is_spent = m_.g.is_spent();
    result_.work = m_.g.work;
    result_.abandoned_loops = threads.abandoned();
    result_.has_open_loop = m_.has_open_loop;
    result_.hides_accesses = result_.is_spent || !threads.abandoned().empty();
    block_id nest_end = 0;  // one remark serves for a whole nest
    for (const block_id head : threads.abandoned()) {
      if (head < nest_end) continue;
      note_once(result_.unjudged, m_.code.blocks[head].loop_site);
      nest_end = m_.code.blocks[head].loop_end;
    }
    m_.g.renew();
    for (const event& each : m_.log.arrivals) judge_arrival(each);
    for (const event& each : m_.log.remote_accesses) judge_operand(each, 1, result_.missing_rank);
    std::map<std::tuple<base_kind, int, int, std::uint32_t>, std::vector<const event*>> by_group;
    for (const event& each : m_.log.accesses)
      by_group[std::tuple_cat(each.from.key(), std::tuple(groups == grouping::by_site ? each.site : 0))]
          .push_back(&each);
    searches_left_ = 2 * static_cast<long long>(by_group.size());
    for (auto& [key, events] : by_group) {
      reach& found =
          result_.reaches.emplace_back(reach{events[0]->from, furthest(events, -1), furthest(events, 1)});
      // Where one search was cut short, the other's access is still a sure one.
      std::optional<witness>& low = found.low.furthest;
      std::optional<witness>& high = found.high.furthest;
      if (!found.sure_ends() && high && high->is_exact) low = high;
      if (!found.sure_ends() && low && low->is_exact) high = low;
    }
    for (const event& each : m_.log.accesses) judge_alignment(each);
    result_.is_spent = result_.is_spent || m_.g.is_spent();
    result_.reads = m_.held.reads();
    return std::move(result_);
  }

  // After `survey`: whether any access that `counts(site, origin)` picks touches this byte of its array.
  template <class Counts>
  touch touch_of(wide byte, const Counts& counts) {
    graph& g = m_.g;
    g.renew();
    work_ = 0;
    work_limit_ = most_work_for_one;
    touch found = touch::no;
    for (const event& e : m_.log.accesses) {
      if (byte < e.bound.low || byte >= e.bound.high || !counts(e.site, e.from)) continue;
      const condition covers =
          g.both(test(g, -e.begin + byte, false), test(g, add(g, e.begin, e.bytes) - byte - 1, false));
      const condition path = g.both(e.path, covers);
      const outcome searched = search(e, sure_.of(e.outer), sure_.of(path), {1, {}, 0, 1, true, 0});
      if (g.is_spent()) return touch::maybe;
      if (searched.found) return touch::surely;
      if (searched.bound > 0 || sure_.of(path) != path || depends_on_data(e)) found = touch::maybe;
    }
    return found;
  }

 private:
  static constexpr long long most_work = 600000;
  static constexpr long long most_work_for_one = 120000;
  static constexpr long long most_work_for_data = 6000;

  struct outcome {
    std::optional<witness> found;
    wide best;
    wide bound;
    bool is_cut_short = true;
  };

  // The same number, with each sum that a guard bounds as one term, so that the search sees that bound in it.
  value over_guarded_sums(value height, condition guards) {
    graph& g = m_.g;
    g.for_each_implied(guards, [&](node_id test, bool /*holds*/) {
      const node_id sum = g.operand(test, 0).node;
      if (g[sum].kind != node_kind::sum || g[height.node].kind != node_kind::sum) return;
      linear_form rest(g, height);
      const linear_form guarded(g, value_of(sum));
      const std::int64_t factor = rest.scale_of(guarded.begin()->node) / guarded.begin()->scale;
      const auto is_in_height = [&](const term& t) {
        return rest.scale_of(t.node) == wide{factor} * t.scale;
      };
      if (factor != 0 && std::all_of(guarded.begin(), guarded.end(), is_in_height))
        height = rest.add(value_of(sum), -factor).add_term(sum, factor).finish();
    });
    return height;
  }

  // `direction` is -1 for the lowest byte. The search is over `outer` and `path`, not the event's own.
  outcome search(const event& e, condition outer, condition path, climb goal, int direction = 1) {
    if (outer == never || path == never) return {{}, goal.above, goal.above};
    if (work_ > work_limit_ || m_.g.is_spent())
      return {{}, goal.above, std::max(goal.above, m_.g.range(goal.height).high)};
    std::vector<value> roots{over_guarded_sums(over_guarded_sums(goal.height, outer), path), value_of(outer),
                             value_of(path), e.begin, e.bytes};
    roots.insert(roots.end(), std::begin(m_.indices), std::end(m_.indices));
    formulas f(m_.g, roots, places_);
    goal.height = roots[0];
    goal.needed = {roots[1], roots[2]};
    // One hard access must leave something for those after it.
    const long long share = (work_limit_ - work_) / 2;
    goal.most_work = f.work + std::min(goal.must_be_sure ? most_work_for_one : most_work_for_data, share);
    const climber climbed(f, goal);
    work_ += f.work + 20;
    const bool is_cut_short = f.work > goal.most_work;
    if (climbed.found.empty() || !goal.must_be_sure) return {{}, climbed.best, climbed.bound, is_cut_short};
    const auto at_best = [&](int root) { return formulas::range(climbed.found, roots[root]); };
    witness w{{}, {}, e.site, e.from, direction > 0 ? at_best(3).low : at_best(3).high, 0};
    w.end = w.begin + at_best(4).low;
    w.is_exact = at_best(3).is_point();
    for (int axis = 0; axis < 3; ++axis) {
      w.thread[axis] = static_cast<unsigned>(at_best(5 + axis).low);
      w.block[axis] = static_cast<unsigned>(at_best(8 + axis).low);
    }
    return {w, climbed.best, climbed.bound, is_cut_short};
  }

  // Any thread for which `height` is surely positive.
  outcome find_any(const event& e, const value& height) {
    const condition outer = sure_.of(e.outer);
    return search(e, outer, sure_.of(e.path), {height, {}, 0, 1, true, 0});
  }

  static void note_once(std::vector<std::uint32_t>& sites, std::uint32_t site) {
    if (sites.size() < 64 && std::count(sites.begin(), sites.end(), site) == 0) sites.push_back(site);
  }

  bool depends_on_data(const event& e) { return sure_.of(e.outer) != e.outer || sure_.of(e.path) != e.path; }

  void judge_arrival(const event& e) {
    const site_kind kind = m_.code.sites[e.site].kind;
    if (kind == site_kind::broken_rule) return judge_operand(e, 1, result_.failure);
    if (kind > site_kind::loop) {
      result_.hides_accesses = true;
      return note_once(result_.unjudged, e.site);
    }
    result_.failures_by_data += kind != site_kind::loop && depends_on_data(e) ? 1 : 0;
    std::optional<witness>& first = kind == site_kind::loop ? result_.endless : result_.failure;
    if (first) return;
    const outcome searched = find_any(e, 1);
    first = searched.found;
    if (!first && searched.bound > 0) note_once(result_.unjudged, e.site);
  }

  // The operand is wrong where `fault` is positive.
  void judge_operand(const event& e, const value& fault, std::optional<witness>& first) {
    if (first) return;
    const bool is_unsure = m_.g.has(fault).is_unsure();
    if (!is_unsure) {
      const outcome sure = find_any(e, fault);
      first = sure.found;
      if (first) return;
      if (sure.bound > 0) return note_once(result_.unjudged, e.site);
    }
    if ((is_unsure || depends_on_data(e)) &&
        search(e, e.outer, e.path, {fault, {}, 0, 1, false, 0}).bound > 0)
      note_once(result_.doubted_operands, e.site);
  }

  void judge_alignment(const event& e) {
    // Where ptxas places a variable is not known beyond its declared alignment, and a pointer that is loaded
    // has a remark already.
    const bool is_loaded = e.from.kind == base_kind::absolute && m_.g.has(e.begin).is_unsure();
    if (e.misalignment != value() && !m_.g.has(e.misalignment).hidden_base && !is_loaded)
      judge_operand(e, e.misalignment, result_.misaligned);
  }

  side furthest(std::vector<const event*>& events, int direction) {
    const auto bound_of = [&](const event* e) { return direction > 0 ? e->bound.high : -e->bound.low; };
    // Of two events that may go as far, the older formula is the plainer. The rank leaves no ties, so the
    // order repeats without std::stable_sort, which in libstdc++ 12 makes Clang warn.
    const auto rank = [&](const event* e) {
      return std::tuple(-bound_of(e), e->begin.node, e->bound.low, e);
    };
    std::sort(events.begin(), events.end(),
              [&](const event* a, const event* b) { return rank(a) < rank(b); });
    work_limit_ = work_ + (most_work - work_) / std::clamp(searches_left_, 1LL, 4LL);
    const auto height_of = [&](const event* e) {
      return direction > 0 ? add(m_.g, e->begin, e->bytes) : -e->begin;
    };
    side result;
    wide best = -unbounded;
    wide bound = -unbounded;
    const auto note_bound = [&](const event* e, wide found, bool is_by_data) {
      found = std::min(found, bound_of(e));
      if (found > bound) result.beyond = doubt{e->site, direction * found, is_by_data};
      bound = std::max(bound, found);
    };
    // Of accesses that differ by a constant alone, as those of an unrolled loop do, the first goes furthest.
    std::map<std::tuple<node_id, std::int64_t, std::uint32_t, std::uint32_t>, wide> searched;
    std::vector<const event*> by_data;
    for (const event* e : events) {
      if (bound_of(e) <= best) break;
      const value height = height_of(e);
      const auto [earlier, is_new] =
          searched.try_emplace({height.node, height.scale, e->outer.code, e->path.code}, height.offset);
      if (!is_new && earlier->second >= height.offset) continue;
      const condition outer = sure_.of(e->outer);
      const condition path = sure_.of(e->path);
      const bool is_unsure = m_.g.has(height).is_unsure();
      if (is_unsure || outer != e->outer || path != e->path) by_data.push_back(e);
      if (is_unsure) continue;
      const outcome sure = search(*e, outer, path, {height, {}, best, bound_of(e), true, 0}, direction);
      if (sure.found) result.furthest = sure.found;
      best = sure.best;
      if (sure.bound > best) note_bound(e, sure.bound, !sure.is_cut_short);
    }
    for (const event* e : by_data) {
      const wide above = std::max(best, bound);
      if (bound_of(e) <= above) break;
      const wide possible =
          search(*e, e->outer, e->path, {height_of(e), {}, above, bound_of(e), false, 0}).bound;
      if (possible > above) note_bound(e, possible, true);
    }
    if (bound <= best) result.beyond.reset();
    --searches_left_;
    work_limit_ = most_work;
    return result;
  }

  machine m_;
  certainty sure_{m_.g};
  footprint result_;
  std::vector<node_id> places_;
  long long work_ = 0;
  long long work_limit_ = most_work / 4;  // so that one buffer, or the asserts, leave some for the rest
  long long searches_left_ = 0;
};

inline footprint survey(const program& code, const launch_facts& launch, grouping groups,
                        std::set<block_id> abandoned = {}) {
  return surveyor(code, launch).survey(groups, std::move(abandoned));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
