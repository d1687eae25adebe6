// Where each array of a launch lies and how long it is, as far as its arguments and its PTX declare that.
#pragma once

#include <preflight/analysis/site_verdicts.hpp>
#include <preflight/check/contract.hpp>
#include <preflight/dry_run/pretend.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct array_extent {
  bool is_shared = false;

  bool has_address = false;  // it is an argument's pointer, or the address 0
  std::uint64_t address = 0;
  wide start = 0;                    // the offset of its first byte
  long long bytes = unknown_length;  // from there
  element_type element;
  int argument = -1;
  errc overrun = errc::pointer;  // the code of an overrun, unless the memory is shared
  long long padding = 0;         // after its end: bytes that may or may not exist

  bool is_sized() const { return bytes != unknown_length; }
  array_bounds bounds() const { return {{start, start + bytes + padding}, {start, start + bytes}}; }
};

class launch_arrays {
 public:
  launch_arrays(const program& code, const description& described, const launch_inputs& inputs,
                int static_shared)
      : code_(code), described_(described), inputs_(inputs), static_shared_(static_shared) {}

  array_extent extent_of(const array_id& array) const {
    array_extent found;
    switch (array.kind) {
      case base_kind::pointer:
      case base_kind::word:
        return of_argument(array);
      case base_kind::span:
        return of_span(array.index);
      case base_kind::extern_shared:
        found.is_shared = true;
        found.bytes = inputs_.shared_bytes;
        found.padding = padding_before(code_.variables[array.index]);
        if (described_.array_count == 1 && described_.span_count == 0)
          found.element = {described_.arrays[0].element_bytes, described_.arrays[0].element};
        break;
      case base_kind::variable:
        found.is_shared = code_.variables[array.index].space == state_space::shared;
        if (code_.variables[array.index].is_private())
          found.overrun = code_.variables[array.index].argument >= 0 ? errc::argument : errc::local_memory;
        if (code_.variables[array.index].bytes != 0) found.bytes = code_.variables[array.index].bytes;
        break;
      case base_kind::absolute:
        found.has_address = true;
        break;
      case base_kind::window:
        found.is_shared = true;
        break;
    }
    return found;
  }

  // From 0, for the argument that is a shared_span.
  int span_index(int argument) const {
    return argument - (described_.parameter_count - described_.span_count);
  }

 private:
  // The most aligned extern array pads static memory. A less aligned one may start inside that padding.
  long long padding_before(const variable& array) const {
    return static_shared_ != 0 && std::max(array.alignment, 16LL) < code_.extern_alignment
               ? code_.extern_alignment - 16
               : 0;
  }

  array_extent of_argument(const array_id& array) const {
    const parameter& declared = described_.parameters[array.index];
    const argument_view& argument = inputs_.arguments[array.index];
    array_extent found{false, true, argument.word_at(array.byte, 8), 0, unknown_length, {}, array.index};
    if (array.kind == base_kind::pointer || declared.view) {
      const memory_range range = declared.view ? declared.view(argument.value) : range_in(argument.value);
      if (reinterpret_cast<std::uint64_t>(range.start) == found.address) found.bytes = range.bytes;
      found.element = declared.element;
    }
    if (!found.is_sized()) found.bytes = pretended_bytes_at(found.address, found.start);
    return found;
  }

  array_extent of_span(int argument) const {
    const shared_array& array = described_.arrays[span_index(argument)];
    span_slot span;
    std::memcpy(&span, inputs_.arguments[argument].value, sizeof(span));
    const bool is_rounded = array.alignment > extern_base_alignment;
    const bool is_placed = inputs_.extern_start >= 0 && code_.extern_alignment <= extern_base_alignment;
    if (is_rounded && !is_placed) return {true, false, 0, 0, unknown_length, {}, argument};
    const long long padding =
        is_rounded ? -inputs_.extern_start & (array.alignment - extern_base_alignment) : 0;
    return {true,
            false,
            0,
            span.offset * array.alignment + padding,
            span.size * array.element_bytes,
            {array.element_bytes, array.element},
            argument};
  }

  const program& code_;
  const description& described_;
  const launch_inputs& inputs_;
  int static_shared_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
