// Follows all threads of a launch through a program at once: each block once, and each loop in one trip.
#pragma once

#include <preflight/dry_run/follow/loop_model.hpp>
#include <preflight/dry_run/follow/machine.hpp>

#include <functional>
#include <memory>
#include <set>
#include <utility>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

class follower {
 public:
  // The loops with these heads are not followed.
  follower(machine& threads, std::set<block_id> abandoned)
      : m_(threads),
        g_(threads.g),
        blocks_(threads.code.blocks),
        waiting_(blocks_.size()),
        abandoned_(std::move(abandoned)) {}

  // The heads of the loops that were too costly to follow. What they carry was taken for data.
  const std::set<block_id>& abandoned() const { return abandoned_; }

  void follow() {
    state start{always, {}, {}};
    for (const slot each : blocks_[0].live)
      start.registers.push_back(g_.unknown(integers_of(m_.code.slots[each].bits, false)));
    region whole{no_block, static_cast<block_id>(blocks_.size()), always, false, {}, {}};
    run(whole, 0, std::move(start));
  }

 private:
  // The whole program, or a trip of a loop. Its paths hold within `outer`.
  struct region {
    block_id head;
    block_id end;
    condition outer;
    bool is_trial;  // it only shows what a loop around it carries, and records nothing
    state again;
    std::map<block_id, state> exits;
  };

  region trip_of(block_id head, condition outer, bool is_trial) const {
    return {head, blocks_[head].loop_end, outer, is_trial, {}, {}};
  }

  void send(region& from, block_id target, state going) {
    if (going.path == never || (target + 1 == blocks_.size() && from.head == no_block)) return;
    const bool is_inside = target < from.end && (from.head == no_block || target > from.head);
    state& there = target == from.head ? from.again : is_inside ? waiting_[target] : from.exits[target];
    merge(g_, m_.code, blocks_[target], from.outer, there, std::move(going));
  }

  void run(region& here, block_id first, state start) {
    waiting_[first] = std::move(start);
    for (block_id id = first; id < here.end && !g_.is_spent(); ++id) {
      g_.work += id % 16 == 0 ? 1 : 0;
      if (waiting_[id].path == never) continue;
      state now = std::exchange(waiting_[id], {});
      const basic_block& block = blocks_[id];
      if (block.loop_end != 0 && id != here.head) {
        follow_loop(here, id, std::move(now));
        id = block.loop_end - 1;
        continue;
      }
      const condition is_taken = m_.run(block, here.outer, now, here.is_trial);
      const condition taken = g_.both(now.path, is_taken);
      const condition next = g_.both(now.path, !is_taken);
      if (taken != never) send(here, block.taken, {taken, m_.registers_for(blocks_[block.taken]), now.cells});
      if (next != never && block.next != no_block)
        send(here, block.next, {next, m_.registers_for(blocks_[block.next]), std::move(now.cells)});
    }
  }

  // Calls `visit(value, bits)` for the registers that a loop writes, and then for each of `cells` that is
  // there.
  template <class Visit>
  void for_each_carried(block_id head, state& s, const cell_list& cells, const Visit& visit) {
    const std::vector<slot>& live = blocks_[head].live;
    for (const slot each : blocks_[head].carried)
      visit(&s.registers[std::lower_bound(live.begin(), live.end(), each) - live.begin()],
            m_.code.slots[each].bits);
    for (const cell& each : cells) {
      const cell* const found = find_cell(s.cells, each);
      visit(found ? &s.cells[found - s.cells.data()].holds : nullptr, 8 * each.bytes);
    }
  }

  struct studied_loop {
    std::unique_ptr<loop_model> model;  // null if no thread takes a second trip
    cell_list changing;
    bool loses_stores = false;
  };

  // A trial trip with symbols for what may change. It is repeated while it shows more cells that do.
  studied_loop study(block_id head, condition outer, const state& entry) {
    constexpr int most_trials = 4;
    studied_loop result;
    for (int trials = 1; !g_.is_spent(); ++trials) {
      result.model = std::make_unique<loop_model>(g_);
      loop_model& model = *result.model;
      state start{always, entry.registers, entry.cells};
      g_.assume(outer, always);
      for_each_carried(head, start, result.changing,
                       [&](value* held, int bits) { *held = model.add(*held, bits); });
      region trip = trip_of(head, outer, true);
      const bool had_lost = std::exchange(m_.held.has_lost_a_store, false);
      run(trip, head, std::move(start));
      result.loses_stores = std::exchange(m_.held.has_lost_a_store, had_lost);
      if (trip.again.path == never) break;

      g_.assume(outer, always);
      auto each = model.all.begin();
      for_each_carried(head, trip.again, result.changing, [&](const value* held, int bits) {
        (each++)->next = held ? *held : g_.unknown(integers_of(bits, true));
      });
      const bool all_may_change = trials >= most_trials || model.changes_variable();
      cell_list changing;
      for (const cell& before : entry.cells) {
        const cell* const after = find_cell(trip.again.cells, before);
        if (all_may_change || !after || after->holds != before.holds || find_cell(result.changing, before))
          changing.push_back(before);
      }
      if (changing.size() == result.changing.size()) {
        model.solve(trip.again.path);
        return result;
      }
      result.changing = std::move(changing);
    }
    return {};
  }

