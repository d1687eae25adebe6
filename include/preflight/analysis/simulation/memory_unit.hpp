// Takes a warp's loads, stores, atomics and copies apart into their lanes, and finds the memory of each.
#pragma once

#include <preflight/analysis/simulation/lane_arithmetic.hpp>
#include <preflight/analysis/simulation/memory_contents.hpp>
#include <preflight/analysis/simulation/probes.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class memory_unit : public memory_contents {
 public:
  probe_list probes;
  std::vector<argument_read> unread_counts;  // integer arguments that it took as data

  explicit memory_unit(sample& run)
      : memory_contents(run), probes(run), run_(run), arrays_(run.memory.arrays) {}

  void load(warp& own, const instruction& how, lane_mask lanes, lane_values& out) {
    request asked = start(own, how.index, lanes, how.in[1], how.in[0]);
    out.set_uniform(0, {0, ~asked.lanes, 0});
    if (asked.lanes == 0) return;
    out.is_uniform = false;
    std::fill(out.bits + first_lane(lanes), out.bits + last_lane(lanes) + 1, 0);
    // The lanes of a broadcast read the same, and two of them are enough to race.
    const bool may_repeat = asked.known == asked.lanes && asked.sure == asked.lanes;
    std::uint64_t previous = 0;
    int repeats = 0;
    datum loaded;
    for (lane_mask left = asked.lanes; left != 0; left &= left - 1) {
      const int lane = first_lane(left);
      const std::uint64_t address = address_of(asked, lane);
      repeats = may_repeat && address == std::exchange(previous, address) && !asked.is_per_thread &&
                        loaded.origin == 0
                    ? repeats + 1
                    : 0;
      if (repeats < 2) {
        loaded = load_lane(asked, lane, how.bits / 8);
      } else if (asked.address.is_uniform()) {
        const lane_flags flags{loaded.is_known ? all_lanes : 0, loaded.is_vague ? all_lanes : 0, 0};
        return out.set_uniform(reduced(loaded.bits, how.bits, how.is_signed), flags);
      }
      out.set(lane, loaded);
      out.bits[lane] = reduced(loaded.bits, how.bits, how.is_signed);
    }
    out.known &= asked.surely_guarded;
  }

  void store(warp& own, const instruction& how, lane_mask lanes) {
    request asked = start(own, how.index, lanes, how.in[2], how.in[0]);
    const lane_operand value = own.operand(how.in[1]);
    for_each_lane(asked.lanes, [&](int lane) {
      const lane_access now = locate(asked, lane, how.bits / 8);
      use_if_global(asked, now, value);
      if (now.place.array < 0) return;
      const simulated_array& array = arrays_[now.place.array];
      datum stored = value.at(lane);
      if (has_lane(own.forked | ~asked.surely_guarded, lane) ||
          (array.space == state_space::shared && !now.is_sure)) {
        undefined.may_use(value, lane_bit(lane));
        stored = {stored.bits};
      }
      array.is_private() ? own.local.store(lane, address_of(asked, lane), now.bytes, stored)
                         : write_lane(own, now, stored);
    });
    run_.work += 14 * __builtin_popcount(asked.lanes);
  }

  // An access that no load or store stands for: an atomic, a copy, a matrix or an mbarrier. Returns its time.
  logical_time access(warp& own, const instruction& how, lane_mask lanes) {
    const bool is_read = run_.code.sites[how.index].kind == site_kind::read;
    const site_modifiers& modifiers = run_.steps.modifiers[how.index];
    if (modifiers.is_collective) run_.order.warp_barrier(own.index);
    const lane_operand length = own.operand(how.in[2]);
    const lane_operand added = own.operand(how.in[3]);
    request asked = start(own, how.index, modifiers.is_whole_matrix ? lanes & -lanes : lanes, how.in[0],
                          how.in[1], length.known);
    const bool is_copy = modifiers.is_async_copy && !modifiers.is_bulk;
    if (is_copy && is_read) std::fill_n(copied_, warp_size, datum{});
    for_each_lane(run_.work < sample::max_work ? asked.lanes : 0, [&](int lane) {
      const auto bytes = static_cast<int>(std::clamp<wide>(length[lane], 0, 1 << 18));
      if (is_copy && is_read && bytes == 0) copied_[lane].is_vague = !has_lane(length.known, lane);
      if (bytes == 0) return;
      const lane_access now = locate(asked, lane, bytes);
      use_if_global(asked, now, added);
      if (now.place.array < 0) return;
      run_.work += 10 + bytes * 2;
      if (run_.work > sample::max_work) return;
      if (arrays_[now.place.array].is_private()) {
        if (!is_read) forget_local(own, lane_bit(lane), now.place.array, false);
      } else if (is_read) {
        if (is_copy)
          copied_[lane] = {std::uint64_t{data_at(now.place.array, now.place.offset)} + bytes, false, false};
        read(now);
      } else {
        datum stored = is_copy ? copied_[lane] : now.is_sure ? added.at(lane) : datum{};
        stored.is_known = false;
        stored.is_vague |= !is_copy && !modifiers.is_sum;
        write_lane(own, now, stored);
      }
    });
    // Only the first and the last row of a wmma store are seen.
    if (modifiers.is_whole_matrix && !is_read) forget_writes(own, lanes, how.index, false);
    if (modifiers.is_collective) run_.order.warp_barrier(own.index);
    return asked.time;
  }

  // The site may have written anything that it can reach. If only because trips were skipped, equal values
  // stay so.
  void forget_writes(warp& own, lane_mask lanes, std::uint32_t site, bool is_by_data) {
    const site_modifiers& modifiers = run_.steps.modifiers[site];
    if (!run_.code.sites[site].is_modelled) return forget_all(own, lanes, site);
    for (const site_target& each : run_.memory.targets_of(site)) {
      if (arrays_[each.array].space == state_space::shared)
        forget(each.array, each.bytes, !modifiers.is_atomic || modifiers.is_exchange,
               is_by_data ? site : no_site);
      if (arrays_[each.array].is_private()) forget_local(own, lanes, each.array, !is_by_data);
      if (each.array == run_.memory.elsewhere() && run_.code.sites[site].space != state_space::global)
        forget_all_local(own, lanes);
    }
  }

  // For an instruction or a call that is not modelled.
  void forget_all(warp& own, lane_mask lanes, std::uint32_t site) {
    for (const int each : run_.memory.shared_arrays) forget(each, arrays_[each].offsets, true, no_site);
    if (run_.code.sites[site].kind == site_kind::call) forget_all_local(own, lanes);
  }

 private:
  struct request {
    warp& own;
    std::uint32_t site;
    lane_operand address;
    std::uint64_t window;      // for an address in the shared space
    lane_mask lanes;           // that may make it
    lane_mask surely_guarded;  // those whose guard is known to hold
    lane_mask sure;
    lane_mask known;  // those whose address is
    logical_time time;
    // The next lane is likely in the same array as the last.
    location last{};
    std::uint64_t origin = 0;
    std::uint64_t first_address = 0;
    std::uint64_t span = 0;
    bool is_per_thread = true;
  };

  state_space space_of(std::uint32_t site) const {
    return site != no_site ? run_.code.sites[site].space : state_space::local;
  }

  request start(warp& own, std::uint32_t site, lane_mask lanes, slot guard_slot, slot address_slot,
                lane_mask has_length = all_lanes) {
    const lane_operand guard = own.operand(guard_slot);
    const lane_operand address = own.operand(address_slot);
    const lane_mask holds = guard.holds_in(lanes & guard.known);
    const lane_mask may_hold = holds | (lanes & ~guard.known);
    const lane_mask sure = holds & ~own.unsure();
    if (((guard.undefined | address.undefined) & lanes) != 0) {
      undefined.use(guard, lanes, ~own.unsure(), own.index, value_use::branch, site);
      undefined.use(address, may_hold, sure, own.index, value_use::address, site);
    }
    const lane_mask known = may_hold & address.known & has_length;
    if (known != may_hold && site != no_site) access_anywhere(own, may_hold & ~known, site);
    run_.work += 30;
    if (site != no_site && may_hold != 0) run_.has_run[site] = true;
    const std::uint64_t window = space_of(site) == state_space::shared ? address_space::shared_window : 0;
    const logical_time time =
        site != no_site && known != 0 ? run_.order.add_access(site, own.index, sure) : 0;
    return {own, site, address, window, may_hold, holds, sure, known, time};
  }

  void access_anywhere(warp& own, lane_mask lanes, std::uint32_t site) {
    const bool is_read = run_.code.sites[site].kind == site_kind::read;
    for (const site_target& each : run_.memory.targets_of(site)) {
      const simulated_array& array = arrays_[each.array];
      run_.work += 10;
      if (array.is_private()) continue;
      races.touch_array(each.array, site, false);
      if (is_read && array.space == state_space::shared && !is_wholly_written(each.array))
        run_.add_data_dependence(run_.verdicts.uninitialised, site, array.id);
    }
    if (!is_read) forget_writes(own, lanes, site, run_.depends_on_data(site));
  }

  // An undefined value may pass through local and shared memory, and still be dropped.
  void use_if_global(const request& asked, const lane_access& now, const lane_operand& value) {
    if (!has_lane(value.undefined, now.lane)) return;
    const bool is_global =
        (now.place.array >= 0 ? arrays_[now.place.array].space : space_of(asked.site)) == state_space::global;
    if (is_global || now.place.array < 0 || (run_.follows_loads && !arrays_[now.place.array].is_private()))
      undefined.use(value, lane_bit(now.lane), is_global ? asked.sure : 0, now.warp, value_use::store,
                    asked.site);
  }

  static std::uint64_t address_of(const request& asked, int lane) {
    const auto address = static_cast<std::uint64_t>(asked.address[lane]);
    return asked.window != 0 ? asked.window + static_cast<std::uint32_t>(address) : address;
  }

  lane_access locate(request& asked, int lane, int bytes) {
    lane_access now{
        {stamp_of(asked.time, lane), asked.own.index, lane, {}, bytes, has_lane(asked.sure, lane)},
        asked.site,
        asked.own.has_run_butterfly};
    if (!has_lane(asked.known, lane)) return now;
    const std::uint64_t address = address_of(asked, lane);
    const std::uint64_t ahead = address - asked.first_address;
    if (ahead >= asked.span || ahead + bytes > asked.span) find_array(asked, lane, address, bytes);
    now.place = asked.last;
    now.place.offset = static_cast<std::int64_t>(address - asked.origin);
    return now;
  }

  void find_array(request& asked, int lane, std::uint64_t address, int bytes) {
    asked.last = run_.memory.locate(asked.site, address, bytes);
    asked.span = 0;
    asked.is_per_thread = true;
    if (asked.last.array < 0) {
      if (asked.site != no_site && run_.memory.space_of(address) == state_space::generic)
        access_anywhere(asked.own, lane_bit(lane), asked.site);
      return;
    }
    const simulated_array& array = arrays_[asked.last.array];
    const interval offsets = intersection(array.offsets, {-pow2(48), pow2(48)});
    asked.origin = address - asked.last.offset;
    asked.first_address = asked.origin + static_cast<std::uint64_t>(offsets.low);
    // The ranges of two arguments may overlap where data gives an index.
    const bool is_only_one = !array.id.is_argument() || run_.memory.targets_of(asked.site).size() == 1;
    asked.span = is_only_one && !offsets.is_empty() ? static_cast<std::uint64_t>(offsets.width()) : 0;
    asked.is_per_thread = array.is_private() && run_.code.variables[asked.last.array].argument < 0;
    if (asked.site == no_site || !array.is_written || array.is_private()) return;
    races.touch_array(asked.last.array, asked.site, true);
    if (array.space == state_space::global)
      probes.add(asked.site, asked.time, asked.address, asked.known, asked.last, lane, bytes);
  }

  datum load_lane(request& asked, int lane, int bytes) {
    const lane_access now = locate(asked, lane, bytes);
    run_.work += 10;
    if (now.place.array < 0) {
      const bool is_comparable =
          !has_lane(asked.address.vague, lane) && space_of(asked.site) == state_space::global;
      return {hash_of(address_of(asked, lane)) * 0x10001, false, !is_comparable};
    }
    const simulated_array& array = arrays_[now.place.array];
    if (!array.is_private()) {
      datum loaded = array.space == state_space::shared ? load_shared(now) : load_global(now);
      if (run_.follows_loads && array.is_written) loaded.origin = undefined.add_if_racing(now, now.site);
      return loaded;
    }
    return asked.is_per_thread ? asked.own.local.load(lane, address_of(asked, lane), bytes)
                               : argument_at(now.place, bytes);
  }

  // Only the bytes that the symbolic execution has read are in the key of the cache.
  datum argument_at(const location& place, int bytes) {
    const argument_read read{run_.code.variables[place.array].argument, static_cast<int>(place.offset),
                             bytes};
    const argument_view& given = run_.launch.arguments[read.argument];
    if (place.offset + bytes > given.bytes) return {};
    const std::uint64_t word = given.word_at(read.offset, bytes);
    run_.work += 2 * static_cast<long long>(run_.symbolic.reads.size());
    if (!is_among(read, run_.launch.unknown_values)) {
      if (is_among(read, run_.symbolic.reads)) return {word, true, false};
      const bool is_count = given.kind != argument_kind::pointer && given.kind != argument_kind::real &&
                            !likely_addresses.has(word);
      if (is_count && unread_counts.size() < 64 && !is_among(read, unread_counts))
        unread_counts.push_back(read);
    }
    return {hash_of(std::uint64_t{data_at(place.array, place.offset)} + 1), false, false};
  }

  // The symbolic execution has said how each array is written, unless it missed this site.
  void write_lane(warp& own, const lane_access& now, const datum& stored) {
    const simulated_array& array = arrays_[now.place.array];
    now.bytes < array.cell_bytes || !array.is_written ? access_anywhere(own, lane_bit(now.lane), now.site)
                                                      : write(now, stored);
  }

  void forget_local(warp& own, lane_mask lanes, int array, bool keeps_comparable) {
    const simulated_array& variable = arrays_[array];
    run_.work += 40 * own.local.forget(lanes, variable.base,
                                       variable.base + static_cast<std::uint64_t>(variable.offsets.high),
                                       keeps_comparable);
  }
  void forget_all_local(warp& own, lane_mask lanes) {
    run_.work += 40 * own.local.forget(lanes, 0, ~std::uint64_t{0}, false);
  }

  sample& run_;
  const std::vector<simulated_array>& arrays_;
  datum copied_[warp_size];  // by the cp.async whose source has just been read
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
