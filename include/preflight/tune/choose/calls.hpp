// The typed members that pf::tuner shares with the view that tuner.on(stream) returns.
#pragma once

#include <preflight/tune/choose/dispatch.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// Results are looked up by the integer and enum arguments.
template <class Parameter>
inline constexpr bool is_in_key = std::is_integral_v<built_in<Parameter>> || std::is_enum_v<Parameter>;

template <bool HasStream, class Arguments>
class tuner_calls;

template <bool HasStream, int... Position, class... Parameters>
class tuner_calls<HasStream, type_list<argument<Position, Parameters>...>> {
  template <class... Given>
  using if_wrong_count = std::enable_if_t<sizeof...(Given) != sizeof...(Parameters)>;

 public:
  using arguments = type_list<argument<Position, Parameters>...>;

  tuner_calls(tuner_state* state, cudaStream_t stream) noexcept : state_(state), stream_(stream) {}

  /// A view with the same members, on `stream`. It must not outlive the tuner. Never throws or waits.
  template <class Stream,
            std::enable_if_t<is_stream<Stream>, bool> PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
  [[nodiscard]] tuner_calls<true, arguments> on(const Stream& stream) const noexcept {
    return {state_, resolve_stream<PerThread>(handle_of(stream))};
  }

  /// Launches the fastest known candidate that accepts the arguments, or else the default. Throws pf::error
  /// if that is refused too. It never measures or waits for the GPU, but the first call with new sizes takes
  /// a lock and dry-runs the candidate and the reference.
  template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            missing_stream Missing = PREFLIGHT_FILE_MISSING_STREAM>
  PREFLIGHT_INLINE void operator()(const argument<Position, Parameters>&... given) const {
    try_launch<PerThread, Missing>(given...).throw_if_failed();
  }

  /// Like operator(), but returns the failure. Only an exception from an options function passes through.
  template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            missing_stream Missing = PREFLIGHT_FILE_MISSING_STREAM>
  [[nodiscard]] PREFLIGHT_INLINE status try_launch(const argument<Position, Parameters>&... given) const {
    static_assert(HasStream || Missing != missing_stream::is_refused,
                  "preflight: the call names no stream, and PREFLIGHT_REQUIRE_STREAM is defined. Call "
                  "tuner.on(stream).");
    return pick(true, stream<PerThread, Missing>(), given...).outcome;
  }

  /// The name of the candidate that the same call would launch. Throws and waits as operator() does.
  template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
  [[nodiscard]] std::string choice(const argument<Position, Parameters>&... given) const {
    return preview<PerThread>(given...).chosen->name;
  }

  /// Checks, compares and times the candidates on copies of the buffers, and keeps the result for later
  /// calls. Each pointer must be a pf::buffer.
  ///
  /// Throws pf::error, and keeps nothing, for a bad buffer or method, in a stream capture, out of memory, if
  /// the first candidate is missing or refused, or if any faults. Waits for any other tune or measure in the
  /// process, for the GPU's earlier work, and for its own.
  template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM, class... Given>
  tuning tune(timing_method method, Given&&... given) const {
    if constexpr (are_measurable<Given...>(arguments{})) {
      return run(method, stream<PerThread>(), static_cast<Given&&>(given)...);
    } else {
      return {};
    }
  }

  /// The same with pf::cold.
  template <bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM, class... Given,
            std::enable_if_t<occurrences<timing_method, std::decay_t<Given>...> == 0, int> = 0>
  tuning tune(Given&&... given) const {
    return tune<PerThread>(cold, static_cast<Given&&>(given)...);
  }

