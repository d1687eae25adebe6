// The values of one register in the lanes of a warp.
#pragma once

#include <preflight/analysis/ir/thread_code.hpp>
#include <preflight/support/warp_size.hpp>

#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

using lane_mask = std::uint32_t;
inline constexpr lane_mask all_lanes = ~lane_mask{0};

inline int first_lane(lane_mask lanes) { return __builtin_ctz(lanes); }
inline int last_lane(lane_mask lanes) { return warp_size - 1 - __builtin_clz(lanes); }
inline bool has_lane(lane_mask lanes, int lane) { return (lanes >> lane & 1) != 0; }
inline lane_mask lane_bit(int lane) { return lane_mask{1} << lane; }

template <class Visit>
void for_each_lane(lane_mask lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

// Loaded data is simulated by a hash of its address, so that two values with other bits differ for some data.
inline std::uint64_t hash_of(std::uint64_t x) {
  x = (x ^ x >> 31) * 0x9E3779B97F4A7C15 + 0x243F6A8885A308D3;
  return (x ^ x >> 29) * 0xD1342543DE82EF95 >> 16;
}

// Where an undefined value came from, or 0 for none. It holds an index into undefined_values' list, and
// whether the value may be the padding of a struct, which is copied with the rest and never computed with.
using origin_id = std::uint16_t;
inline constexpr std::size_t max_origins = 0x7FFF;

inline origin_id origin_id_of(std::size_t index, bool may_be_padding) {
  return static_cast<origin_id>(2 * (index + 1) + (may_be_padding ? 0 : 1));
}
inline std::size_t index_of_origin(origin_id id) { return id / 2 - 1; }
inline bool may_be_padding(origin_id id) { return id % 2 == 0; }
inline origin_id not_padding(origin_id id) { return id | 1; }

// One lane's value.
struct datum {
  std::uint64_t bits = 0;
  bool is_known = false;
  bool is_vague = true;
  origin_id origin = 0;
};

struct lane_flags {
  lane_mask known;      // the bits are the real ones, whatever the data
  lane_mask vague;      // the bits do not even tell whether two values are the same
  lane_mask undefined;  // it comes from unwritten memory or from a missing lane
};

using lane_flag = lane_mask lane_flags::*;

struct lane_values : lane_flags {
  bool is_uniform;  // then only the first of `bits` is set
  wide bits[warp_size];
  origin_id origins[warp_size];  // set where it is undefined

  void set_uniform(wide value, lane_flags flags) {
    static_cast<lane_flags&>(*this) = flags;
    is_uniform = true;
    bits[0] = value;
  }
  void spread() {
    if (std::exchange(is_uniform, false)) std::fill(bits + 1, bits + warp_size, bits[0]);
  }
  // The lane's flags must be clear.
  void set(int lane, const datum& value) {
    bits[lane] = value.bits;
    known |= lane_mask{value.is_known} << lane;
    vague |= lane_mask{value.is_vague} << lane;
    if (value.origin != 0) make_undefined(lane, value.origin);
  }
  void make_undefined(int lane, origin_id origin) {
    known &= ~lane_bit(lane);
    vague |= lane_bit(lane);
    undefined |= lane_bit(lane);
    origins[lane] = origin;
  }
};

// A register or a constant, as an instruction reads it.
struct lane_operand : lane_flags {
  int index_mask;  // 0 if it is uniform
  const wide* bits;
  const origin_id* origins;

  bool is_uniform() const { return index_mask == 0; }
  wide operator[](int lane) const { return bits[lane & index_mask]; }
  origin_id origin_at(int lane) const { return has_lane(undefined, lane) ? origins[lane] : 0; }
  datum at(int lane) const {
    return {static_cast<std::uint64_t>((*this)[lane]), has_lane(known, lane), has_lane(vague, lane),
            origin_at(lane)};
  }

  // For a predicate: those of `lanes` in which its bits hold.
  lane_mask holds_in(lane_mask lanes) const {
    if (is_uniform()) return (bits[0] & 1) != 0 ? lanes : 0;
    lane_mask holds = 0;
    for_each_lane(lanes, [&](int lane) { holds |= static_cast<lane_mask>(bits[lane] & 1) << lane; });
    return holds;
  }
};

inline lane_operand operand_of(const lane_values& held) {
  return {held, held.is_uniform ? 0 : warp_size - 1, held.bits, held.origins};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
