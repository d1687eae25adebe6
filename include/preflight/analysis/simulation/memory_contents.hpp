// The simulated contents of shared and global memory. Each access of a cell is shown to the checks.
#pragma once

#include <preflight/analysis/checks/undefined_values.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// One lane's access, whose address is known.
struct lane_access : cell_access {
  std::uint32_t site;
  bool follows_butterfly;  // of shuffles
};

class memory_contents {
 public:
  race_detector races;
  undefined_values undefined;

  explicit memory_contents(sample& run) : races(run), undefined(run), run_(run), arrays_(run.memory.arrays) {}

  void start_block() {
    shared_.clear();
    doubts_.assign(run_.memory.shared_arrays.empty() ? 0 : run_.memory.shared_arrays.back() + 1, {});
  }
  long long pages_made() const { return shared_.pages_made + global_.pages_made; }

  // What global memory starts with, from this byte to the end of its word.
  static std::uint32_t data_at(int array, std::int64_t offset) {
    return static_cast<std::uint32_t>(hash_of(static_cast<std::uint64_t>(offset >> 2) * 1021 + array)) >>
           (offset & 3) * 8;
  }

  datum load_global(const lane_access& now) {
    const simulated_array& array = arrays_[now.place.array];
    datum loaded{data_at(now.place.array, now.place.offset), false, false};
    if (now.bytes == 8) loaded.bits |= std::uint64_t{data_at(now.place.array, now.place.offset + 4)} << 32;
    if (!array.is_written) return loaded;
    for_each_cell(now, [&](shadow_cell& cell, const cell_access& part, int position) {
      races.read(cell, part);
      if (cell.has_value) insert(loaded, cell, position, array.cell_bytes);
    });
    return loaded;
  }

  datum load_shared(const lane_access& now) {
    const simulated_array& array = arrays_[now.place.array];
    const shared_doubts& doubts = doubts_[now.place.array];
    const site_modifiers& modifiers = run_.steps.modifiers[now.site];
    // After a poll, a thread that the simulation has not run yet may have written it.
    const bool is_current = !run_.order.has_polled(now.warp) && !run_.shares_memory_in_cluster();
    const bool may_have_changed = doubts.changed_at != 0 && meets(now, doubts.changed);
    datum loaded{0, is_current && !modifiers.is_volatile && !modifiers.is_atomic, !is_current};
    bool is_unwritten = true;
    bool may_be_unwritten = false;
    bool is_undefined = is_current;
    for_each_cell(now, [&](shadow_cell& cell, const cell_access& part, int position) {
      races.read(cell, part);
      insert(loaded, cell, position, array.cell_bytes);
      const bool is_stale = may_have_changed && cell.write / warp_size <= doubts.changed_at;
      loaded.is_known &= cell.is_known && !is_stale;
      loaded.is_vague |= !cell.has_value || (is_stale && doubts.data_site != no_site);
      is_unwritten &= !cell.has_value;
      may_be_unwritten |= cell.may_be_unwritten;
      is_undefined &= cell.origin != 0 && !is_stale;
      loaded.origin = cell.origin;
    });
    if (!is_undefined) loaded.origin = 0;
    if (may_be_unwritten) run_.add_data_dependence(run_.verdicts.uninitialised, now.site, array.id);
    if (is_unwritten) loaded.origin = read_unwritten(now, is_current);
    return loaded;
  }

  // For a read whose value is not modelled.
  void read(const lane_access& now) {
    if (arrays_[now.place.array].is_written)
      for_each_cell(
          now, [&](shadow_cell& cell, const cell_access& part, int /*position*/) { races.read(cell, part); });
  }

  // The value of an asynchronous copy stands for all its bytes.
  void write(const lane_access& now, datum stored) {
    const simulated_array& array = arrays_[now.place.array];
    const bool is_copy = run_.steps.modifiers[now.site].is_async_copy;
    if (run_.order.has_polled(now.warp)) stored.is_known = false;
    for_each_cell(now, [&](shadow_cell& cell, const cell_access& part, int position) {
      write_cell(now, cell, part, now.place.offset + position / 8, stored);
      cell.is_copied |= is_copy && array.space == state_space::shared && cell.write == now.stamp;
      stored.bits = is_copy && stored.bits != 0 ? hash_of(stored.bits) : stored.bits >> 8 * array.cell_bytes;
    });
  }

  // These bytes of a shared array may have changed. `data_site` is no_site unless data is the cause.
  void forget(int array, const interval& bytes, bool initialises, std::uint32_t data_site) {
    shared_doubts& doubts = doubts_[array];
    doubts.changed = hull(doubts.changed, bytes);
    if (initialises) doubts.initialised = hull(doubts.initialised, bytes);
    doubts.changed_at = run_.order.now();
    if (data_site != no_site) doubts.data_site = data_site;
  }

  bool is_wholly_written(int shared_array) const {
    return doubts_[shared_array].written_bytes >= arrays_[shared_array].offsets.high;
  }

 private:
  // What may have been written in a shared array, at places that are not known.
  struct shared_doubts {
    interval changed{unbounded, -unbounded};
    interval initialised = changed;
    logical_time changed_at = 0;
    std::uint32_t data_site = no_site;
    long long written_bytes = 0;  // at places that are
  };

  static bool meets(const lane_access& now, const interval& bytes) {
    return now.place.offset < bytes.high && now.place.offset + now.bytes > bytes.low;
  }

