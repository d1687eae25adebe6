// Makes the compiler report a repeated error at every call site, not only the first.
#pragma once

#include <preflight/support/compiler.hpp>

#include <type_traits>
#include <utility>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A compiler instantiates a template once, so identical errors would share one static_assert and one line
// number. next_site is a compile-time counter that makes each distinct: taking a number defines a friend
// function, and the next lookup skips the numbers whose function is defined. Only invalid code uses it.
#if defined(__NVCC__)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1301  // the friend is deliberately not a template
#endif
#if !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
template <class Mistake, int Number>
struct site_number {
  friend constexpr auto is_taken(site_number);
};
#if !defined(__clang__)
#pragma GCC diagnostic pop
#endif
#if defined(__NVCC__)
#pragma nv_diagnostic pop
#endif

template <class Mistake, int Number>
struct taken_site {
  friend constexpr auto is_taken(site_number<Mistake, Number> /*site*/) { return true; }
  static constexpr int number = Number;
};

template <class Mistake, int Number, bool = is_taken(site_number<Mistake, Number>{})>
std::true_type test_site(site_number<Mistake, Number>, int);
template <class Mistake, int Number>
std::false_type test_site(site_number<Mistake, Number>, long);

template <class Mistake, int... Number,
          int Taken = (0 + ... + decltype(test_site(site_number<Mistake, Number>{}, 0))::value)>
taken_site<Mistake, Taken> next_site(std::integer_sequence<int, Number...>);

// nvcc stops after 100 errors.
using site_numbers = std::make_integer_sequence<int, 100>;

// Use this in a default template argument, with an error type that depends on that template's parameters. It
// is a macro because the compiler would memoise a template's value.
#define PREFLIGHT_NEXT_SITE(...) decltype(next_site<__VA_ARGS__>(site_numbers{}))::number

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
