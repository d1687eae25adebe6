// Symbolic execution of all threads of a launch at once: each block once, and each loop in one iteration.
#pragma once

#include <preflight/analysis/execution/interpreter.hpp>
#include <preflight/analysis/execution/loop_model.hpp>

#include <functional>
#include <memory>
#include <set>
#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class executor {
 public:
  // The loops with these heads are widened at once.
  executor(interpreter& threads, std::set<block_id> widened)
      : interpreter_(threads),
        g_(threads.g),
        blocks_(threads.code.blocks),
        waiting_(blocks_.size()),
        widened_(std::move(widened)) {}

  // The heads of the loops that ran out of budget. Their loop-carried variables were widened to unknown
  // values.
  const std::set<block_id>& widened() const { return widened_; }

  // Returns the first block whose events may be missing because the budget ran out; else `no_block`.
  block_id execute() {
    state start{always, {}, {}};
    for (const slot each : blocks_[0].live)
      start.registers.push_back(g_.unknown(integers_of(interpreter_.code.slots[each].bits, false)));
    region whole{no_block, static_cast<block_id>(blocks_.size()), always, false, {}, {}};
    run(whole, 0, std::move(start));
    return g_.is_out_of_budget() ? outermost_block_ : no_block;
  }

 private:
  // The whole program, or one iteration of a loop. Its path conditions are relative to `outer`.
  struct region {
    block_id head;
    block_id end;
    condition outer;
    bool is_discovery;  // it only finds the loop-carried variables of a loop around it, and records no event
    state again;        // the threads that take the back edge
    std::map<block_id, state> exits;
  };

  region iteration_of(block_id head, condition outer, bool is_discovery) const {
    return {head, blocks_[head].loop_end, outer, is_discovery, {}, {}};
  }

  void send(region& from, block_id target, state going) {
    if (going.path == never || (target + 1 == blocks_.size() && from.head == no_block)) return;
    const bool is_inside = target < from.end && (from.head == no_block || target > from.head);
    state& there = target == from.head ? from.again : is_inside ? waiting_[target] : from.exits[target];
    merge(g_, interpreter_.code, blocks_[target], from.outer, there, std::move(going));
  }

  void run(region& here, block_id first, state start) {
    waiting_[first] = std::move(start);
    for (block_id id = first; id < here.end && !g_.is_out_of_budget(); ++id) {
      g_.work += id % 16 == 0 ? 1 : 0;
      if (waiting_[id].path == never) continue;
      if (here.head == no_block) outermost_block_ = id;
      state now = std::exchange(waiting_[id], {});
      const basic_block& block = blocks_[id];
      if (block.loop_end != 0 && id != here.head) {
        run_loop(here, id, std::move(now));
        id = block.loop_end - 1;
        continue;
      }
      const condition is_taken = interpreter_.run(block, here.outer, now, here.is_discovery);
      const condition taken = g_.both(now.path, is_taken);
      const condition next = g_.both(now.path, !is_taken);
      if (taken != never)
        send(here, block.taken, {taken, interpreter_.registers_for(blocks_[block.taken]), now.cells});
      if (next != never && block.next != no_block)
        send(here, block.next, {next, interpreter_.registers_for(blocks_[block.next]), std::move(now.cells)});
    }
  }

  // Calls `visit(value, bits)` for the registers that a loop writes, and then for each of `cells` that is
  // there.
  template <class Visit>
  void for_each_carried(block_id head, state& s, const cell_list& cells, const Visit& visit) {
    const std::vector<slot>& live = blocks_[head].live;
    for (const slot each : blocks_[head].carried)
      visit(&s.registers[std::lower_bound(live.begin(), live.end(), each) - live.begin()],
            interpreter_.code.slots[each].bits);
    for (const cell& each : cells) {
      const cell* const found = find_cell(s.cells, each);
      visit(found ? &s.cells[found - s.cells.data()].holds : nullptr, 8 * each.bytes);
    }
  }

  struct loop_summary {
    std::unique_ptr<loop_model> model;  // null if no thread takes a second iteration
    cell_list changing;
    bool has_untracked_store = false;
  };

  // One symbolic iteration finds the loop-carried variables. It is repeated while it finds more cells that
  // change.
  loop_summary analyse_loop(block_id head, condition outer, const state& entry) {
    constexpr int max_passes = 4;
    loop_summary result;
    for (int passes = 1; !g_.is_out_of_budget(); ++passes) {
      result.model = std::make_unique<loop_model>(g_);
      loop_model& model = *result.model;
      state start{always, entry.registers, entry.cells};
      g_.assume(outer, always);
      for_each_carried(head, start, result.changing,
                       [&](value* held, int bits) { *held = model.add(*held, bits); });
      region iteration = iteration_of(head, outer, true);
      const bool had_untracked = std::exchange(interpreter_.memory.has_untracked_store, false);
      run(iteration, head, std::move(start));
      result.has_untracked_store = std::exchange(interpreter_.memory.has_untracked_store, had_untracked);
      if (iteration.again.path == never) break;

      g_.assume(outer, always);
      auto each = model.all.begin();
      for_each_carried(head, iteration.again, result.changing, [&](const value* held, int bits) {
        (each++)->next = held ? *held : g_.unknown(integers_of(bits, true));
      });
      const bool all_may_change = passes >= max_passes || model.changes_variable();
      cell_list changing;
      for (const cell& before : entry.cells) {
        const cell* const after = find_cell(iteration.again.cells, before);
        if (all_may_change || !after || after->holds != before.holds || find_cell(result.changing, before))
          changing.push_back(before);
      }
      if (changing.size() == result.changing.size()) {
        model.solve(iteration.again.path);
        return result;
      }
      result.changing = std::move(changing);
    }
    return {};
  }

  // The threads that leave a loop, by the block that they go to.
  using exit_list = std::vector<std::pair<block_id, state>>;

  // A loop gets only part of the budget, so that the code after a costly one is still executed.
  void run_loop(region& around, block_id head, state entry) {
    const graph::recursion_guard inside(g_);
    exit_list exits;
    if (!changed_cells_ && widened_.count(head) == 0) {
      const long long budget = budget_for(around, head, entry);
      if (g_.is_out_of_budget()) return;
      const long long outer_limit = g_.work_limit;
      g_.set_limit(g_.work + budget);
      run_loop_precisely(around, head, entry, exits);
      if (g_.is_out_of_budget()) {
        widened_.insert(head);
        exits.clear();
        std::fill(waiting_.begin() + head, waiting_.begin() + blocks_[head].loop_end, state());
      }
      g_.set_limit(outer_limit);
    }
    if (changed_cells_) {
      widen_once(around, head, std::move(entry), around.is_discovery, *changed_cells_, exits);
    } else if (widened_.count(head) != 0) {
      widen(around, head, entry, exits);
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

  // The cost about triples with each level of a nest. A deep nest that touches no array which the launch
  // sizes, such as that of curand_init, gets a small budget.
  long long budget_for(const region& around, block_id head, const state& entry) {
    constexpr int costly_depth = 3;
    constexpr long long little = 24000;
    const auto [known, is_new] = is_worth_budget_.try_emplace(head, true);
    if (is_new && depth_of(head) >= costly_depth) {
      std::vector<event>& events = interpreter_.log.events;
      const std::size_t before = events.size();
      exit_list unused;
      widen_once(around, head, entry, false, changed_cells_.emplace(), unused);
      changed_cells_.reset();
      known->second = std::any_of(events.data() + before, events.data() + events.size(), [&](const event& e) {
        return e.kind == operation::access &&
               (e.array.kind != base_kind::variable ||
                interpreter_.code.variables[e.array.index].space == state_space::shared);
      });
      events.resize(before);
    }
    const long long most = (g_.work_limit - g_.work) * 7 / 8;
    return known->second ? most : std::min(most, little);
  }

  // Widens a loop that ran out of budget. The pass is repeated while it finds more cells that the nest
  // changes.
  void widen(const region& around, block_id head, const state& entry, exit_list& exits) {
    const std::size_t before = interpreter_.log.events.size();
    std::set<cell>& changed = changed_cells_.emplace();
    while (!g_.is_out_of_budget()) {
      const std::size_t known = changed.size();
      widen_once(around, head, entry, around.is_discovery, changed, exits);
      if (changed.size() == known && !g_.is_out_of_budget()) break;
      interpreter_.log.events.resize(before);
      exits.clear();
    }
    changed_cells_.reset();
  }

  // One pass that covers every iteration, with all loop-carried variables unknown. It can yield no witness.
  void widen_once(const region& around, block_id head, state entry, bool is_discovery,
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
    region iteration = iteration_of(head, g_.both(entered, is_set(g_, g_.unknown({0, 1}))), is_discovery);
    run(iteration, head, std::move(entry));
    for (const cell& before : kept) {
      const cell* const after = find_cell(iteration.again.cells, before);
      if (iteration.again.path != never && (!after || after->holds != before.holds)) changed.insert(before);
    }
    leave(iteration, entered, path, exits, [](const auto& same) { return same; });
  }

  // Sends every thread on `path` to one of the exits, with the state of its last iteration.
  template <class InLastIteration>
  void leave(region& iteration, condition entered, condition path, exit_list& exits,
             InLastIteration in_last_iteration) {
    for (auto& [target, leaving] : iteration.exits) {
      g_.assume(entered, always);
      leaving.path =
          target == iteration.exits.rbegin()->first ? path : g_.both(path, in_last_iteration(leaving.path));
      path = g_.both(path, !leaving.path);
      for (value& held : leaving.registers) held = in_last_iteration(held);
      for (cell& held : leaving.cells) held.holds = in_last_iteration(held.holds);
      exits.emplace_back(target, std::move(leaving));
    }
  }

  void run_loop_precisely(const region& around, block_id head, state entry, exit_list& exits) {
    loop_summary loop = analyse_loop(head, g_.both(around.outer, entry.path), entry);
    if (const long long iterations = iterations_to_unroll(loop); iterations > 0) {
      entry = unroll(around, head, std::move(entry), iterations, exits);
      if (entry.path == never) return;
      loop = analyse_loop(head, g_.both(around.outer, entry.path), entry);
    }
    if (!loop.model) return static_cast<void>(unroll(around, head, std::move(entry), 1, exits));
    run_symbolic_iteration(around, head, std::move(entry), *loop.model, loop.changing, exits);
  }

  long long iterations_to_unroll(const loop_summary& loop) {
    constexpr long long max_unrolled = 2048;
    constexpr long long enough_to_shift_out = 66;
    if (!loop.model) return 0;
    const trip_count& limit = loop.model->limit;
    const wide iterations = g_.range_on_path(limit.last).high + 1;
    if (!loop.model->has(recurrence::irregular) && !limit.has_other_test)
      return loop.has_untracked_store && iterations <= 32 ? static_cast<long long>(iterations) : 0;
    return iterations <= max_unrolled || limit.has_other_test
               ? std::max(static_cast<long long>(std::min<wide>(iterations, max_unrolled)),
                          enough_to_shift_out)
               : 2;
  }

  // Runs iterations one by one, while it is known which threads continue. Returns those still in the loop.
  state unroll(const region& around, block_id head, state now, long long iterations, exit_list& exits) {
    const long long max_work = g_.work + (g_.work_limit - g_.work) * 3 / 8;
    int narrowings = 0;
    region iteration = iteration_of(head, around.outer, around.is_discovery);
    for (long long done = 0;
         done < iterations && now.path != never && g_.work <= max_work && narrowings < 130; ++done) {
      const state before = now;
      run(iteration, head, std::move(now));
      now = std::exchange(iteration.again, {});
      if (now.registers == before.registers && now.cells == before.cells) break;
      if (now.path == before.path) continue;
      ++narrowings;
      if (g_[separating_condition(g_, now.path, g_.both(before.path, !now.path)).node()].has.is_uncertain())
        break;
    }
    for (auto& [target, leaving] : iteration.exits) exits.emplace_back(target, std::move(leaving));
    return now;
  }

  // One iteration whose number is a variable covers them all.
  void run_symbolic_iteration(const region& around, block_id head, state entry, loop_model& model,
                              const cell_list& changing, exit_list& exits) {
    const trip_count& limit = model.limit;
    const condition entered = g_.both(around.outer, entry.path);
    const condition path = std::exchange(entry.path, always);
    g_.assume(entered, always);
    interpreter_.has_open_loop = interpreter_.has_open_loop || (!limit.is_exact && limit.slacks.empty());
    if (limit.is_exact && !around.is_discovery)
      interpreter_.log.add({operation::fail, blocks_[head].loop_site, entered,
                            test(g_, limit.last - endless_trip_count, false), check_kind::termination});
    const interval iterations{0, std::clamp<wide>(g_.range_on_path(limit.last).high, 0, endless_trip_count)};
    const node_id first_leaf = g_.size();
    const value number = g_.leaf(node_kind::variable, iterations);
    region iteration = iteration_of(head, g_.both(entered, limit.allows(g_, number)), around.is_discovery);
    g_.assume(iteration.outer, always);
    auto each = model.all.begin();
    for_each_carried(head, entry, changing,
                     [&](value* held, int /*bits*/) { *held = model.at(*each++, number); });
    run(iteration, head, std::move(entry));

    g_.assume(entered, always);
    leaf_kinds of_ending = g_.has(limit.last);
    of_ending.unknown = of_ending.unknown || !limit.has_other_test;
    substitution in_last_iteration(g_, first_leaf);
    in_last_iteration.replace(number, limit.is_exact ? limit.last : opaque(g_, of_ending, iterations));
    leave(iteration, entered, path, exits, std::ref(in_last_iteration));
  }

  interpreter& interpreter_;
  graph& g_;
  const std::vector<basic_block>& blocks_;
  std::vector<state> waiting_;    // for each block, the merged state of the paths into it so far
  block_id outermost_block_ = 0;  // the one that is being executed, or the head of the nest that is
  std::set<block_id> widened_;
  std::map<block_id, bool> is_worth_budget_;
  std::optional<std::set<cell>> changed_cells_;  // has a value while a nest is being widened
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
