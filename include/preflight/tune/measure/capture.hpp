// Captures work on the session's stream into a graph.
#pragma once

#include <preflight/tune/measure/gpu_session.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL graph_destroyer {
  void operator()(CUgraph graph) const { the_measuring_driver().destroy_graph(graph); }
  void operator()(CUgraphExec instance) const { the_measuring_driver().destroy_instance(instance); }
};
using owned_graph = std::unique_ptr<CUgraph_st, graph_destroyer>;
using owned_instance = std::unique_ptr<CUgraphExec_st, graph_destroyer>;

// Null if `enqueue` throws, or does something that a capture forbids.
template <class Enqueue>
PREFLIGHT_LOCAL owned_graph capture_graph(const gpu_session& gpu, CUstreamCaptureMode mode,
                                          const Enqueue& enqueue) {
  const capture_mode_scope same_mode(mode);
  require(gpu.driver.begin_capture(gpu.helpers.stream, mode));
  bool is_enqueued = true;
  try {
    enqueue();
  } catch (...) {
    is_enqueued = false;
  }
  CUgraph made = nullptr;
  const CUresult ended = gpu.driver.end_capture(gpu.helpers.stream, &made);
  owned_graph graph(made);
  if (is_enqueued && ended == CUDA_SUCCESS) return graph;
  static_cast<void>(cudaGetLastError());  // or the callable would see the capture's error later
  return nullptr;
}

// Null if the work must be done without a graph.
PREFLIGHT_LOCAL inline owned_instance instantiate(const gpu_session& gpu, const owned_graph& graph) {
  CUgraphExec made = nullptr;
  return owned_instance(graph && gpu.driver.instantiate(&made, graph.get(), 0) == CUDA_SUCCESS ? made
                                                                                               : nullptr);
}

PREFLIGHT_LOCAL inline void launch_graph(const gpu_session& gpu, const owned_instance& instance) {
  require(gpu.driver.upload_graph(instance.get(), gpu.helpers.stream));
  require(gpu.driver.launch_graph(instance.get(), gpu.helpers.stream));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
