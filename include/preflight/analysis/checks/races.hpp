// The check for races: each simulated access against the earlier ones of the same bytes.
#pragma once

#include <preflight/analysis/simulation/sample.hpp>
#include <preflight/analysis/simulation/shadow_memory.hpp>

#include <map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// One lane's access to one cell.
struct cell_access {
  access_stamp stamp;
  int warp;
  int lane;
  location place;
  int bytes;
  bool is_sure;  // it is made whatever the data
};

class race_detector {
 public:
  explicit race_detector(sample& run) : run_(run), order_(run.order), arrays_(run.memory.arrays.size()) {}

  void read(shadow_cell& cell, const cell_access& now) {
    if (!is_written_before(cell, now) && !has_lane(cell.rewriting_warps, now.warp)) conflict(cell.write, now);
    if (cell.updates[0] != 0) check_against(cell.updates, now);
    remember(cell.reads, now);
  }

  void update(shadow_cell& cell, const cell_access& now) {
    if (!is_written_before(cell, now)) conflict(cell.write, now);
    check_against(cell.reads, now);
    remember(cell.updates, now);
  }

  // `is_same` if the cell has that value already, and `is_vague` if that cannot be told. Returns whether it
  // counts as changing the cell.
  bool write(shadow_cell& cell, const cell_access& now, bool is_same, bool is_vague) {
    const bool follows_write = is_written_before(cell, now);
    if (cell.updates[0] != 0) check_against(cell.updates, now);
    if (is_same || (is_vague && !follows_write)) {
      if (!is_same) note_unknown(unknown_reason::data, order_.access_of(now.stamp).site, now.place.array);
      rewrite(cell, now, follows_write);
      return false;
    }
    if (cell.reads[0] != 0) check_against(cell.reads, now, cell.write);
    if (!follows_write) conflict(cell.write, now);
    if (run_.races.has_loads())
      run_.races.note_write(run_.thread_at(no_site, now.warp, now.lane), run_.memory.address_of(now.place));
    cell.write = now.stamp;
    cell.rewriting_warps = 0;
    cell.is_copied = false;
    return true;
  }

  // For each access by a warp. One whose address is not known may meet any other in its array.
  void touch_array(int array, std::uint32_t site, bool is_address_known) {
    array_state& state = arrays_[array];
    const bool barriers_order =
        run_.memory.arrays[array].space == state_space::shared || run_.grid_blocks() == 1;
    if (barriers_order && std::exchange(state.since, order_.last_barrier()) != order_.last_barrier())
      state.kinds = state.unknown_kinds = 0;
    constexpr int reads = 1, writes = 2, updates = 4;
    const int kind = run_.code.sites[site].kind == site_kind::read ? reads
                     : modifiers_of(site).is_atomic                ? updates
                                                                   : writes;
    state.kinds |= kind;
    if (!is_address_known) {
      state.unknown_kinds |= kind;
      if (run_.depends_on_data(site)) state.data_site = site;
    }
    if (state.unknown_kinds == 0 || run_.grid_blocks() * run_.block_threads() == 1) return;
    if ((state.kinds & writes) == 0 && state.kinds != (reads | updates)) return;
    state.has_conflict = true;
    if (state.data_site != no_site) note_unknown(unknown_reason::data, state.data_site, array);
  }

  // Whether a read of the array may have come too early in the simulation.
  bool has_conflict(int array) const { return arrays_[array].has_conflict; }

  // A block that has not run to its end may signal at any time.
  void finish_block(bool has_ended) {
    for (int warp = 0; warp < warp_size && !has_ended; ++warp) order_.signal(warp);
    for (const auto& [key, each] : deferred_) {
      const auto is_signalled = [&, is_one_block = each.is_one_block](access_stamp access) {
        return access != 0 &&
               (is_one_block ? order_.is_signalled_in_block(access) : order_.is_signalled(access));
      };
      if (!is_signalled(each.earlier) && !is_signalled(each.later)) run_.races.add(each.race);
    }
    deferred_.clear();
  }

  void finish() {
    const thread_verdict& found = through_volatile_.best();
    if (found.result != sample_result::violated) return;
    if (run_.may_signal)
      return run_.verdicts.races.add_unknown(unknown_reason::ordering, found.first.site, found.first.array);
    run_.races.add({found, race_scope::warps});
  }

