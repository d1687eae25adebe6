// Fakes the driver's graphs. A node is its own instance, and nothing runs.
#include <runtime/fake/entries.hpp>

#include <deque>
#include <utility>

namespace fake {
namespace {

node* add(CUgraphNodeType type, const CUDA_KERNEL_NODE_PARAMS_v2& parameters) {
  static std::deque<node> nodes;
  return &nodes.emplace_back(node{type, parameters, {}, {}});
}

std::vector<std::pair<CUhostFn, void*>> user_objects;

// A duplicate edge is an error.
CUresult add_edge(node* from, node* to, int type) {
  return to->edges.emplace(from, type).second ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult add_kernel(node** out, CUgraph /*graph*/, node** /*after*/, std::size_t /*count*/,
                    const CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
  const auto* const called = reinterpret_cast<const function*>(parameters->func);
  if (static_cast<int>(parameters->sharedMemBytes) > called->shared_opt_in) return CUDA_ERROR_INVALID_VALUE;
  *out = add(CU_GRAPH_NODE_TYPE_KERNEL, *parameters);
  (*out)->context = reinterpret_cast<CUcontext>(current_context());
  return CUDA_SUCCESS;
}

CUresult add_empty(node** out, CUgraph /*graph*/, node** after, std::size_t count) {
  *out = add(CU_GRAPH_NODE_TYPE_EMPTY, {});
  for (std::size_t i = 0; i < count; ++i) add_edge(after[i], *out, 0);
  return CUDA_SUCCESS;
}

CUresult set_attribute(node* set, CUlaunchAttributeID id, const CUlaunchAttributeValue* value) {
  CUlaunchAttributeValue& kept = set->attributes[id] = *value;
  if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
    kept.deviceUpdatableKernelNode.devNode = reinterpret_cast<CUgraphDeviceNode>(set);
  return CUDA_SUCCESS;
}

}  // namespace

void end_graphs() {
  for (const auto& [destroy, data] : std::exchange(user_objects, {})) destroy(data);
}

std::vector<entry> graph_entries() {
  return {
      {"cuGraphAddKernelNode", add_kernel, 12000},
      {"cuGraphAddEmptyNode", add_empty},
      {"cuGraphKernelNodeGetParams",
       [](node* requested, CUDA_KERNEL_NODE_PARAMS_v2* out) {
         *out = requested->parameters;
         return answer(&out->ctx, requested->context);
       },
       12000},
      {"cuStreamGetCaptureInfo", [](CUstream /*stream*/, void* /*status*/, void* /*id*/, CUgraph* out,
                                    void* /*nodes*/, void* /*count*/) { return answer(out, graph()); }},
      {"cuUserObjectCreate",
       [](void** out, void* data, CUhostFn destroy, unsigned /*references*/, unsigned /*flags*/) {
         return answer(out, &user_objects.emplace_back(destroy, data));
       }},
      {"cuGraphRetainUserObject", [](CUgraph, void*, unsigned, unsigned) { return CUDA_SUCCESS; }},
      {"cuGraphKernelNodeSetAttribute", set_attribute},
      {"cuGraphKernelNodeGetAttribute",
       [](node* requested, CUlaunchAttributeID id, CUlaunchAttributeValue* out) {
         return requested->type == CU_GRAPH_NODE_TYPE_KERNEL ? answer(out, requested->attributes[id])
                                                             : CUDA_ERROR_INVALID_VALUE;
       }},
      {"cuGraphAddDependencies", [](CUgraph /*graph*/, node** from, node** to,
                                    std::size_t /*count*/) { return add_edge(*from, *to, 0); }},
      {"cuGraphAddDependencies",
       [](CUgraph /*graph*/, node** from, node** to, const CUgraphEdgeData* edge, std::size_t /*count*/) {
         return add_edge(*from, *to, edge->type);
       },
       12030},
      {"cuGraphDestroyNode", [](node* destroyed) { return answer(&destroyed->is_destroyed, true); }},
      {"cuGraphNodeGetType",
       [](node* requested, CUgraphNodeType* out) { return answer(out, requested->type); }},
      {"cuGraphExecKernelNodeSetParams",
       [](CUgraphExec /*instance*/, node* set, const CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
         return answer(&set->parameters, *parameters);
       },
       12000},
      {"cuGraphNodeSetEnabled", [](CUgraphExec /*instance*/, node* set,
                                   unsigned enabled) { return answer(&set->is_enabled, enabled != 0); }},
  };
}

}  // namespace fake
