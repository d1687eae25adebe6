// Checks the accesses through one pointer against CUDA's allocations. A block of a framework's pool counts as
// one.
#pragma once

#include <preflight/dry_run/check/launch.hpp>
#include <preflight/watch/pointers.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Offsets count from the pointer.
class PREFLIGHT_LOCAL allocation_check {
 public:
  allocation_check(const launch_to_check& launch, cached_kernel& kernel, const launch_inputs& inputs,
                   std::uint64_t pointer)
      : launch_(*launch.on_gpu),
        framework_(launch.framework),
        seen_(launch.seen),
        kernel_(kernel),
        inputs_(inputs),
        pointer_(pointer) {
    if (const pooled_address own = in_pools(pointer); own.block.end != 0) own_pool_ = own.pool;
  }

  allocated_range around(wide offset) const {
    const address_range block = in_pools(address_of(offset)).block;
    if (block.end != 0 || is_in_own_pool(offset)) return {block, false};
    const allocated_range found = allocation_around(launch_.calls, address_of(offset));
    if (seen_) seen_->add(found);
    return found;
  }

  // Whether a result of `around` is a whole pool, which says nothing of the arrays inside.
  bool is_whole_pool(const allocated_range& range) const {
    const pooled_address found = in_pools(range.begin);
    return found.pool.end != 0 && found.block.end != range.end;
  }

  interval offsets_of(const address_range& range) const {
    return {wide{range.begin} - pointer_, wide{range.end} - pointer_};
  }

  // For an address that CUDA did not allocate: whether the GPU surely cannot reach it.
  bool is_invalid(wide offset) const {
    return is_in_own_pool(offset) ||
           unregistered_pointer_error(launch_, address_of(offset), pointee_kind::memory) != nullptr;
  }

  // A reserved range may be mapped only in part. Of `used`, what lies before its first hole is safe.
  array_bounds bounds_of(const allocated_range& home, const interval& used) const {
    constexpr wide granularity = 2 << 20;  // of cuMemMap
    constexpr wide longest_probed = wide{1} << 38;
    array_bounds found{offsets_of(home), offsets_of(home), true};
    if (!home.may_have_holes) return found;
    found.safe = intersection(found.safe, used);
    found.safe.high = std::min(found.safe.high, found.safe.low + longest_probed);
    for (wide at = found.safe.low; at < found.safe.high;
         at += granularity - floor_modulo(address_of(at), granularity)) {
      if (!is_mapped(home, at)) found.safe.high = at;
    }
    return found;
  }

  // Whether the pointer is that allocation's: it points into it, to its end or just before it, or else into
  // no other.
  bool may_belong_to(const allocated_range& home) const {
    return (pointer_ + allocation_alignment > home.begin && pointer_ <= home.end) || around(0).end == 0;
  }

  // The one allocation that has both accesses; empty if there is none.
  allocated_range holding(const witness& low, const witness& high) const {
    const allocated_range home = around(low.begin);
    return has(home, high) && is_mapped(home, low.begin) && is_mapped(home, high.end - 1) ? home
                                                                                          : allocated_range{};
  }

  // Whether the pointer may be that of an array whose indices start at 1, along any of its axes. An
  // allocation's own start is aligned, and such a bias is no longer than the array.
  bool is_just_before_allocation() const {
    constexpr wide longest_bias = 1 << 20;
    if (pointer_ % allocation_alignment == 0 || around(0).end != 0) return false;
    for (wide ahead = allocation_alignment; ahead <= longest_bias; ahead *= 2) {
      if (around(ahead).end != 0) return true;
    }
    return false;
  }

  // For the two ends of one site's accesses. A pointer may be biased, and an offset may lead to another
  // allocation, so the only violations are to touch none, or to run from one into the next. `fills_own` if
  // some site touches the last byte of the pointer's own allocation.
  std::optional<site_verdict> find_violation(const witness& low, const witness& high, bool fills_own) const {
    const allocated_range own = around(0);
    if (holding(low, high).end != 0) {
      const bool goes_on = fills_own && address_of(low.begin) == own.end && !strides_to(high, own);
      return goes_on ? std::optional(leaving(own, high)) : std::nullopt;
    }
    const allocated_range homes[] = {around(low.begin), around(high.begin)};
    const bool leaves_upward = has(own, low) || (!has(own, high) && homes[0].end != 0);
    // Accesses that start just before the pointer's own allocation are that one's, whichever they land in.
    const bool starts_before_own =
        low.begin < 0 && address_of(low.begin) < own.begin && address_of(high.end) > own.begin;
    const allocated_range& home = starts_before_own ? own : homes[leaves_upward ? 0 : 1];
    if (home.end != 0) {
      const witness& outer = starts_before_own                  ? low
                             : leaves_upward && has(home, low)  ? high
                             : leaves_upward || has(home, high) ? low
                                                                : high;
      if (has(home, outer)) return violation(check_kind::mapped, is_mapped(home, low.begin) ? high : low);
      if (strides_to(outer, home)) return {};
      return leaving(home, outer);
    }
    for (const witness* each : {&high, &low}) {
      if (is_invalid(each->begin))
        return own.end != 0 ? leaving(own, *each) : violation(check_kind::live_address, *each);
    }
    return {};
  }