 private:
  struct array_state {
    logical_time since = 0;
    int kinds = 0;
    int unknown_kinds = 0;
    std::uint32_t data_site = no_site;
    bool has_conflict = false;
  };
  struct deferred_race {
    seen_race race;
    access_stamp earlier;  // these two are 0 unless the other thread has polled
    access_stamp later;
    bool is_one_block;
  };

  const site_modifiers& modifiers_of(std::uint32_t site) const { return run_.steps.modifiers[site]; }

  bool is_written_before(const shadow_cell& cell, const cell_access& now) const {
    return cell.is_copied ? order_.is_done_before(cell.write, now.warp, now.lane)
                          : order_.is_before(cell.write, now.warp, now.lane);
  }

  void check_against(const access_stamp (&earlier)[2], const cell_access& now, access_stamp last_write = 0) {
    for (const access_stamp each : earlier) {
      if (!order_.is_before(each, now.warp, now.lane)) conflict(each, now, last_write);
    }
  }

  // Whether an access is sure, and no barrier has followed it. It can still witness a race, and so must not
  // be replaced by one that data decides.
  bool is_open_witness(access_stamp stamp) const {
    return stamp / warp_size >= order_.last_barrier() &&
           has_lane(order_.access_of(stamp).sure, lane_of(stamp));
  }

  // Two stamps are enough if they are of two threads, and of two warps where there are as many.
  void remember(access_stamp (&kept)[2], const cell_access& now) const {
    if (order_.is_before(kept[0], now.warp, now.lane) && (now.is_sure || !is_open_witness(kept[0]))) {
      kept[0] = now.stamp;
    } else if (order_.access_of(kept[1]).warp == order_.access_of(kept[0]).warp ||
               order_.is_before(kept[1], now.warp, now.lane)) {
      kept[1] = now.stamp;
    }
  }

  // A store of the value that is there conflicts with just what a read does. Its thread may read that value.
  void rewrite(shadow_cell& cell, cell_access now, bool follows_write) {
    if (!follows_write && order_.access_of(cell.write).block != order_.access_of(now.stamp).block) {
      std::swap(cell.write, now.stamp);
      cell.rewriting_warps = 0;
      cell.is_copied = false;
    } else {
      cell.rewriting_warps |= lane_bit(now.warp);
    }
    remember(cell.reads, now);
  }

  void note_unknown(unknown_reason why, std::uint32_t site, int array) {
    run_.verdicts.races.add_unknown(why, site, run_.memory.arrays[array].id);
  }

  bool is_in_one_cluster(const warp_access& a, const warp_access& b) const {
    for (int axis = 0; axis < 3; ++axis) {
      const unsigned length = run_.launch.cluster[axis];
      if (run_.blocks[a.block][axis] / length != run_.blocks[b.block][axis] / length) return false;
    }
    return true;
  }

  // A loop of compare-and-swap starts from a plain read. An atomic of 1 or 2 bytes leaves the rest of its
  // word.
  bool is_part_of_atomic(std::uint32_t atomic, std::uint32_t plain) const {
    const site& other = run_.code.sites[plain];
    const site& own = run_.code.sites[atomic];
    if (own.kind == site_kind::atomic && modifiers_of(atomic).is_compare_and_swap &&
        other.kind == site_kind::read)
      return true;
    const bool may_be_word =
        own.kind == site_kind::atomic || (own.kind == site_kind::read && run_.steps.has_compare_and_swap);
    return may_be_word && own.alignment == 4 && other.alignment < 4;
  }

