// Tells guards which addresses are live. CUDA cannot list its allocations, so a guard that misses in the
// table asks, and the answer stays in the table for as long as it holds.
#pragma once

#include <preflight/guard/layout.hpp>
#include <preflight/watch/pointers.hpp>

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL inline bool is_mapped(std::uint64_t address) {
  unsigned type = 0;
  CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* value = &type;
  return the_driver().pointer_attributes(1, &name, &value, address) == CUDA_SUCCESS && type != 0;
}

// Of a reserved range it has the mapped part, from the address's own granule on.
PREFLIGHT_LOCAL inline live_range allocated_around(std::uint64_t address) {
  constexpr std::uint64_t granularity = 2 << 20;  // of cuMemMap
  const allocated_range whole = allocation_around(the_driver(), address);
  if (!whole.may_have_holes) return {whole.begin, whole.end};
  if (!is_mapped(address)) return {};
  live_range found{address / granularity * granularity, address / granularity * granularity + granularity};
  while (found.begin > whole.begin && is_mapped(found.begin - 1)) found.begin -= granularity;
  while (found.end < whole.end && is_mapped(found.end)) found.end += granularity;
  return {std::max<std::uint64_t>(found.begin, whole.begin), std::min<std::uint64_t>(found.end, whole.end)};
}

// Its caller serialises the calls.
class PREFLIGHT_LOCAL live_range_table {
 public:
  explicit live_range_table(host_state& shared) : shared_(shared) {}

  // It changes whenever a range is dropped, and is never 0. Any thread may ask.
  std::uint64_t generation() const { return drops_ % ((1 << (64 - address_bits)) - 1) + 1; }

  // `is_slack` if the address lies just past one of the asking launch's own allocations.
  live_range answer(std::uint64_t address, std::uint64_t ticket, bool is_slack, bool can_access_pageable) {
    live_range found = allocated_around(address);
    if (found.end == 0 && !is_slack) found = unlisted_around(address, can_access_pageable);
    if (found.end == 0) return found;
    add(found);
    questions_ = std::exchange(last_ticket_, ticket) == ticket ? questions_ + 1 : 1;
    add_neighbours(found);
    publish();
    return found;
  }

  // Dropping a range is always safe, as a guard then asks again.
  void drop_stale_ranges() {
    const std::size_t before = ends_.size();
    for (auto each = ends_.begin(); each != ends_.end();) {
      const live_range now = each->first == device_heap.begin ? device_heap : allocated_around(each->first);
      each = now.begin == each->first && now.end == each->second ? std::next(each) : ends_.erase(each);
    }
    if (ends_.size() == before) return;
    publish();
    ++drops_;
  }

  void clear() {
    ends_.clear();
    ++drops_;
  }

 private:
  static constexpr live_range device_heap{0x200000000, 0x300000000};  // as in may_be_device_heap

  // CUDA does not list the device's heap. It forgets stream-ordered memory when its free is enqueued, while
  // earlier launches may still use it. Both lie in ranges that the driver reserves at low addresses.
  static live_range unlisted_around(std::uint64_t address, bool can_access_pageable) {
    const bool is_low = address >= device_heap.begin && address < 1ULL << 44;
    address_range range{};
    const host_mapping mapping =
        is_low || can_access_pageable ? host_mapping_of(address, range) : host_mapping::none;
    if (mapping == host_mapping::unknown) return {address, ~std::uint64_t{0}};
    if (mapping == host_mapping::none || address >= range.end ||
        (mapping == host_mapping::readable ? !can_access_pageable : !is_low))
      return {};
    if (!is_low) return {range.begin, range.end};
    return address < device_heap.end
               ? device_heap
               : live_range{std::max<std::uint64_t>(range.begin, device_heap.end), range.end};
  }

  void add(const live_range& range) {
    if (ends_.size() == max_live_ranges) clear();
    auto first = ends_.lower_bound(range.begin);
    if (first != ends_.begin() && std::prev(first)->second > range.begin) --first;
    const auto last = ends_.lower_bound(range.end);
    if (first != last && (first->first != range.begin || first->second != range.end)) ++drops_;
    ends_.erase(first, last);
    ends_[range.begin] = range.end;
  }

  // A launch that keeps asking walks many small allocations, and each answer then covers twice as many.
  void add_neighbours(const live_range& around) {
    constexpr int first_to_look = 4;
    const int probes = questions_ < first_to_look ? 0 : 16 << std::min(questions_, 10);
    live_range seen = around;
    for (int i = 0; i < probes; ++i) {
      const std::uint64_t address = i % 2 == 0
                                        ? round_up<std::uint64_t>(seen.end, allocation_alignment)
                                        : (seen.begin - 1) / allocation_alignment * allocation_alignment;
      const live_range found = allocated_around(address);
      if (found.end != 0) add(found);
      seen = {std::min(seen.begin, found.end != 0 ? found.begin : address),
              std::max({seen.end, found.end, address + 1})};
    }
  }

  // A guard may search meanwhile. It then misses, or finds a range that was live a moment ago.
  void publish() {
    std::uint64_t count = 0;
    for (const auto& [begin, end] : ends_) shared_.ranges[count++] = {begin, end};
    __atomic_store_n(&shared_.range_count, count, __ATOMIC_RELEASE);
  }

  host_state& shared_;
  std::map<std::uint64_t, std::uint64_t> ends_;  // by their begins
  std::atomic<std::uint64_t> drops_{0};
  std::uint64_t last_ticket_ = 0;
  int questions_ = 0;  // of that launch
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
