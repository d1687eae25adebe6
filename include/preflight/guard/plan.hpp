// One launch of a guarded copy: its arrays' bounds, and the words that carry them to the GPU.
#pragma once

#include <preflight/analysis/symbolic/interval.hpp>
#include <preflight/check/status.hpp>
#include <preflight/guard/copy.hpp>

#include <memory>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// In bytes from an argument's pointer, or from a variable's start.
struct array_limits {
  std::uint64_t pointer = 0;  // 0 for a variable
  analysis::interval reads{0, 0};
  analysis::interval writes{0, 0};
  wide origin = 0;  // that messages count from
  bool is_allocation = false;

  const analysis::interval& for_access(bool is_write) const { return is_write ? writes : reads; }
  auto key() const {
    return std::tie(pointer, reads.low, reads.high, writes.low, writes.high, origin, is_allocation);
  }
  bool operator==(const array_limits& other) const { return key() == other.key(); }
};

struct array_label {
  std::string name;       // "argument 2"
  std::string element{};  // "float"; empty if it is not known
  long long element_bytes = 1;
  errc overrun = errc::pointer;
};

struct PREFLIGHT_LOCAL guard_plan {
  std::shared_ptr<const guarded_copy> copy;                // null if the user's own kernel runs
  std::shared_ptr<const std::vector<array_label>> labels;  // this and the next for each of the copy's arrays
  std::vector<array_limits> limits;
  std::vector<std::uint64_t> words;  // of the extra parameter, all but the ticket
  bool is_reported = false;          // the launch has a finding already, which any bad access follows from

  auto key() const { return std::tie(copy, labels, limits, words, is_reported); }
  bool operator==(const guard_plan& other) const { return key() == other.key(); }
};

// Atomics of 1 or 2 bytes work on the aligned word around them, which may reach past their array.
inline analysis::interval with_whole_words(analysis::interval allowed, const bound_slot& slot,
                                           const kernel_source& source) {
  const bool widens = source.has_word_atomics && slot.span == 4 && allowed.high > allowed.low;
  return widens ? analysis::interval{allowed.low - 3, allowed.high + 3} : allowed;
}

inline std::uint64_t index_bounds(const bound_slot& slot, const array_limits& limits,
                                  const analysis::interval& allowed) {
  const wide lowest = slot.is_signed ? INT_MIN : 0;
  const wide first = std::max(analysis::ceiling_divide(allowed.low - slot.offset, slot.scale), lowest);
  const wide last = std::min<wide>(analysis::floor_divide(allowed.high - slot.span - slot.offset, slot.scale),
                                   lowest + UINT_MAX);
  const bool is_aligned = (limits.pointer + slot.aligned_offset) % slot.alignment == 0;
  const auto count =
      static_cast<std::uint64_t>(is_aligned ? std::clamp<wide>(last - first + 1, 0, UINT_MAX) : 0);
  return static_cast<std::uint32_t>(first) | count << 32;
}

// `box_bytes(argument)` is the size of a tensor map's box.
template <class BoxBytes>
void fill_words(guard_plan& plan, const kernel_source& source, const device_facts& device,
                const launch_shape& shape, const BoxBytes& box_bytes) {
  const rewritten_kernel& code = plan.copy->code;
  std::vector<std::uint64_t>& words = plan.words;
  words.resize(code.word_count);
  words[device_word] = plan.copy->memory->device_address;
  words[host_word] = plan.copy->memory->host_address;
  words[shared_word] =
      round_up<std::uint64_t>(device.reserved_shared + plan.copy->static_shared_bytes(), 16) +
      shape.shared_bytes + (std::uint64_t{shape.shared_bytes} << 32);
  for (std::size_t i = 0; code.first_planned_pointer != none && i < plan.limits.size(); ++i)
    words[code.first_planned_pointer + i] = plan.limits[i].pointer;
  for (const auto& [slot, word] : code.bounds) {
    const array_limits& limits = plan.limits[slot.array];
    const analysis::interval allowed = with_whole_words(limits.for_access(slot.writes), slot, source);
    if (slot.scale != 0) {
      words[word] = index_bounds(slot, limits, allowed);
      continue;
    }
    const long long span = slot.map_argument != none ? box_bytes(slot.map_argument) : slot.span;
    words[word] = static_cast<std::uint64_t>(limits.pointer + allowed.low);
    words[word + 1] = static_cast<std::uint64_t>(std::max<wide>(allowed.high - allowed.low - span + 1, 0));
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
