// Splits the threads and iterations of an event into boxes, in each of which its formulas are affine.
#pragma once

#include <preflight/analysis/search/byte_sets.hpp>
#include <preflight/analysis/search/constraints.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A term of a variable: first + step * i, for each i below `count`. A division gives a variable two.
struct box_axis {
  node_id variable;
  wide first;
  wide step;
  wide count;
};
using affine_box = std::vector<box_axis>;

struct box_split {
  int axis = -1;  // -1 if no split can help
  wide at = 0;
  bool is_factor = false;  // the axis becomes two, the inner of `at` steps
};

inline void split_box(affine_box whole, const box_split& how, std::vector<affine_box>& parts) {
  box_axis& axis = whole[how.axis];
  const wide kept = how.is_factor ? axis.count / how.at * how.at : how.at;
  if (kept < axis.count)
    parts.emplace_back(whole)[how.axis] = {axis.variable, axis.first + axis.step * kept, axis.step,
                                           axis.count - kept};
  axis.count = how.at;
  if (how.is_factor) whole.push_back({axis.variable, 0, axis.step * how.at, kept / how.at});
  parts.push_back(std::move(whole));
}

// Each node of a constraint system as an affine function on one box, or else how to split that box.
class affine_evaluation {
 public:
  static constexpr std::size_t max_axes = 14;

  struct form {
    wide constant = 0;
    wide slopes[max_axes] = {};
    std::optional<box_split> split;  // it is not affine if this has a value
  };

  explicit affine_evaluation(const constraint_system& system)
      : system_(system), forms_(system.parts.size()) {}

  void evaluate(const affine_box& over) {
    box_ = &over;
    for (std::size_t id = 1; id < forms_.size(); ++id) forms_[id] = form_of_node(id);
  }

  form form_of(const value& v) const { return times(forms_[v.node], v.scale, v.offset); }

  interval range_of(const form& f) const {
    interval all{f.constant, f.constant};
    for (std::size_t i = 0; i < box_->size(); ++i) (f.slopes[i] < 0 ? all.low : all.high) += span_of(f, i);
    return all;
  }

  // Halves the box where a form changes most, for a function that is known only of constants.
  box_split halving(const form& f) const {
    if (f.split) return *f.split;
    const int axis = widest_axis(f);
    return {axis, axis >= 0 ? pow2(bit_length((*box_)[axis].count - 1) - 1) : 0};
  }

 private:
  static form constant(wide x) { return {x, {}, {}}; }
  static form blocked(const box_split& by) { return {0, {}, by}; }

  wide span_of(const form& f, std::size_t axis) const { return f.slopes[axis] * ((*box_)[axis].count - 1); }
  bool is_constant(const form& f) const { return !f.split && widest_axis(f) < 0; }

  int widest_axis(const form& f) const {
    int widest = -1;
    wide most = 0;
    for (std::size_t i = 0; i < box_->size(); ++i) {
      if (magnitude(span_of(f, i)) <= most) continue;
      most = magnitude(span_of(f, i));
      widest = static_cast<int>(i);
    }
    return widest;
  }

  form times(form f, wide factor, wide offset = 0) const {
    f.constant = f.constant * factor + offset;
    for (std::size_t i = 0; i < box_->size(); ++i) f.slopes[i] *= factor;
    return f;
  }
  form sum(form a, const form& b) const {
    if (b.split) return a.split ? a : b;
    a.constant += b.constant;
    for (std::size_t i = 0; i < box_->size(); ++i) a.slopes[i] += b.slopes[i];
    return a;
  }

  // Whether x >= 0. The split parts the steps that decide it from those that do not.
  form sign_of(const form& x) const {
    if (x.split) return x;
    const interval range = range_of(x);
    if (range.low >= 0 || range.high < 0) return constant(range.low >= 0 ? 1 : 0);
    const int axis = widest_axis(x);
    const wide slope = x.slopes[axis];
    const interval at_start{range.low - std::min<wide>(span_of(x, axis), 0),
                            range.high - std::max<wide>(span_of(x, axis), 0)};
    for (const wide edge :
         {slope > 0 ? at_start.high : at_start.low, slope > 0 ? at_start.low : at_start.high}) {
      const wide at = slope > 0 ? ceiling_divide(-edge, slope) : floor_divide(edge, -slope) + 1;
      if (at > 0 && at < (*box_)[axis].count) return blocked({axis, at});
    }
    return blocked(halving(x));
  }

