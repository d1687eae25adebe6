// The configure call, which pf::kernel and pf::kernel_ref share.
#pragma once

#include <preflight/api/plan.hpp>
#include <preflight/check/option_gate.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Stands in for the plan of a descriptor or a call that did not compile, so that no second error follows.
struct plan_after_error : plan<0> {
  template <class... Given>
  void operator()(const Given&... /*given*/) const {}
  template <class... Given>
  preflight::status try_launch(const Given&... /*given*/) const {
    return {};
  }
};

template <class... Parameters, class... Traits>
class configurable<type_list<Parameters...>, type_list<Traits...>> {
 public:
  static constexpr bool is_valid = is_valid_descriptor(type_list<Parameters...>{}, type_list<Traits...>{});
  using plan_type = std::conditional_t<is_valid, plan_for<Parameters...>, plan_after_error>;
  using described_type = described<type_list<Parameters...>, type_list<Traits...>>;

  template <bool RequireStream, class... Options>
  using gate =
      option_gate<described_type, caller_sized_elements<Traits..., Parameters...>, RequireStream, Options...>;

  template <bool PerThread, class... Options>
  PREFLIGHT_LOCAL static plan_type make_plan(kernel_state* kernel, const counted_ref<counted>* library,
                                             const char* file, int line, const Options&... options) noexcept {
    plan_type made;
    prepared_launch& prepared = made.prepared_;
    prepared.stream = resolve_stream<PerThread>(stream_among(options...));
    prepared.line = line;
    prepared.file = file;
    prepared.kernel = kernel;
    prepared.described = &described_type::value;
    if (library) prepared.library = *library;
    span_slot* const slots = span_count<Parameters...> > 0 ? made.slots_ : nullptr;

    constexpr bool searches = (std::is_same_v<Options, automatic_block> || ...);
    constexpr bool has_attributes = (std::is_same_v<Options, attribute_option> || ...);
#if defined(__OPTIMIZE__)
    if constexpr (!searches && !has_attributes) {
      const binding* const bound = known_binding(kernel, prepared.stream);
      if (bound && prepare_quickly(prepared, *bound, described_type::value, make_request(options...), slots))
        return made;
    }
#endif
    request asked = make_request(options...);
    if constexpr (has_attributes) {
      if (!(take_option(prepared, asked, options) && ...)) return made;
    }
    block_search best_block = nullptr;
    if constexpr (searches) best_block = best_block_threads;
    prepare(prepared, asked, slots, best_block);
    return made;
  }
};

// `Handle` derives from this, and gives state() and library().
template <class Handle, class Configurable>
class kernel_handle {
 public:
  using plan_type = typename Configurable::plan_type;

  // The options have fixed slots because a parameter pack cannot be followed by the call site.
  template <class O1 = no_option, class O2 = no_option, class O3 = no_option, class O4 = no_option,
            class O5 = no_option, class O6 = no_option, class O7 = no_option, class O8 = no_option,
            class O9 = no_option, class O10 = no_option, class O11 = no_option, class O12 = no_option,
            class O13 = no_option, class O14 = no_option, class O15 = no_option, class O16 = no_option,
            bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            bool RequireStream = PREFLIGHT_FILE_REQUIRES_STREAM>
  [[nodiscard]] PREFLIGHT_LOCAL plan_type configure(
      const O1& o1 = {}, const O2& o2 = {}, const O3& o3 = {}, const O4& o4 = {}, const O5& o5 = {},
      const O6& o6 = {}, const O7& o7 = {}, const O8& o8 = {}, const O9& o9 = {}, const O10& o10 = {},
      const O11& o11 = {}, const O12& o12 = {}, const O13& o13 = {}, const O14& o14 = {}, const O15& o15 = {},
      const O16& o16 = {}, const char* file = __builtin_FILE(), int line = __builtin_LINE()) const noexcept {
    if constexpr (!Configurable::is_valid) {
      return {};
    } else if constexpr (!Configurable::template gate<RequireStream, O1, O2, O3, O4, O5, O6, O7, O8, O9, O10,
                                                      O11, O12, O13, O14, O15, O16>::passes()) {
      return {};
    } else {
      const auto& handle = static_cast<const Handle&>(*this);
      return Configurable::template make_plan<PerThread>(handle.state(), handle.library(), file, line, o1, o2,
                                                         o3, o4, o5, o6, o7, o8, o9, o10, o11, o12, o13, o14,
                                                         o15, o16);
    }
  }
};

// The parameters of a kernel's type. Anything else is refused with one sentence.
template <class Function>
struct signature_of {
  static_assert(sizeof(type_list<Function>) == 0,
                "preflight: a descriptor needs a __global__ function, which returns void. Name one, as in "
                "pf::kernel<my_kernel>, or its type, as in pf::kernel_ref<void(float*, int)>.");
  using parameters = type_list<>;
  using pointer = void (*)();
};
template <class... Parameters>
struct signature_of<void(Parameters...)> {
  using parameters = type_list<plain<Parameters>...>;
  using pointer = void (*)(Parameters...);
};
template <class... Parameters>
struct signature_of<void(Parameters...) noexcept> : signature_of<void(Parameters...)> {};

template <class Function, class... Traits>
using configurable_for =
    configurable<typename signature_of<std::remove_pointer_t<Function>>::parameters, type_list<Traits...>>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
