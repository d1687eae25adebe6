// The bounds that guards hold each array of a launch to, and its name.
#pragma once

#include <preflight/dry_run/messages.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// What is known of a pointer's array.
enum class bound_kind : char {
  exact = 'e',  // it is a buffer, or a framework's array
  allocation = 'a',
  guess = 'g',  // it may as well belong to the next allocation, as with 1-based indices
  none = 'n',
};

struct pointer_bounds {
  bound_kind kind = bound_kind::none;
  guard::array_limits limits;
};

class PREFLIGHT_LOCAL guard_limits {
 public:
  explicit guard_limits(const checked_launch& checked) : checked_(checked), code_(checked.code) {}

  std::uint64_t value_of(const guard::root& word) const {
    return checked_.inputs.arguments[word.argument].word_at(word.offset, 8);
  }

  bool is_pointer(const guard::root& word) const {
    return checked_.inputs.arguments[word.argument].kind == argument_kind::pointer ||
           likely_addresses.has(value_of(word));
  }

  pointer_bounds of_pointer(const guard::root& word) const {
    const array_extent extent = checked_.arrays.extent_of(id_of(word));
    const std::uint64_t pointer = extent.address;
    if (extent.is_sized())
      return {bound_kind::exact, {pointer, extent.bounds().allowed, extent.bounds().allowed}};
    if (pointer == 0 || !checked_.launch.on_gpu) return {};
    const allocation_check memory(checked_.launch, checked_.kernel, checked_.inputs, pointer);
    if (const framework_array* const given = checked_.framework_array_of(id_of(word))) {
      const interval view = memory.offsets_of(given->view);
      const address_range home = given->storage ? *given->storage : memory.around(view.low);
      if (home.end != 0)
        return {bound_kind::exact,
                {pointer, memory.offsets_of(home), intersection(view, memory.offsets_of(home))}};
    }
    const allocated_range own = memory.around(0);
    if (own.end == 0 ||
        (own.may_have_holes && !(guard::is_mapped(own.begin) && guard::is_mapped(own.end - 1))))
      return {};
    const interval offsets = memory.offsets_of(own);
    const bool may_be_biased =
        pointer != own.begin && offsets.high <= wide{allocation_alignment} &&
        memory.around(round_up<std::uint64_t>(own.end, allocation_alignment) - pointer).end != 0;
    return {may_be_biased ? bound_kind::guess : bound_kind::allocation, {pointer, offsets, offsets, 0, true}};
  }

  guard::array_limits of_variable(const guard::array_ref& array, const guard::kernel_source& source,
                                  const guard::guarded_copy& copy) const {
    const guard::symbol& variable = source.symbols[array.origin.variable];
    const ptx_variable& declared = *variable.declared;
    interval bytes{0, declared.bytes};
    if (array.span != guard::none || declared.is_dynamic) {
      const array_extent extent = checked_.arrays.extent_of(extern_id(array, declared));
      bytes = extent.is_sized() ? extent.bounds().allowed : interval{0, checked_.inputs.shared_bytes};
    } else if (variable.is_in_global_memory()) {
      bytes.high = copy.variable_bytes.at(array.origin.variable);
    } else if (is_frame(declared.name)) {
      const std::set<long long>& starts = source.functions[variable.function].frame_objects;
      const auto next = starts.upper_bound(array.origin.offset);
      bytes = {array.origin.offset, next != starts.end() ? *next : declared.bytes};
    }
    return {0, bytes, bytes, bytes.low};
  }

  guard::array_label label_of(const guard::array_ref& array, const guard::kernel_source& source) const {
    if (array.is_argument()) {
      const array_id id = id_of(array.origin);
      const framework_array* const given = checked_.framework_array_of(id);
      const std::string name = launch_messages(checked_).name_of(id);
      return given ? guard::array_label{name + layout_text(*given), given->dtype, given->item_bytes}
                   : labelled(name, id, errc::pointer);
    }
    const guard::symbol& own = source.symbols[array.origin.variable];
    if (array.span != guard::none || own.declared->is_dynamic) {
      const array_id id = extern_id(array, *own.declared);
      return labelled(
          id.kind == base_kind::window ? "extern shared memory" : launch_messages(checked_).name_of(id), id,
          errc::shared_memory);
    }
    variable named{own.declared->name, own.space()};
    named.argument = own.argument;
    return {variable_text(named),
            {},
            1,
            own.argument != guard::none ? errc::argument
            : own.is_private()          ? errc::local_memory
            : own.is_in_global_memory() ? errc::pointer
                                        : errc::shared_memory};
  }

 private:
  array_id id_of(const guard::root& word) const {
    const bool is_whole = checked_.inputs.arguments[word.argument].kind == argument_kind::pointer;
    return {is_whole ? base_kind::pointer : base_kind::word, word.argument, static_cast<int>(word.offset)};
  }

  array_id extern_id(const guard::array_ref& array, const ptx_variable& declared) const {
    if (array.span != guard::none) return {base_kind::span, array.span};
    for (const variable& each : code_.variables) {
      if (each.is_extern_shared && each.name == declared.name)
        return {base_kind::extern_shared, static_cast<int>(&each - code_.variables.data())};
    }
    return {base_kind::window};
  }

  guard::array_label labelled(const std::string& name, const array_id& id, errc overrun) const {
    const element_type element = checked_.arrays.extent_of(id).element;
    text type;
    if (element.name) type.add_name(element.name);
    return {name, type.c_str(), element.bytes, overrun};
  }

  const checked_launch& checked_;
  const program& code_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
