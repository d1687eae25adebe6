// Adds a plan to a graph as a kernel node, or updates a node from a plan.
#pragma once

#include <preflight/launch/use_plan.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct PREFLIGHT_LOCAL graph_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(add_kernel, "cuGraphAddKernelNode", CUgraphNode*, CUgraph, const CUgraphNode*,
                            size_t, const CUDA_KERNEL_NODE_PARAMS_v2*);
  PREFLIGHT_DRIVER_FUNCTION(add_empty, "cuGraphAddEmptyNode", CUgraphNode*, CUgraph, const CUgraphNode*,
                            size_t);
  PREFLIGHT_DRIVER_FUNCTION(add_edges, "cuGraphAddDependencies", CUgraph, const CUgraphNode*,
                            const CUgraphNode*, size_t);
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12030, add_typed_edges, "cuGraphAddDependencies", CUgraph,
                                    const CUgraphNode*, const CUgraphNode*, const CUgraphEdgeData*, size_t);
  PREFLIGHT_DRIVER_FUNCTION(destroy_node, "cuGraphDestroyNode", CUgraphNode);
  PREFLIGHT_DRIVER_FUNCTION(node_type, "cuGraphNodeGetType", CUgraphNode, CUgraphNodeType*);
  PREFLIGHT_DRIVER_FUNCTION(get_kernel, "cuGraphKernelNodeGetParams", CUgraphNode,
                            CUDA_KERNEL_NODE_PARAMS_v2*);
  PREFLIGHT_DRIVER_FUNCTION(get_attribute, "cuGraphKernelNodeGetAttribute", CUgraphNode, CUlaunchAttributeID,
                            CUlaunchAttributeValue*);
  PREFLIGHT_DRIVER_FUNCTION(set_attribute, "cuGraphKernelNodeSetAttribute", CUgraphNode, CUlaunchAttributeID,
                            const CUlaunchAttributeValue*);
  PREFLIGHT_DRIVER_FUNCTION(update, "cuGraphExecKernelNodeSetParams", CUgraphExec, CUgraphNode,
                            const CUDA_KERNEL_NODE_PARAMS_v2*);
  PREFLIGHT_DRIVER_FUNCTION(set_enabled, "cuGraphNodeSetEnabled", CUgraphExec, CUgraphNode, unsigned);
};

PREFLIGHT_LOCAL inline const graph_driver& the_graph_driver() noexcept {
  static const graph_driver table;
  return table;
}

struct node_target {
  cudaGraph_t graph = nullptr;
  node_list after;
  cudaGraphExec_t instance = nullptr;
  cudaGraphNode_t node = nullptr;
  CUfunction function = nullptr;  // the node's kernel in the original graph
};

// Fills in and validates a node's parameters. A node cannot be retried like a launch, so it opts in first.
PREFLIGHT_LOCAL inline status prepare_node(const prepared_launch& plan, const driver& calls, void** arguments,
                                           CUDA_KERNEL_NODE_PARAMS_v2& node) noexcept {
  const launch_config config(plan.shape, nullptr, nullptr);
  const CUlaunchConfig& c = *config.get();
  node = {plan.bound->function, c.gridDimX,       c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY,
          c.blockDimZ,          c.sharedMemBytes, arguments,  nullptr,    nullptr,     nullptr};
  CUresult result = the_graph_driver().loaded;
  if (result == CUDA_SUCCESS) result = opt_in(calls, *plan.bound, plan.shape);
  if (result != CUDA_SUCCESS) return cuda_failure(result, &plan, &plan.bound->device);
  dry_outcome dry;
  status outcome = validate_launch(plan, as_watched(plan, calls, arguments, true), dry);
  if (dry.guarded) {
    node.func = dry.guarded;
    node.kernelParams = dry.guarded_arguments;
  }
  return outcome;
}