  // The next three overloads turn a wrong argument count into a one-sentence compile error.
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  void operator()(const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Parameters), sizeof...(Given), Site>();
  }
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  status try_launch(const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Parameters), sizeof...(Given), Site>();
    return {};
  }
  template <class... Given, int Site = PREFLIGHT_NEXT_SITE(if_wrong_count<Given...>)>
  std::string choice(const Given&... /*given*/) const {
    refuse_argument_count<sizeof...(Parameters), sizeof...(Given), Site>();
    return {};
  }

  // These two let pf::measure treat a tuner as a plan.
  friend arguments arguments_of(const tuner_calls& /*calls*/) { return {}; }
  friend launch_outline outline_of(const tuner_calls& calls, const argument<Position, Parameters>&... given) {
    const dispatch_result found = calls.preview<false>(given...);
    const auto find_effects = [chosen = found.chosen, stream = calls.stream_](side_effect_finder& effects,
                                                                              const erased_arguments& all) {
      std::vector<void*> values = values_of(all, max_appended_arguments);
      launch_setup setup;
      if (chosen->configure(setup, stream, values.data()))
        effects.scan_launch(setup.plan.bound->function, effects_of({setup.plan, values.data()}));
    };
    return {calls.stream_, found.occupancy, find_effects};
  }

 protected:
  static key_kinds kinds_of_key() {
    key_kinds kinds;
    ((is_in_key<Parameters>
          ? kinds.push_back(std::is_enum_v<Parameters> || std::is_same_v<Parameters, bool> ? key_kind::flag
                                                                                           : key_kind::size)
          : void()),
     ...);
    return kinds;
  }

 private:
  struct key {
    PREFLIGHT_INLINE explicit key(const argument<Position, Parameters>&... given) {
      [[maybe_unused]] long long* next = values;
      (add<Parameters>(next, given.address()), ...);
    }

    template <class Parameter>
    PREFLIGHT_INLINE static void add([[maybe_unused]] long long*& next, [[maybe_unused]] const void* value) {
      if constexpr (is_user_number<Parameter> && is_in_key<Parameter>) {
        *next++ = static_cast<long long>(to_number(value_at<Parameter>(value)));
      } else if constexpr (is_in_key<Parameter>) {
        *next++ = static_cast<long long>(value_at<Parameter>(value));
      }
    }

    long long values[(1 + ... + int{is_in_key<Parameters>})] = {};
  };

  template <bool PerThread, missing_stream Missing = missing_stream::is_default>
  PREFLIGHT_INLINE cudaStream_t stream() const {
    if constexpr (!HasStream && Missing == missing_stream::is_pytorch_current) return pytorch_stream();
    return resolve_stream<PerThread>(stream_);
  }

  PREFLIGHT_INLINE dispatch_result pick(bool launches, cudaStream_t to,
                                        const argument<Position, Parameters>&... given) const {
    void* addresses[sizeof...(Parameters) + max_appended_arguments] = {given.address()...};
    const lossy_conversion* lost = nullptr;
    static_cast<void>((... || (given.lost().position != 0 && (lost = &given.lost()))));
    return dispatch(*state_, key(given...).values, to, {addresses, lost}, launches);
  }

  template <bool PerThread>
  dispatch_result preview(const argument<Position, Parameters>&... given) const {
    dispatch_result found = pick(false, stream<PerThread>(), given...);
    found.outcome.throw_if_failed();
    return found;
  }

  tuning run(const timing_method& method, cudaStream_t stream,
             const argument<Position, Parameters>&... given) const {
    return run_tuner(*state_, method, stream, {describe(given)...}, key(given...).values);
  }

  tuner_state* state_;
  cudaStream_t stream_;
};

template <class... Parameters>
auto plan_with(type_list<Parameters...>) -> const plan_for<Parameters...>&;

// A tuner takes the same arguments as a plan for a kernel of its signature.
template <class Signature>
using arguments_for = decltype(tune::arguments_of(
    tune::plan_with(typename signature_of<std::remove_pointer_t<Signature>>::parameters{})));

template <class MakeOptions, int... Position, class... Parameters>
constexpr bool makes_options(type_list<argument<Position, Parameters>...> /*arguments*/) {
  return std::is_invocable_v<const MakeOptions&, const Parameters&...>;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