  void conflict(access_stamp earlier, const cell_access& now, access_stamp last_write = 0) {
    if (run_.follows_loads) return;
    const warp_access& a = order_.access_of(earlier);
    const warp_access& b = order_.access_of(now.stamp);
    const site_modifiers& of_a = modifiers_of(a.site);
    const site_modifiers& of_b = modifiers_of(b.site);
    run_.work += 10;
    if ((of_a.is_atomic && of_b.is_atomic) || is_part_of_atomic(a.site, b.site) ||
        is_part_of_atomic(b.site, a.site))
      return;
    const bool is_one_block = a.block == b.block;
    if (!is_one_block && a.cluster_phase != b.cluster_phase && is_in_one_cluster(a, b)) return;
    arrays_[now.place.array].has_conflict = true;
    const bool a_has_polled = is_one_block ? a.follows_poll_in_block : a.follows_poll;
    const bool b_has_polled = is_one_block ? b.follows_poll_in_block : b.follows_poll;
    if (!has_lane(a.sure, lane_of(earlier)) || !has_lane(b.sure, now.lane)) {
      if (a_has_polled || b_has_polled)
        return note_unknown(unknown_reason::ordering, b.site, now.place.array);
      const std::uint32_t site = has_lane(b.sure, now.lane) ? a.site : b.site;
      return run_.add_data_dependence(run_.verdicts.races, site, run_.memory.arrays[now.place.array].id);
    }
    if (a_has_polled || b_has_polled) {
      note_unknown(unknown_reason::ordering, b.site, now.place.array);
      if (!of_a.is_volatile && !of_b.is_volatile && !of_a.is_atomic && !of_b.is_atomic)
        defer(earlier, now, b_has_polled, a_has_polled);
      return;
    }
    const bool is_one_warp = is_one_block && a.warp == b.warp;
    const bool may_be_flag = (of_a.is_volatile || of_a.is_atomic) && (of_b.is_volatile || of_b.is_atomic);
    const bool is_shared = run_.memory.arrays[now.place.array].space == state_space::shared;
    if (is_one_warp && is_shared && (of_a.is_volatile || of_b.is_volatile)) {
      if (run_.verdicts.lockstep.result != sample_result::violated)
        run_.verdicts.lockstep = race_between(earlier, now).verdict;
      return;
    }
    race_findings& kept = may_be_flag ? through_volatile_ : run_.races;
    const warp_access& first = run_.code.sites[a.site].kind == site_kind::read ? a : b;
    run_.work += 60;
    if (kept.wants(scope_of(a, b), !may_be_flag && is_load(first.site), run_.blocks[first.block],
                   run_.memory.address_of(now.place), first.site)) {
      seen_race race = race_between(earlier, now);
      race.is_load &= !may_be_flag;
      // The same store has followed that load already.
      if (race.is_load && last_write > earlier && order_.access_of(last_write).site == b.site)
        race.verdict.mistake = thread_mistake::lost_update;
      kept.add(race);
      run_.work += 300;
    }
  }

  static race_scope scope_of(const warp_access& a, const warp_access& b) {
    return a.block != b.block ? race_scope::blocks : a.warp != b.warp ? race_scope::warps : race_scope::lanes;
  }
  bool is_load(std::uint32_t site) const {
    return run_.code.sites[site].kind == site_kind::read && run_.code.sites[site].has_values;
  }

  seen_race race_between(access_stamp earlier, const cell_access& now) const {
    const warp_access& a = order_.access_of(earlier);
    const bool is_read_first = run_.code.sites[a.site].kind == site_kind::read;
    const access_stamp first = is_read_first ? earlier : now.stamp;
    const access_stamp second = is_read_first ? now.stamp : earlier;
    const thread_mistake mistake =
        has_lane(a.pending, lane_of(earlier)) ? thread_mistake::unfinished_copy : thread_mistake::race;
    return {violated_by(mistake, witness_of(first, now), witness_of(second, now)),
            scope_of(a, order_.access_of(now.stamp)), run_.memory.address_of(now.place),
            order_.access_of(second).warp * warp_size + lane_of(second),
            is_load(order_.access_of(first).site)};
  }

  // A poll orders two accesses only if the other thread signals after its own, which is not known yet.
  void defer(access_stamp earlier, const cell_access& now, bool may_follow, bool may_precede) {
    constexpr std::size_t max_deferred = 256;
    const warp_access& a = order_.access_of(earlier);
    const warp_access& b = order_.access_of(now.stamp);
    const bool is_one_block = a.block == b.block;
    const std::array<std::uint32_t, 4> key{a.site, b.site, is_one_block ? a.warp : ~0U,
                                           is_one_block ? b.warp : ~0U};
    const bool is_excused =
        may_follow && (is_one_block ? order_.is_signalled_in_block(earlier) : order_.is_signalled(earlier));
    run_.work += 30;
    if (is_excused || has_lane(a.pending, lane_of(earlier)) || deferred_.size() == max_deferred ||
        deferred_.count(key) != 0)
      return;
    deferred_[key] = {race_between(earlier, now), may_follow ? earlier : 0, may_precede ? now.stamp : 0,
                      is_one_block};
  }

  witness witness_of(access_stamp stamp, const cell_access& now) const {
    const warp_access& made = order_.access_of(stamp);
    return run_.with_bytes(run_.thread_at(made.site, made.warp, lane_of(stamp), made.block), now.place,
                           now.bytes);
  }

  sample& run_;
  happens_before& order_;
  std::vector<array_state> arrays_;
  race_findings through_volatile_;  // races unless they may be flags
  std::map<std::array<std::uint32_t, 4>, deferred_race> deferred_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
