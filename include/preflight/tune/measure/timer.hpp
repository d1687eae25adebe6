// The steps of a measurement, which pf::measure and the tuner share.
#pragma once

#include <preflight/tune/measure/batch.hpp>
#include <preflight/tune/measure/side_effects.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL timer {
 public:
  timer(cudaStream_t users, const timing_method& how, const given_arguments& arguments)
      : method(checked(how)), on(users), data(on, arguments), effects(on, data, arguments) {}

  const timing_method method;
  gpu on;
  copies data;
  side_effects effects;

  // A first call loads code and lets a library set itself up, which a capture forbids. Needs one slot.
  batch_size try_out(job& work) {
    data.restore_first();
    work.queue(0);
    on.wait();
    data.note_changes();
    batch lone(on, data, work, {});
    const double first = lone.sample();
    constexpr double too_long_to_repeat = 1e4;
    return size_for(first > too_long_to_repeat ? first : std::min(first, lone.sample()), data.user.bytes(),
                    on.cache_bytes);
  }

  batch make_batch(job& work, batch_size wanted) {
    freeing::wait_for_end();
    return {on, data, work, cut_to(wanted, data.laid_out().slots)};
  }

  timing time(job& work, batch_size wanted) {
    batch calls = make_batch(work, wanted);
    samples taken;
    for (const stopwatch clock; !taken.is_enough(method, clock.seconds());) taken.add(calls.sample());
    return summary(taken, work, wanted);
  }

  timing summary(const samples& taken, const job& work, batch_size wanted) const {
    const layout& laid = data.laid_out();
    std::string remark = data.user.remark;
    if (method.is_cold && !laid.is_cold) {
      write(remark, "The data could not be made cold: that needs ", mebibytes(3 * on.cache_bytes),
            " of free memory beside a copy of the buffers, so the time may be too low. ");
    } else if (constexpr int few = 8; method.is_cold && laid.slots < few && wanted.timed > 4 * few) {
      write(remark, "The free memory allowed only ", count_of(laid.slots, "call"),
            " in a row, so the time may be too high. ");
    }
    if (!work.can_be_captured)
      remark +=
          "The call cannot be captured in a graph, so its time includes the gaps while the GPU waits for the "
          "host. ";
    if (!remark.empty()) remark.pop_back();
    return {taken.median(), taken.spread(), taken.count(), laid.is_cold, remark};
  }

 private:
  static timing_method checked(const timing_method& how) {
    if (!is_finite(how.seconds) || how.seconds < 0 || !is_finite(how.spread) || how.spread < 0)
      fail(errc::argument,
           "the seconds and the spread of a pf::timing_method must be finite, and 0 or more.");
    return how;
  }
};

// What is known of a callable.
struct closure {
  const void* start = nullptr;
  std::size_t bytes = 0;
  const void* host_code = nullptr;  // in the file that calls it
};

struct PREFLIGHT_LOCAL workload {
  cudaStream_t stream = nullptr;  // the user's, which tells the GPU
  given_arguments arguments;
  std::function<void(cudaStream_t stream, void* const* values)> call;
  std::function<void(side_effects& effects, const given_arguments& arguments)>
      find_effects;  // empty for a callable
  closure callable{};
};

struct measurement {
  timing taken;
  std::size_t bytes = 0;         // of the buffers, with any that overlap counted once
  double read_microseconds = 0;  // of a plain read of as many, if that was asked for
  double occupancy = 0;          // 0 for a callable
};

// What a callable may change shows in the graph of its first call, before that runs.
PREFLIGHT_LOCAL inline void inspect_first_call(timer& clock, job& work, const closure& callable) {
  const owned_graph graph = captured(clock.on, CU_STREAM_CAPTURE_MODE_RELAXED, [&] { work.queue(0); });
  if (!graph) return clock.effects.of_closure(callable.start, callable.bytes);
  clock.effects.of_graph(graph.get(), callable.host_code);
  // It may set something up for the later ones.
  const owned_instance instance = instantiate(clock.on, graph);
  if (instance) launch_graph(clock.on, instance);
  clock.on.wait();
}

PREFLIGHT_LOCAL inline measurement run_workload(const workload& given, const timing_method& method,
                                                bool wants_read) {
  try {
    timer clock(given.stream, method, given.arguments);
    job work{[&](int slot) { given.call(clock.on.own.stream, clock.data.arguments_in(slot)); }};
    clock.data.arrange(method.is_cold, 1);
    given.find_effects ? given.find_effects(clock.effects, given.arguments)
                       : inspect_first_call(clock, work, given.callable);
    const batch_size wanted = clock.try_out(work);
    clock.data.arrange(method.is_cold, wanted.calls());
    measurement made{clock.time(work, wanted), clock.data.user.bytes()};
    job read{[&](int slot) { clock.data.read_as_much(slot); }};
    if (wants_read && made.bytes != 0) made.read_microseconds = clock.time(read, wanted).microseconds;
    return made;
  } catch (const error& failure) {
    throw error(prefixed("Nothing was measured: ", failure.status()));
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
