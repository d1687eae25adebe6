// Simulates a warp's loads, stores, atomics and copies, and shows each to the checks.
#pragma once

#include <preflight/analysis/checks/undefined_values.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A byte of an argument that the first block touches. Another block that touches it is worth running.
struct probe {
  int array;
  std::int64_t offset;
  bool is_write;
  bool is_atomic;
};

class memory_unit {
 public:
  race_detector races;
  undefined_values undefined;
  std::vector<probe> probes;  // the first and the last byte of each site
  std::vector<argument_read> unread_counts;  // integer arguments that it took as data

  explicit memory_unit(sample& run)
      : races(run), undefined(run), run_(run), arrays_(run.memory.arrays), probe_of_(run.code.sites.size()) {}

  void start_block() {
    shared_.clear();
    contents_.assign(run_.memory.shared_arrays.empty() ? 0 : run_.memory.shared_arrays.back() + 1, {});
  }
  long long pages_made() const { return shared_.pages_made + global_.pages_made; }

  void load(warp& own, const instruction& how, lane_mask lanes, lane_values& out) {
    const request asked = start(own, how.index, lanes, how.in[1], how.in[0]);
    const int bytes = how.bits / 8;
    out.set_uniform(0, {0, ~asked.lanes, 0});
    if (asked.lanes == 0) return;
    // The lanes of a broadcast read the same, and two of them are enough to race.
    const bool is_broadcast = asked.address.is_uniform() && asked.known == asked.lanes && !is_local(asked) &&
                              !(is_shared(asked) && asked.sure != asked.lanes);
    lane_mask left = asked.lanes;
    out.is_uniform = false;
    std::fill(out.bits + first_lane(lanes), out.bits + last_lane(lanes) + 1, 0);
    for (int done = 0; left != 0 && !(is_broadcast && done >= 2 && out.undefined == 0); left &= left - 1, ++done) {
      const int lane = first_lane(left);
      out.set(lane, load_lane(asked, lane, bytes));
      out.bits[lane] = reduced(out.bits[lane], how.bits, how.is_signed);
    }
    const int first = first_lane(asked.lanes);
    if (is_broadcast && out.undefined == 0)
      out.set_uniform(out.bits[first], {has_lane(out.known, first) ? all_lanes : 0, has_lane(out.vague, first) ? all_lanes : 0, 0});
    out.known &= asked.surely_guarded;
    run_.work += 8 * __builtin_popcount(asked.lanes & ~left);
  }

  void store(warp& own, const instruction& how, lane_mask lanes) {
    const request asked = start(own, how.index, lanes, how.in[2], how.in[0]);
    const lane_operand value = own.operand(how.in[1]);
    const int bytes = how.bits / 8;
    for_each_lane(asked.lanes, [&](int lane) {
      const location place = locate(asked, lane, bytes);
      use_if_global(asked, lane, place, value);
      if (place.array < 0) return;
      datum stored = value.at(lane);
      const bool is_weak = has_lane(own.forked | ~asked.surely_guarded, lane);
      if (is_weak || (arrays_[place.array].space == state_space::shared && !has_lane(asked.sure, lane))) stored = {stored.bits};
      if (arrays_[place.array].is_private()) return own.local.store(lane, address_of(asked, lane), bytes, stored);
      write(asked, lane, place, bytes, stored);
    });
    run_.work += 10 * __builtin_popcount(asked.lanes);
  }