  // The threads that leave a loop, by the block that they go to.
  using exit_list = std::vector<std::pair<block_id, state>>;

  // A loop gets only a part of the budget, so that one which spends it leaves some for the code after it.
  void follow_loop(region& around, block_id head, state entry) {
    const graph::nesting inside(g_);
    exit_list exits;
    if (!changed_cells_ && abandoned_.count(head) == 0) {
      const long long allowance = allowance_for(around, head, entry);
      if (g_.is_spent()) return;
      const long long outer_limit = g_.work_limit;
      g_.set_limit(g_.work + allowance);
      follow_exactly(around, head, entry, exits);
      if (g_.is_spent()) {
        abandoned_.insert(head);
        exits.clear();
        std::fill(waiting_.begin() + head, waiting_.begin() + blocks_[head].loop_end, state());
      }
      g_.set_limit(outer_limit);
    }
    if (changed_cells_) {
      approximate_once(around, head, std::move(entry), around.is_trial, *changed_cells_, exits);
    } else if (abandoned_.count(head) != 0) {
      approximate(around, head, entry, exits);
    }
    for (auto& [target, leaving] : exits) send(around, target, std::move(leaving));
  }

  int depth_of(block_id head) const {
    int deepest = 0;
    for (block_id id = head + 1; id < blocks_[head].loop_end; id = std::max(id + 1, blocks_[id].loop_end)) {
      if (blocks_[id].loop_end != 0) deepest = std::max(deepest, depth_of(id));
    }
    return deepest + 1;
  }

  // The cost grows by about three times with each level of a nest. One that touches no memory that a launch
  // sizes, such as that of curand_init, is not worth much.
  long long allowance_for(const region& around, block_id head, const state& entry) {
    constexpr int costly_depth = 3;
    constexpr long long little = 24000;
    const auto [known, is_new] = is_worth_budget_.try_emplace(head, true);
    if (is_new && depth_of(head) >= costly_depth) {
      const event_log::position before = m_.log.now();
      exit_list unused;
      approximate_once(around, head, entry, false, changed_cells_.emplace(), unused);
      changed_cells_.reset();
      known->second =
          std::any_of(m_.log.accesses.begin() + before.accesses, m_.log.accesses.end(), [&](const event& e) {
            return e.from.kind != base_kind::variable ||
                   m_.code.variables[e.from.index].lives_in == space::shared;
          });
      m_.log.go_back_to(before);
    }
    const long long most = (g_.work_limit - g_.work) * 7 / 8;
    return known->second ? most : std::min(most, little);
  }

  // For a loop that is abandoned. A pass is repeated while it shows more cells that a loop of the nest
  // changes.
  void approximate(const region& around, block_id head, const state& entry, exit_list& exits) {
    const event_log::position before = m_.log.now();
    std::set<cell>& changed = changed_cells_.emplace();
    while (!g_.is_spent()) {
      const std::size_t known = changed.size();
      approximate_once(around, head, entry, around.is_trial, changed, exits);
      if (changed.size() == known && !g_.is_spent()) break;
      m_.log.go_back_to(before);
      exits.clear();
    }
    changed_cells_.reset();
  }

  // One pass that stands for any trip, with whatever the loop changes unknown. No access in it is a sure one.
  void approximate_once(const region& around, block_id head, state entry, bool is_trial,
                        std::set<cell>& changed, exit_list& exits) {
    const condition entered = g_.both(around.outer, entry.path);
    const condition path = std::exchange(entry.path, always);
    g_.assume(entered, always);
    for_each_carried(head, entry, {}, [&](value* held, int bits) {
      const value bases = bits >= 32 ? bases_in(g_, *held) : value();
      *held = add(g_, bases, g_.unknown(integers_of(bits, bits > 1)));
    });
    cell_list& cells = entry.cells;
    cells.erase(std::remove_if(cells.begin(), cells.end(),
                               [&](const cell& each) { return changed.count(each) != 0; }),
                cells.end());
    const cell_list kept = cells;
    region trip = trip_of(head, g_.both(entered, is_set(g_, g_.unknown({0, 1}))), is_trial);
    run(trip, head, std::move(entry));
    for (const cell& before : kept) {
      const cell* const after = find_cell(trip.again.cells, before);
      if (trip.again.path != never && (!after || after->holds != before.holds)) changed.insert(before);
    }
    leave(trip, entered, path, exits, [](const auto& same) { return same; });
  }

