// One argument of a launch: checked by type when it compiles, and by value where the type leaves a doubt.
#pragma once

#include <preflight/describe/conversions.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <conversion Why>
constexpr void refuse_argument() {
  static_assert(Why != conversion::narrows,
                "preflight: the argument at this Position is wider than its Parameter. Convert it, or pass "
                "pf::narrow(x) to check the value at launch.");
  static_assert(Why != conversion::changes_kind,
                "preflight: the argument at this Position would convert between integer, floating-point and "
                "half types. Write it in the Parameter's type, or pass pf::narrow(x).");
  static_assert(Why != conversion::other_pointee,
                "preflight: the argument at this Position points to another type than its Parameter. Pass a "
                "pointer to exactly that type.");
  static_assert(Why != conversion::drops_const,
                "preflight: the argument at this Position would lose const or volatile. Pass a writable "
                "pointer, or add the qualifier to the Parameter.");
  static_assert(Why != conversion::container,
                "preflight: the argument at this Position is a container, which stays on the host. Pass a "
                "device pointer to its elements.");
  static_assert(Why != conversion::pointer_to_bool,
                "preflight: the argument at this Position is a pointer, and its Parameter is a bool. Check "
                "the order, or compare it with nullptr.");
  static_assert(Why != conversion::integer_to_pointer,
                "preflight: the argument at this Position is an integer, and its Parameter is a pointer. "
                "Check the order; for no pointer, pass nullptr.");
  static_assert(Why != conversion::slices,
                "preflight: the argument at this Position would be sliced to its base class. Convert it "
                "yourself if that is meant.");
  static_assert(Why != conversion::narrow_needs_numbers,
                "preflight: pf::narrow converts only between numbers. Pass the argument at this Position in "
                "its Parameter's type.");
  static_assert(Why != conversion::unrelated,
                "preflight: the argument at this Position does not convert implicitly to its Parameter. "
                "Check the order, and pass a value of that type.");
}

template <int Parameters, int Arguments>
constexpr void refuse_argument_count() {
  static_assert(Parameters == Arguments,
                "preflight: the number of Arguments differs from the kernel's Parameters. Pass one for each, "
                "default ones too, but none for a shared_span.");
}

// Exact for every 64-bit integer and every double.
using any_number = long double;

template <class T>
any_number to_number(T value) {
  if constexpr (is_half<T>) {
    return static_cast<float>(value);
  } else {
    return static_cast<any_number>(value);
  }
}

// An integer must survive exactly. A floating-point value may be rounded, but not to infinity or to zero.
template <class Parameter, class Given>
bool narrow_into(Parameter& result, Given given) {
  const any_number value = to_number(given);
  if constexpr (std::is_integral_v<Parameter>) {
    constexpr int value_bits =
        std::is_same_v<Parameter, bool> ? 1 : 8 * sizeof(Parameter) - std::is_signed_v<Parameter>;
    constexpr any_number end = 2 * static_cast<any_number>(__uint128_t{1} << (value_bits - 1));
    if (!(value >= (std::is_signed_v<Parameter> ? -end : 0) && value < end)) return false;
    if constexpr (std::is_integral_v<Given>) {
      result = static_cast<Parameter>(given);
      return true;
    } else {
      result = static_cast<Parameter>(value);
      return to_number(result) == value;
    }
  } else {
    result = static_cast<Parameter>(static_cast<double>(value));
    const any_number kept = to_number(result);
    if constexpr (std::is_integral_v<Given> || std::is_enum_v<Given>) {
      return kept == value;
    } else {
      return (__builtin_isinf(kept) != 0) == (__builtin_isinf(value) != 0) && (kept == 0) == (value == 0);
    }
  }
}

// A value that did not fit its parameter.
struct lost_value {
  int position = 0;  // from 1; 0 when nothing was lost
  any_number given = 0;
  spelling parameter = nullptr;
};

// A launch takes these in place of its parameters, so that the conversion is ours to judge.
template <int Position, class Parameter>
class argument {
  template <class Given>
  static constexpr bool is_object =
      std::is_class_v<std::decay_t<Given>> || std::is_union_v<std::decay_t<Given>>;

 public:
  // By value, which a bit-field needs.
  template <class Given, std::enable_if_t<!is_object<Given>, int> = 0>
  argument(Given given) : value_(convert<Given>(given)) {}

  // By reference, since copying an owner of device memory would leave the kernel a dangling pointer.
  template <class Given, std::enable_if_t<is_object<Given>, int> = 0>
  argument(Given&& given)
      : value_(convert<Given>(given)) {}  // NOLINT(bugprone-forwarding-reference-overload)

  const lost_value& lost() const { return lost_; }
  void* address() const { return const_cast<void*>(static_cast<const void*>(__builtin_addressof(value_))); }

 private:
  template <class Given>
  Parameter convert(std::remove_reference_t<Given>& given) {
    constexpr conversion how = classify<Parameter, Given>();
    if constexpr (how == conversion::implicit) {
      return static_cast<Given&&>(given);
    } else if constexpr (how == conversion::raw_pointer) {
      return given.get();
    } else if constexpr (how == conversion::range_checked) {
      const auto converted = static_cast<Parameter>(given);
      if (PREFLIGHT_UNLIKELY(static_cast<wide>(converted) != static_cast<wide>(given))) lose(given);
      return converted;
    } else if constexpr (how == conversion::narrow_checked) {
      Parameter converted{};
      if (PREFLIGHT_UNLIKELY(!narrow_into(converted, given.value))) lose(given.value);
      return converted;
    } else {
      refuse_argument<how>();
      return value_;
    }
  }

  template <class Given>
  void lose(Given given) {
    lost_ = {Position, to_number(given), type_spelling<Parameter>};
  }

  lost_value lost_;
  Parameter value_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