  // An access whose values are not modelled: an atomic, a copy, a matrix or an mbarrier. Returns its time.
  logical_time access(warp& own, const instruction& how, lane_mask lanes) {
    const site& place = run_.code.sites[how.index];
    const site_modifiers& modifiers = run_.steps.modifiers[how.index];
    if (modifiers.is_collective) run_.order.warp_barrier(own.index);
    const lane_operand length = own.operand(how.in[2]);
    const bool is_one_address = modifiers.is_collective && own.operand(how.in[1]).is_uniform();
    const request asked = start(own, how.index, is_one_address ? lanes & -lanes : lanes, how.in[0], how.in[1], length.known);
    const bool is_copy = modifiers.is_async_copy && !modifiers.is_bulk;
    const lane_operand added = own.operand(how.in[3]);
    if (is_copy && place.kind == site_kind::read) std::fill_n(copied_, warp_size, datum{});
    for_each_lane(asked.lanes, [&](int lane) {
      const auto bytes = static_cast<int>(std::clamp<wide>(length[lane], 0, 1 << 20));
      if (is_copy && place.kind == site_kind::read && has_lane(length.known, lane)) copied_[lane] = {0, false, bytes != 0};
      const location at = bytes > 0 && run_.work < sample::max_work ? locate(asked, lane, bytes) : location{};
      use_if_global(asked, lane, at, added);
      if (at.array < 0) return;
      run_.work += 6 + bytes * 2;
      if (arrays_[at.array].is_private()) {
        if (place.kind != site_kind::read) forget_local(own, lane_bit(lane), at.array, false);
      } else if (place.kind != site_kind::read) {
        write_bytes(asked, lane, at, bytes, is_copy ? copied_[lane] : datum{0, false, true, has_lane(asked.sure, lane) ? added.origin_at(lane) : origin_id{0}});
      } else {
        if (is_copy) copied_[lane] = {data_at(at.array, at.offset) + bytes, false, false};
        if (arrays_[at.array].is_written) for_each_cell(asked, lane, at, bytes, [&](shadow_cell& cell, const cell_access& now) { races.read(cell, now); });
      }
    });
    // Only the first and the last row of a wmma store are seen.
    if (is_one_address && place.kind != site_kind::read) forget_writes(own, lanes, how.index, false);
    if (modifiers.is_collective) run_.order.warp_barrier(own.index);
    return asked.time;
  }

  // The site may have written anything that it can reach. If only because trips were skipped, equal values stay so.
  void forget_writes(warp& own, lane_mask lanes, std::uint32_t site, bool is_by_data) {
    const site_modifiers& modifiers = run_.steps.modifiers[site];
    if (!run_.code.sites[site].is_modelled) return forget_all(own, lanes, site);
    for (const site_target& each : run_.memory.targets_of(site)) {
      const bool initialises = !modifiers.is_atomic || modifiers.is_exchange;
      if (arrays_[each.array].space == state_space::shared) forget_shared(each.array, each.bytes, initialises, is_by_data ? site : no_site);
      if (arrays_[each.array].is_private()) forget_local(own, lanes, each.array, !is_by_data);
      if (each.array == run_.memory.elsewhere() && run_.code.sites[site].space != state_space::global)
        run_.work += 40 * own.local.forget(lanes, 0, ~std::uint64_t{0}, false);
    }
  }

  void forget_all(warp& own, lane_mask lanes, std::uint32_t site) {
    for (const int each : run_.memory.shared_arrays) forget_shared(each, arrays_[each].offsets, true, no_site);
    if (run_.code.sites[site].kind == site_kind::call) run_.work += 40 * own.local.forget(lanes, 0, ~std::uint64_t{0}, false);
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
    mutable int last_array;
  };

  // What may have been written in a shared array, at places that are not known.
  struct shared_contents {
    interval changed{unbounded, -unbounded};
    interval initialised = changed;
    logical_time changed_at = 0;
    std::uint32_t data_site = no_site;
    long long written_bytes = 0;
  };

  state_space space_of(std::uint32_t site) const { return site != no_site ? run_.code.sites[site].space : state_space::local; }

  request start(warp& own, std::uint32_t site, lane_mask lanes, slot guard_slot, slot address_slot, lane_mask has_length = all_lanes) {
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
    run_.work += 20;
    return {own, site, address, space_of(site) == state_space::shared ? address_space::shared_window : 0, may_hold, holds, sure, known,
            site != no_site && known != 0 ? run_.order.add_access(site, own.index, sure) : 0, -1};
  }

  void access_anywhere(warp& own, lane_mask lanes, std::uint32_t site) {
    const bool is_read = run_.code.sites[site].kind == site_kind::read;
    for (const site_target& each : run_.memory.targets_of(site)) {
      const simulated_array& array = arrays_[each.array];
      run_.work += 10;
      if (array.is_private()) continue;
      races.touch_array(each.array, site, false);
      if (is_read && array.space == state_space::shared && contents_[each.array].written_bytes < array.offsets.high)
        run_.add_data_dependence(run_.verdicts.uninitialised, site, array.id);
    }
    if (!is_read) forget_writes(own, lanes, site, run_.depends_on_data(site));
  }

  // An undefined value may pass through local and shared memory, and still be dropped.
  void use_if_global(const request& asked, int lane, const location& place, const lane_operand& value) {
    if (!has_lane(value.undefined, lane)) return;
    const state_space space = place.array >= 0 ? arrays_[place.array].space : space_of(asked.site);
    if (space == state_space::global || place.array < 0)
      undefined.use(value, lane_bit(lane), space == state_space::global ? asked.sure : 0, asked.own.index, value_use::store, asked.site);
  }

