#include "run/inject/python/arguments.hpp"

#include "run/inject/pools.hpp"
#include "run/inject/python/types.hpp"

namespace preflight::detail::run {
namespace {

class argument_checker {
 public:
  argument_checker(const intercepted_launch& launch, python_arguments& found)
      : launch_(launch),
        kernel_(launch.kernel),
        found_(found),
        rest_(launch.python),
        call_(rest_),
        values_(python_values(rest_)) {
    for (const declared_parameter& each : kernel_.declared) found_.facts.parameter_names.push_back(each.name);
  }

  void check() {
    if (call_.paired == pairing::listed) {
      for (int i = 0; i < count(); ++i) pair_by_place(values_[i], i, true);
    } else if (call_.paired == pairing::packed) {
      pair_by_offsets();
    } else {
      pair_by_addresses();
    }
  }

 private:
  int count() const { return launch_.arguments.described().parameter_count; }
  const parameter& parameter_at(int index) const { return launch_.arguments.described().parameters[index]; }

  unsigned long long word_at(int index, unsigned byte) const {
    unsigned long long word = 0;
    std::memcpy(&word, static_cast<const char*>(launch_.arguments.addresses()[index]) + byte, sizeof(word));
    return word;
  }

  parameter_facts facts_at(int index) const {
    static const value_uses none;
    const image_facts& code = kernel_.code;
    const bool has_ptx = code.uses.size() == kernel_.declared.size();
    return {kernel_.list.parameters[index], kernel_.declared[index], has_ptx ? code.uses[index] : none,
            has_ptx && code.parameter_kinds[index] == value_kind::real};
  }

  // A struct may be given as several values, and several parameters as one struct.
  void pair_by_offsets() {
    std::vector<std::size_t> begins;
    std::size_t end = 0;
    for (const python_value& each : values_) {
      begins.push_back(round_up(end, each.alignment));
      end = begins.back() + each.bytes;
    }
    const std::vector<std::size_t>& offsets = kernel_.list.offsets;
    std::size_t next = 0;
    for (int i = 0; i < count() && found_.mismatch.empty(); ++i) {
      while (next < values_.size() && begins[next] + values_[next].bytes <= offsets[i]) ++next;
      if (next == values_.size()) return;
      const python_value& value = values_[next];
      if (value.kind == python_kind::bytes || parameter_at(i).kind == value_kind::other) continue;
      const bool shifts_nothing =
          begins[next] == offsets[i] && i + 1 < count() && offsets[i] + value.bytes <= offsets[i + 1];
      pair_by_place(value, i, shifts_nothing);
    }
  }

  void pair_by_place(const python_value& value, int index, bool may_truncate) {
    if (value.kind == python_kind::bytes) {
      if (value.bytes != 0 && value.bytes < parameter_at(index).bytes)
        set_mismatch(value, index, joined("takes ", parameter_at(index).bytes, " B"));
      return;
    }
    set_mismatch(value, index, scalar_mismatch(value, facts_at(index), may_truncate));
    if (!value.is_array() || parameter_at(index).bytes != sizeof(void*) || word_at(index, 0) != value.address)
      return;
    add_array(value, index, 0);
    if (!value.array.is_contiguous && !takes_strides() && is_users() && found_.remark.empty()) {
      found_.remark =
          joined(name_of(value, index), layout_text(value.array),
                 " is not contiguous in C order, and the kernel is given only its address. Pass a "
                 "contiguous copy, unless the kernel expects this layout.");
    }
  }

  void pair_by_addresses() {
    auto unused = values_.begin();
    for (int i = 0; i < count(); ++i) {
      for (unsigned byte = 0; byte + sizeof(void*) <= parameter_at(i).bytes; byte += sizeof(void*)) {
        const unsigned long long word = word_at(i, byte);
        if (call_.paired == pairing::unordered) {
          if (word != 0) add_arrays_around(word, i, static_cast<int>(byte));
          continue;
        }
        // Any integer may be 0, and so is the address of an empty array.
        if (word == 0 && kernel_.list.parameters[i].kind != value_kind::pointer) continue;
        const auto same =
            std::find_if(unused, values_.end(), [&](const python_value& v) { return v.address == word; });
        if (same == values_.end()) continue;
        add_array(*same, i, static_cast<int>(byte));
        unused = same + 1;
      }
    }
  }

