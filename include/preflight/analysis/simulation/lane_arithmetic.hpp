// The instructions whose result depends on their operands alone, for the lanes of a warp.
#pragma once

#include <preflight/analysis/simulation/lanes.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline wide reduced(wide x, int bits, bool is_signed) {
  const std::uint64_t high = static_cast<std::uint64_t>(x) << (64 - bits);
  return is_signed ? wide{static_cast<std::int64_t>(high) >> (64 - bits)} : wide{high >> (64 - bits)};
}
inline wide wrapping_sum(wide a, wide b) { return static_cast<wide>(static_cast<unsigned_wide>(a) + b); }
inline wide wrapping_difference(wide a, wide b) {
  return static_cast<wide>(static_cast<unsigned_wide>(a) - b);
}
inline wide wrapping_product(wide a, wide b) { return static_cast<wide>(static_cast<unsigned_wide>(a) * b); }

// On data, floats are simulated by integers. A sum or a maximum is then the same in any order, as it is after
// a butterfly of shuffles.
inline wide float_of_data(const function& f, wide a, wide b, wide c) {
  const auto product = [&] {
    const auto factor = [&](wide x) {
      return reduced(x, f.bits, false) == 0 ? 0 : hash_of(reduced(x, f.bits, false));
    };
    return wrapping_product(factor(a), factor(b));
  };
  switch (f.name) {
    case function_name::float_add:
      return wrapping_sum(a, b);
    case function_name::float_multiply:
      return product();
    case function_name::float_fused:
      return wrapping_sum(product(), c);
    case function_name::float_minimum:
      return std::min(reduced(a, f.bits, true), reduced(b, f.bits, true));
    case function_name::float_maximum:
      return std::max(reduced(a, f.bits, true), reduced(b, f.bits, true));
    case function_name::float_compare:
      a = reduced(a, f.bits, true) - reduced(b, f.bits, true);
      return (f.detail & (a < 0 ? is_less : a > 0 ? is_greater : is_equal)) != 0 ? 1 : 0;
    case function_name::either:
      return a;
    case function_name::float_divide:
      return hash_of(hash_of(reduced(a, f.bits, false)) + reduced(b, f.bits, false));
    default:
      a = hash_of(reduced(a, f.detail != 0 ? f.detail : f.bits, false) + static_cast<int>(f.name));
      return f.name == function_name::float_to_integer ? reduced(a, std::max<int>(f.bits, 2) - 1, false) : a;
  }
}

class lane_arithmetic {
 public:
  long long work = 0;
  lane_mask unsettled = 0;  // those in which an undefined operand may go on, and is followed no further

  // `in` has four operands. Only `lanes` of `out` are meaningful afterwards.
  lane_arithmetic(const instruction& how, const lane_operand* in, lane_mask lanes, lane_values& out)
      : how_(how), in_(in), lanes_(lanes), out_(out) {
    out.known = in[0].known & in[1].known & in[2].known;
    out.vague = in[0].vague | in[1].vague | in[2].vague;
    out.undefined = 0;
    out.is_uniform = (in[0].index_mask | in[1].index_mask | in[2].index_mask) == 0;
    if (how.op == operation::select || how.op == operation::if_then_else) {
      select();
      return;
    }
    compute();
    if (((in[0].undefined | in[1].undefined | in[2].undefined) & lanes) != 0) pass_on_undefined();
  }

 private:
  template <class Function>
  void map(const Function& f) {
    const lane_operand a = in_[0];
    const lane_operand b = in_[1];
    const lane_operand c = in_[2];
    const int first = out_.is_uniform ? 0 : first_lane(lanes_);
    const int last = out_.is_uniform ? 0 : last_lane(lanes_);
    wide* const result = out_.bits;
    for (int i = first; i <= last; ++i) result[i] = f(a[i], b[i], c[i]);
    work += last - first + 1;
  }