  static std::uint64_t address_of(const request& asked, int lane) {
    const auto address = static_cast<std::uint64_t>(asked.address[lane]);
    return asked.window != 0 ? asked.window + static_cast<std::uint32_t>(address) : address;
  }
  bool is_local(const request& asked) const {
    const location place = run_.memory.locate(no_site, address_of(asked, first_lane(asked.lanes)), 1);
    return place.array >= 0 && arrays_[place.array].is_private() && run_.code.variables[place.array].argument < 0;
  }
  bool is_shared(const request& asked) const {
    return run_.memory.space_of(address_of(asked, first_lane(asked.lanes))) == state_space::shared;
  }

  location locate(const request& asked, int lane, int bytes) {
    if (!has_lane(asked.known, lane)) return {};
    const std::uint64_t address = address_of(asked, lane);
    const location place = run_.memory.locate(asked.site, address, bytes);
    if (place.array == asked.last_array && place.array >= 0) return place;
    if (asked.site == no_site) return place;
    asked.last_array = place.array;
    if (place.array >= 0) {
      if (arrays_[place.array].is_written && !arrays_[place.array].is_private()) races.touch_array(place.array, asked.site, true);
      if (run_.blocks.size() == 1 && arrays_[place.array].is_written && arrays_[place.array].space == state_space::global)
        add_probe(asked, place, bytes);
    } else if (run_.memory.space_of(address) == state_space::generic) {
      access_anywhere(asked.own, lane_bit(lane), asked.site);
    }
    return place;
  }

  void add_probe(const request& asked, const location& first, int bytes) {
    const bool is_write = run_.code.sites[asked.site].kind != site_kind::read;
    const bool is_atomic = run_.steps.modifiers[asked.site].is_atomic;
    std::size_t& number = probe_of_[asked.site];
    if (number == 0) {
      probes.insert(probes.end(), 2, {first.array, first.offset, is_write, is_atomic});
      number = probes.size();
    }
    const location last = run_.memory.locate(asked.site, address_of(asked, last_lane(asked.known)), bytes);
    if (last.array == first.array) probes[number - 1] = {last.array, last.offset, is_write, is_atomic};
  }

  // The simulated contents of global memory, from this byte to the end of its word.
  static std::uint32_t data_at(int array, std::int64_t offset) {
    return static_cast<std::uint32_t>(hash_of(static_cast<std::uint64_t>(offset >> 2) * 1021 + array)) >> (offset & 3) * 8;
  }

  template <class Visit>
  void for_each_cell(const request& asked, int lane, const location& place, int bytes, const Visit& visit) {
    const simulated_array& array = arrays_[place.array];
    const int shift = array.cell_bytes / 2;
    const std::uint64_t address = array.base + place.offset;
    const bool is_own_shared = array.space == state_space::shared && !run_.shares_memory_in_cluster();
    const std::uint64_t block = array.space == state_space::shared && !is_own_shared ? owner_of(place) : 0;
    shadow_memory& cells = is_own_shared ? shared_ : global_;
    cell_access now{stamp_of(asked.time, lane), asked.own.index, lane, place, bytes <= 8 ? bytes : array.cell_bytes};
    for (std::uint64_t index = address >> shift; index <= (address + bytes - 1) >> shift; ++index) {
      visit(cells.at(array.group, index + (block << address_space::rank_shift)), now);
      if (bytes > 8) now.place.offset += array.cell_bytes;
    }
  }

  // A number for the block whose shared memory it is.
  std::uint64_t owner_of(const location& place) const {
    std::uint64_t number = 0;
    unsigned rank = place.rank;
    for (int axis = 0; axis < 3; ++axis) {
      const unsigned own = run_.blocks.back()[axis];
      const unsigned length = run_.launch.cluster[axis];
      number = number * 1021 + (place.rank < 0 ? own : own - own % length + rank % length);
      rank /= length;
    }
    return number;
  }

