// The copies of the user's memory that calls work on, and the arguments that point into them.
#pragma once

#include <preflight/tune/measure/layout.hpp>
#include <preflight/tune/measure/outside_memory.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

[[noreturn]] inline void fail_for_memory(std::size_t needed, std::size_t free) {
  const std::string why = joined("out of memory: copies of the buffers that may be written need ",
                                 mebibytes(needed), ", and ", mebibytes(free),
                                 " are free. Free some, use less data, or make the "
                                 "buffers that are only read const.");
  throw error(status(errc::cuda, why.c_str(), cudaErrorMemoryAllocation));
}

class PREFLIGHT_LOCAL copies {
 public:
  // A copy has the alignment of its original up to this, which is more than cudaMalloc promises.
  static constexpr std::size_t alignment = 512;

  static std::size_t room_for(const region& original) {
    return round_up<std::size_t>(original.start % alignment + original.bytes, alignment);
  }

  copies(const gpu& on, const given_arguments& arguments)
      : user(find_user_memory(arguments)),
        outside(on),
        on_(on),
        places_(user.regions.size()),
        moved_(arguments.size()) {
    for (const address_range& each : user.between_holes)
      outside.add(each, "memory behind a pointer into a reserved range");
    for (const given_argument& given : arguments) values_.push_back(const_cast<void*>(given.value));
    for (const held_pointer& each : user.pointers) {
      const given_argument& given = arguments[each.argument];
      moved_[each.argument].resize(given.value_bytes / sizeof(value_part) + 1);
      values_[each.argument] = std::memcpy(moved_[each.argument].data(), given.value, given.value_bytes);
    }
  }

  const user_memory user;
  outside_memory outside;

  const layout& laid_out() const { return layout_; }
  CUdeviceptr first_copy() const { return pool_.start(); }

  // Drops the copies that there are, and makes new ones.
  void arrange(bool wants_cold, int wanted_slots) {
    outside.restore_all();
    pool_ = {};
    const copy_sizes sizes = sizes_of_one();
    const std::size_t free = on_.free_bytes();
    // cuMemAlloc may refuse less than cuMemGetInfo calls free.
    for (std::size_t assumed = free; pool_.start() == 0; assumed /= 2) {
      layout_ = lay_out(sizes, wants_cold, wanted_slots, on_.cache_bytes, assumed);
      pool_ = device_memory(layout_.bytes(sizes));
      if (pool_.start() == 0 && layout_.bytes(sizes) == sizes.writable())
        fail_for_memory(sizes.writable(), free);
    }
    CUdeviceptr next = pool_.start();
    for (std::size_t r = 0; r < places_.size(); ++r) {
      const region& original = user.regions[r];
      place& own = places_[r];
      const bool is_copied = original.is_writable || layout_.copies_read_only;
      own.first = is_copied ? next + original.start % alignment : original.start;
      own.step = is_copied && (layout_.rotates_all || own.is_changed) ? room_for(original) : 0;
      if (is_copied) next += room_for(original) + (layout_.slots - 1) * own.step;
      fill(r, layout_.slots);
    }
    evictor_ = next;
  }

  CUdeviceptr start_of(std::size_t region, int slot = 0) const {
    return places_[region].first + slot * places_[region].step;
  }

  // The arguments for a call on one slot. They hold until the next slot is asked for.
  void* const* arguments_in(int slot) {
    for (const held_pointer& each : user.pointers) {
      const CUdeviceptr moved =
          start_of(each.region, slot) + (each.address - user.regions[each.region].start);
      std::memcpy(static_cast<char*>(values_[each.argument]) + each.byte, &moved, sizeof(moved));
    }
    return values_.data();
  }

  // Undoes whatever a call that is not yet known did to the first slot.
  void restore_first() {
    outside.restore_all();
    for (std::size_t r = 0; r < places_.size(); ++r) fill(r, 1);
  }

  // After a call on the first slot. What no call has changed is not restored for each batch.
  void note_changes() {
    outside.note_changes();
    for (std::size_t r = 0; r < places_.size(); ++r) {
      const region& original = user.regions[r];
      if (!original.is_writable || places_[r].is_changed) continue;
      places_[r].is_changed =
          first_different_byte(on_, original.start, start_of(r), original.bytes).has_value();
    }
  }

  void restore_changed(int slots) {
    outside.restore_changed();
    for (std::size_t r = 0; r < places_.size(); ++r) {
      if (places_[r].is_changed) fill(r, slots);
    }
  }

  // A plain read pushes the copies out of the cache. Streaming reads, of which one was too few, then free the
  // cache: else a timed kernel with streaming loads was seen never to write its output back to memory.
  void evict() const {
    constexpr int reads = 5;
    for (int i = 0; i < reads && layout_.evictor != 0; ++i) on_.read(evictor_, layout_.evictor, i > 0);
  }

  // Reads as many bytes as a call on this slot is given.
  void read_as_much(int slot) const {
    if (layout_.copies_read_only) {
      const std::size_t step = layout_.rotates_all ? sizes_of_one().all() : 0;
      return on_.read(pool_.start() + slot * step, user.bytes());
    }
    for (std::size_t r = 0; r < places_.size(); ++r) on_.read(start_of(r), user.regions[r].bytes);
  }

 private:
  struct place {
    CUdeviceptr first = 0;
    std::size_t step = 0;  // bytes from one slot's copy to the next; 0 if all slots share one
    bool is_changed = false;
  };

  // A CUtensorMap has the strictest alignment of CUDA's own types.
  struct alignas(128) value_part {
    char bytes[128];
  };

  copy_sizes sizes_of_one() const {
    copy_sizes sizes;
    for (std::size_t r = 0; r < places_.size(); ++r) {
      const region& original = user.regions[r];
      (places_[r].is_changed  ? sizes.changed
       : original.is_writable ? sizes.unchanged
                              : sizes.read_only) += room_for(original);
    }
    return sizes;
  }

  // Each copy doubles the slots that are filled, so that many small ones take few calls.
  void fill(std::size_t r, int slots) {
    const region& original = user.regions[r];
    const place& own = places_[r];
    if (own.first == original.start) return;
    on_.copy(own.first, original.start, original.bytes);
    for (int filled = 1; own.step != 0 && filled < slots; filled *= 2)
      on_.copy(start_of(r, filled), own.first,
               (std::min(filled, slots - filled) - 1) * own.step + original.bytes);
  }

  const gpu& on_;
  std::vector<place> places_;
  std::vector<std::vector<value_part>> moved_;
  std::vector<void*> values_;
  layout layout_;
  device_memory pool_;
  CUdeviceptr evictor_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
