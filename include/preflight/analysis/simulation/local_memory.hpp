// The local memory of a warp's threads, and the parameters of their calls.
#pragma once

#include <preflight/analysis/simulation/lanes.hpp>

#include <map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class local_memory {
 public:
  std::size_t word_count() const { return words_.size(); }

  // An access is aligned, and so lies in one word.
  datum load(int lane, std::uint64_t address, int bytes) {
    const word& held = word_at(address);
    const unsigned wanted = bytes_at(address, bytes);
    const bool is_known = (held.known[lane] & wanted) == wanted;
    return {held.bits[lane] >> address % 8 * 8, is_known, (held.comparable[lane] & wanted) != wanted,
            (held.undefined[lane] & wanted) == wanted ? held.origins[lane] : origin_id{0}};
  }

  void store(int lane, std::uint64_t address, int bytes, const datum& value) {
    word& held = word_at(address);
    const unsigned wanted = bytes_at(address, bytes);
    const std::uint64_t field = ~std::uint64_t{0} >> (64 - 8 * bytes) << address % 8 * 8;
    held.bits[lane] = (held.bits[lane] & ~field) | (value.bits << address % 8 * 8 & field);
    const auto set = [&](std::uint8_t& flags, bool is_set) {
      flags = static_cast<std::uint8_t>(is_set ? flags | wanted : flags & ~wanted);
    };
    set(held.known[lane], value.is_known);
    set(held.comparable[lane], !value.is_vague);
    set(held.undefined[lane], value.origin != 0);
    if (value.origin != 0) held.origins[lane] = value.origin;
  }

  // The addresses from `begin` to below `end` may have changed. Returns how many words that takes.
  long long forget(lane_mask lanes, std::uint64_t begin, std::uint64_t end, bool keeps_comparable) {
    long long count = 0;
    for (auto each = words_.lower_bound(begin / 8); each != words_.end() && each->first * 8 < end;
         ++each, ++count) {
      word& held = each->second;
      for_each_lane(lanes, [&](int lane) {
        held.known[lane] = 0;
        if (!keeps_comparable) held.comparable[lane] = held.undefined[lane] = 0;
      });
    }
    return count;
  }

  // Calls `visit(operand)` for each word that has an undefined byte. The operand has no bits.
  template <class Visit>
  void for_each_undefined(const Visit& visit) const {
    for (const auto& [index, held] : words_) {
      lane_mask lanes = 0;
      for (int lane = 0; lane < warp_size; ++lane) lanes |= lane_mask{held.undefined[lane] != 0} << lane;
      if (lanes != 0) visit(lane_operand{{0, all_lanes, lanes}, 0, nullptr, held.origins});
    }
  }

 private:
  // The flags have a bit for each byte.
  struct word {
    std::uint64_t bits[warp_size];
    std::uint8_t known[warp_size];
    std::uint8_t comparable[warp_size];
    std::uint8_t undefined[warp_size];
    origin_id origins[warp_size];
  };

  static unsigned bytes_at(std::uint64_t address, int bytes) { return ((1U << bytes) - 1) << address % 8; }

  word& word_at(std::uint64_t address) {
    if (!last_ || last_index_ != address / 8) last_ = &words_[last_index_ = address / 8];
    return *last_;
  }

  std::map<std::uint64_t, word> words_;
  word* last_ = nullptr;
  std::uint64_t last_index_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