  // Every thread on `path` leaves by one of the exits, as its last trip has it.
  template <class InLastTrip>
  void leave(region& trip, condition entered, condition path, exit_list& exits, InLastTrip in_last_trip) {
    for (auto& [target, leaving] : trip.exits) {
      g_.assume(entered, always);
      leaving.path = target == trip.exits.rbegin()->first ? path : g_.both(path, in_last_trip(leaving.path));
      path = g_.both(path, !leaving.path);
      for (value& held : leaving.registers) held = in_last_trip(held);
      for (cell& held : leaving.cells) held.holds = in_last_trip(held.holds);
      exits.emplace_back(target, std::move(leaving));
    }
  }

  void follow_exactly(const region& around, block_id head, state entry, exit_list& exits) {
    studied_loop loop = study(head, g_.both(around.outer, entry.path), entry);
    if (const long long trips = trips_worth_stepping(loop); trips > 0) {
      entry = step_through(around, head, std::move(entry), trips, exits);
      if (entry.path == never) return;
      loop = study(head, g_.both(around.outer, entry.path), entry);
    }
    if (!loop.model) return static_cast<void>(step_through(around, head, std::move(entry), 1, exits));
    take_all_trips(around, head, std::move(entry), *loop.model, loop.changing, exits);
  }

  long long trips_worth_stepping(const studied_loop& loop) {
    constexpr long long most_if_counted = 2048;
    constexpr long long enough_to_shift_out = 66;
    if (!loop.model) return 0;
    const trip_limit& limit = loop.model->limit;
    const wide trips = g_.range_here(limit.last).high + 1;
    if (!loop.model->has(progress::irregular) && !limit.has_other_test)
      return loop.loses_stores && trips <= 32 ? static_cast<long long>(trips) : 0;
    return trips <= most_if_counted || limit.has_other_test
               ? std::max(static_cast<long long>(std::min<wide>(trips, most_if_counted)), enough_to_shift_out)
               : 2;
  }

  // Trip by trip, while it is known which threads go on. Gives those that still do.
  state step_through(const region& around, block_id head, state now, long long trips, exit_list& exits) {
    const long long most_work = g_.work + (g_.work_limit - g_.work) * 3 / 8;
    int narrowings = 0;
    region trip = trip_of(head, around.outer, around.is_trial);
    for (long long done = 0; done < trips && now.path != never && g_.work <= most_work && narrowings < 130;
         ++done) {
      const state before = now;
      run(trip, head, std::move(now));
      now = std::exchange(trip.again, {});
      if (now.registers == before.registers && now.cells == before.cells) break;
      if (now.path == before.path) continue;
      ++narrowings;
      if (g_[told_apart(g_, now.path, g_.both(before.path, !now.path)).node()].has.is_unsure()) break;
    }
    for (auto& [target, leaving] : trip.exits) exits.emplace_back(target, std::move(leaving));
    return now;
  }

  void take_all_trips(const region& around, block_id head, state entry, loop_model& model,
                      const cell_list& changing, exit_list& exits) {
    const trip_limit& limit = model.limit;
    const condition entered = g_.both(around.outer, entry.path);
    const condition path = std::exchange(entry.path, always);
    g_.assume(entered, always);
    m_.has_open_loop = m_.has_open_loop || (!limit.is_whole && limit.rooms.empty());
    if (limit.is_whole && !around.is_trial)
      m_.log.arrive(blocks_[head].loop_site, entered, test(g_, limit.last - forever, false));
    const interval trips{0, std::clamp<wide>(g_.range_here(limit.last).high, 0, forever)};
    const node_id first_leaf = g_.size();
    const value number = g_.leaf(node_kind::variable, trips);
    region trip = trip_of(head, g_.both(entered, limit.allows(g_, number)), around.is_trial);
    g_.assume(trip.outer, always);
    auto each = model.all.begin();
    for_each_carried(head, entry, changing,
                     [&](value* held, int /*bits*/) { *held = model.at(*each++, number); });
    run(trip, head, std::move(entry));

    g_.assume(entered, always);
    ingredients of_ending = g_.has(limit.last);
    of_ending.unknown = of_ending.unknown || !limit.has_other_test;
    substitution in_last_trip(g_, first_leaf);
    in_last_trip.replace(number, limit.is_whole ? limit.last : opaque(g_, of_ending, trips));
    leave(trip, entered, path, exits, std::ref(in_last_trip));
  }

  machine& m_;
  graph& g_;
  const std::vector<basic_block>& blocks_;
  std::vector<state> waiting_;  // for each block, the threads that have come to it so far
  std::set<block_id> abandoned_;
  std::map<block_id, bool> is_worth_budget_;
  std::optional<std::set<cell>> changed_cells_;  // has a value while a nest is approximated
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
