// Resolves a launch against a device profile, so that the rules are tested without a GPU.
#pragma once

#include <preflight/check/block_search.hpp>
#include <preflight/check/descriptor_checks.hpp>
#include <preflight/check/messages.hpp>
#include <support/expect.hpp>

namespace detail = preflight::detail;

template <class... Traits>
inline constexpr detail::description traits =
    detail::describe(detail::type_list<>{}, detail::type_list<Traits...>{});

template <class... Spans>
inline constexpr detail::description spans =
    detail::describe(detail::type_list<Spans...>{}, detail::type_list<>{});

struct resolved_launch {
  pf::status status;
  detail::launch_shape shape;
};

struct profile {
  detail::description described = traits<>;
  detail::kernel_facts kernel = {16};
  detail::device_facts device = detail::h100_facts();

  template <class... Options>
  resolved_launch operator()(const Options&... options) const {
    const detail::request requested = detail::make_request(options...);
    const detail::resolve_inputs launch{described, requested, kernel, device,
                                        detail::block_with_best_balance};
    resolved_launch result;
    if (const detail::violation broken = detail::resolve_on_profile(launch, result.shape)) {
      detail::text why;
      detail::format_violation(why, broken, launch, result.shape);
      result.status = {detail::code_of(broken.broken), why.c_str()};
    }
    return result;
  }
};
