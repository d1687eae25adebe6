// Checks one launch argument: its type at compile time, and its value at run time if it might not fit.
#pragma once

#include <preflight/check/error_site.hpp>
#include <preflight/describe/conversions.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// `Site` is unique to each error, so that the compiler reports all of them. See error_site.hpp.
template <conversion Why, int Site>
constexpr void refuse_argument() {
  if constexpr (Why == conversion::narrows) {
    static_assert(Site < 0,
                  "preflight: the argument at this Position is wider than its Parameter. Convert it, or pass "
                  "pf::narrow(x) to check the value at launch.");
  } else if constexpr (Why == conversion::changes_kind) {
    static_assert(
        Site < 0,
        "preflight: the argument at this Position would convert between integer, floating-point and "
        "half types. Write it in the Parameter's type, or pass pf::narrow(x).");
  } else if constexpr (Why == conversion::other_pointee) {
    static_assert(
        Site < 0,
        "preflight: the argument at this Position points to another type than its Parameter. Pass a "
        "pointer to exactly that type.");
  } else if constexpr (Why == conversion::drops_const) {
    static_assert(Site < 0,
                  "preflight: the argument at this Position would lose const or volatile. Pass a writable "
                  "pointer, or add the qualifier to the Parameter.");
  } else if constexpr (Why == conversion::container) {
    static_assert(Site < 0,
                  "preflight: the argument at this Position is a container, which stays on the host. Pass a "
                  "device pointer to its elements.");
  } else if constexpr (Why == conversion::pointer_to_bool) {
    static_assert(Site < 0,
                  "preflight: the argument at this Position is a pointer, and its Parameter is a bool. Check "
                  "the order, or compare it with nullptr.");
  } else if constexpr (Why == conversion::integer_to_pointer) {
    static_assert(Site < 0,
                  "preflight: the argument at this Position is an integer, and its Parameter is a pointer. "
                  "Check the order; for no pointer, pass nullptr.");
  } else if constexpr (Why == conversion::pretended) {
    static_assert(Site < 0,
                  "preflight: the argument at this Position is from pf::pretend, and has no memory. Only "
                  "pf::dry_run takes it: give a launch a pf::buffer of real memory.");
  } else if constexpr (Why == conversion::slices) {
    static_assert(Site < 0,
                  "preflight: the argument at this Position would be sliced to its base class. Convert it "
                  "yourself if that is meant.");
  } else if constexpr (Why == conversion::narrow_needs_numbers) {
    static_assert(
        Site < 0,
        "preflight: pf::narrow converts only between numbers. Pass the argument at this Position in "
        "its Parameter's type, or specialise pf::number_like for a number type of your own.");
  } else {
    static_assert(Site < 0,
                  "preflight: the argument at this Position does not convert implicitly to its Parameter. "
                  "Check the order, and pass a value of that type.");
  }
}

template <int Parameters, int Arguments, int Site>
constexpr void refuse_argument_count() {
  static_assert(Parameters == Arguments,
                "preflight: the number of Arguments differs from the kernel's Parameters. Pass one for each, "
                "default ones too, but none for a shared_span.");
}

// An argument whose value did not fit its parameter.
struct lossy_conversion {
  int position;  // from 1; 0 means no error, and the other fields are then unset
  any_number given;
  spelling parameter;  // null for the negative count of a buffer
};

// For a pointer, this is the layout that range_in reads.
template <class Parameter>
struct value_with_length {
  Parameter value;
  long long bytes;
};

// A launch takes these in place of the kernel's parameters, so that preflight controls the conversion.
template <int Position, class Parameter>
class argument {
  template <class Given>
  static constexpr bool is_object =
      std::is_class_v<std::decay_t<Given>> || std::is_union_v<std::decay_t<Given>>;

  template <class Given>
  static constexpr bool passes = is_allowed(classify<Parameter, Given>());

  template <bool Condition, class Given>
  using error_if = std::enable_if_t<Condition && !passes<Given>,
                                    std::integral_constant<conversion, classify<Parameter, Given>()>>;

 public:
  // Scalars are taken by value, since a reference cannot bind to a bit-field.
  template <class Given, std::enable_if_t<!is_object<Given> && passes<Given>, int> = 0>
  argument(Given given) : held_{convert<Given>(given), unknown_length} {}

  // Objects are taken by reference: a copy that owns device memory would leave the kernel a dangling pointer.
  template <class Given, std::enable_if_t<is_object<Given> && passes<Given>, int> = 0>
  argument(Given&& given)
      : held_{convert<Given>(given), length_of(given)} {}  // NOLINT(bugprone-forwarding-reference-overload)

  // The same two overloads for an invalid argument, which raise the compile error.
  template <class Given, int Site = PREFLIGHT_NEXT_SITE(error_if<!is_object<Given>, Given>)>
  argument(Given /*given*/) : held_{no_value(), 0} {
    refuse_argument<classify<Parameter, Given>(), Site>();
  }

  template <class Given, int Site = PREFLIGHT_NEXT_SITE(error_if<is_object<Given>, Given>)>
  argument(Given&& /*given*/) : held_{no_value(), 0} {  // NOLINT(bugprone-forwarding-reference-overload)
    refuse_argument<classify<Parameter, Given>(), Site>();
  }

  PREFLIGHT_INLINE const lossy_conversion& lost() const { return lost_; }
  PREFLIGHT_INLINE void* address() const { return const_cast<void*>(static_cast<const void*>(&held_)); }

 private:
  [[noreturn]] static Parameter no_value() { __builtin_unreachable(); }

  template <class Given>
  Parameter convert(std::remove_reference_t<Given>& given) {
    constexpr conversion how = classify<Parameter, Given>();
    lost_.position = 0;
    if constexpr (how == conversion::implicit) {
      return static_cast<Given&&>(given);
    } else if constexpr (how == conversion::raw_pointer) {
      return given.get();
    } else if constexpr (how == conversion::from_buffer) {
      const long long count = buffer_access::bytes(given) / element_bytes<pointee_of<decltype(given.data())>>;
      if (PREFLIGHT_UNLIKELY(count < 0)) lost_ = {Position, to_number(count), nullptr};
      return given.data();
    } else if constexpr (how == conversion::range_checked) {
      const auto converted = static_cast<Parameter>(given);
      if (PREFLIGHT_UNLIKELY(static_cast<wide>(converted) != static_cast<wide>(given))) lose(given);
      return converted;
    } else if constexpr (how == conversion::narrow_checked) {
      return convert_number(given.value);
    } else {
      static_assert(how == conversion::between_numbers);
      return convert_number(given);
    }
  }

  template <class Given>
  PREFLIGHT_INLINE static long long length_of([[maybe_unused]] const Given& given) {
    if constexpr (is_buffer<Given>) {
      return buffer_access::bytes(given);
    } else {
      return unknown_length;
    }
  }

  template <class Given>
  Parameter convert_number(const Given& given) {
    auto converted = from_number<Parameter>(0);
    if (PREFLIGHT_UNLIKELY(!narrow_into(converted, given))) lose(given);
    return converted;
  }

  template <class Given>
  void lose(const Given& given) {
    lost_ = {Position, to_number(given), type_spelling<Parameter>};
  }

  lossy_conversion lost_;
  value_with_length<Parameter> held_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