  form quotient_of(const form& x, wide divisor) const {
    if (x.split) return x;
    form whole;
    form rest = x;
    for (std::size_t i = 0; i < box_->size(); ++i) {
      whole.slopes[i] = x.slopes[i] / divisor;
      rest.slopes[i] %= divisor;
    }
    const interval range = range_of(rest);
    whole.constant = floor_divide(range.low, divisor);
    if (floor_divide(range.high, divisor) == whole.constant) return whole;
    const int axis = widest_axis(rest);
    const wide period = divisor / gcd_of(divisor, rest.slopes[axis]);
    if ((*box_)[axis].count >= 2 * period && box_->size() < max_axes) return blocked({axis, period, true});
    return sign_of(times(rest, 1, -(whole.constant + 1) * divisor));
  }

  form residue_of(const form& x, wide modulus) const {
    return sum(x, times(quotient_of(x, modulus), -modulus));
  }

  form selected(const form& test, const form& yes, const form& no) const {
    if (!test.split) return test.constant != 0 ? yes : no;
    return is_constant(yes) && is_constant(no) && yes.constant == no.constant ? yes : test;
  }

  form form_of_node(std::size_t id) const {
    const constraint_system::part& p = system_.parts[id];
    const auto operand = [&](std::uint32_t i) { return form_of(system_.operand(id, i)); };
    const interval& range = system_.initial_box[id].range;
    form all;
    switch (p.kind) {
      case node_kind::variable:
        for (std::size_t i = 0; i < box_->size(); ++i) {
          const box_axis& axis = (*box_)[i];
          all.constant += axis.variable == id ? axis.first : 0;
          all.slopes[i] = axis.variable == id && axis.count > 1 ? axis.step : 0;
        }
        return all;
      case node_kind::unknown:
      case node_kind::symbol:
      case node_kind::base:
        return range.is_point() ? constant(range.low) : blocked({});
      case node_kind::sum:
        for (std::uint32_t i = 0; i < p.operand_count; ++i) all = sum(all, operand(i));
        return all;
      case node_kind::quotient:
        return quotient_of(operand(0), operand(1).constant);
      case node_kind::residue:
        return residue_of(operand(0), operand(1).constant);
      case node_kind::minimum:
        return selected(sign_of(sum(operand(1), times(operand(0), -1))), operand(0), operand(1));
      case node_kind::choice:
      case node_kind::decision:
        return selected(operand(0), operand(1), operand(2));
      case node_kind::at_least_zero:
        return sign_of(operand(0));
      case node_kind::is_zero:
        return selected(sign_of(operand(0)), sign_of(times(operand(0), -1)), constant(0));
      case node_kind::product:
      case node_kind::applied:
        break;
    }
    const form in[] = {operand(0), operand(p.operand_count > 1 ? 1 : 0), operand(p.operand_count - 1)};
    if (p.kind == node_kind::product && (is_constant(in[0]) || is_constant(in[1])))
      return is_constant(in[0]) ? times(in[1], in[0].constant) : times(in[0], in[1].constant);
    const bool divides =
        p.applies.name == function_name::quotient || p.applies.name == function_name::remainder;
    if (p.kind == node_kind::applied && divides && is_constant(in[1]) && in[1].constant > 0)
      return p.applies.name == function_name::quotient ? quotient_of(in[0], in[1].constant)
                                                       : residue_of(in[0], in[1].constant);
    for (const form* const each : {&in[1], &in[0], &in[2]}) {
      if (!is_constant(*each)) return blocked(halving(*each));
    }
    const interval result = bounds_of(p.kind, p.applies, static_cast<int>(p.operand_count),
                                      [&](int i) { return interval{in[i].constant, in[i].constant}; });
    return result.is_point() ? constant(result.low) : blocked({});
  }

  const constraint_system& system_;
  std::vector<form> forms_;
  const affine_box* box_ = nullptr;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