  void compute() {
    const int bits = how_.bits;
    const bool is_signed = how_.is_signed;
    switch (how_.op) {
      case operation::copy:
        return map([](wide a, wide, wide) { return a; });
      case operation::reduce:
        return map([=](wide a, wide, wide) { return reduced(a, bits, is_signed); });
      case operation::add:
        return map([](wide a, wide b, wide) { return wrapping_sum(a, b); });
      case operation::subtract:
        return map([](wide a, wide b, wide) { return wrapping_difference(a, b); });
      case operation::multiply:
        map([](wide a, wide b, wide) { return wrapping_product(a, b); });
        return note_zeros();
      case operation::high_product:
        return map([](wide a, wide b, wide) { return wrapping_product(a, b) >> 64; });
      case operation::divide:
      case operation::remainder:
        return divide();
      case operation::minimum:
        return map([](wide a, wide b, wide) { return std::min(a, b); });
      case operation::maximum:
        return map([](wide a, wide b, wide) { return std::max(a, b); });
      case operation::bitwise:
        if (how_.applies.name == function_name::bit_or)
          return map([](wide a, wide b, wide) { return a | b; });
        if (how_.applies.name == function_name::bit_xor)
          return map([](wide a, wide b, wide) { return a ^ b; });
        map([](wide a, wide b, wide) { return a & b; });
        return note_zeros();
      case operation::at_least:
        return map([](wide a, wide b, wide) { return wide{a >= b}; });
      case operation::same_bits:
        return map([=](wide a, wide b, wide) { return wide{reduced(a ^ b, bits, false) == 0}; });
      case operation::apply:
        return apply();
      case operation::real:
        return real();
      default:
        return mix();
    }
  }

  // Anything times 0, or masked by 0, is known.
  void note_zeros() {
    for (int i = 0; i < 2; ++i) {
      const lane_mask candidates = lanes_ & in_[i].known & ~out_.known;
      if (candidates == 0 || (in_[i].is_uniform() && in_[i][0] != 0)) continue;
      for_each_lane(candidates, [&](int lane) { out_.known |= lane_mask{in_[i][lane] == 0} << lane; });
      out_.vague &= ~out_.known;
    }
  }

  void divide() {
    const bool gives_quotient = how_.op == operation::divide;
    map([=](wide a, wide b, wide) {
      a = reduced(a, how_.bits, how_.is_signed);
      b = reduced(b, how_.bits, how_.is_signed);
      if (b == 0) return a;
      const wide quotient = floor_divide(magnitude(a), magnitude(b)) * ((a < 0) != (b < 0) ? -1 : 1);
      return gives_quotient ? quotient : a - quotient * b;
    });
    for_each_lane(lanes_, [&](int lane) { out_.known &= ~(lane_mask{in_[1][lane] == 0} << lane); });
    work *= 8;
  }

  interval evaluate(const wide* operands) const {
    const interval domain = domain_of(how_.applies);
    interval points[3] = {};
    for (int i = 0; i < how_.count; ++i)
      points[i].low = points[i].high = std::clamp(operands[i], domain.low, domain.high);
    return bounds_of(how_.applies, points, how_.count);
  }

  void apply() {
    const function_name name = how_.applies.name;
    const bool divides = name == function_name::quotient || name == function_name::remainder;
    if (divides && in_[1].is_uniform() && is_power_of_two(in_[1][0])) {
      const int shift = bit_length(in_[1][0]) - 1;
      if (name == function_name::remainder) return map([](wide a, wide b, wide) { return a & (b - 1); });
      map([=](wide a, wide, wide) { return a >> shift; });
      // The index of a warp is the same in all its lanes, and so is all that follows from it.
      if (lanes_ == all_lanes && !out_.is_uniform && out_.bits[0] == out_.bits[warp_size - 1])
        out_.is_uniform = std::count(out_.bits, out_.bits + warp_size, out_.bits[0]) == warp_size;
      return;
    }
    map([&](wide a, wide b, wide c) {
      const wide operands[] = {a, b, c};
      return evaluate(operands).low;
    });
    work *= 16;
  }

  // A result that is approximate stays as that of data.
  void real() {
    const function& f = how_.applies;
    const lane_mask known = out_.known & lanes_;
    if (known != 0 && known != lanes_) out_.is_uniform = false;
    map([&](wide a, wide b, wide c) { return float_of_data(f, a, b, c); });
    work *= 3;
    const bool converts = f.name == function_name::float_resize || f.name == function_name::float_to_integer;
    const int bits = converts ? f.detail : f.bits;
    const bool gives_integer =
        f.name == function_name::float_to_integer || f.name == function_name::float_compare;
    for_each_lane(out_.is_uniform ? known & -known : known, [&](int lane) {
      wide operands[3] = {};
      for (int i = 0; i < how_.count; ++i) {
        operands[i] = f.name == function_name::integer_to_float
                          ? in_[i][lane]
                          : float_order(reduced(in_[i][lane], bits, true), bits);
      }
      const interval result = evaluate(operands);
      work += 50;
      if (result.is_point()) {
        out_.bits[out_.is_uniform ? 0 : lane] = gives_integer ? result.low : float_order(result.low, f.bits);
      } else {
        out_.known &= out_.is_uniform ? 0 : ~lane_bit(lane);
      }
    });
  }

