// The steps of a measurement, which pf::measure and the tuner share.
#pragma once

#include <preflight/tune/measure/batch.hpp>
#include <preflight/tune/measure/side_effects.hpp>
#include <preflight/tune/measure/unguarded.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL timer {
 public:
  timer(cudaStream_t user_stream, const timing_method& how, const erased_arguments& arguments)
      : method(checked(how)), gpu(user_stream), data(gpu, arguments), effects(gpu, data, arguments) {}

  const timing_method method;
  gpu_session gpu;
  buffer_copies data;
  side_effect_finder effects;

  // Estimates a call's time, to size its batch. The first call is not captured, since it may load code or
  // initialise a library. Needs one slot.
  batch_size calibrate(timed_call& work) {
    data.restore_first_slot();
    work.enqueue(0);
    gpu.wait();
    data.note_changes();
    batch single(gpu, data, work, {});
    const double first = single.sample();
    constexpr double too_long_to_repeat = 1e4;
    return batch_size_for(first > too_long_to_repeat ? first : std::min(first, single.sample()),
                          data.user.bytes(), gpu.cache_bytes);
  }

  batch make_batch(timed_call& work, batch_size wanted) {
    free_slowdown::wait_for_end();
    return {gpu, data, work, limit_to_slots(wanted, data.current_layout().slots)};
  }

  timing time(timed_call& work, batch_size wanted) {
    batch calls = make_batch(work, wanted);
    samples taken;
    for (const stopwatch elapsed; !taken.is_enough(method, elapsed.seconds());) taken.add(calls.sample());
    return summary(taken, work, wanted);
  }

  timing summary(const samples& taken, const timed_call& work, batch_size wanted) const {
    const copy_layout& layout = data.current_layout();
    std::string remark = data.user.remark;
    if (method.is_cold && !layout.is_cold) {
      write(remark, "The data could not be made cold: that needs ", mebibytes(3 * gpu.cache_bytes),
            " of free memory beside a copy of the buffers, so the time may be too low. ");
    } else if (constexpr int few = 8; method.is_cold && layout.slots < few && wanted.timed > 4 * few) {
      write(remark, "The free memory allowed only ", count_of(layout.slots, "call"),
            " in a row, so the time may be too high. ");
    }
    if (!work.can_be_captured)
      remark +=
          "The call cannot be captured in a graph, so its time includes the gaps while the GPU waits for the "
          "host. ";
    if (!remark.empty()) remark.pop_back();
    return {taken.median(), taken.spread(), taken.count(), layout.is_cold, remark};
  }

 private:
  static timing_method checked(const timing_method& how) {
    if (!is_finite(how.seconds) || how.seconds < 0 || !is_finite(how.spread) || how.spread < 0)
      fail(errc::argument,
           "the seconds and the spread of a pf::timing_method must be finite, and 0 or more.");
    return how;
  }

  unguarded_scope unguarded_;
};

// A type-erased view of a callable's object.
struct closure {
  const void* start = nullptr;
  std::size_t bytes = 0;
  const void* host_code = nullptr;  // an address in the caller's executable or library
};

using effect_search = std::function<void(side_effect_finder& effects, const erased_arguments& arguments)>;

struct PREFLIGHT_LOCAL workload {
  cudaStream_t stream = nullptr;  // the user's, which selects the GPU
  erased_arguments arguments;
  std::function<void(cudaStream_t stream, void* const* values)> call;
  effect_search find_effects;  // empty for a callable
  closure callable{};
};

struct measurement {
  timing taken;
  std::size_t bytes = 0;         // of the buffers, with any that overlap counted once
  double read_microseconds = 0;  // of a plain read of `bytes`, if asked for
  double occupancy = 0;          // 0 for a callable
};

// Captures a callable's first call, to find what it may change before it runs.
PREFLIGHT_LOCAL inline void inspect_first_call(timer& session, timed_call& work, const closure& callable) {
  const owned_graph graph =
      capture_graph(session.gpu, CU_STREAM_CAPTURE_MODE_RELAXED, [&] { work.enqueue(0); });
  if (!graph) return session.effects.scan_closure(callable.start, callable.bytes);
  session.effects.scan_graph(graph.get(), callable.host_code);
  // The first call still has to run, since later ones may depend on what it sets up.
  const owned_instance instance = instantiate(session.gpu, graph);
  if (instance) launch_graph(session.gpu, instance);
  session.gpu.wait();
}

PREFLIGHT_LOCAL inline measurement run_workload(const workload& given, const timing_method& method,
                                                bool wants_read) {
  try {
    timer session(given.stream, method, given.arguments);
    timed_call work{
        [&](int slot) { given.call(session.gpu.helpers.stream, session.data.arguments_in(slot)); }};
    session.data.allocate(method.is_cold, 1);
    given.find_effects ? given.find_effects(session.effects, given.arguments)
                       : inspect_first_call(session, work, given.callable);
    const batch_size wanted = session.calibrate(work);
    session.data.allocate(method.is_cold, wanted.calls());
    measurement made{session.time(work, wanted), session.data.user.bytes()};
    timed_call read{[&](int slot) { session.data.read_baseline(slot); }};
    if (wants_read && made.bytes != 0) made.read_microseconds = session.time(read, wanted).microseconds;
    return made;
  } catch (const error& failure) {
    throw error(prefixed("Nothing was measured: ", failure.status()));
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
