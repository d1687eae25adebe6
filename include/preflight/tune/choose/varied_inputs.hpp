// Fills the copies of degenerate inputs (constant, or only zeros and NaN), which would hide most bugs.
#pragma once

#include <preflight/tune/measure/side_effects.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL varied_inputs {
 public:
  // `uses` are the reference's.
  varied_inputs(const gpu_session& gpu, const buffer_copies& data, const erased_arguments& arguments,
                const std::vector<argument_use>& uses)
      : gpu_(gpu), data_(data) {
    int inputs = 0;
    int degenerate = 0;
    for (const argument_pointer& each : data.user.pointers) {
      const erased_argument& given = arguments[each.argument];
      const argument_use use = uses[each.argument];
      if (given.may_hold_pointers || !use.may_read || (given.is_writable && use.may_write)) continue;
      ++inputs;
      if (!is_degenerate(each.range, given)) continue;
      ++degenerate;
      const bool is_copied = data.start_of(each.region) != data.user.regions[each.region].start;
      const bool is_flag = given.element.name && contains(given.element.name(), "bool");
      if (is_copied && !is_flag && given.format.kind != number_kind::raw)
        varied_.push_back({&each, given.format});
    }
    are_all_degenerate_ = inputs > 0 && degenerate == inputs;
  }

  bool are_all_degenerate() const { return are_all_degenerate_; }
  bool can_vary() const { return !varied_.empty(); }

  // Overwrites the copies in slot 0.
  void vary() const {
    constexpr std::size_t period = 4093;  // a prime, so that no tile size divides it
    for (const auto& [pointer, format] : varied_) {
      const std::size_t bytes = pointer->range.end - pointer->range.begin;
      const CUdeviceptr start = data_.start_of(pointer->region) + data_.user.offset_of(*pointer);
      std::string pattern;
      for (std::uint64_t state = pointer->argument;
           pattern.size() < std::min(bytes, period * format.bytes);) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const std::uint64_t bits = number_from(state >> 62, format);
        pattern.append(reinterpret_cast<const char*>(&bits), format.bytes);
      }
      gpu_.copy(start, reinterpret_cast<CUdeviceptr>(pattern.data()), pattern.size());
      gpu_.wait();
      for (std::size_t filled = pattern.size(); filled < bytes; filled *= 2)
        gpu_.copy(start + filled, start, std::min(filled, bytes - filled));
    }
  }

 private:
  bool is_degenerate(const address_range& range, const erased_argument& given) const {
    const std::size_t bytes = range.end - range.begin;
    const std::size_t each = given.format.kind == number_kind::raw ? given.element.bytes : given.format.bytes;
    const comparison_rule rule{bytes / given.format.bytes, given.format};
    return sum_exponents(gpu_, range.begin, range.begin, rule)[0] == 0 ||
           (bytes > each && !first_different_byte(gpu_, range.begin, range.begin + each, bytes - each));
  }

  // Returns a small integer, or one of 0.5, 1.5 and their negatives, whose sums are exact in any order.
  static std::uint64_t number_from(std::uint64_t two_bits, number_format format) {
    if (!format.is_floating()) return two_bits + 1;
    const double real = (two_bits % 2 == 0 ? 0.5 : 1.5) * (two_bits < 2 ? 1 : -1);
    const auto single = bit_copy<std::uint32_t>(static_cast<float>(real));
    if (format.kind == number_kind::half)
      return (two_bits % 2 == 0 ? 0x3800 : 0x3E00) | (single >> 16 & 0x8000);
    if (format.kind == number_kind::bfloat) return single >> 16;
    return format.bytes == sizeof(float) ? single : bit_copy<std::uint64_t>(real);
  }

  const gpu_session& gpu_;
  const buffer_copies& data_;
  std::vector<std::pair<const argument_pointer*, number_format>> varied_;
  bool are_all_degenerate_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
