// Work on the helpers' stream, as a graph.
#pragma once

#include <preflight/tune/measure/gpu.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL graph_destroyer {
  void operator()(CUgraph graph) const { the_measuring_driver().destroy_graph(graph); }
  void operator()(CUgraphExec instance) const { the_measuring_driver().destroy_instance(instance); }
};
using owned_graph = std::unique_ptr<CUgraph_st, graph_destroyer>;
using owned_instance = std::unique_ptr<CUgraphExec_st, graph_destroyer>;

// Null if `queue` fails, or does what a capture forbids.
template <class Queue>
PREFLIGHT_LOCAL owned_graph captured(const gpu& on, CUstreamCaptureMode mode, const Queue& queue) {
  const capture_mode_scope same_mode(mode);
  require(on.calls.begin_capture(on.own.stream, mode));
  bool is_queued = true;
  try {
    queue();
  } catch (...) {
    is_queued = false;
  }
  CUgraph made = nullptr;
  const CUresult ended = on.calls.end_capture(on.own.stream, &made);
  owned_graph graph(made);
  if (is_queued && ended == CUDA_SUCCESS) return graph;
  static_cast<void>(cudaGetLastError());  // or the callable's next check would find the capture's error
  return nullptr;
}

// Null if the work must be done without a graph.
PREFLIGHT_LOCAL inline owned_instance instantiate(const gpu& on, const owned_graph& graph) {
  CUgraphExec made = nullptr;
  return owned_instance(graph && on.calls.instantiate(&made, graph.get(), 0) == CUDA_SUCCESS ? made
                                                                                             : nullptr);
}

PREFLIGHT_LOCAL inline void launch_graph(const gpu& on, const owned_instance& instance) {
  require(on.calls.upload_graph(instance.get(), on.own.stream));
  require(on.calls.launch_graph(instance.get(), on.own.stream));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