  // For a function that is not modelled. The order of its operands makes no difference, so that a sum of
  // halves commutes.
  void mix() {
    const auto which = static_cast<std::uint64_t>(in_[3][0]);
    const int bits = std::min<int>(how_.bits, 32);
    map([=](wide a, wide b, wide c) {
      const auto part = [=](wide x) {
        return hash_of(static_cast<std::uint64_t>(reduced(x, bits, false)) + which);
      };
      return wide{part(a) + part(b) + part(c)};
    });
    work *= 4;
    out_.known = 0;
    if (bits == 1) out_.vague = all_lanes;  // a comparison does not commute
  }

  void select() {
    const lane_mask holds = in_[0].holds_in(lanes_);
    const lane_mask decided = in_[0].known;
    const auto picked = [&](lane_flag flag) { return (in_[1].*flag & holds) | (in_[2].*flag & ~holds); };
    if (holds == 0 || holds == lanes_) {
      const int side = holds != 0 ? 1 : 2;
      out_.is_uniform = in_[side].is_uniform();
      map([=](wide, wide yes, wide no) { return side == 1 ? yes : no; });
    } else {
      map([](wide test, wide yes, wide no) { return (test & 1) != 0 ? yes : no; });
    }
    lane_mask same = 0;
    for_each_lane(lanes_ & ~decided & in_[1].known & in_[2].known,
                  [&](int lane) { same |= lane_mask{in_[1][lane] == in_[2][lane]} << lane; });
    out_.known = (decided & picked(&lane_flags::known)) | same;
    out_.vague = (in_[0].vague | picked(&lane_flags::vague)) & ~out_.known;
    const lane_mask either = in_[1].undefined | in_[2].undefined;
    const lane_mask by_side =
        (decided & picked(&lane_flags::undefined)) | (in_[1].undefined & in_[2].undefined);
    const lane_mask undefined = lanes_ & ~same & (in_[0].undefined | by_side);
    unsettled = lanes_ & either & ~decided & ~undefined;
    for_each_lane(undefined, [&](int lane) {
      const int from = has_lane(in_[0].undefined, lane) ? 0 : has_lane(holds, lane) ? 1 : 2;
      out_.make_undefined(lane, in_[from].origins[lane]);
    });
  }

  // Parts that are packed into one register may be taken out again, and the defined one alone used.
  bool packs() const {
    return (how_.op == operation::add && how_.bits == 0) ||
           (how_.op == operation::bitwise && how_.applies.name == function_name::bit_or) ||
           (how_.op == operation::apply && how_.applies.name == function_name::permute_bytes) ||
           (how_.op == operation::unknown &&
            how_.index == static_cast<std::uint32_t>(dependence::packed_operands));
  }

  void pass_on_undefined() {
    lane_mask open = lanes_ & ~out_.known;
    for (int i = 0; i < 2 && packs(); ++i) {
      if (in_[i].origins) open &= in_[i].undefined;
    }
    unsettled = lanes_ & ~out_.known & ~open;
    const bool moves = packs() || how_.op <= operation::reduce || how_.op == operation::bitwise ||
                       how_.op == operation::apply || (how_.op == operation::multiply && how_.bits == 0);
    // The oldest origin is the one that a message names.
    for (int i = 0; i < 3; ++i) {
      for_each_lane(open & in_[i].undefined, [&](int lane) {
        if (!has_lane(out_.undefined, lane) || in_[i].origins[lane] < out_.origins[lane])
          out_.make_undefined(lane, moves ? in_[i].origins[lane] : not_padding(in_[i].origins[lane]));
      });
    }
    work += warp_size;
  }

  const instruction& how_;
  const lane_operand* in_;
  lane_mask lanes_;
  lane_values& out_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
