// Lists of types.
#pragma once

#include <preflight/support/compiler.hpp>

#include <type_traits>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class... T>
struct type_list {
  static constexpr int size = sizeof...(T);
};

template <class... Lists>
struct list_joiner {
  using type = type_list<>;
};
template <class... A>
struct list_joiner<type_list<A...>> {
  using type = type_list<A...>;
};
template <class... A, class... B, class... Rest>
struct list_joiner<type_list<A...>, type_list<B...>, Rest...> : list_joiner<type_list<A..., B...>, Rest...> {
};

template <class... Lists>
using joined_lists = typename list_joiner<Lists...>::type;

template <class Wanted, class... Among>
inline constexpr int occurrences = (0 + ... + static_cast<int>(std::is_same_v<Wanted, Among>));

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
