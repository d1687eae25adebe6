// Inputs that are the same throughout, or all zero or NaN, hide most mistakes. This gives their copies other
// values.
#pragma once

#include <preflight/tune/measure/side_effects.hpp>

#include <array>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// How many elements are finite and not 0, and the sum of their exponents. An element that `before` has too is
// left out, unless the two are one array.
PREFLIGHT_LOCAL inline std::array<std::uint64_t, 2> weigh(const gpu& on, CUdeviceptr array,
                                                          CUdeviceptr before, const comparison_rule& rule) {
  on.fill_answers(0);
  launch_over_elements(on, on.own.weigh, array, before, rule, on.answers());
  return on.download<std::array<std::uint64_t, 2>>(on.answers());
}

class PREFLIGHT_LOCAL varied_inputs {
 public:
  // `uses` are the reference's.
  varied_inputs(const gpu& on, const copies& data, const given_arguments& arguments,
                const std::vector<argument_use>& uses)
      : on_(on), data_(data) {
    int inputs = 0;
    int plain = 0;
    for (const held_pointer& each : data.user.pointers) {
      const given_argument& given = arguments[each.argument];
      const argument_use use = uses[each.argument];
      if (given.may_hold_pointers || !use.may_read || (given.is_writable && use.may_write)) continue;
      ++inputs;
      if (!is_plain(each.reach, given)) continue;
      ++plain;
      const bool is_copied = data.start_of(each.region) != data.user.regions[each.region].start;
      const bool is_flag = given.element.name && contains(given.element.name(), "bool");
      if (is_copied && !is_flag && given.format.kind != number_kind::raw)
        varied_.push_back({&each, given.format});
    }
    are_all_plain_ = inputs > 0 && plain == inputs;
  }

  bool are_all_plain() const { return are_all_plain_; }
  bool can_vary() const { return !varied_.empty(); }

  // On the first slot.
  void vary() const {
    constexpr std::size_t period = 4093;  // a prime, so that it is in step with no tile
    for (const auto& [pointer, format] : varied_) {
      const std::size_t bytes = pointer->reach.end - pointer->reach.begin;
      const CUdeviceptr start = data_.start_of(pointer->region) +
                                (pointer->reach.begin - data_.user.regions[pointer->region].start);
      std::string pattern;
      for (std::uint64_t state = pointer->argument;
           pattern.size() < std::min(bytes, period * format.bytes);) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const std::uint64_t bits = number_from(state >> 62, format);
        pattern.append(reinterpret_cast<const char*>(&bits), format.bytes);
      }
      on_.copy(start, reinterpret_cast<CUdeviceptr>(pattern.data()), pattern.size());
      on_.wait();
      for (std::size_t filled = pattern.size(); filled < bytes; filled *= 2)
        on_.copy(start + filled, start, std::min(filled, bytes - filled));
    }
  }

 private:
  bool is_plain(const address_range& range, const given_argument& given) const {
    const std::size_t bytes = range.end - range.begin;
    const std::size_t each = given.format.kind == number_kind::raw ? given.element.bytes : given.format.bytes;
    return weigh(on_, range.begin, range.begin, {bytes / given.format.bytes, given.format})[0] == 0 ||
           (bytes > each && !first_different_byte(on_, range.begin, range.begin + each, bytes - each));
  }

  // One of 0.5, 1.5 and their negatives, whose sums are small and exact in any order; or a small integer.
  static std::uint64_t number_from(std::uint64_t two_bits, number_format format) {
    if (!format.is_floating()) return two_bits + 1;
    const double real = (two_bits % 2 == 0 ? 0.5 : 1.5) * (two_bits < 2 ? 1 : -1);
    const auto single = with_same_bytes<std::uint32_t>(static_cast<float>(real));
    if (format.kind == number_kind::half)
      return (two_bits % 2 == 0 ? 0x3800 : 0x3E00) | (single >> 16 & 0x8000);
    if (format.kind == number_kind::bfloat) return single >> 16;
    return format.bytes == sizeof(float) ? single : with_same_bytes<std::uint64_t>(real);
  }

  const gpu& on_;
  const copies& data_;
  std::vector<std::pair<const held_pointer*, number_format>> varied_;
  bool are_all_plain_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
