// pf::dry_run. This is only its typed front: preflight::dry_run or <preflight/dry_run.hpp> adds the engine.
#pragma once

#include <preflight/dry_run/pretend.hpp>
#include <preflight/dry_run/profile.hpp>
#include <preflight/dry_run/report.hpp>
#include <preflight/preflight.cuh>
#include <preflight/support/engine_abi.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A configure call and a launch in one, without their types.
struct dry_call {
  prepared_launch& plan;
  const request& asked;
  span_slot* slots;
  block_search search;
  const profile_option* profile;  // null for the current GPU
  argument_values values;
  bool needs_analysis = true;  // a kernel that cannot be analysed is refused
};

PREFLIGHT_LOCAL void run_dry(const dry_call& call, dry_result& found) noexcept;

// An option or a set of them, without the profile, which it leaves in `found`.
template <class Option>
const Option& without_profile(const Option& option, const profile_option*& /*found*/) {
  return option;  // NOLINT(bugprone-return-const-ref-from-parameter)
}
inline no_option without_profile(const profile_option& option, const profile_option*& found) {
  found = &option;
  return {};
}
template <class First, class... Rest>
auto without_profile(const option_set<First, Rest...>& set, const profile_option*& found) {
  auto first = without_profile(set.first, found);
  auto rest = without_profile(set.rest, found);
  return option_set<decltype(first), decltype(rest)>{first, {rest, {}}};
}

template <class Given>
PREFLIGHT_INLINE inline decltype(auto) as_argument(Given&& given) {
  if constexpr (is_pretended<std::decay_t<Given>>) {
    return buffer<typename std::decay_t<Given>::element_type>(
        given.data(),
        buffer_access::bytes(given) / element_bytes<typename std::decay_t<Given>::element_type>);
  } else {
    return static_cast<Given&&>(given);
  }
}

struct dry_run_access {
  template <class... Options>
  static constexpr int profiles_in(type_list<Options...> /*options*/) {
    return occurrences<profile_option, Options...>;
  }

  template <bool PerThread, class Handle, class Configurable, class Options, class... Given>
  PREFLIGHT_INLINE static dry_report run(const kernel_handle<Handle, Configurable>& descriptor,
                                         const Options& options, Given&&... given) {
    static_assert(profiles_in(flat_options<Options>{}) <= 1,
                  "preflight: a dry run is for one device. Give one pf::profile.");
    dry_report report;
    const profile_option* profile = nullptr;
    const auto& rest = without_profile(options, profile);
    using rest_type = std::decay_t<decltype(rest)>;
    using flat = flat_options<rest_type>;
    if constexpr (Configurable::is_valid) {
      if constexpr (option_checker<typename Configurable::described_type,
                                   typename Configurable::sized_elements, false, flat>::passes()) {
        typename Configurable::plan_type made;
        request asked;
        if (profile) asked.site = profile->at;
        option_handler<rest_type>::apply(asked, rest);
        prepared_launch& plan = made.prepared_;
        plan.stream = resolve_stream<PerThread>(asked.stream);
        plan.site = asked.site;
        plan.kernel = descriptor_access::state_of(descriptor);
        plan.described = &Configurable::described_type::value;
        apply_attributes(plan, asked);
        const dry_call call{plan, asked, made.slots_, block_search_for(flat{}), profile, {}};
        front_of(made).run(made, call, report.result_, as_argument(static_cast<Given&&>(given))...);
      }
    }
    return report;
  }

  // Takes the arguments as a launch of the plan does.
  template <int Spans, class... Arguments>
  struct front {
    static void run(const plan<Spans, Arguments...>& made, dry_call call, dry_result& found,
                    const Arguments&... arguments) noexcept {
      typename plan<Spans, Arguments...>::packed all(made, arguments...);
      call.values = all.values();
      run_dry(call, found);
    }

    template <class... Given,
              int Site = PREFLIGHT_NEXT_SITE(std::enable_if_t<sizeof...(Given) != sizeof...(Arguments)>)>
    static void run(const plan<Spans, Arguments...>& /*made*/, dry_call /*call*/, dry_result& /*found*/,
                    const Given&... /*given*/) {
      refuse_argument_count<sizeof...(Arguments), sizeof...(Given), Site>();
    }
  };

  template <int Spans, class... Arguments>
  static front<Spans, Arguments...> front_of(const plan<Spans, Arguments...>& /*made*/) {
    return {};
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Checks a launch as configure, the contract and checked mode would, and analyses the kernel's PTX on the
/// CPU. `options` are configure's, as one pf::options; with a pf::profile among them it needs no GPU and no
/// driver. It launches nothing and never throws. It waits for no GPU work, only for another thread that is
/// reading a kernel's PTX.
///
///     const pf::dry_report report = pf::dry_run(pf::kernel<fill>{}, pf::options(pf::cover(n),
///     pf::block(256),
///                                               pf::profile(90)), pf::pretend<float>(n), n);
template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM, class Handle, class Configurable,
          class Options, class... Given>
[[nodiscard]] PREFLIGHT_INLINE inline dry_report dry_run(
    const detail::kernel_handle<Handle, Configurable>& descriptor, const Options& options,
    Given&&... arguments) {
  return detail::dry_run_access::run<PerThread>(descriptor, options, static_cast<Given&&>(arguments)...);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
