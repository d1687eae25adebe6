// Makes a graph, its clones and their instances keep a library loaded, through a CUDA user object.
#pragma once

#include <preflight/driver/context.hpp>
#include <preflight/support/counted.hpp>
#include <preflight/support/shared_list.hpp>

#include <new>
#include <utility>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL ownership_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(capture_of, "cuStreamGetCaptureInfo", CUstream, CUstreamCaptureStatus*,
                            cuuint64_t*, CUgraph*, const CUgraphNode**, size_t*);
  PREFLIGHT_DRIVER_FUNCTION(create, "cuUserObjectCreate", CUuserObject*, void*, CUhostFn, unsigned, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(retain, "cuGraphRetainUserObject", CUgraph, CUuserObject, unsigned, unsigned);
};

struct graph_reference {
  counted_ref<counted> library;
  graph_reference* next = nullptr;
};

// A user object's destructor must not call CUDA, so its reference is queued here and released later.
PREFLIGHT_LOCAL inline graph_reference*& pending_releases() noexcept {
  static graph_reference* first = nullptr;
  return first;
}

PREFLIGHT_LOCAL inline void release_pending_references() noexcept {
  for (graph_reference* each = __atomic_exchange_n(&pending_releases(), nullptr, __ATOMIC_ACQUIRE); each;)
    delete std::exchange(each, each->next);
}

// If `graph` is null, uses the graph that `stream` is capturing, if any.
PREFLIGHT_LOCAL inline void attach_to_graph(counted* library, CUgraph graph, CUstream stream) noexcept {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!graph && (the_driver().is_capturing(stream, &capture) != CUDA_SUCCESS ||
                 capture != CU_STREAM_CAPTURE_STATUS_ACTIVE))
    return;
  static const ownership_driver calls;
  // If a later step fails, this reference leaks, and the library stays loaded.
  auto* const reference = new (std::nothrow) graph_reference{counted_ref<counted>::share(library)};
  if (!reference) return retain_forever(library);
  const CUhostFn on_end = [](void* ended) {
    push_front(pending_releases(), static_cast<graph_reference*>(ended));
  };
  CUuserObject object = nullptr;
  if (calls.loaded == CUDA_SUCCESS &&
      (graph || calls.capture_of(stream, &capture, nullptr, &graph, nullptr, nullptr) == CUDA_SUCCESS) &&
      calls.create(&object, reference, on_end, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) == CUDA_SUCCESS)
    calls.retain(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