  datum load_lane(const request& asked, int lane, int bytes) {
    const location place = locate(asked, lane, bytes);
    if (place.array < 0) {
      const bool is_comparable = !has_lane(asked.address.vague, lane) && space_of(asked.site) == state_space::global;
      return {hash_of(address_of(asked, lane)) * 0x10001, false, !is_comparable};
    }
    const simulated_array& array = arrays_[place.array];
    if (array.is_private()) {
      const int argument = run_.code.variables[place.array].argument;
      return argument < 0 ? asked.own.local.load(lane, address_of(asked, lane), bytes) : argument_at(argument, place, bytes);
    }
    if (array.space == state_space::shared) return load_shared(asked, lane, place, bytes);
    datum loaded{data_at(place.array, place.offset), false, false};
    if (bytes == 8) loaded.bits |= std::uint64_t{data_at(place.array, place.offset + 4)} << 32;
    if (!array.is_written) return loaded;
    int position = -8 * static_cast<int>((array.base + place.offset) % array.cell_bytes);
    for_each_cell(asked, lane, place, bytes, [&](shadow_cell& cell, const cell_access& now) {
      races.read(cell, now);
      if (cell.has_value) insert(loaded, cell, position, array.cell_bytes);
      position += 8 * array.cell_bytes;
    });
    return loaded;
  }

  // Puts a cell's value at a position in bits, which is negative for a load that starts inside the cell.
  static void insert(datum& into, const shadow_cell& cell, int position, int cell_bytes) {
    const std::uint64_t field = (std::uint64_t{1} << 8 * cell_bytes) - 1;
    if (position >= 64) return;
    into.bits = position <= 0 ? (into.bits & ~field) | cell.value >> -position
                              : (into.bits & ~(field << position)) | std::uint64_t{cell.value} << position;
    into.is_vague |= cell.is_vague;
  }

  // Only the bytes that the symbolic execution has read are in the key of the cache.
  datum argument_at(int argument, const location& place, int bytes) {
    const argument_read read{argument, static_cast<int>(place.offset), bytes};
    const argument_view& given = run_.launch.arguments[argument];
    const std::uint64_t word = given.word_at(read.offset, bytes);
    if (!is_among(read, run_.launch.unknown_values)) {
      if (is_among(read, run_.symbolic.reads)) return {word, true, false};
      const bool is_count = given.kind != argument_kind::pointer && given.kind != argument_kind::real && !likely_addresses.has(word);
      if (is_count && !is_among(read, unread_counts)) unread_counts.push_back(read);
    }
    return {hash_of(std::uint64_t{data_at(place.array, place.offset)} + 1), false, false};
  }

  datum load_shared(const request& asked, int lane, const location& place, int bytes) {
    const simulated_array& array = arrays_[place.array];
    const shared_contents& contents = contents_[place.array];
    const site_modifiers& modifiers = run_.steps.modifiers[asked.site];
    // After a poll, a thread that the simulation has not run yet may have written it.
    const bool is_current = !run_.order.has_polled(asked.own.index) && !run_.shares_memory_in_cluster();
    const bool may_have_changed = contents.changed_at != 0 && place.offset < contents.changed.high && place.offset + bytes > contents.changed.low;
    datum loaded{0, is_current && !modifiers.is_volatile && !modifiers.is_atomic, !is_current};
    bool is_unwritten = true;
    bool may_be_unwritten = false;
    bool is_undefined = true;
    int position = -8 * static_cast<int>(place.offset & (array.cell_bytes - 1));
    for_each_cell(asked, lane, place, bytes, [&](shadow_cell& cell, const cell_access& now) {
      races.read(cell, now);
      insert(loaded, cell, position, array.cell_bytes);
      position += 8 * array.cell_bytes;
      const bool is_stale = may_have_changed && cell.write / warp_size <= contents.changed_at;
      loaded.is_known &= cell.is_known && !is_stale;
      loaded.is_vague |= !cell.has_value || (is_stale && contents.data_site != no_site);
      is_unwritten &= !cell.has_value;
      may_be_unwritten |= cell.may_be_unwritten;
      is_undefined &= cell.origin != 0 && !is_stale;
      loaded.origin = cell.origin;
    });
    if (!is_undefined || !is_current) loaded.origin = 0;
    if (may_be_unwritten) run_.add_data_dependence(run_.verdicts.uninitialised, asked.site, array.id);
    if (is_unwritten) loaded.origin = read_unwritten(asked, lane, place, bytes, is_current);
    return loaded;
  }

  origin_id read_unwritten(const request& asked, int lane, const location& place, int bytes, bool is_current) {
    const shared_contents& contents = contents_[place.array];
    const array_id& id = arrays_[place.array].id;
    thread_verdict& verdict = run_.verdicts.uninitialised;
    if (place.offset < contents.initialised.high && place.offset + bytes > contents.initialised.low) {
      if (contents.data_site != no_site) verdict.add_unknown(unknown_reason::data, contents.data_site, id);
    } else if (!is_current) {
      verdict.add_unknown(unknown_reason::ordering, asked.site, id);
    } else if (!has_lane(asked.sure, lane)) {
      run_.add_data_dependence(verdict, asked.site, id);
    } else {
      return undefined.add_unwritten_read(asked.site, asked.own.index, lane, place, bytes);
    }
    return 0;
  }