// In a graph, overlap is an edge type, which only an edge from another kernel node can have.
PREFLIGHT_LOCAL inline CUresult add_edge(const graph_driver& graphs, const node_target& target,
                                         cudaGraphNode_t from, bool overlap) noexcept {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  const CUresult result = graphs.node_type(from, &type);
  if (result != CUDA_SUCCESS) return result;
  if (!overlap || type != CU_GRAPH_NODE_TYPE_KERNEL)
    return graphs.add_edges(target.graph, &from, &target.node, 1);
  if (!graphs.add_typed_edges) return to_driver(cudaErrorCallRequiresNewerDriver);
  CUgraphEdgeData edge = {};
  edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
  edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  return graphs.add_typed_edges(target.graph, &from, &target.node, &edge, 1);
}

PREFLIGHT_LOCAL inline status graph_failure(CUresult result, const prepared_launch& plan) noexcept {
  if (result == CUDA_SUCCESS) return {};
  if (result == to_driver(cudaErrorCallRequiresNewerDriver) && the_graph_driver().loaded == CUDA_SUCCESS) {
    return refuse(plan, errc::unsupported,
                  "overlap_previous in a graph needs a driver for CUDA 12.3 or later. Update the driver, or "
                  "pass false.",
                  to_runtime(result));
  }
  if (result != CUDA_ERROR_INVALID_VALUE) return cuda_failure(result, &plan, &plan.bound->device);
  return refuse(
      plan, errc::cuda,
      "invalid argument: CUDA refused the node. Check that each node belongs to the graph and is named "
      "once, and that each pf::attribute is one that a node can have.",
      cudaErrorInvalidValue);
}

// Sets every attribute except overlap, which add_edge handles.
PREFLIGHT_LOCAL inline CUresult set_node_attributes(const graph_driver& graphs, const prepared_launch& plan,
                                                    cudaGraphNode_t node) noexcept {
  launch_shape shape = plan.shape;
  shape.overlap_previous = false;
  const attribute_store* const extra = plan.attributes.get();
  const launch_config config(shape, nullptr, extra);
  for (unsigned i = 0; i < config.get()->numAttrs; ++i) {
    const CUlaunchAttribute& attribute = config.get()->attrs[i];
    const CUresult result = graphs.set_attribute(node, attribute.id, &attribute.value);
    if (result != CUDA_SUCCESS) return result;
  }
  if (!extra || !extra->node_handle) return CUDA_SUCCESS;
  CUlaunchAttributeValue updatable = {};
  const CUresult result =
      graphs.get_attribute(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &updatable);
  if (result == CUDA_SUCCESS) *extra->node_handle = updatable.deviceUpdatableKernelNode.devNode;
  return result;
}

PREFLIGHT_LOCAL inline status add_kernel_node(const prepared_launch& plan, const driver& calls,
                                              void** arguments, void* untyped_target) noexcept {
  node_target& target = *static_cast<node_target*>(untyped_target);
  CUDA_KERNEL_NODE_PARAMS_v2 node;
  if (status ready = prepare_node(plan, calls, arguments, node); !ready.ok()) return ready;
  const graph_driver& graphs = the_graph_driver();
  CUresult result = graphs.add_kernel(&target.node, target.graph, nullptr, 0, &node);
  if (result != CUDA_SUCCESS) return graph_failure(result, plan);

  for (std::size_t i = 0; result == CUDA_SUCCESS && i < target.after.size; ++i) {
    result = add_edge(graphs, target, target.after.data[i], plan.shape.overlap_previous);
  }
  // The attributes come last, since a node that has become device-updatable cannot be destroyed.
  if (result == CUDA_SUCCESS) result = set_node_attributes(graphs, plan, target.node);
  if (result != CUDA_SUCCESS) graphs.destroy_node(target.node);
  if (result == CUDA_SUCCESS && plan.kernel->retain_for_graph)
    plan.kernel->retain_for_graph(*plan.kernel, target.graph, nullptr);
  if (result == CUDA_SUCCESS && the_modes().check) record_captured(as_watched(plan, calls, arguments, true));
  return graph_failure(result, plan);
}

