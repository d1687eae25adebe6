// Just which bytes of an array a launch writes, for the checks of work that is left undone.
#pragma once

#include <preflight/analysis/execution/interpreter.hpp>
#include <preflight/analysis/search/affine_boxes.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct written_bytes {
  byte_set surely;
  byte_set possibly;
  unknown_reason why_loose = unknown_reason::none;  // unless the two are the same

  void add(const written_bytes& more, wide shift) {
    for (const lattice& each : more.surely) surely.emplace_back(each).begin += shift;
    for (const lattice& each : more.possibly) possibly.emplace_back(each).begin += shift;
    why_loose = std::max(why_loose, more.why_loose);
  }
};

class write_finder {
 public:
  explicit write_finder(interpreter& executed) : executed_(executed), g_(executed.g) {}

  written_bytes find(const array_id& array) && {
    g_.reset_budget();
    std::vector<const event*> writes;
    for (const event& e : executed_.log.events) {
      if (e.kind == operation::access && e.array.key() == array.key() &&
          executed_.code.sites[e.site].kind != site_kind::read)
        writes.push_back(&e);
    }
    for (std::size_t i = 0; i < writes.size(); ++i) {
      work_limit_ =
          work_ + (max_work - work_) / static_cast<long long>(std::min<std::size_t>(writes.size() - i, 4));
      add_event(*writes[i], writes);
    }
    return std::move(found_);
  }

 private:
  static constexpr long long max_work = 120000;

  void add_enclosing(const interval& bytes, unknown_reason why) {
    found_.possibly.push_back({bytes.low, bytes.width()});
    found_.why_loose = std::max(found_.why_loose, why);
  }

  void add_event(const event& e, const std::vector<const event*>& writes) {
    // A wmma store has events for its first and last row alone.
    if (starts_with(executed_.code.sites[e.site].statement, "wmma")) {
      interval rows = e.bound;
      for (const event* const other : writes) rows = other->site == e.site ? hull(rows, other->bound) : rows;
      return add_enclosing(rows, unknown_reason::instruction);
    }
    const condition sure = g_.both(for_all_.of(e.outer), for_all_.of(e.path));
    const condition possible = g_.both(!for_all_.of(!e.outer), !for_all_.of(!e.path));
    if (g_.is_out_of_budget()) return add_enclosing(e.bound, unknown_reason::budget);
    if (g_.has(e.begin).is_uncertain() || g_.has(e.bytes).is_uncertain())
      return add_enclosing(e.bound, unknown_reason::data);
    add_boxes(e, possible, sure == possible, true);
    if (sure == possible) return;
    found_.why_loose = std::max(found_.why_loose, unknown_reason::data);
    add_boxes(e, sure, true, false);
  }

  void add_boxes(const event& e, condition where, bool is_sure, bool is_possible) {
    if (where == never) return;
    std::vector<value> roots{value_of(where), e.begin, e.bytes};
    constraint_system system(g_, roots, places_);
    affine_evaluation formulas(system);
    std::vector<affine_box> pending(1);
    for (node_id id = 1; id < system.parts.size(); ++id) {
      const interval range = system.initial_box[id].range;
      if (system.parts[id].kind == node_kind::variable)
        pending[0].push_back({id, range.low, 1, range.width() + 1});
    }
    while (!pending.empty()) {
      affine_box next = std::move(pending.back());
      pending.pop_back();
      const bool is_affordable = (work_ += static_cast<long long>(system.parts.size())) < work_limit_ &&
                                 next.size() <= affine_evaluation::max_axes;
      if (is_affordable) formulas.evaluate(next);
      const std::optional<box_split> split =
          is_affordable ? add_if_affine(formulas, roots, next, is_sure, is_possible) : box_split{};
      if (split && split->axis >= 0) {
        split_box(std::move(next), *split, pending);
      } else if (split && is_possible) {
        add_range_of(system, roots, next, is_affordable ? unknown_reason::data : unknown_reason::budget);
      }
    }
  }

  // Returns how to split the box if it is not.
  std::optional<box_split> add_if_affine(const affine_evaluation& formulas, const std::vector<value>& roots,
                                         const affine_box& over, bool is_sure, bool is_possible) {
    const affine_evaluation::form holds = formulas.form_of(roots[0]);
    if (holds.split || holds.constant == 0) return holds.split;
    const affine_evaluation::form begin = formulas.form_of(roots[1]);
    const affine_evaluation::form bytes = formulas.form_of(roots[2]);
    if (begin.split) return begin.split;
    if (bytes.split || !formulas.range_of(bytes).is_point()) return formulas.halving(bytes);
    std::vector<stride> strides;
    strides.reserve(over.size());
    for (std::size_t i = 0; i < over.size(); ++i) strides.push_back({begin.slopes[i], over[i].count});
    const lattice made = make_lattice(begin.constant, bytes.constant, std::move(strides));
    if (is_sure) found_.surely.push_back(made);
    if (is_possible) found_.possibly.push_back(made);
    return {};
  }

  void add_range_of(constraint_system& system, const std::vector<value>& roots, const affine_box& over,
                    unknown_reason why) {
    box ranges = system.initial_box;
    for (const box_axis& axis : over) ranges[axis.variable] = {{0, 0}, true, true};
    for (const box_axis& axis : over) {
      interval& range = ranges[axis.variable].range;
      range = {range.low + axis.first, range.high + axis.first + axis.step * (axis.count - 1)};
    }
    if (!system.narrow(ranges, roots[0], {1, 1}) || !system.propagate(ranges)) return;
    const interval begins = constraint_system::range(ranges, roots[1]);
    add_enclosing({begins.low, begins.high + constraint_system::range(ranges, roots[2]).high}, why);
  }

  interpreter& executed_;
  graph& g_;
  for_all_data for_all_{g_};
  std::vector<node_id> places_;
  written_bytes found_;
  long long work_ = 0;
  long long work_limit_ = 0;
};

struct fill_verdict {
  verdict result = verdict::proved;
  unknown_reason reason = unknown_reason::none;
  wide byte = 0;         // one that no thread writes
  bool is_first = true;  // else it is not known that all before it are written
};

inline fill_verdict check_filled(const written_bytes& written, wide bytes) {
  const byte_set whole{{0, bytes}};
  const gap_finder in_sure(whole, written.surely);
  if (!in_sure.gap && in_sure.is_finished) return {};
  const gap_finder in_possible(whole, written.possibly);
  if (in_possible.gap)
    return {verdict::violated, unknown_reason::none, *in_possible.gap, in_sure.gap == in_possible.gap};
  return {verdict::unknown, in_sure.gap && written.why_loose != unknown_reason::none
                                ? written.why_loose
                                : unknown_reason::budget};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
