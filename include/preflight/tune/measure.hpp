// pf::measure: the time of one call on the GPU.
#pragma once

#include <preflight/tune/measure/workload.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Times a plan, a tuner, or a callable that takes a cudaStream_t and then the arguments, with a pointer for
/// each pf::buffer. Every call works on a fresh copy of the buffers, so they are left unchanged.
///
///     pf::timing time = pf::measure(pf::warm, plan, pf::buffer(data, n), n);
///
/// Throws pf::error for a bad buffer or method, in a stream capture, out of memory, or if the work is refused
/// or faults. A callable's own exceptions pass through. Waits for any other measure or tune in the process,
/// for the GPU's earlier work, and for its own.
template <class Work, class... Given>
timing measure(const timing_method& method, Work&& work, Given&&... arguments) {
  return detail::tune::measure_any(method, false, work, static_cast<Given&&>(arguments)...).taken;
}

/// The same with pf::cold.
template <class Work, class... Given,
          std::enable_if_t<!std::is_same_v<std::decay_t<Work>, timing_method>, int> = 0>
timing measure(Work&& work, Given&&... arguments) {
  return preflight::measure(cold, work, static_cast<Given&&>(arguments)...);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