  // A store of up to 8 bytes.
  void write(const request& asked, int lane, const location& place, int bytes, datum stored) {
    const simulated_array& array = arrays_[place.array];
    if (bytes < array.cell_bytes || !array.is_written) return access_anywhere(asked.own, lane_bit(lane), asked.site);
    if (run_.order.has_polled(asked.own.index)) stored.is_known = false;
    std::int64_t offset = place.offset;
    for_each_cell(asked, lane, place, bytes, [&](shadow_cell& cell, const cell_access& now) {
      write_cell(asked, cell, now, offset, stored);
      stored.bits >>= 8 * array.cell_bytes;
      offset += array.cell_bytes;
    });
  }

  // `source` stands for all that is copied.
  void write_bytes(const request& asked, int lane, const location& place, int bytes, datum source) {
    const simulated_array& array = arrays_[place.array];
    if (bytes < array.cell_bytes || !array.is_written) return access_anywhere(asked.own, lane_bit(lane), asked.site);
    const bool is_copy = run_.steps.modifiers[asked.site].is_async_copy && array.space == state_space::shared;
    for_each_cell(asked, lane, place, bytes, [&](shadow_cell& cell, const cell_access& now) {
      write_cell(asked, cell, now, now.place.offset, source);
      cell.is_copied |= is_copy && cell.write == now.stamp;
      source.bits = source.bits != 0 ? hash_of(source.bits) : 0;
    });
  }

  void write_cell(const request& asked, shadow_cell& cell, const cell_access& now, std::int64_t offset, const datum& stored) {
    const simulated_array& array = arrays_[now.place.array];
    const site_modifiers& modifiers = run_.steps.modifiers[asked.site];
    const std::uint32_t field = ~std::uint32_t{0} >> (32 - 8 * array.cell_bytes);
    const std::uint32_t value = static_cast<std::uint32_t>(stored.bits) & field;
    const bool is_shared = array.space == state_space::shared;
    const bool is_sure = has_lane(asked.sure, now.lane);
    if (modifiers.is_atomic) {
      races.update(cell, now);
      cell.is_known = false;
      cell.is_vague = true;
      // Adding to what was never written gives it no value.
      if (is_shared && !modifiers.is_exchange) {
        if (cell.origin == 0) cell.origin = stored.origin;
        return;
      }
    } else {
      const bool is_vague = stored.is_vague || cell.is_vague;
      const bool is_same = !is_vague && (cell.has_value ? cell.value == value
                                                        : !is_shared && cell.reads[0] != 0 && (data_at(now.place.array, offset) & field) == value);
      const bool changes = races.write(cell, now, is_same, is_vague);
      cell.is_known = stored.is_known && (changes || cell.is_known);
      cell.is_vague = changes ? stored.is_vague : is_vague;
    }
    if (is_shared && !cell.has_value) contents_[now.place.array].written_bytes += array.cell_bytes;
    cell.may_be_unwritten = !is_sure && (!cell.has_value || cell.may_be_unwritten) && run_.depends_on_data(asked.site);
    cell.has_value = true;
    cell.value = value;
    cell.origin = is_shared ? stored.origin : 0;
  }

  void forget_shared(int array, const interval& bytes, bool initialises, std::uint32_t data_site) {
    shared_contents& contents = contents_[array];
    contents.changed = hull(contents.changed, bytes);
    if (initialises) contents.initialised = hull(contents.initialised, bytes);
    contents.changed_at = run_.order.now();
    if (data_site != no_site) contents.data_site = data_site;
  }

  void forget_local(warp& own, lane_mask lanes, int array, bool keeps_comparable) {
    const simulated_array& variable = arrays_[array];
    run_.work += 40 * own.local.forget(lanes, variable.base, variable.base + static_cast<std::uint64_t>(variable.offsets.high), keeps_comparable);
  }

  sample& run_;
  const std::vector<simulated_array>& arrays_;
  shadow_memory shared_;
  shadow_memory global_;  // and the shared memory of a cluster whose blocks use each other's
  std::vector<shared_contents> contents_;  // by array
  std::vector<std::size_t> probe_of_;      // by site: how many probes there are up to its own
  datum copied_[warp_size];                // by the cp.async whose source has just been read
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