PREFLIGHT_LOCAL inline status update_kernel_node(const prepared_launch& plan, const driver& calls,
                                                 void** arguments, void* untyped_target) noexcept {
  const node_target& target = *static_cast<node_target*>(untyped_target);
  CUDA_KERNEL_NODE_PARAMS_v2 node;
  if (status ready = prepare_node(plan, calls, arguments, node); !ready.ok()) return ready;
  const graph_driver& graphs = the_graph_driver();

  // cuGraphExecKernelNodeSetParams would silently keep the node's old cluster and cooperative flag.
  CUlaunchAttributeValue cluster = {};
  CUlaunchAttributeValue cooperative = {};
  CUresult result = graphs.get_attribute(target.node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &cluster);
  if (result == CUDA_SUCCESS)
    result = graphs.get_attribute(target.node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative);
  const dim3 wanted = plan.shape.cluster;
  if (result != CUDA_SUCCESS || (cooperative.cooperative != 0) != plan.shape.cooperative ||
      cluster.clusterDim.x != wanted.x || cluster.clusterDim.y != wanted.y ||
      cluster.clusterDim.z != wanted.z) {
    return refuse(
        plan, errc::argument,
        "the node is no kernel node with this plan's cluster and cooperation, which an update cannot "
        "change. Add it from a plan that has them and is not empty.");
  }
  result = graphs.update(target.instance, target.node, &node);
  if (result == CUDA_SUCCESS) result = graphs.set_enabled(target.instance, target.node, 1);
  // An instance retains only what its graph did, so a library that is new to it must stay loaded forever.
  if (result == CUDA_SUCCESS && target.function != plan.bound->function) retain_forever(plan.library.get());
  if (result == CUDA_SUCCESS && the_modes().check) record_captured(as_watched(plan, calls, arguments, true));
  return graph_failure(result, plan);
}

// An empty plan adds an empty node, so that later nodes can still depend on it.
PREFLIGHT_LOCAL inline status add_node(const prepared_launch& plan, argument_values values, cudaGraph_t graph,
                                       node_list after, cudaGraphNode_t& added) noexcept {
  if (plan.bound && !graph)
    return refuse(plan, errc::argument, "the graph is null. Make one with cudaGraphCreate.");
  node_target target{graph, after};
  status outcome = use_plan(plan, values, add_kernel_node, &target);
  if (outcome.ok() && plan.shape.empty()) {
    const graph_driver& graphs = the_graph_driver();
    outcome = graph_failure(graphs.loaded != CUDA_SUCCESS
                                ? graphs.loaded
                                : graphs.add_empty(&target.node, graph, after.data, after.size),
                            plan);
  }
  if (outcome.ok()) added = target.node;
  return outcome;
}

// An empty plan disables the node, and any other enables it.
PREFLIGHT_LOCAL inline status update_node(const prepared_launch& plan, argument_values values,
                                          cudaGraphExec_t instance, cudaGraphNode_t node) noexcept {
  if (plan.bound && (!instance || !node))
    return refuse(plan, errc::argument, "the instantiated graph or the node is null.");
  if (!plan.bound) return refusal_of(plan);
  const graph_driver& graphs = the_graph_driver();
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  CUresult result = graphs.loaded != CUDA_SUCCESS ? graphs.loaded : graphs.node_type(node, &type);
  CUDA_KERNEL_NODE_PARAMS_v2 now = {};
  if (result == CUDA_SUCCESS && type == CU_GRAPH_NODE_TYPE_KERNEL) graphs.get_kernel(node, &now);
  // A node cannot change its context, so make that one current.
  stream_context of_node(nullptr, now.ctx);
  of_node.enter();
  node_target target{nullptr, {}, instance, node, now.func};
  status outcome = use_plan(plan, values, update_kernel_node, &target);
  if (!outcome.ok() || !plan.shape.empty()) return outcome;
  if (result == CUDA_SUCCESS && type != CU_GRAPH_NODE_TYPE_EMPTY)
    result = graphs.set_enabled(instance, node, 0);
  return graph_failure(result, plan);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
