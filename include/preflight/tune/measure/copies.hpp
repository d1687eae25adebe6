// The copies of the user's buffers that measured calls work on. Each call of a batch uses one slot of them.
#pragma once

#include <preflight/tune/measure/layout.hpp>
#include <preflight/tune/measure/saved_memory.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

[[noreturn]] inline void fail_for_memory(std::size_t needed, std::size_t free) {
  fail(errc::cuda,
       joined("out of memory: copies of the buffers that may be written need ", mebibytes(needed), ", and ",
              mebibytes(free),
              " are free. Free some, use less data, or make the buffers that are only read const."),
       cudaErrorMemoryAllocation);
}

class PREFLIGHT_LOCAL buffer_copies {
 public:
  // A copy keeps its original's alignment up to this, which is more than cudaMalloc promises.
  static constexpr std::size_t alignment = 512;

  static std::size_t padded_bytes(const region& original) {
    return round_up<std::size_t>(original.start % alignment + original.bytes, alignment);
  }

  buffer_copies(const gpu_session& gpu, const erased_arguments& arguments)
      : user(find_user_memory(arguments)),
        saved(gpu),
        gpu_(gpu),
        placements_(user.regions.size()),
        relocated_(arguments.size()) {
    for (const address_range& each : user.sparse_parts)
      saved.add(each, "memory behind a pointer into a reserved range");
    for (const erased_argument& given : arguments) values_.push_back(const_cast<void*>(given.value));
    for (const argument_pointer& each : user.pointers) {
      const erased_argument& given = arguments[each.argument];
      relocated_[each.argument].resize(given.value_bytes / sizeof(value_part) + 1);
      values_[each.argument] = std::memcpy(relocated_[each.argument].data(), given.value, given.value_bytes);
    }
  }

  const user_memory user;
  saved_memory saved;

  const copy_layout& current_layout() const { return layout_; }
  CUdeviceptr first_copy() const { return pool_.start(); }

  // Frees the current copies, and allocates and fills new ones.
  void allocate(bool wants_cold, int wanted_slots) {
    saved.restore_all();
    pool_ = {};
    const copy_sizes sizes = sizes_of_one();
    const std::size_t free = gpu_.free_bytes();
    // cuMemAlloc may fail for less than cuMemGetInfo reports as free, so this retries with half.
    for (std::size_t assumed = free; pool_.start() == 0; assumed /= 2) {
      layout_ = lay_out(sizes, wants_cold, wanted_slots, gpu_.cache_bytes, assumed);
      pool_ = device_memory(layout_.bytes(sizes));
      if (pool_.start() == 0 && layout_.bytes(sizes) == sizes.writable())
        fail_for_memory(sizes.writable(), free);
    }
    CUdeviceptr next = pool_.start();
    for (std::size_t r = 0; r < placements_.size(); ++r) {
      const region& original = user.regions[r];
      placement& placed = placements_[r];
      const bool is_copied = original.is_writable || layout_.copies_read_only;
      placed.first = is_copied ? next + original.start % alignment : original.start;
      placed.step = is_copied && (layout_.rotates_all || placed.is_changed) ? padded_bytes(original) : 0;
      if (is_copied) next += padded_bytes(original) + (layout_.slots - 1) * placed.step;
      fill(r, layout_.slots);
    }
    flush_buffer_ = next;
  }

  CUdeviceptr start_of(std::size_t region, int slot = 0) const {
    return placements_[region].first + slot * placements_[region].step;
  }

  // The arguments, with their pointers moved into a slot. They are valid until the next call of this.
  void* const* arguments_in(int slot) {
    for (const argument_pointer& each : user.pointers) {
      const CUdeviceptr relocated =
          start_of(each.region, slot) + (each.address - user.regions[each.region].start);
      std::memcpy(static_cast<char*>(values_[each.argument]) + each.byte, &relocated, sizeof(relocated));
    }
    return values_.data();
  }

  // Restores all of slot 0, for a call whose writes are not yet known.
  void restore_first_slot() {
    saved.restore_all();
    for (std::size_t r = 0; r < placements_.size(); ++r) fill(r, 1);
  }

  // Finds what a call on slot 0 changed, so that only that is restored before each batch.
  void note_changes() {
    saved.note_changes();
    for (std::size_t r = 0; r < placements_.size(); ++r) {
      const region& original = user.regions[r];
      if (!original.is_writable || placements_[r].is_changed) continue;
      placements_[r].is_changed =
          first_different_byte(gpu_, original.start, start_of(r), original.bytes).has_value();
    }
  }

  void restore_changed(int slots) {
    saved.restore_changed();
    for (std::size_t r = 0; r < placements_.size(); ++r) {
      if (placements_[r].is_changed) fill(r, slots);
    }
  }

  // An ordinary read evicts the copies from L2. Streaming reads (one was not enough) then leave L2 free.
  // Without them, a timed kernel with streaming loads was seen never to write its output back to memory.
  void flush_cache() const {
    constexpr int reads = 5;
    for (int i = 0; i < reads && layout_.flush_bytes != 0; ++i)
      gpu_.read(flush_buffer_, layout_.flush_bytes, i > 0);
  }

  // The bandwidth baseline: reads as many bytes as a call on this slot is given.
  void read_baseline(int slot) const {
    if (layout_.copies_read_only) {
      const std::size_t step = layout_.rotates_all ? sizes_of_one().all() : 0;
      return gpu_.read(pool_.start() + slot * step, user.bytes());
    }
    for (std::size_t r = 0; r < placements_.size(); ++r) gpu_.read(start_of(r), user.regions[r].bytes);
  }

 private:
  struct placement {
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
    for (std::size_t r = 0; r < placements_.size(); ++r) {
      const region& original = user.regions[r];
      (placements_[r].is_changed ? sizes.changed
       : original.is_writable    ? sizes.unchanged
                                 : sizes.read_only) += padded_bytes(original);
    }
    return sizes;
  }

  // Each memcpy doubles the filled slots, so that many small slots take few driver calls.
  void fill(std::size_t r, int slots) {
    const region& original = user.regions[r];
    const placement& placed = placements_[r];
    if (placed.first == original.start) return;
    gpu_.copy(placed.first, original.start, original.bytes);
    for (int filled = 1; placed.step != 0 && filled < slots; filled *= 2)
      gpu_.copy(start_of(r, filled), placed.first,
                (std::min(filled, slots - filled) - 1) * placed.step + original.bytes);
  }

  const gpu_session& gpu_;
  std::vector<placement> placements_;
  std::vector<std::vector<value_part>> relocated_;
  std::vector<void*> values_;
  copy_layout layout_;
  device_memory pool_;
  CUdeviceptr flush_buffer_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