 private:
  static site_verdict violation(check_kind check, const witness& by, const array_bounds& bounds = {}) {
    return {verdict::violated, check, unknown_reason::none, by, bounds};
  }

  site_verdict leaving(const allocated_range& home, const witness& by) const {
    return violation(check_kind::bounds, by, {offsets_of(home), offsets_of(home), true});
  }

  std::uint64_t address_of(wide offset) const { return pointer_ + static_cast<std::uint64_t>(offset); }

  pooled_address in_pools(std::uint64_t address) const {
    return framework_ ? framework_->find_in_pools(address) : pooled_address{};
  }

  bool is_in_own_pool(wide offset) const {
    return own_pool_.begin <= address_of(offset) && address_of(offset) < own_pool_.end;
  }

  bool has(const allocated_range& range, const witness& w) const {
    return range.begin <= address_of(w.begin) && address_of(w.begin) + (w.end - w.begin) <= range.end;
  }

  bool is_mapped(const allocated_range& range, wide offset) const {
    allocation found;
    return !range.may_have_holes || find_allocation(launch_, address_of(offset), found) != CUDA_SUCCESS ||
           found.type != 0;
  }

  // Whether `number` elements of some size are a stride that leads from `home` to where `outer` is.
  bool may_be_stride(wide number, const witness& outer, const allocated_range& home) const {
    for (const int element_bytes : {1, 2, 4, 8, 12, 16}) {
      const wide stride = magnitude(number) * element_bytes;
      if (stride < wide{home.end} - home.begin) continue;
      const wide landing = floor_divide(outer.begin, stride) * stride;
      // One element past an array whose length is the argument looks the same, if the next array is adjacent.
      const bool is_first_past_end = landing == outer.begin && address_of(landing) == home.end;
      if (landing != 0 && (landing < 0) == (number < 0) && !is_first_past_end &&
          address_of(landing) >= around(outer.begin).begin)
        return true;
    }
    return false;
  }

  // Whether an argument acts as a stride: with a stride of 0 the access moves, and with a count of 0 it does
  // not.
  bool moves_without(const argument_read& number, const witness& outer) const {
    std::vector<argument_view> arguments(inputs_.arguments,
                                         inputs_.arguments + launch_.described.parameter_count);
    argument_view& changed = arguments[number.argument];
    std::string bytes(static_cast<const char*>(changed.value), changed.bytes);
    changed.value = bytes.replace(number.offset, number.bytes, number.bytes, '\0').data();
    launch_inputs inputs = inputs_;
    inputs.arguments = arguments.data();
    const std::shared_ptr<const footprint> then =
        analysis_cache::instance().footprint_of(kernel_, inputs, grouping::by_site);
    return std::any_of(then->reaches.begin(), then->reaches.end(), [&](const reach& r) {
      const std::optional<witness>& same = outer.begin < 0 ? r.lowest : r.highest;
      return same && same->site == outer.site && same->begin != outer.begin;
    });
  }

  // Whether an argument is the stride from one allocation to another, as in a batch of separate arrays.
  bool strides_to(const witness& outer, const allocated_range& home) const {
    if (!has(around(outer.begin), outer)) return false;
    const std::vector<argument_read> reads = analysis_cache::instance().reads_of(kernel_);
    return std::any_of(reads.begin(), reads.end(), [&](const argument_read& read) {
      const argument_view& argument = inputs_.arguments[read.argument];
      const wide number = centred_modulo(argument.word_at(read.offset, read.bytes), pow2(8 * read.bytes));
      const bool is_number =
          argument.kind == argument_kind::integer || argument.kind == argument_kind::object;
      return is_number && may_be_stride(number, outer, home) && moves_without(read, outer);
    });
  }

  const watched_launch& launch_;
  const framework_facts* framework_;
  seen_allocations* seen_;
  cached_kernel& kernel_;
  const launch_inputs& inputs_;
  std::uint64_t pointer_;
  address_range own_pool_{};  // empty unless the pointer is in a known block
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
