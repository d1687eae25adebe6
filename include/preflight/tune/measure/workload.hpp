// Erases the types of a plan or a callable and its arguments, to give a workload.
#pragma once

#include <preflight/tune/measure/timer.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL launch_outline {
  cudaStream_t stream;
  double occupancy;
  effect_search find_effects;
};

// `appended` leaves space for arguments that the launch appends.
inline std::vector<void*> values_of(const erased_arguments& arguments, std::size_t appended) {
  std::vector<void*> values(arguments.size() + appended);
  std::transform(arguments.begin(), arguments.end(), values.begin(),
                 [](const erased_argument& each) { return const_cast<void*>(each.value); });
  return values;
}

// choose/calls.hpp has arguments_of and outline_of for a tuner, so that one is measured as a plan is.
template <int Spans, class... Arguments>
type_list<Arguments...> arguments_of(const plan<Spans, Arguments...>&);

template <int Spans, class... Arguments>
launch_outline outline_of(const plan<Spans, Arguments...>& made, const Arguments&... /*arguments*/) {
  made.status().throw_if_failed();
  const auto find_effects = [&made](side_effect_finder& effects, const erased_arguments& arguments) {
    std::vector<void*> values = values_of(arguments, Spans);
    auto copy = made;
    for (int i = 0; i < Spans; ++i) values[arguments.size() + i] = plan_maker::slots_of(copy) + i;
    prepared_launch& prepared = plan_maker::prepared_of(copy);
    if (stream_context(prepared.stream).id() != prepared.bound->context_id)
      rebind(prepared, values.data() + arguments.size());
    if (prepared.bound) effects.scan_launch(prepared.bound->function, effects_of({prepared, values.data()}));
  };
  return {made.stream(), made.occupancy().fraction, find_effects};
}

template <class Work, class = void>
inline constexpr bool is_plan = false;
template <class Work>
inline constexpr bool is_plan<Work, std::void_t<decltype(arguments_of(std::declval<const Work&>()))>> = true;

template <class... Arguments>
struct plan_adapter {
  template <class Plan>
  static measurement run(const timing_method& method, bool wants_read, const Plan& work,
                         const Arguments&... arguments) {
    const launch_outline outline = outline_of(work, arguments...);
    const auto call = [&work](cudaStream_t stream, [[maybe_unused]] void* const* values) {
      work.on(stream)(argument_at(type_list<Arguments>{}, values)...);
    };
    measurement made = run_workload(
        {outline.stream, {tune::describe(arguments)...}, call, outline.find_effects}, method, wants_read);
    made.occupancy = outline.occupancy;
    return made;
  }
};

template <class... Arguments>
plan_adapter<Arguments...> adapter_for(type_list<Arguments...>);

// A callable receives a pointer for each buffer, and every other argument unchanged.
template <class Given>
struct callable_argument {
  using type = Given;
  const Given& given;

  erased_argument described() const { return describe_value<Given>(std::addressof(given)); }
};
template <class T>
struct callable_argument<buffer<T>> {
  using type = T*;
  argument<1, T*> given;

  erased_argument described() const { return tune::describe(given); }
};

template <class T>
struct callable_argument<owning_buffer<T>> : callable_argument<buffer<T>> {
  callable_argument(const owning_buffer<T>& variable) : callable_argument<buffer<T>>{variable} {}
};

template <class Callable, class... Given, std::size_t... Index>
measurement run_callable(const timing_method& method, bool wants_read, Callable& callable,
                         std::index_sequence<Index...> /*indices*/,
                         const callable_argument<Given>&... arguments) {
  const bool had_no_error = cudaPeekAtLastError() == cudaSuccess;
  const auto call = [&](cudaStream_t stream, [[maybe_unused]] void* const* values) {
    const auto run = [&] {
      return callable(stream, value_at<typename callable_argument<Given>::type>(values[Index])...);
    };
    using result = decltype(run());
    if constexpr (std::is_same_v<result, status>) {
      run().throw_if_failed();
    } else if constexpr (std::is_same_v<result, cudaError_t> || std::is_same_v<result, CUresult>) {
      diagnose(run()).throw_if_failed();
    } else {
      static_cast<void>(run());
    }
    // A failed <<<>>> launch is reported only here.
    if (had_no_error) diagnose(cudaGetLastError()).throw_if_failed();
  };
  closure object{nullptr, 0, reinterpret_cast<const void*>(+[] {})};
  if constexpr (std::is_class_v<Callable>) {
    object.start = std::addressof(callable);
    object.bytes = std::is_empty_v<Callable> ? 0 : sizeof(Callable);
  }
  return run_workload({nullptr, {arguments.described()...}, call, {}, object}, method, wants_read);
}

template <class Work, class... Given>
measurement measure_any(const timing_method& method, bool wants_read, Work& work, Given&&... given) {
  if constexpr (is_plan<Work>) {
    using arguments = decltype(arguments_of(work));
    if constexpr (are_measurable<Given...>(arguments{}))
      return decltype(adapter_for(arguments{}))::run(method, wants_read, work,
                                                     static_cast<Given&&>(given)...);
  } else if constexpr ((is_bare_pointer<Given> || ...)) {
    require_lengths<is_bare_pointer<Given>...>();
  } else if constexpr (std::is_invocable_v<Work&, cudaStream_t,
                                           const typename callable_argument<std::decay_t<Given>>::type&...>) {
    return run_callable<Work, std::decay_t<Given>...>(method, wants_read, work,
                                                      std::index_sequence_for<Given...>{}, {given}...);
  } else {
    static_assert(
        sizeof(type_list<Work>) == 0,
        "preflight: only a plan, a tuner or a callable can be measured. Give a descriptor its "
        "configure(...). A callable takes a cudaStream_t and then the arguments, with a pointer for each "
        "pf::buffer.");
  }
  return {};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