  // Calls `visit(cell, part, position)`. The position is in bits, and negative if the access starts inside
  // the cell.
  template <class Visit>
  void for_each_cell(const lane_access& now, const Visit& visit) {
    const simulated_array& array = arrays_[now.place.array];
    const int shift = array.cell_bytes / 2;
    const std::uint64_t address = array.base + now.place.offset;
    const bool is_own_shared = array.space == state_space::shared && !run_.shares_memory_in_cluster();
    const std::uint64_t block =
        array.space == state_space::shared && !is_own_shared ? owner_of(now.place) : 0;
    shadow_memory& cells = is_own_shared ? shared_ : global_;
    cell_access part = now;
    if (now.bytes > 8) part.bytes = array.cell_bytes;  // so that a message names the bytes that matter
    int position = -8 * static_cast<int>(address & (array.cell_bytes - 1));
    for (std::uint64_t index = address >> shift; index <= (address + now.bytes - 1) >> shift; ++index) {
      visit(cells.at(array.group, index + (block << address_space::rank_shift)), part, position);
      position += 8 * array.cell_bytes;
      if (now.bytes > 8) part.place.offset += array.cell_bytes;
    }
  }

  // A number for the block whose shared memory it is.
  std::uint64_t owner_of(const location& place) const {
    std::uint64_t number = 0;
    unsigned rank = place.rank;
    for (int axis = 0; axis < 3; ++axis) {
      const unsigned own = run_.blocks.back()[axis];
      const unsigned length = run_.launch.cluster[axis];
      number = number * 0x9E3779B1 + (place.rank < 0 ? own : own - own % length + rank % length);
      rank /= length;
    }
    return number;
  }

  static void insert(datum& into, const shadow_cell& cell, int position, int cell_bytes) {
    const std::uint64_t field = (std::uint64_t{1} << 8 * cell_bytes) - 1;
    if (position >= 64) return;
    into.bits = position <= 0 ? (into.bits & ~field) | cell.value >> -position
                              : (into.bits & ~(field << position)) | std::uint64_t{cell.value} << position;
    into.is_vague |= cell.is_vague;
  }

  // Padding follows a member, within one unit of the array's alignment.
  bool may_be_padding(lane_access now) {
    const std::int64_t unit = std::min(run_.code.variables[now.place.array].alignment, 16LL);
    now.bytes = static_cast<int>(now.place.offset % unit);
    now.place.offset -= now.bytes;
    bool follows_member = false;
    if (now.bytes != 0)
      for_each_cell(now, [&](const shadow_cell& cell, const cell_access& /*part*/, int /*position*/) {
        follows_member |= cell.has_value;
      });
    return follows_member;
  }

  origin_id read_unwritten(const lane_access& now, bool is_current) {
    const shared_doubts& doubts = doubts_[now.place.array];
    const array_id& id = arrays_[now.place.array].id;
    thread_verdict& verdict = run_.verdicts.uninitialised;
    if (meets(now, doubts.initialised)) {
      if (doubts.data_site != no_site) verdict.add_unknown(unknown_reason::data, doubts.data_site, id);
    } else if (!is_current) {
      verdict.add_unknown(unknown_reason::ordering, now.site, id);
    } else if (!now.is_sure) {
      run_.add_data_dependence(verdict, now.site, id);
    } else {
      return undefined.add_unwritten_read(now.site, now.warp, now.lane, now.place, now.bytes,
                                          may_be_padding(now));
    }
    return 0;
  }

  void write_cell(const lane_access& now, shadow_cell& cell, const cell_access& part, std::int64_t offset,
                  datum stored) {
    const simulated_array& array = arrays_[now.place.array];
    const site_modifiers& modifiers = run_.steps.modifiers[now.site];
    const std::uint32_t field = ~std::uint32_t{0} >> (32 - 8 * array.cell_bytes);
    const std::uint32_t value = static_cast<std::uint32_t>(stored.bits) & field;
    const bool is_shared = array.space == state_space::shared;
    if (modifiers.is_atomic) {
      races.update(cell, part);
      cell.is_known = false;
      cell.is_vague |= stored.is_vague || !is_shared || modifiers.is_exchange;
      // Adding to what was never written gives it no value.
      if (is_shared && !modifiers.is_exchange) {
        cell.value = (cell.value + value) & field;
        if (cell.origin == 0) cell.origin = stored.origin;
        return;
      }
    } else {
      // After a butterfly, the lanes' copies of one result may differ in their rounding.
      stored.is_vague |=
          now.follows_butterfly && cell.write / warp_size == now.stamp / warp_size && cell.value != value;
      // A store and an asynchronous copy do not happen to write the same.
      const bool is_vague = (stored.is_vague || cell.is_vague) &&
                            (!cell.has_value || cell.is_copied == (modifiers.is_async_copy && is_shared));
      const bool holds_data = !cell.has_value && !is_shared && cell.reads[0] != 0;
      const bool is_same = !stored.is_vague && !cell.is_vague &&
                           (holds_data ? (data_at(now.place.array, offset) & field) == value
                                       : cell.has_value && cell.value == value);
      const bool changes = races.write(cell, part, is_same, is_vague);
      cell.is_known = stored.is_known && (changes || cell.is_known);
      cell.is_vague = changes ? stored.is_vague : is_vague;
    }
    if (is_shared && !cell.has_value) doubts_[now.place.array].written_bytes += array.cell_bytes;
    cell.may_be_unwritten =
        !now.is_sure && (!cell.has_value || cell.may_be_unwritten) && run_.depends_on_data(now.site);
    cell.has_value = true;
    cell.value = value;
    cell.origin = is_shared ? stored.origin : 0;
  }

  sample& run_;
  const std::vector<simulated_array>& arrays_;
  shadow_memory shared_;
  shadow_memory global_;               // and the shared memory of a cluster whose blocks use each other's
  std::vector<shared_doubts> doubts_;  // by array
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