  // The pointer may have come from any of the arrays that it lies in, so it is held to them all together.
  void add_arrays_around(unsigned long long address, int index, int byte) {
    std::optional<python_value> chosen;
    address_range all{address, address};
    bool has_one_dtype = true;
    for (const python_value& each : values_) {
      const address_range& view = each.array.view;
      if (address != each.address && (address < view.begin || address >= view.end)) continue;
      all = {std::min(all.begin, view.begin), std::max(all.end, view.end)};
      has_one_dtype = has_one_dtype && (!chosen || chosen->array.dtype == each.array.dtype);
      if (!chosen || view.end > chosen->array.view.end) chosen = each;
    }
    if (!chosen) return;
    chosen->array.view = all;
    // C++ code that offsets a pointer may be carving up a workspace.
    if (!has_one_dtype || chosen->address != address) chosen->kind = python_kind::untyped_array;
    if (byte == 0 && parameter_at(index).kind == value_kind::pointer && !kernel_.declared[index].name.empty())
      chosen->array.name.clear();
    add_array(*chosen, index, byte);
  }

  void add_array(const python_value& value, int index, int byte) {
    analysis::framework_array& added = found_.facts.arrays.emplace_back(value.array);
    added.argument = index;
    added.byte = byte;
    // Where the order is known, the framework has compiled the kernel for its arrays' types.
    const bool may_mismatch = call_.paired != pairing::ordered || !value.declared_type.empty();
    if (may_mismatch && parameter_at(index).kind == value_kind::pointer)
      set_mismatch(value, index, array_mismatch(value, facts_at(index), cast_for(value)));
  }

  // C++ code casts on purpose. Else the bits must at least go to arrays of their own dtype.
  allowed_cast cast_for(const python_value& array) const {
    if (call_.paired == pairing::unordered) return allowed_cast::no_narrower;
    const auto has_other_dtype = [&](const python_value& v) {
      return v.is_array() && v.array.dtype != array.array.dtype;
    };
    return std::any_of(values_.begin(), values_.end(), has_other_dtype) ? allowed_cast::none
                                                                        : allowed_cast::same_width;
  }

  bool is_users() const { return kernel_.row->is_user_kernel; }

  bool takes_strides() const {
    return std::any_of(kernel_.declared.begin(), kernel_.declared.end(), [](const declared_parameter& each) {
      return contains(each.name, "tride") || contains(each.name, "itch") || starts_with(each.name, "ld");
    });
  }

  std::string name_of(const python_value& value, int index) const {
    return value.array.name.empty() ? found_.facts.argument_name(index) : "argument " + value.array.name;
  }

  void set_mismatch(const python_value& value, int index, const std::string& taken) {
    if (taken.empty() || !is_users() || !found_.mismatch.empty()) return;
    const std::string given = value.is_array()
                                  ? joined(layout_text(value.array), " is an array of ", value.array.dtype)
                              : value.kind == python_kind::pointer ? " is a pointer"
                              : value.kind == python_kind::bytes   ? joined(" has ", value.bytes, " B")
                                                                   : joined(" is ", value.array.dtype);
    found_.mismatch =
        joined(name_of(value, index), given, ", and the kernel ", taken, ". ",
               value.kind == python_kind::number ? "Pass a NumPy scalar of the parameter's type."
                                                 : "Convert the argument, or change the parameter's type.");
  }

  const intercepted_launch& launch_;
  const watched_kernel& kernel_;
  python_arguments& found_;
  std::string_view rest_;
  python_call call_;
  std::vector<python_value> values_;
};

}  // namespace

std::string python_arguments::identify(int argument) const {
  const analysis::framework_array* const array = facts.array_in(argument, 0);
  return array ? joined(" That is ", facts.name_of(*array), layout_text(*array), ".") : "";
}

python_arguments check_python_arguments(const intercepted_launch& launch) {
  python_arguments found;
  found.facts.find_in_pools = find_in_pools;
  if (!launch.python.empty() && !launch.kernel.is_from_library) argument_checker(launch, found).check();
  return found;
}

}  // namespace preflight::detail::run
