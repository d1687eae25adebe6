// The configure call, which pf::kernel and pf::kernel_ref share.
#pragma once

#include <preflight/api/plan.hpp>

#include <preflight/check/option_checks.hpp>
#include <preflight/driver/pytorch_stream.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Replaces the plan of an invalid descriptor, so that its static_assert causes no follow-on errors.
struct invalid_plan : plan<0> {
  template <class... Given>
  void operator()(const Given&... /*given*/) const {}
  template <class... Given>
  preflight::status try_launch(const Given&... /*given*/) const {
    return {};
  }
};

// The types that follow from a descriptor's parameters and traits.
template <class Parameters, class Traits>
struct configurable;

template <class... Parameters, class... Traits>
struct configurable<type_list<Parameters...>, type_list<Traits...>> {
  static constexpr bool is_valid = is_valid_descriptor(type_list<Parameters...>{}, type_list<Traits...>{});
  using plan_type = std::conditional_t<is_valid, plan_for<Parameters...>, invalid_plan>;
  using described_type = described<type_list<Parameters...>, type_list<Traits...>>;
  using sized_elements = caller_sized_elements<Traits..., Parameters...>;
};

// The block search that the options need, or null if there is no auto_block.
template <class... Options>
constexpr block_search block_search_for(type_list<Options...> /*options*/) {
  if constexpr (occurrences<automatic_block, Options...> > 0) {
    return block_with_best_balance;
  } else {
    return nullptr;
  }
}

// The run-time part of configure. It does not depend on the kernel or its traits, so a file with many
// descriptors compiles it only once for each list of option types.
struct plan_maker {
  template <bool PerThread, class... Options>
  PREFLIGHT_LOCAL __attribute__((noinline)) static void fill(prepared_launch& prepared, span_slot* slots,
                                                             kernel_state* kernel,
                                                             const description& described, const char* file,
                                                             int line, const Options&... options) noexcept {
    request requested;
    requested.site = {file, line};
    (option_handler<Options>::apply(requested, options), ...);
    prepared.stream = resolve_stream<PerThread>(requested.stream);
    prepared.site = requested.site;
    prepared.kernel = kernel;
    prepared.described = &described;
    using flat = flat_options<Options...>;
    if constexpr (has_attributes(flat{})) {
      if (!apply_attributes(prepared, requested)) return;
    }
    prepare(prepared, requested, slots, block_search_for(flat{}));
  }

  template <class Plan>
  PREFLIGHT_INLINE static prepared_launch& prepared_of(Plan& result) noexcept {
    return result.prepared_;
  }
  template <class Plan>
  PREFLIGHT_INLINE static span_slot* slots_of(Plan& result) noexcept {
    return result.slots_;
  }

  template <class... Options>
  static constexpr bool has_attributes(type_list<Options...> /*options*/) {
    return occurrences<attribute_option, Options...> > 0;
  }
};

// The CRTP base of kernel and kernel_ref. `Handle` provides state() and library().
template <class Handle, class Configurable>
class kernel_handle {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  /// The type that configure returns. Descriptors with the same parameters share it.
  using plan_type = typename Configurable::plan_type;

  /// Checks up to 16 options, in any order, against the device and the kernel, and returns a plan. Never
  /// throws: a refused plan holds the reason. Waits for no stream, but a kernel's first use in a context may
  /// initialise CUDA and load the kernel, which can compile PTX and wait for the GPU.
  // The options are fixed parameters because a pack cannot be followed by the call site's defaults.
  template <class O1 = no_option, class O2 = no_option, class O3 = no_option, class O4 = no_option,
            class O5 = no_option, class O6 = no_option, class O7 = no_option, class O8 = no_option,
            class O9 = no_option, class O10 = no_option, class O11 = no_option, class O12 = no_option,
            class O13 = no_option, class O14 = no_option, class O15 = no_option, class O16 = no_option,
            bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            missing_stream Missing = PREFLIGHT_FILE_MISSING_STREAM>
  [[nodiscard]] PREFLIGHT_LOCAL plan_type configure(
      const O1& o1 = {}, const O2& o2 = {}, const O3& o3 = {}, const O4& o4 = {}, const O5& o5 = {},
      const O6& o6 = {}, const O7& o7 = {}, const O8& o8 = {}, const O9& o9 = {}, const O10& o10 = {},
      const O11& o11 = {}, const O12& o12 = {}, const O13& o13 = {}, const O14& o14 = {}, const O15& o15 = {},
      const O16& o16 = {}, const char* file = __builtin_FILE(), int line = __builtin_LINE()) const noexcept {
    plan_type result;
    if constexpr (Configurable::is_valid) {
      using described_type = typename Configurable::described_type;
      using given = flat_options<O1, O2, O3, O4, O5, O6, O7, O8, O9, O10, O11, O12, O13, O14, O15, O16>;
      using gate = option_checker<described_type, typename Configurable::sized_elements,
                                  Missing == missing_stream::is_refused, given>;
      if constexpr (gate::passes()) {
        const auto& handle = static_cast<const Handle&>(*this);
        prepared_launch& prepared = plan_maker::prepared_of(result);
        if (const counted_ref<counted>* library = handle.library()) prepared.library = *library;
        if constexpr (Missing == missing_stream::is_pytorch_current &&
                      gate::options.count(option_kind::stream) == 0)
          prepared.current_stream = pytorch_stream;
        plan_maker::fill<PerThread, at_run_time<O1>, at_run_time<O2>, at_run_time<O3>, at_run_time<O4>,
                         at_run_time<O5>, at_run_time<O6>, at_run_time<O7>, at_run_time<O8>, at_run_time<O9>,
                         at_run_time<O10>, at_run_time<O11>, at_run_time<O12>, at_run_time<O13>,
                         at_run_time<O14>, at_run_time<O15>, at_run_time<O16>>(
            prepared, plan_maker::slots_of(result), handle.state(), described_type::value, file, line, o1, o2,
            o3, o4, o5, o6, o7, o8, o9, o10, o11, o12, o13, o14, o15, o16);
      }
    }
    return result;
  }
};

// Gives the opt-in headers, which prepare launches without configure, access to a descriptor's state.
struct descriptor_access {
  template <class Handle, class Configurable>
  PREFLIGHT_INLINE static kernel_state* state_of(const kernel_handle<Handle, Configurable>& descriptor) {
    return static_cast<const Handle&>(descriptor).state();
  }
};

// Extracts the parameters of a kernel's function type. Any other type raises one static_assert.
template <class Function>
struct signature_of {
  static_assert(sizeof(type_list<Function>) == 0,
                "preflight: a descriptor needs a __global__ function, which returns void. Name one, as in "
                "pf::kernel<my_kernel>, or its type, as in pf::kernel_ref<void(float*, int)>.");
  using parameters = type_list<>;
  using pointer = void (*)();
  using plain_function = void();
};
template <class... Parameters>
struct signature_of<void(Parameters...)> {
  using parameters = type_list<plain<Parameters>...>;
  using pointer = void (*)(Parameters...);
  using plain_function = void(plain<Parameters>...);
};
template <class... Parameters>
struct signature_of<void(Parameters...) noexcept> : signature_of<void(Parameters...)> {};

template <class Function, class... Traits>
using configurable_for =
    configurable<typename signature_of<std::remove_pointer_t<Function>>::parameters, type_list<Traits...>>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
