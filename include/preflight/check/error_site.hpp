// Makes the compiler report a mistake at every place that has it.
#pragma once

#include <preflight/support/compiler.hpp>

#include <type_traits>
#include <utility>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A compiler instantiates a template once, so equal mistakes would share one static_assert and one line
// number. next_site gives each a number of its own: taking a number defines a friend function, and the next
// lookup skips the numbers whose function is defined. Only code that does not compile comes here.
#if defined(__NVCC__)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1301  // the friend is no template, on purpose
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

// For a default template argument. The type of the mistake must depend on that template's own parameters.
// A macro, since the value of any template would be remembered.
#define PREFLIGHT_NEXT_SITE(...) decltype(next_site<__VA_ARGS__>(site_numbers{}))::number

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
