// The memory that an origin stands for in one launch: how much it has, and what a message calls it.
#pragma once

#include <preflight/dry_run/judge/wording.hpp>
#include <preflight/dry_run/pretend.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

struct extent_of_origin {
  bool is_shared = false;

  bool has_address = false;  // it is an argument's pointer, or the address 0
  std::uint64_t address = 0;
  wide start = 0;                    // the offset of its first byte
  long long bytes = unknown_length;  // from there
  element_type element;
  int argument = -1;
  errc overrun = errc::pointer;  // the code of one, unless the memory is shared

  bool is_sized() const { return bytes != unknown_length; }
};

class launch_memory {
 public:
  launch_memory(const program& code, const description& described, const launch_facts& facts,
                int static_shared)
      : code_(code), described_(described), facts_(facts), static_shared_(static_shared) {}

  extent_of_origin extent_of(const origin& from) const {
    extent_of_origin found;
    switch (from.kind) {
      case base_kind::pointer:
      case base_kind::word:
        return of_argument(from);
      case base_kind::span:
        return of_span(from.index);
      case base_kind::extern_shared:
        found.is_shared = true;
        found.bytes = facts_.shared_bytes + slack_before(code_.variables[from.index]);
        if (described_.array_count == 1 && described_.span_count == 0)
          found.element = {described_.arrays[0].element_bytes, described_.arrays[0].element};
        break;
      case base_kind::variable:
        found.is_shared = code_.variables[from.index].lives_in == space::shared;
        if (code_.variables[from.index].is_private())
          found.overrun = code_.variables[from.index].argument >= 0 ? errc::argument : errc::local_memory;
        if (code_.variables[from.index].bytes != 0) found.bytes = code_.variables[from.index].bytes;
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

  std::string name_of(const origin& from) const {
    std::string argument = "argument " + std::to_string(from.index + 1);
    switch (from.kind) {
      case base_kind::pointer:
        return argument;
      case base_kind::word:
        return facts_.arguments[from.index].kind == argument_kind::object
                   ? "the pointer at byte " + std::to_string(from.byte) + " of " + argument
                   : "the address in " + argument;
      case base_kind::span:
        return "shared_span " + std::to_string(from.index - first_span() + 1);
      case base_kind::extern_shared:
        return "extern shared memory";
      case base_kind::variable:
        return variable_words(code_.variables[from.index]);
      case base_kind::absolute:
      case base_kind::window:
        break;
    }
    return from.kind == base_kind::window ? "shared memory" : "global memory";
  }

 private:
  int first_span() const { return described_.parameter_count - described_.span_count; }

  // Padding that the strictest extern array adds to static memory is room for a less strict one.
  long long slack_before(const variable& array) const {
    return static_shared_ != 0 && std::max(array.alignment, 16LL) < code_.extern_alignment
               ? code_.extern_alignment - 16
               : 0;
  }

  extent_of_origin of_argument(const origin& from) const {
    const parameter& declared = described_.parameters[from.index];
    const argument_view& argument = facts_.arguments[from.index];
    extent_of_origin found{false, true, argument.word_at(from.byte, 8), 0, unknown_length, {}, from.index};
    if (from.kind == base_kind::pointer || declared.view) {
      const memory_range range = declared.view ? declared.view(argument.value) : range_in(argument.value);
      if (reinterpret_cast<std::uint64_t>(range.start) == found.address) found.bytes = range.bytes;
      found.element = declared.element;
    }
    if (!found.is_sized()) found.bytes = pretended_bytes_at(found.address, found.start);
    return found;
  }

  extent_of_origin of_span(int argument) const {
    const shared_array& array = described_.arrays[argument - first_span()];
    span_slot span;
    std::memcpy(&span, facts_.arguments[argument].value, sizeof(span));
    const bool is_rounded = array.alignment > extern_base_alignment;
    const bool is_placed = facts_.extern_start >= 0 && code_.extern_alignment <= extern_base_alignment;
    if (is_rounded && !is_placed) return {true, false, 0, 0, unknown_length, {}, argument};
    const long long padding =
        is_rounded ? -facts_.extern_start & (array.alignment - extern_base_alignment) : 0;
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
  const launch_facts& facts_;
  int static_shared_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
